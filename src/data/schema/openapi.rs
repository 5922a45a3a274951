//! Rewrites the keywords in which OpenAPI 3.0 differs from JSON Schema 2020-12.

use serde_json::{Map, Value as Json, json};

/// What `nullable: true` does. JSON Schema itself ignores it, and policies of format 1 may rely on that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Nullable {
    AllowsNull,
    Ignored,
}

/// Turns `nullable: true`, or Swagger's `x-nullable`, into keywords that allow null.
pub(super) fn allow_null(keywords: &mut Map<String, Json>) {
    if !["nullable", "x-nullable"].iter().any(|keyword| keywords.get(*keyword).is_some_and(|it| it == true)) {
        return;
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Json::Null)] {
        match keywords.get_mut(keyword) {
            Some(Json::Array(all)) if !all.contains(&null) => all.push(null),
            Some(only @ Json::String(_)) if *only != null => *only = vec![only.take(), null].into(),
            _ => {}
        }
    }
    let others: Map<String, Json> = ["$ref", "allOf", "anyOf", "oneOf"]
        .iter()
        .filter_map(|it| keywords.shift_remove_entry(*it))
        .collect();
    if !others.is_empty() {
        keywords.insert("anyOf".to_owned(), json!([others, {"type": "null"}]));
    }
}

/// Turns `minimum: 0, exclusiveMinimum: true` into `exclusiveMinimum: 0`, and likewise for the maximum.
pub(super) fn numeric_exclusive_bounds(keywords: &mut Map<String, Json>) {
    for (inclusive, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")] {
        match keywords.get(exclusive).and_then(Json::as_bool) {
            Some(false) => drop(keywords.shift_remove(exclusive)),
            Some(true) if let Some(bound) = keywords.shift_remove(inclusive) => {
                keywords[exclusive] = bound;
            }
            _ => {}
        }
    }
}
