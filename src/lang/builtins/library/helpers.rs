//! The operations that compiled code needs around a library call, or in the loop that replaces one.

use super::by_rhai::round_trip;
use super::direct::offset;
use crate::data::value::Value::{self, Array, Bool, Float, Int};
use crate::data::value::{EvalError, Heaps};
use crate::lang::ops::EvalResult;

#[derive(Clone, Copy, Debug)]
pub(in crate::lang) enum Helper {
    /// Gives an argument as Rhai's library sees it: text has no format, and a missing part is `()`.
    ///
    /// A union also loses the keys and numbers that it was written with, so a value that may hold one is always copied.
    Plain { may_be_union: bool },
    /// Whether the operand is `true`. Rhai's methods take any other result of a function for `false`.
    IsTrue,
    /// Whether the operand is anything but `()`. Unlike with `!= ()`, a missing value counts.
    IsNotUnit,
    /// Whether a comparator's result puts its first argument before its second.
    Precedes,
    /// Like `push`, but the item may be missing, as Rhai's methods don't look at what they collect.
    Collect,
    /// Makes a map. Operands: the array of its sorted keys, the array of its values.
    MapOf,
    /// The position in an array at which a search starts. Operands: the array, the index.
    Offset,
    /// The end to use for `range(from, to, step)`, such that adding the step to an item can't overflow.
    RangeEnd,
}

impl Helper {
    pub fn apply(self, heaps: &mut Heaps<'_>, operands: &[Value]) -> EvalResult {
        Ok(match (self, operands) {
            (Self::Plain { may_be_union }, &[value]) => return plain(heaps, value, may_be_union),
            (Self::IsTrue, &[result]) => Bool(result == Bool(true)),
            (Self::IsNotUnit, &[result]) => Bool(result != Value::Unit),
            (Self::Precedes, &[result]) => {
                Bool(result == Bool(true) || result.number().is_some_and(|it| it < 0.0))
            }
            (Self::Collect, &[array, item]) => heaps.push(array, item)?,
            (Self::MapOf, &[keys, values]) => {
                let values = heaps.list_of(values);
                heaps.map(keys, values)?
            }
            (Self::Offset, &[Array(run), index]) => Value::count(offset(index, run.len())),
            // Rhai's range ends before an item whose successor would overflow.
            (Self::RangeEnd, &[_, Int(to), Int(step @ 1..)]) => Int(to.min(i64::MAX - (step - 1))),
            (Self::RangeEnd, &[_, Int(to), Int(step)]) => Int(to.max(i64::MIN.saturating_sub(step + 1))),
            (Self::RangeEnd, &[Float(from), Float(to), Float(step)]) => {
                Float(if (from + step).is_nan() { from } else { to })
            }
            _ => return Err(EvalError::other("an operation has the wrong operands")),
        })
    }
}

fn plain(heaps: &mut Heaps<'_>, value: Value, may_be_union: bool) -> EvalResult {
    if value == Value::Missing {
        return Err(EvalError::other("an argument is missing"));
    }
    let mut changes = may_be_union && matches!(value, Array(_) | Value::Map(_));
    if !changes {
        heaps.visit_scalars(value, &mut |scalar| {
            changes |= scalar.is_formatted() || scalar == Value::Missing;
            Ok(())
        })?;
    }
    if changes { round_trip(heaps, value) } else { Ok(value) }
}
