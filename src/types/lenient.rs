//! Reading back data that was valid when it was stored, and from which fields may have been masked.

use serde::de::DeserializeSeed;
use serde_json::value::RawValue;

use super::Type;
use super::reader::Reader;
use super::shape::{Form, Others, Shape};
use crate::document::Path;
use crate::value::{Heap, Value};

/// A schema's layout, in which each masked field is dynamic and missing.
#[derive(Debug)]
pub(crate) struct Lenient(Shape);

impl Lenient {
    pub const ANY: Self = Self(Shape::ANY);

    /// The error is the position of a path that leads to no field.
    pub(super) fn new(mut shape: Shape, masked: &[Path]) -> Result<Self, usize> {
        masked.iter().position(|path| !open(&mut shape, path)).map_or(Ok(Self(shape)), Err)
    }

    pub fn ty(&self) -> Type {
        self.0.ty()
    }

    pub fn read(&self, json: Option<&RawValue>, heap: &mut Heap) -> Option<Value> {
        let Some(json) = json else { return matches!(self.0.form, Form::Any).then_some(Value::Missing) };
        Reader { shape: &self.0, heap }.deserialize(&mut serde_json::Deserializer::from_str(json.get())).ok()
    }
}

fn open(shape: &mut Shape, path: &[String]) -> bool {
    match (path.split_first(), &mut shape.form) {
        (None, _) => *shape = Shape::ANY,
        (_, Form::Any) => {}
        (Some((key, rest)), Form::Object(record)) => {
            let Some(field) = record.positions.get(key.as_str()).map(|at| &mut record.fields[*at]) else {
                return matches!(record.others, Others::Kept(_));
            };
            if rest.is_empty() {
                field.fallback = Some(Value::Missing);
            }
            return open(&mut field.shape, rest);
        }
        _ => return false,
    }
    true
}
