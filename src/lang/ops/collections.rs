//! Reading from and writing to arrays, maps and text.

use super::EvalResult;
use crate::data::value::{EvalError, Heaps, Kinds, Limit, Slice, Value};

const CONTAINERS: Kinds = Kinds::ARRAY.or(Kinds::MAP).or(Kinds::TEXT);

/// Resolves an index, which counts from the end if negative. Returns `None` if it is out of range.
pub(in crate::lang) fn position(index: i64, len: usize) -> Option<usize> {
    let from_start = if index < 0 { index.checked_add(len as i64)? } else { index };
    usize::try_from(from_start).ok().filter(|position| *position < len)
}

fn out_of_range(index: i64, len: usize) -> EvalError {
    EvalError::other(format!("there is no index {index} in a length of {len}"))
}

pub(in crate::lang) fn len(heaps: &Heaps<'_>, value: Value) -> Result<usize, EvalError> {
    Ok(match value {
        Value::Array(run) | Value::Map(run) => run.len(),
        _ => heaps.scan(value)?.chars().count(),
    })
}

/// Evaluates `base[key]` or `base.key`. If `base` is missing, so is the result, or it is `()` if `optional`.
#[inline]
pub(in crate::lang) fn access(heaps: &mut Heaps<'_>, base: Value, key: Value, optional: bool) -> EvalResult {
    match (base, key) {
        (Value::Map(_), Value::Symbol(_) | Value::Text(_)) => Ok(match heaps.view().get(base, key) {
            None | Some(Value::Missing) if optional => Value::Unit,
            found => found.unwrap_or(Value::Missing),
        }),
        (Value::Array(run), Value::Int(index)) => {
            Ok(heaps.item(base, position(index, run.len()).ok_or_else(|| out_of_range(index, run.len()))?))
        }
        (Value::Unit | Value::Missing, _) if optional => Ok(Value::Unit),
        (Value::Missing, _) => Ok(Value::Missing),
        _ => access_other(heaps, base, key),
    }
}

fn access_other(heaps: &Heaps<'_>, base: Value, key: Value) -> EvalResult {
    let view = heaps.view();
    let has_length = base.kind().overlaps(Kinds::ARRAY | Kinds::TEXT);
    match (view.text_slice(base), key, view.text(key)) {
        (_, _, "len") if has_length => Ok(Value::count(len(heaps, base)?)),
        (_, _, "is_empty") if has_length => Ok(Value::Bool(len(heaps, base)? == 0)),
        (Some(run), _, "bytes") => Ok(Value::count(run.len())),
        (Some(run), Value::Int(index), _) => {
            let len = len(heaps, base)?;
            let found = position(index, len).and_then(|at| view.text(base).char_indices().nth(at));
            let (start, character) = found.ok_or_else(|| out_of_range(index, len))?;
            Ok(Value::Text(run.slice(start..start + character.len_utf8())))
        }
        _ if base.kind() == Kinds::MAP => Err(EvalError::operand(1, Kinds::TEXT, key)),
        _ if key.kind() == Kinds::TEXT => Err(EvalError::operand(0, Kinds::MAP, base)),
        _ if has_length => Err(EvalError::operand(1, Kinds::INT, key)),
        _ => Err(EvalError::operand(0, Kinds::ARRAY, base)),
    }
}

/// `text[from..to]`, in characters. As in Rhai, a negative end counts back, and the range may reach past the text.
pub(in crate::lang) fn slice(
    heaps: &Heaps<'_>,
    text: Value,
    from: Value,
    to: Value,
    inclusive: bool,
) -> EvalResult {
    EvalError::unless(0, Kinds::TEXT, text)?;
    let (Value::Int(from), Value::Int(to)) = (from, to) else {
        return Err(EvalError::other("the ends of a range must be integers"));
    };
    let (whole, len) = (heaps.view().text(text), len(heaps, text)?);
    let offset = |index: i64| usize::try_from(index).ok().or_else(|| position(index, len));
    let start = offset(from).or((len == 0).then_some(0)).ok_or_else(|| out_of_range(from, len))?;
    let end = offset(to).map_or(0, |end| end.saturating_add(inclusive.into())).max(start);
    let byte = |position| whole.char_indices().nth(position).map_or(whole.len(), |(byte, _)| byte);
    Ok(substring(heaps, text, &whole[byte(start)..byte(end)]))
}

