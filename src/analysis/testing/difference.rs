//! Compares a decision with what a test case expects.

use serde_json::Value as Json;

use crate::data::document::{Node, Part};
use crate::diagnostic::{Diagnostic, suggest};

/// The tolerance for floats, relative to the larger of 1 and the expected number.
const TOLERANCE: f64 = 1e-9;

/// Returns the differences. Maps are compared only on the expected keys, and lists item by item.
pub(super) fn between(expected: &Node, actual: &Json) -> Vec<Diagnostic> {
    let mut differences = Vec::new();
    compare("", expected, actual, &mut differences);
    differences
}

fn compare(name: &str, expected: &Node, actual: &Json, differences: &mut Vec<Diagnostic>) {
    let is_same = match (expected.json(), actual) {
        (Json::String(part), _) if name.trim_start_matches("then.") == "error" => {
            actual["message"].as_str().is_some_and(|it| it.contains(part))
        }
        (Json::Object(wanted), Json::Object(found)) => {
            for key in wanted.keys() {
                let name = if name.is_empty() { key.clone() } else { format!("{name}.{key}") };
                match (found.get(key), expected.child(key)) {
                    (Some(found), expected) => compare(&name, &expected, found, differences),
                    (None, expected)
                        if expected.json().is_null() && (key == "vetoed_by" || key == "then") => {}
                    (None, expected) => differences.push(
                        Diagnostic::error("test", format!("the decision has no `{name}`"))
                            .at(&expected.span(Part::Key))
                            .with_optional_hint(suggest(key, found.keys().map(String::as_str))),
                    ),
                }
            }
            true
        }
        (Json::Array(wanted), Json::Array(found)) if wanted.len() == found.len() => {
            for (position, found) in found.iter().enumerate() {
                compare(&format!("{name}[{position}]"), &expected.child(position), found, differences);
            }
            true
        }
        (Json::Number(wanted), Json::Number(found)) if wanted.is_f64() || found.is_f64() => {
            let [wanted, found] = [wanted, found].map(|number| number.as_f64().unwrap_or(f64::NAN));
            (wanted - found).abs() <= TOLERANCE * wanted.abs().max(1.0)
        }
        (wanted, found) => wanted == found,
    };
    if !is_same {
        differences.push(
            expected.error("test", format!("`{name}` is {actual}, but {} was expected", expected.json())),
        );
    }
}
