//! The array methods that take a closure. A back end calls the closure, and this module combines the results.

use std::cmp::Ordering;
use std::ops::ControlFlow;

use super::EvalResult;
use crate::data::schema::Type;
use crate::data::value::{EvalError, Heaps, Kinds, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::lang) enum Each {
    Map,
    Filter,
    Some,
    All,
    Count,
    Find,
    IndexOf,
    SortedBy,
    Reduce,
}

impl Each {
    pub const NAMES: [(&str, Self); 9] = [
        ("map", Self::Map),
        ("filter", Self::Filter),
        ("some", Self::Some),
        ("all", Self::All),
        ("count", Self::Count),
        ("find", Self::Find),
        ("index_of", Self::IndexOf),
        ("sorted_by", Self::SortedBy),
        ("reduce", Self::Reduce),
    ];

    /// The kinds of value that the closure may return.
    pub fn needs(self) -> Kinds {
        match self {
            Self::Map | Self::Reduce => Kinds::ANY,
            Self::SortedBy => Kinds::NUMBER | Kinds::TEXT,
            _ => Kinds::BOOL,
        }
    }

    /// How many parameters the closure has before the optional index.
    pub fn arity(self) -> usize {
        if self == Self::Reduce { 2 } else { 1 }
    }

    pub fn returns(self, item: Type, result: Type) -> Type {
        match self {
            Self::Map => Type::array(result),
            Self::Filter | Self::SortedBy => Type::array(item),
            Self::Some | Self::All => Type::Bool,
            Self::Count | Self::IndexOf => Type::Int,
            Self::Find => item.optional(),
            Self::Reduce => result,
        }
    }
}

/// The state of one such method while it iterates over an array.
pub(in crate::lang) struct Pass {
    each: Each,
    array: Value,
    collected: Vec<Value>,
    /// The result so far. For `reduce`, this is the accumulator.
    answer: Value,
}

impl Pass {
    pub fn start(each: Each, heaps: &mut Heaps<'_>, array: Value, initial: Value) -> Result<Self, EvalError> {
        EvalError::unless(0, Kinds::ARRAY, array)?;
        let answer = match each {
            Each::Some | Each::All => Value::Bool(each == Each::All),
            Each::Count => Value::Int(0),
            Each::IndexOf => Value::Int(-1),
            _ => initial,
        };
        Ok(Self { each, array, collected: heaps.list(), answer })
    }

    /// Returns the closure's arguments for one item. The closure may ignore the last, which is the index.
    #[inline]
    pub fn arguments(&self, position: usize, item: Value) -> impl Iterator<Item = Value> + use<> {
        [self.answer, item, Value::count(position)].into_iter().skip(2 - self.each.arity())
    }

    /// Records the closure's result for one item. Returns `Break` if the remaining items can't change the result.
    #[inline]
    pub fn take(
        &mut self,
        position: usize,
        item: Value,
        result: Value,
    ) -> Result<ControlFlow<()>, EvalError> {
        EvalError::unless(1, self.each.needs(), result)?;
        match (self.each, matches!(result, Value::Bool(true)), &mut self.answer) {
            (Each::Map | Each::SortedBy, ..) => self.collected.push(result),
            (Each::Filter, true, _) => self.collected.push(item),
            (Each::Count, true, Value::Int(count)) => *count += 1,
            (Each::Reduce, _, answer) => *answer = result,
            (Each::Some | Each::Find | Each::IndexOf, true, _) | (Each::All, false, _) => {
                self.answer = match self.each {
                    Each::Find => item,
                    Each::IndexOf => Value::count(position),
                    _ => result,
                };
                return Ok(ControlFlow::Break(()));
            }
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    pub fn finish(self, heaps: &mut Heaps<'_>) -> EvalResult {
        match self.each {
            Each::Map | Each::Filter => Ok(heaps.array(self.collected)?),
            Each::SortedBy => {
                let keys = heaps.array(self.collected)?;
                sort_by_keys(heaps, self.array, keys)
            }
            _ => {
                heaps.recycle(self.collected);
                Ok(self.answer)
            }
        }
    }
}

/// Sorts `array` by `keys`, which has one key for each item. The sort is stable.
pub(in crate::lang) fn sort_by_keys(heaps: &mut Heaps<'_>, array: Value, keys: Value) -> EvalResult {
    let (mut order, keys) = (heaps.list(), heaps.sort_keys(keys)?);
    let (view, keys) = (heaps.view(), heaps.walk(keys)?);
    let are_texts = keys.iter().all(|key| key.kind() == Kinds::TEXT);
    if !are_texts && !keys.iter().all(|key| key.number().is_some_and(|number| !number.is_nan())) {
        return Err(EvalError::other("only all text, or all numbers but NaN, can be sorted"));
    }
    heaps.charge(keys.len() * keys.len().max(1).ilog2() as usize)?;
    let position = |entry: &Value| if let Value::Int(position) = entry { *position as usize } else { 0 };
    order.extend((0..keys.len()).map(Value::count));
    // Breaking ties by position makes the unstable sort, which doesn't allocate, stable.
    order.sort_unstable_by(|left, right| {
        let (first, second) = (keys[position(left)], keys[position(right)]);
        let by_key = first.compare_numbers(second).unwrap_or_else(|| view.text(first).cmp(view.text(second)));
        Ordering::then(by_key, position(left).cmp(&position(right)))
    });
    for entry in &mut order {
        *entry = heaps.item(array, position(entry));
    }
    Ok(heaps.array(order)?)
}
