//! The methods that take a comparator. Rhai's own ignore a fault in it, and a result that is a float.

use rhai::{Array, Dynamic, Engine, FnPtr, NativeCallContext};

use super::RhaiResult;

pub(super) fn register(engine: &mut Engine) {
    for name in ["sort", "sort_by"] {
        engine.register_fn(name, |context: NativeCallContext<'_>, array: &mut Array, comparator: FnPtr| {
            sorted(&context, std::mem::take(array), &comparator).map(|sorted| *array = sorted)
        });
    }
    for name in ["order", "order_by"] {
        engine.register_fn(name, |context: NativeCallContext<'_>, array: Array, comparator: FnPtr| {
            sorted(&context, array, &comparator)
        });
    }
    engine.register_fn("dedup", dedup);
}

/// A stable merge sort. It makes the same comparisons, in the same order, as the one in compiled code.
fn sorted(context: &NativeCallContext<'_>, mut items: Array, comparator: &FnPtr) -> RhaiResult<Array> {
    let precedes = |first: &Dynamic, second: &Dynamic| -> RhaiResult<bool> {
        let result = comparator.call_raw(context, None, [first.clone(), second.clone()])?;
        Ok(result.as_bool() == Ok(true)
            || result.as_int().is_ok_and(|it| it < 0)
            || result.as_float().is_ok_and(|it| it < 0.0))
    };
    let mut width = 1;
    while width < items.len() {
        let mut merged = Array::with_capacity(items.len());
        for pair in items.chunks(2 * width) {
            let (mut left, mut right) = pair.split_at(width.min(pair.len()));
            while let (Some(earlier), Some(later)) = (left.first(), right.first()) {
                let side = if precedes(later, earlier)? { &mut right } else { &mut left };
                merged.extend(side.split_off_first().cloned());
            }
            merged.extend(left.iter().chain(right).cloned());
        }
        (items, width) = (merged, 2 * width);
    }
    Ok(items)
}

fn dedup(context: NativeCallContext<'_>, array: &mut Array, are_same: FnPtr) -> RhaiResult<()> {
    for item in std::mem::take(array) {
        let verdict =
            array.last().map(|last| are_same.call_raw(&context, None, [last.clone(), item.clone()]));
        if verdict.transpose()?.is_none_or(|it| it.as_bool() != Ok(true)) {
            array.push(item);
        }
    }
    Ok(())
}
