//! Reading back data that was valid when it was stored, and from which fields may have been masked.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::Type;
use super::shape::{Bounds, Form, Others, Shape};
use super::text_reader::{self, Checks};
use crate::data::document::Path;
use crate::data::value::{Heap, Value};

/// A reader for stored data: a schema's shape in which each masked field is optional and has any type.
///
/// Without a shape, it reads any value.
#[derive(Clone, Debug)]
pub(crate) struct MaskedReader(Option<Arc<Shape>>);

impl MaskedReader {
    pub const ANY: Self = Self(None);

    /// The step of a mask that matches every item of an array and every field of a map.
    pub const WILDCARD: &str = "*";

    /// The error is the index of a mask that matches no field.
    pub(super) fn new(mut shape: Shape, masked: &[Path]) -> Result<Self, usize> {
        masked.iter().position(|path| !relax(&mut shape, path)).map_or(Ok(Self(Some(Arc::new(shape)))), Err)
    }

    fn shape(&self) -> &Shape {
        self.0.as_deref().unwrap_or(const { &Shape::ANY })
    }

    pub fn ty(&self) -> Type {
        self.shape().ty()
    }

    pub fn read(&self, json: Option<&RawValue>, heap: &mut Heap) -> Option<Value> {
        let Some(json) = json else {
            return matches!(self.shape().form, Form::Any).then_some(Value::Missing);
        };
        text_reader::read(self.shape(), json.get(), Checks::Skip, heap)
    }
}

/// Makes each field that `path` matches dynamic and optional. False if it matches none.
fn relax(shape: &mut Shape, path: &[String]) -> bool {
    let Some((step, rest)) = path.split_first() else {
        *shape = Shape::ANY;
        return true;
    };
    match &mut shape.form {
        Form::Any => true,
        Form::Array { item, length } if step == MaskedReader::WILDCARD => {
            *length = Bounds::NONE;
            relax(item, rest)
        }
        Form::Object(record) => {
            let mut has_matched = false;
            for field in record
                .fields
                .iter_mut()
                .filter(|field| step == MaskedReader::WILDCARD || **step == *field.name)
            {
                if rest.is_empty() {
                    field.fallback = Some(Value::Missing);
                }
                has_matched |= relax(&mut field.shape, rest);
            }
            match &mut record.others {
                Others::Kept(other) if step == MaskedReader::WILDCARD => relax(other, rest) | has_matched,
                Others::Kept(other) if !record.positions.contains_key(step.as_str()) => {
                    rest.is_empty() || relax(other, rest)
                }
                _ => has_matched,
            }
        }
        Form::Union(union) => {
            let matches = |(step, key): (&String, &String)| step == MaskedReader::WILDCARD || step == key;
            if union.tags.iter().any(|tag| path.len() <= tag.len() && path.iter().zip(tag).all(matches)) {
                // Without its tag, a stored value's variant isn't known.
                *shape = Shape::ANY;
                return true;
            }
            union.variants.iter_mut().fold(false, |has_matched, it| relax(&mut it.shape, path) | has_matched)
        }
        _ => false,
    }
}