/// Returns `container` with `value` stored at the path `keys`. If `owned`, nothing else refers to the
/// container, so it may be changed in place.
pub(in crate::lang) fn store(
    heaps: &mut Heaps<'_>,
    container: Value,
    keys: &[Value],
    value: Value,
    owned: bool,
) -> EvalResult {
    let Some((&key, deeper)) = keys.split_first() else {
        return if value == Value::Missing {
            Err(EvalError::other("a missing value can't be stored"))
        } else {
            Ok(value)
        };
    };
    let place = match (container, key) {
        (Value::Map(_), Value::Symbol(_) | Value::Text(_)) => heaps.view().position(container, key),
        (Value::Array(run), Value::Int(index)) => {
            Ok(position(index, run.len()).ok_or_else(|| out_of_range(index, run.len()))?)
        }
        _ => {
            return Err(EvalError::other(
                "only a map under text, or an array at an integer, can be assigned to",
            ));
        }
    };
    let current = place.map_or(Value::Missing, |position| heaps.item(container, position));
    let value = store(heaps, current, deeper, value, false)?;
    let position = match place {
        Ok(position) => position,
        Err(position) => return Ok(heaps.with_entry(container, position, key, value)?),
    };
    if owned {
        heaps.overwrite(container, position, value);
        return Ok(container);
    }
    let (keys, mut items) = (heaps.view().keys(container), heaps.list_of(container));
    items[position] = value;
    Ok(if let Value::Map(_) = container { heaps.map(keys, items)? } else { heaps.array(items)? })
}

/// Each operand is paired with its position for error messages, since `in` and `contains` take them in
/// opposite orders.
pub(in crate::lang) fn contains(
    heaps: &Heaps<'_>,
    container: (usize, Value),
    item: (usize, Value),
) -> Result<bool, EvalError> {
    EvalError::unless(container.0, CONTAINERS, container.1)?;
    let needs = if let Value::Array(_) = container.1 { Kinds::ANY } else { Kinds::TEXT };
    EvalError::unless(item.0, needs, item.1)?;
    let (container, item) = (container.1, item.1);
    Ok(match container {
        Value::Array(_) => index_of(heaps, container, item)?.is_some(),
        Value::Map(_) => heaps.view().get(container, item).is_some_and(|value| !value.is_absent()),
        _ => heaps.scan(container)?.contains(heaps.view().text(item)),
    })
}

#[inline]
pub(in crate::lang) fn index_of(
    heaps: &Heaps<'_>,
    array: Value,
    item: Value,
) -> Result<Option<usize>, Limit> {
    let candidates = heaps.walk(array)?;
    for (position, candidate) in candidates.iter().enumerate() {
        if heaps.equal(*candidate, item)? {
            return Ok(Some(position));
        }
    }
    Ok(None)
}

/// Implements `+` for collections: appends an array or one item to an array, or merges two maps, preferring
/// the values of `right`.
pub(in crate::lang) fn add(heaps: &mut Heaps<'_>, left: Value, right: Value) -> EvalResult {
    EvalError::unless(1, Kinds::ANY, right)?;
    let count = heaps.walk(right)?.len();
    match (left, right) {
        (Value::Array(_), Value::Array(_)) => {
            (0..count).try_fold(left, |sum, position| Ok(heaps.push(sum, heaps.item(right, position))?))
        }
        (Value::Array(_), _) => Ok(heaps.push(left, right)?),
        _ => {
            let (mut keys, mut values) = (heaps.list_of(heaps.view().keys(left)), heaps.list());
            let view = heaps.view();
            keys.extend(heaps.walk(view.keys(right))?);
            keys.sort_unstable_by_key(|key| view.text(*key));
            keys.dedup_by_key(|key| view.text(*key));
            values
                .extend(keys.iter().filter_map(|key| view.get(right, *key).or_else(|| view.get(left, *key))));
            let keys = heaps.array(keys)?;
            Ok(heaps.map(keys, values)?)
        }
    }
}

pub(in crate::lang) fn characters(heaps: &mut Heaps<'_>, text: Value) -> EvalResult {
    pieces(heaps, text, |text, piece| text.split_inclusive(|_| true).for_each(piece))
}

/// Returns an array of the substrings that `cut` passes to its callback. They share the bytes of `text`.
pub(in crate::lang) fn pieces(
    heaps: &mut Heaps<'_>,
    text: Value,
    cut: impl FnOnce(&str, &mut dyn FnMut(&str)),
) -> EvalResult {
    pieces_with(heaps, text, |_, text, piece| {
        cut(text, piece);
        Ok(())
    })
}

/// Like [`pieces`], but `cut` can read other values and can fail.
pub(in crate::lang) fn pieces_with(
    heaps: &mut Heaps<'_>,
    text: Value,
    cut: impl FnOnce(&Heaps<'_>, &str, &mut dyn FnMut(&str)) -> Result<(), EvalError>,
) -> EvalResult {
    let (mut parts, slice) = (heaps.list(), heaps.view().text_slice(text).unwrap_or_default());
    let whole = heaps.scan(text)?;
    cut(heaps, whole, &mut |part| {
        if heaps.charge(1).is_ok() {
            parts.push(part_of(slice, whole, part));
        }
    })?;
    Ok(heaps.array(parts)?)
}

/// Converts `part`, which must be a subslice of the text in `whole`, to a value without copying it.
pub(in crate::lang) fn substring(heaps: &Heaps<'_>, whole: Value, part: &str) -> Value {
    part_of(heaps.view().text_slice(whole).unwrap_or_default(), heaps.view().text(whole), part)
}

#[inline]
fn part_of(slice: Slice, whole: &str, part: &str) -> Value {
    let start = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
    Value::Text(slice.slice(start..start.saturating_add(part.len())))
}
