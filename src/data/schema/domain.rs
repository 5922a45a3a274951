//! The values that a schema allows, one scalar field at a time.

use serde_json::Value as Json;

use super::shape::{Bounds, Form, Shape};
use crate::data::document::Path;
use crate::data::value::{Value, View};

/// A scalar field that isn't inside an array or a graph.
pub(crate) struct Leaf {
    pub path: Path,
    pub allowed: Allowed,
    pub is_nullable: bool,
}

pub(crate) enum Allowed {
    /// One of these values, which are listed in a stable order.
    Only(Vec<Value>),
    Numbers {
        least: f64,
        most: f64,
        are_whole: bool,
    },
    Text,
}

impl Shape {
    /// Finds the leaves of `value`, which is at `path`. Those of a union are the ones of the variant that it is.
    pub(super) fn leaves(&self, view: View<'_>, value: Value, path: &[String], found: &mut Vec<Leaf>) {
        let allowed = match &self.form {
            Form::Bool => Allowed::Only([false, true].map(Value::Bool).into()),
            Form::Enum(words) => {
                let mut words = Vec::from_iter(words);
                words.sort_unstable_by_key(|(word, _)| *word);
                Allowed::Only(words.into_iter().map(|(_, value)| *value).collect())
            }
            &Form::Int(Bounds(least, most)) => {
                Allowed::Numbers { least: least.ceil(), most: most.floor(), are_whole: true }
            }
            &Form::Float(Bounds(least, most)) => Allowed::Numbers { least, most, are_whole: false },
            Form::Text { .. } => Allowed::Text,
            Form::Object(record) if !record.is_graph => {
                return record.fields.iter().for_each(|field| {
                    let inner = view.field(value, &field.name).unwrap_or_default();
                    field.shape.leaves(view, inner, &[path, &[field.name.to_string()]].concat(), found)
                });
            }
            Form::Union(union) if let Some(variant) = union.variant_of(view, value) => {
                return variant.shape.leaves(view, value, path, found);
            }
            _ => return,
        };
        found.push(Leaf { path: path.to_vec(), allowed, is_nullable: self.nullable });
    }

    /// Converts a value back to JSON. An absent field that may not be null is left out.
    pub(super) fn json(&self, view: View<'_>, value: Value) -> Json {
        match (&self.form, value) {
            (Form::Array { item, .. }, Value::Array(_)) => {
                view.items(value).iter().map(|it| item.json(view, *it)).collect()
            }
            (Form::Object(record), Value::Map(_)) => {
                let entry = |(key, value): (&'_ str, Value)| {
                    let shape = record
                        .positions
                        .get(key)
                        .map_or(&Self::ANY, |position| &record.fields[*position].shape);
                    let is_left_out = value == Value::Missing || value == Value::Unit && !shape.nullable;
                    (!is_left_out).then(|| (key.to_owned(), shape.json(view, value)))
                };
                view.entries(value).filter_map(entry).collect()
            }
            (Form::Union(union), _) if let Some(variant) = union.variant_of(view, value) => {
                variant.shape.json(view, value)
            }
            _ => serde_json::to_value(view.show(value)).unwrap_or_default(),
        }
    }
}
