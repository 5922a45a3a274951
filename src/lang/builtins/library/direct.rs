//! The usual cases of library functions, computed on our own values. Each returns `None` for any other case.

use std::ops::Range;

use super::super::arrays::index_range;
use super::super::as_count;
use crate::data::value::Value::{self, Array, Bool, Float, Int, Map, Symbol, Text};
use crate::data::value::{Heaps, Limit};
use crate::lang::ops::{EvalResult, collections};

type Computed = Option<EvalResult>;

/// Returns a part of an array without copying it. `range` takes the array's length.
fn slice(array: Value, range: impl FnOnce(usize) -> Range<usize>) -> Computed {
    let Array(run) = array else { return None };
    Some(Ok(Array(run.slice(range(run.len())))))
}

/// Returns a changed copy of an array's items or a map's values, as an array.
fn edited(heaps: &mut Heaps<'_>, collection: Value, change: impl FnOnce(&mut Vec<Value>)) -> EvalResult {
    let mut items = heaps.list_of(collection);
    change(&mut items);
    Ok(heaps.array(items)?)
}

/// The position of an index. A negative one counts from the end, and stops at the start.
pub(super) fn offset(index: Value, len: usize) -> usize {
    index_range(index, Int(0), len).start.min(len)
}

pub(super) fn first(heaps: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [array @ Array(_)] = *operands else { return None };
    Some(Ok(heaps.view().items(array).first().copied().unwrap_or_default()))
}

pub(super) fn last(heaps: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [array @ Array(_)] = *operands else { return None };
    Some(Ok(heaps.view().items(array).last().copied().unwrap_or_default()))
}

pub(super) fn without_first(_: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [array] = *operands else { return None };
    slice(array, |len| 1..len)
}

pub(super) fn without_last(_: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [array] = *operands else { return None };
    slice(array, |len| 0..len.saturating_sub(1))
}

/// Where `remove` finds its item. The inner `None` means that there is no such item.
fn place(heaps: &Heaps<'_>, operands: &[Value]) -> Option<Option<usize>> {
    match *operands {
        [Array(run), Int(index)] => Some(collections::position(index, run.len())),
        [map @ Map(_), key @ (Symbol(_) | Text(_))] => Some(heaps.view().position(map, key).ok()),
        _ => None,
    }
}

pub(super) fn removed(heaps: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    Some(Ok(place(heaps, operands)?.map_or(Value::Unit, |position| heaps.item(operands[0], position))))
}

pub(super) fn without(heaps: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let Some(position) = place(heaps, operands)? else { return Some(Ok(operands[0])) };
    let mut items = heaps.list_of(operands[0]);
    items.remove(position);
    let Map(_) = operands[0] else { return Some(heaps.array(items).map_err(Into::into)) };
    let keys = edited(heaps, heaps.view().keys(operands[0]), |keys| {
        keys.remove(position);
    });
    Some(keys.and_then(|keys| Ok(heaps.map(keys, items)?)))
}

pub(super) fn insert(heaps: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [array @ Array(run), index @ Int(_), item] = *operands else { return None };
    Some(edited(heaps, array, |items| items.insert(offset(index, run.len()), item)))
}

pub(super) fn set(heaps: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let (key, item) = match *operands {
        [array @ Array(run), index @ Int(_), item] => match offset(index, run.len()) {
            position if position < run.len() => (Value::count(position), item),
            _ => return Some(Ok(array)),
        },
        [Map(_), key @ (Symbol(_) | Text(_)), item] => (key, item),
        _ => return None,
    };
    Some(collections::store(heaps, operands[0], &[key], item, false))
}

pub(super) fn pad(heaps: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [array @ Array(run), len @ Int(_), item] = *operands else { return None };
    Some(match as_count(len) {
        len if len <= run.len() => Ok(array),
        len if len > Limit::CELLS => Err(Limit::Cells.into()),
        len => edited(heaps, array, |items| items.resize(len, item)),
    })
}

pub(super) fn clear(heaps: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    match *operands {
        [map @ Map(_)] => slice(heaps.view().keys(map), |_| 0..0).map(|keys| {
            let values = heaps.list();
            Ok(heaps.map(keys?, values)?)
        }),
        [array] => slice(array, |_| 0..0),
        _ => None,
    }
}

pub(super) fn truncate(_: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [array, kept @ Int(_)] = *operands else { return None };
    slice(array, |_| 0..as_count(kept))
}

pub(super) fn chop(_: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [array, kept @ Int(_)] = *operands else { return None };
    slice(array, |len| len.saturating_sub(as_count(kept))..len)
}

pub(super) fn extract(_: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [array, start @ Int(_)] = *operands else { return None };
    slice(array, |len| offset(start, len)..len)
}

/// Floats, and collections that may hold them, are left to Rhai, whose `==` allows for rounding.
pub(super) fn dedup(heaps: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [array @ Array(_)] = *operands else { return None };
    let is_exact = |item: &Value| matches!(item, Int(_) | Bool(_) | Symbol(_) | Text(_));
    heaps.view().items(array).iter().all(is_exact).then(|| {
        let mut kept = heaps.list();
        for &item in heaps.walk(array)? {
            if !kept.last().map_or(Ok(false), |last| heaps.equal(*last, item))? {
                kept.push(item);
            }
        }
        Ok(heaps.array(kept)?)
    })
}

pub(super) fn mixin(heaps: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [map @ Map(_), winner @ Map(_)] = *operands else { return None };
    Some(collections::add(heaps, map, winner))
}

pub(super) fn fill_with(heaps: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [map, defaults] = *operands else { return None };
    mixin(heaps, &[defaults, map])
}

pub(super) fn sub_string(heaps: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [text @ (Symbol(_) | Text(_)), start @ Int(_)] = *operands else { return None };
    let start = collections::len(heaps, text).map(|len| Value::count(offset(start, len)));
    Some(start.and_then(|start| collections::slice(heaps, text, start, Int(i64::MAX), false)))
}

pub(super) fn bytes(heaps: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [text @ (Symbol(_) | Text(_))] = *operands else { return None };
    Some(Ok(Value::count(heaps.view().text(text).len())))
}

pub(super) fn to_chars(heaps: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let [text @ (Symbol(_) | Text(_))] = *operands else { return None };
    Some(collections::characters(heaps, text))
}

/// Gives `()` for the arguments that Rhai's `range` accepts.
pub(super) fn check_range(_: &mut Heaps<'_>, operands: &[Value]) -> Computed {
    let is_valid = match *operands {
        [Int(_), Int(_)] => true,
        [Int(_), Int(_), Int(step)] => step != 0,
        [Float(from), Float(_), Float(step)] => from + step != from,
        _ => false,
    };
    is_valid.then_some(Ok(Value::Unit))
}
