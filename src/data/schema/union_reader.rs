//! Gives a union's value the layout of its variant.
//!
//! The tag may be the last key, so the value is first read without a shape, which is the only pass over the input. It
//! is then checked and laid out within the heap, where its texts stay. The first form is kept for outputs.

use super::shape::{Form, Others, Record, Shape, Union, Variant};
use crate::data::value::{Heap, Slice, TextFormat, Value, whole};
use crate::diagnostic::list;

/// Returns `written`, a value in `heap` that was read without a shape, as a value of its variant.
pub(super) fn read_variant(union: &Union, written: Value, heap: &mut Heap) -> Result<Value, String> {
    let tags: Vec<Option<Value>> =
        union.tags.iter().map(|tag| tag.iter().try_fold(written, |map, key| under(heap, map, key))).collect();
    let is_candidate = |variant: &Variant, heap: &Heap| {
        variant.words.iter().all(|(tag, words)| match tags[*tag] {
            Some(Value::Text(word)) => words.contains(heap.text(word)),
            other => other.is_none(),
        })
    };
    let mut found = None;
    for variant in &union.variants {
        if !is_candidate(variant, heap) {
            continue;
        }
        let Some(value) = convert(&variant.shape, written, heap) else { continue };
        let Some((tag, _)) = variant.words.iter().find(|(tag, _)| tags[*tag].is_none()) else {
            return Ok(value);
        };
        if found.replace(value).is_some() {
            let (tag, words) = (union.tags[*tag].join("."), list(union.words_of(*tag), "or"));
            return Err(format!("a value fits several variants, so it needs `{tag}`, which can be {words}"));
        }
    }
    found.ok_or_else(|| "a value fits no variant of its union".to_owned())
}

fn under(heap: &Heap, map: Value, name: &str) -> Option<Value> {
    let Value::Map(map) = map else { return None };
    (0..map.len()).map(|at| entry(heap, map, at)).find(|(key, _)| heap.text(*key) == name).map(|it| it.1)
}

/// The key and the value at a position in a map that was read without a shape.
fn entry(heap: &Heap, map: Slice, position: usize) -> (Slice, Value) {
    let key = if let Value::Text(key) = heap.keys(map)[position] { key } else { Slice::default() };
    (key, heap.cells(map)[position])
}

/// Checks a value against a shape as the reader would, and returns what the reader would have made of it.
fn convert(shape: &Shape, written: Value, heap: &mut Heap) -> Option<Value> {
    match (&shape.form, written) {
        (_, Value::Unit) if shape.nullable => Some(written),
        (Form::Any, _) | (Form::Bool, Value::Bool(_)) => Some(written),
        (Form::NumberOrText, Value::Int(_) | Value::Float(_)) => Some(written),
        (Form::NumberOrText, Value::Text(text)) => Some(Value::formatted(text, TextFormat::NUMBER_OR_TEXT)),
        (Form::Int(bounds), Value::Int(number)) => bounds.hold(number as f64).then_some(written),
        (Form::Int(bounds), Value::Float(number)) => {
            whole(number).filter(|integer| *integer != i64::MIN && bounds.hold(number)).map(Value::Int)
        }
        (Form::Float(bounds), _) => written.number().filter(|number| bounds.hold(*number)).map(Value::Float),
        (Form::Enum(words), Value::Text(text)) => words.get(heap.text(text)).copied(),
        (Form::Text { length, format }, Value::Text(text)) => {
            let is_within = length.hold_length(heap.text(text));
            is_within.then(|| Value::formatted(text, format.unwrap_or_default()))
        }
        (Form::Array { item, length }, Value::Array(array)) if length.hold(array.len() as f64) => {
            let items = (0..array.len()).map(|at| convert(item, heap.cells(array)[at], heap));
            let items: Vec<Value> = items.collect::<Option<_>>()?;
            Some(Value::Array(heap.add_items(&items)))
        }
        (Form::Object(record), Value::Map(map)) => {
            let laid_out = convert_record(record, map, heap)?;
            heap.note_written(laid_out, map);
            Some(Value::Map(laid_out))
        }
        (Form::Object(record), _) => record.takes_any.then_some(Value::Missing),
        (Form::Union(union), _) => read_variant(union, written, heap).ok(),
        _ => None,
    }
}

fn convert_record(record: &Record, map: Slice, heap: &mut Heap) -> Option<Slice> {
    let (mut values, mut others) = (Vec::from_iter(record.fields.iter().map(|it| it.fallback)), Vec::new());
    for position in 0..map.len() {
        let (key, value) = entry(heap, map, position);
        match (record.position(heap.text(key), position), &record.others) {
            (Some(at), _) => values[at] = Some(convert(&record.fields[at].shape, value, heap)?),
            (None, Others::Kept(shape)) => others.push((key, convert(shape, value, heap)?)),
            (None, Others::Refused) => return None,
            (None, Others::Ignored) => {}
        }
    }
    let values: Vec<Value> = values.into_iter().collect::<Option<_>>()?;
    if others.is_empty() {
        return Some(heap.add_map(record.keys, &values));
    }
    others.extend(record.fields.iter().map(|field| heap.add_text(&field.name)).zip(values));
    others.sort_by(|left, right| heap.text(left.0).cmp(heap.text(right.0)));
    Some(heap.add_entries(&others))
}
