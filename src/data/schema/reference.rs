//! Finds what a `$ref` points to in a schema that has been bundled with its files.

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

/// Returns the target of a reference that names a JSON pointer, an anchor or a definition's `$id`.
pub(crate) fn resolve<'a>(root: &'a Json, reference: &str) -> Option<&'a Json> {
    let (file, fragment) = reference.split_once('#').unwrap_or((reference, ""));
    let root = if file.is_empty() || root["$id"] == file {
        root
    } else {
        let mut bundled = root["$defs"].as_object()?.values();
        bundled
            .find(|schema| schema["$id"].as_str().is_some_and(|id| last_segment(id) == last_segment(file)))?
    };
    let fragment = percent_decode_str(fragment).decode_utf8_lossy();
    root.pointer(&fragment).or_else(|| find_anchor(root, &fragment))
}

pub(crate) fn last_segment(reference: &str) -> &str {
    reference.rsplit(['/', '#']).next().unwrap_or_default()
}

fn find_anchor<'a>(schema: &'a Json, anchor: &str) -> Option<&'a Json> {
    match schema {
        Json::Object(_) if schema["$anchor"] == anchor || schema["$id"] == format!("#{anchor}") => {
            Some(schema)
        }
        Json::Object(keywords) => keywords.values().find_map(|inner| find_anchor(inner, anchor)),
        Json::Array(items) => items.iter().find_map(|inner| find_anchor(inner, anchor)),
        _ => None,
    }
}
