//! Finds the names in an expectation that the policy doesn't have.

use serde_json::Value as Json;

use crate::data::document::{Node, Part};
use crate::diagnostic::{Diagnostic, abridge, suggest};
use crate::policy::Policy;

/// A name as it is written, in a key or in a value.
struct Written {
    node: Node,
    /// `None` if the node's value is the name.
    key: Option<String>,
}

fn keys(map: &Node) -> Vec<Written> {
    let keys = map.json().as_object().into_iter().flat_map(|fields| fields.keys());
    keys.map(|key| Written { node: map.child(key), key: Some(key.clone()) }).collect()
}

fn values(nodes: impl IntoIterator<Item = Node>) -> Vec<Written> {
    nodes.into_iter().filter(|node| !node.json().is_null()).map(|node| Written { node, key: None }).collect()
}

/// Returns an error for each option, rule or feature that none of the `policies` has.
pub(super) fn mistakes(policies: &[&Policy], expect: &Node) -> Vec<Diagnostic> {
    if policies.is_empty() || !expect.json().is_object() {
        return Vec::new();
    }
    let items = |key: &str| expect.child(key).items();
    let column = |key: &str, field: &str| values(items(key).iter().map(|item| item.child(field)));
    let (vetoed, features) = (expect.child("vetoed"), expect.child("features"));
    let declared = |keyword: &'static str| {
        policies.iter().flat_map(|policy| policy.deciding()).filter(move |info| info.keyword == keyword)
    };
    let by_option = declared("feature").filter(|info| info.is_per_option);

    let mut options = values([expect.child("choice")]);
    options.extend(keys(&expect.child("scores")).into_iter().chain(column("ranking", "id")));
    options.extend(if vetoed.json().is_array() { values(vetoed.items()) } else { keys(&vetoed) });
    options.extend(by_option.flat_map(|info| keys(&features.child(&info.name))));

    let mut rules = values(items("fired").into_iter().chain(items("not_fired")));
    rules.extend(column("ranking", "vetoed_by").into_iter().chain(column("reasons", "rule")));
    rules.extend(values(keys(&vetoed).into_iter().map(|id| id.node)));

    let actions =
        policies.iter().flat_map(|policy| policy.observing()).filter(|info| info.keyword == "action");
    let known_rules = declared("rule").chain(declared("review")).chain(actions);
    let mut mistakes = unknown_options(policies, options);
    mistakes.extend(unknown("rule", rules, known_rules.map(|it| &*it.name).collect()));
    mistakes.extend(unknown("feature", keys(&features), declared("feature").map(|it| &*it.name).collect()));

    let inner = policies.iter().flat_map(|policy| policy.inner_policies());
    let is_asked = |id: &str| expect.json()["choice"].as_str().is_none_or(|choice| choice == id);
    let inner: Vec<&Policy> = inner.filter(|(id, _)| is_asked(id)).map(|(_, inner)| inner).collect();
    mistakes.extend(self::mistakes(&inner, &expect.child("then")));
    mistakes
}

/// Returns an error for each key of `map` that no option can have as its id.
pub(super) fn unknown_keys(policies: &[&Policy], map: &Node) -> Vec<Diagnostic> {
    unknown_options(policies, keys(map))
}

fn unknown_options(policies: &[&Policy], ids: Vec<Written>) -> Vec<Diagnostic> {
    if policies.iter().any(|policy| policy.computes_option_ids()) {
        return Vec::new();
    }
    unknown("option", ids, policies.iter().flat_map(|it| it.option_ids()).collect())
}

fn unknown(noun: &str, written: Vec<Written>, known: Vec<&str>) -> Vec<Diagnostic> {
    let code = if noun == "option" { "unknown-option" } else { "unknown-name" };
    let mistake = |Written { node, key }: Written| {
        let span = || node.span(if key.is_some() { Part::Key } else { Part::Value });
        let name = match (&key, node.json()) {
            (Some(name), _) | (None, Json::String(name)) => name,
            (None, other) => {
                let message =
                    format!("{} can't be the name of any {noun}, which is text", abridge(&other.to_string()));
                return Some(Diagnostic::error(code, message).at(&span()));
            }
        };
        (!known.contains(&name.as_str())).then(|| {
            let error = Diagnostic::error(code, format!("there is no {noun} `{}`", abridge(name)));
            match noun == "option" && name.eq_ignore_ascii_case("none") {
                true => error.at(&span()).with_hint("write `null` to expect that nothing is chosen"),
                false => error.at(&span()).with_optional_hint(suggest(name, known.iter().copied())),
            }
        })
    };
    written.into_iter().filter_map(mistake).collect()
}
