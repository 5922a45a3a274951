//! What the keywords of a JSON Schema say, and which of them a shape enforces.

use serde_json::{Map, Value as Json};

use super::shape::Form;
use crate::data::value::TextFormat;

pub(super) type Keywords = Map<String, Json>;

/// Keywords that the reader enforces, or that constrain nothing. Any other needs a `Check`, or the full validator.
const UNDERSTOOD: &[&str] = &[
    "type",
    "enum",
    "const",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];
pub(super) const ANNOTATIONS: &[&str] = &[
    "$schema",
    "$id",
    "$defs",
    "definitions",
    "$comment",
    "title",
    "description",
    "default",
    "examples",
    "format",
    "deprecated",
    "readOnly",
    "writeOnly",
    // These come from OpenAPI.
    "components",
    "discriminator",
    "example",
    "nullable",
];

/// Returns the constraints that reading a value as `form` doesn't enforce. `root` is the whole schema.
pub(super) fn unenforced(keywords: &Keywords, form: &Form, root: &Json) -> Keywords {
    let is_unenforced = |keyword: &str| match keyword {
        "format" => enforces_formats(root),
        "enum" | "const" => !matches!(form, Form::Enum(_)),
        _ => !UNDERSTOOD.contains(&keyword) && !ANNOTATIONS.contains(&keyword),
    };
    let found = keywords.iter().filter(|(keyword, _)| is_unenforced(keyword));
    found.map(|(keyword, value)| (keyword.clone(), value.clone())).collect()
}

/// In draft 7, `format` is a constraint.
pub(super) fn enforces_formats(root: &Json) -> bool {
    draft(root).contains("draft-07")
}

pub(super) fn draft(root: &Json) -> &str {
    root.get("$schema").and_then(Json::as_str).unwrap_or("2020-12")
}

/// The only values that a schema allows, if it lists them.
pub(super) fn listed(keywords: &Keywords) -> Option<Vec<Json>> {
    keywords.get("const").map(|only| vec![only.clone()]).or_else(|| keywords.get("enum")?.as_array().cloned())
}

pub(super) fn text_format(keywords: &Keywords) -> Option<TextFormat> {
    // Some versions of pydantic mark a `Decimal` only by a pattern that starts like this.
    const DECIMAL_PATTERN: &str = "^(?!^[-+.]*$)";
    let text = |keyword: &str| keywords.get(keyword).and_then(Json::as_str).unwrap_or_default();
    match text("format") {
        "date-time" => Some(TextFormat::TIME),
        // Dates sort correctly as plain text.
        "date" => Some(TextFormat::PLAIN),
        "decimal" | "double" | "float" | "int32" | "int64" | "uint64" => Some(TextFormat::DECIMAL),
        _ => text("pattern").starts_with(DECIMAL_PATTERN).then_some(TextFormat::DECIMAL),
    }
}
