//! Compares a decision with what a test case expects.

use std::collections::BTreeSet;

use serde_json::{Map, Value as Json};

use crate::data::document::{Node, Part};
use crate::diagnostic::{Diagnostic, abridge_to, suggest};

/// The tolerance for floats, relative to the larger of 1 and the expected number.
const TOLERANCE: f64 = 1e-9;
/// A catalogue may have thousands of options in its ranking.
const LONGEST_SHOWN: usize = 1000;

/// Returns the differences. Maps are compared only on the expected keys, and lists item by item.
pub(super) fn between(expected: &Node, actual: &Json) -> Vec<Diagnostic> {
    let mut differences = Vec::new();
    compare("", expected, actual, &mut differences);
    differences
}

fn compare(name: &str, expected: &Node, actual: &Json, differences: &mut Vec<Diagnostic>) {
    let mut hint = None;
    let is_same = match (name.trim_start_matches("then."), expected.json(), actual) {
        ("error", Json::String(part), _) => actual["message"].as_str().is_some_and(|it| it.contains(part)),
        ("vetoed", Json::Array(wanted), Json::Object(found)) => {
            let vetoed = found.iter().filter(|(_, rule)| !rule.is_null()).map(|(id, _)| id.as_str());
            if BTreeSet::from_iter(vetoed.clone().map(Some)) != wanted.iter().map(Json::as_str).collect() {
                differences.push(difference(name, expected, &vetoed.collect()));
            }
            true
        }
        (_, Json::Object(wanted), Json::Object(found)) => {
            wanted.keys().for_each(|key| compare_key(name, key, &expected.child(key), found, differences));
            true
        }
        (_, Json::Array(wanted), Json::Array(found)) if wanted.len() == found.len() => {
            for (position, found) in found.iter().enumerate() {
                compare(&format!("{name}[{position}]"), &expected.child(position), found, differences);
            }
            true
        }
        (_, Json::Number(wanted), Json::Number(found)) if wanted.is_f64() || found.is_f64() => {
            let [wanted, found] = [wanted, found].map(|number| number.as_f64().unwrap_or(f64::NAN));
            if (wanted - found).abs() <= 0.01 * wanted.abs() {
                hint = Some(format!("to allow for rounding, write `{{near: {wanted}, within: …}}`"));
            }
            is_near(found, wanted, 0.0)
        }
        (_, Json::Object(wanted), Json::Number(found)) => {
            let [near, within] = ["near", "within"].map(|key| wanted.get(key).and_then(Json::as_f64));
            match (near, within, found.as_f64()) {
                (Some(near), Some(within @ 0.0..), Some(found)) if wanted.len() == 2 => {
                    is_near(found, near, within)
                }
                _ => {
                    hint = Some(
                        "give a tolerance with two numbers, as in `{near: 0.9, within: 0.05}`".to_owned(),
                    );
                    false
                }
            }
        }
        (_, wanted, found) => wanted == found,
    };
    if !is_same {
        differences.push(difference(name, expected, actual).with_optional_hint(hint));
    }
}

fn is_near(found: f64, wanted: f64, within: f64) -> bool {
    (wanted - found).abs() <= within + TOLERANCE * wanted.abs().max(1.0)
}

fn difference(name: &str, expected: &Node, actual: &Json) -> Diagnostic {
    let actual = abridge_to(&actual.to_string(), LONGEST_SHOWN);
    expected.error("test", format!("`{name}` is {actual}, but {} was expected", expected.json()))
}

/// Compares one key of the map that is called `parent`.
fn compare_key(
    parent: &str,
    key: &str,
    expected: &Node,
    found: &Map<String, Json>,
    differences: &mut Vec<Diagnostic>,
) {
    let name = if parent.is_empty() { key.to_owned() } else { format!("{parent}.{key}") };
    let is_decision = matches!(parent.trim_start_matches("then."), "" | "then");
    let fired = found.get("fired").and_then(Json::as_array).filter(|_| is_decision);
    match (found.get(key), fired) {
        (Some(found), _) => compare(&name, expected, found, differences),
        (None, Some(fired)) if key == "not_fired" => {
            let wrong = expected.items().into_iter().filter(|rule| fired.contains(rule.json()));
            differences.extend(wrong.map(|rule| {
                let name = rule.json().as_str().unwrap_or_default();
                rule.error("test", format!("`{name}` fired, but was expected not to"))
            }));
        }
        (None, _) if expected.json().is_null() && (key == "vetoed_by" || key == "then") => {}
        (None, _) => {
            let known = found.keys().map(String::as_str).chain(fired.map(|_| "not_fired"));
            let message = match found.get("error").filter(|_| found.len() == 1 && is_decision) {
                Some(_) => format!("there is no `{name}`, because of the expected error"),
                None => format!("the decision has no `{name}`"),
            };
            let missing = Diagnostic::error("test", message).at(&expected.span(Part::Key));
            differences.push(missing.with_optional_hint(suggest(key, known)));
        }
    }
}
