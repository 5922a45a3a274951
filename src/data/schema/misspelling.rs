//! Finding the keys of a value that its schema ignores, though they were probably meant for one of its fields.

use super::Type;
use crate::data::document::{Node, Part};
use crate::diagnostic::{Diagnostic, abridge, closest};

/// Each key is compared with each field, so only this many of a map's keys and of an array's items are looked at.
const MOST_SEARCHED: usize = 100;

impl Type {
    /// Returns a warning for each ignored key that is spelled much like a field which the value leaves out.
    pub fn misspelled_keys(&self, value: &Node) -> Vec<Diagnostic> {
        match (self.present(), value.json()) {
            (Self::Array(item), serde_json::Value::Array(items)) => (0..items.len().min(MOST_SEARCHED))
                .flat_map(|position| item.misspelled_keys(&value.child(position)))
                .collect(),
            (Self::Object(object), serde_json::Value::Object(given)) => {
                let check = |key: &String| {
                    if let Some(ty) = object.fields.get(key.as_str()).or(object.rest.as_ref()) {
                        return ty.misspelled_keys(&value.child(key));
                    }
                    let meant = closest(key, object.names().filter(|name| !given.contains_key(*name)));
                    Vec::from_iter(meant.map(|meant| {
                        let message = format!("the schema has no field `{}`, so it is ignored", abridge(key));
                        Diagnostic::warning("unknown-field", message)
                            .at(&value.child(key).span(Part::Key))
                            .with_hint(format!("did you mean `{meant}`?"))
                            .with_note("`additionalProperties: false` in the schema refuses such keys")
                    }))
                };
                given.keys().take(MOST_SEARCHED).flat_map(check).collect()
            }
            _ => Vec::new(),
        }
    }
}
