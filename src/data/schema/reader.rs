//! Deserializes data straight into heap values, checking it against its shape in the same pass.
//!
//! It stops at the first mismatch, with a terse error. The full validator then says what is wrong.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;

use super::shape::{Bounds, Form, Others, Record, Shape};
use super::union_reader::read_variant;
use crate::data::value::{Constants, Heap, Slice, Space, TextFormat, Value, whole};

/// Reads JSON into the constants.
pub(super) fn constant(shape: &Shape, json: &Json, constants: &mut Constants) -> serde_json::Result<Value> {
    let mut heap = Heap::new(Space::STATE);
    let value = Reader { shape, heap: &mut heap }.deserialize(json)?;
    Ok(constants.adopt(value, &heap))
}

pub(super) struct Reader<'a> {
    pub shape: &'a Shape,
    pub heap: &'a mut Heap,
}

fn mismatch<E: Error>() -> E {
    E::custom("a value doesn't have the type that its schema implies")
}

fn within<E: Error>(bounds: Bounds, measure: f64, value: Value) -> Result<Value, E> {
    if bounds.hold(measure) { Ok(value) } else { Err(mismatch()) }
}

impl Reader<'_> {
    /// Handles a value of the wrong kind, which is an error unless the shape is a record that `takes_any`.
    fn other<E: Error>(&self) -> Result<Value, E> {
        match &self.shape.form {
            Form::Object(record) if record.takes_any => Ok(Value::Missing),
            _ => Err(mismatch()),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    #[inline(always)]
    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        if self.shape.nullable { Ok(Value::Unit) } else { self.other() }
    }

    #[inline(always)]
    fn visit_bool<E: Error>(self, truth: bool) -> Result<Value, E> {
        if let Form::Bool | Form::Any = self.shape.form { Ok(Value::Bool(truth)) } else { self.other() }
    }

    #[inline(always)]
    fn visit_i64<E: Error>(self, number: i64) -> Result<Value, E> {
        match self.shape.form {
            Form::Int(bounds) => within(bounds, number as f64, Value::Int(number)),
            Form::Any | Form::NumberOrText => Ok(Value::Int(number)),
            _ => self.visit_f64(number as f64),
        }
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Value, E> {
        match i64::try_from(number) {
            Ok(number) => self.visit_i64(number),
            Err(_) => self.visit_f64(number as f64),
        }
    }

    #[inline(always)]
    fn visit_f64<E: Error>(self, number: f64) -> Result<Value, E> {
        match self.shape.form {
            Form::Float(bounds) => within(bounds, number, Value::Float(number)),
            // Integers just below the range round to its lowest value, so that float can't be trusted.
            Form::Int(bounds) => match whole(number).filter(|integer| *integer != i64::MIN) {
                Some(integer) => within(bounds, number, Value::Int(integer)),
                None => Err(E::custom(format_args!("{number} doesn't fit a 64-bit integer"))),
            },
            Form::Any | Form::NumberOrText => Ok(Value::Float(number)),
            _ => self.other(),
        }
    }

    #[inline(always)]
    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        match &self.shape.form {
            Form::Enum(words) => words.get(text).copied().ok_or_else(mismatch),
            Form::Text { length, format } => {
                let value = Value::formatted(self.heap.add_text(text), format.unwrap_or_default());
                if length.hold_length(text) { Ok(value) } else { Err(mismatch()) }
            }
            Form::NumberOrText => Ok(Value::formatted(self.heap.add_text(text), TextFormat::NUMBER_OR_TEXT)),
            Form::Any => Ok(Value::Text(self.heap.add_text(text))),
            _ => self.other(),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        let (shape, length) = match &self.shape.form {
            Form::Array { item, length } => (&**item, *length),
            Form::Any => (self.shape, Bounds::NONE),
            _ => return self.other().and_then(|value| Unread.visit_seq(sequence).map(|_| value)),
        };
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element_seed(Reader { shape, heap: self.heap })? {
            items.push(item);
        }
        within(length, items.len() as f64, Value::Array(self.heap.add_items(&items)))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Value, A::Error> {
        match &self.shape.form {
            Form::Object(record) => match &record.others {
                Others::Kept(other) => read_open(map, Some(record), other, self.heap),
                _ => read_fixed(map, record, self.heap),
            },
            Form::Any => read_open(map, None, self.shape, self.heap),
            Form::Union(union) => {
                let written = read_open(map, None, &Shape::ANY, self.heap)?;
                read_variant(union, written, self.heap).map_err(A::Error::custom)
            }
            _ => Err(mismatch()),
        }
    }
}

fn repeated<E: Error>(key: &str) -> E {
    E::custom(format_args!("the key `{key}` appears twice"))
}

/// Reads a record with a fixed set of keys, writing each value straight to its position.
fn read_fixed<'de, A: MapAccess<'de>>(
    mut map: A,
    record: &Record,
    heap: &mut Heap,
) -> Result<Value, A::Error> {
    let (slice, mut expected) = (heap.add_vacant_map(record.keys, record.fields.len()), record.first);
    while let Some(position) = map.next_key_seed(Key(|key: &str| record.position(key, expected)))? {
        match (position, &record.others) {
            (Some(position), _) => {
                let field = &record.fields[position];
                expected = field.next;
                let value = map.next_value_seed(Reader { shape: &field.shape, heap })?;
                if !matches!(std::mem::replace(&mut heap.cells_mut(slice)[position], value), Value::Vacant) {
                    return Err(repeated(&field.name));
                }
            }
            (None, Others::Refused) => return Err(mismatch()),
            (None, _) => map.next_value().map(|Unread| ())?,
        }
    }
    close_fixed(slice, record, heap)
}

/// Gives a value to each field that the data has left out.
pub(super) fn close_fixed<E: Error>(slice: Slice, record: &Record, heap: &mut Heap) -> Result<Value, E> {
    for (cell, field) in heap.cells_mut(slice).iter_mut().zip(&record.fields) {
        if let Value::Vacant = cell {
            *cell = field.fallback.ok_or_else(mismatch)?;
        }
    }
    Ok(Value::Map(slice))
}

/// Reads a map that keeps keys beyond those that `record` names.
fn read_open<'de, A: MapAccess<'de>>(
    mut map: A,
    record: Option<&Record>,
    other: &Shape,
    heap: &mut Heap,
) -> Result<Value, A::Error> {
    let mut entries: Vec<(Slice, Value)> = Vec::new();
    while let Some(key) = map.next_key_seed(Key(|key: &str| heap.add_text(key)))? {
        let named =
            record.and_then(|record| Some(&record.fields[*record.positions.get(heap.text(key))?].shape));
        entries.push((key, map.next_value_seed(Reader { shape: named.unwrap_or(other), heap })?));
    }
    close_open(&mut entries, 0, record, heap)
}

/// Takes the entries from position `first` on, and makes a map of them and of the fields that they leave out.
pub(super) fn close_open<E: Error>(
    entries: &mut Vec<(Slice, Value)>,
    first: usize,
    record: Option<&Record>,
    heap: &mut Heap,
) -> Result<Value, E> {
    for field in record.iter().flat_map(|record| &record.fields) {
        if !entries[first..].iter().any(|(key, _)| heap.text(*key) == &*field.name) {
            entries.push((heap.add_text(&field.name), field.fallback.ok_or_else(mismatch)?));
        }
    }
    let own = &mut entries[first..];
    own.sort_unstable_by(|left, right| heap.text(left.0).cmp(heap.text(right.0)));
    if let Some(pair) = own.windows(2).find(|pair| heap.text(pair[0].0) == heap.text(pair[1].0)) {
        return Err(repeated(heap.text(pair[0].0)));
    }
    let map = heap.add_entries(own);
    entries.truncate(first);
    Ok(Value::Map(map))
}

/// A value that no rule can read. Unlike `IgnoredAny` it is still decoded, since it may be stored and read back.
struct Unread;

impl<'de> Deserialize<'de> for Unread {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept_scalars {
    ($($visit:ident($($scalar:ty)?))*) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for Unread {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    accept_scalars! { visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str) }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        while map.next_entry::<Self, Self>()?.is_some() {}
        Ok(self)
    }
}

/// Passes a map's key to a function without allocating it.
struct Key<F>(F);

impl<'de, T, F: FnOnce(&str) -> T> DeserializeSeed<'de> for Key<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<T, F: FnOnce(&str) -> T> Visitor<'_> for Key<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<T, E> {
        Ok(self.0(key))
    }
}
