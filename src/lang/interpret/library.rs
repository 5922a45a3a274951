//! Calls of Rhai's library from compiled code, and the library functions that the interpreter replaces.

use std::sync::LazyLock;

use rhai::{AST, Array, Dynamic, Engine, FnPtr, NativeCallContext, ParseError, Position, Scope};

use super::convert::{native, value};
use super::engine::{ENGINE, RhaiResult, cause};
use crate::data::value::{EvalError, Heaps, Value};
use crate::lang::builtins::library::{Call, Form, Part};
use crate::lang::ops::EvalResult;

/// Converts a value to Rhai's types and back.
pub(in crate::lang) fn round_trip(heaps: &mut Heaps<'_>, ours: Value) -> EvalResult {
    let theirs = native(heaps, ours)?;
    value(heaps, &theirs)
}

/// Calls Rhai's own function on converted operands.
pub(in crate::lang) fn call_library(call: Call, heaps: &mut Heaps<'_>, operands: &[Value]) -> EvalResult {
    let (name, mut arguments) = (call.function.name, arguments(&call.forms, heaps, operands)?);
    let global = ENGINE.new_global_runtime_state();
    let context = NativeCallContext::from((&*ENGINE, name, None, &global, Position::new(1, 1)));
    let result = context.call_native_fn_raw(name, true, &mut arguments.iter_mut().collect::<Vec<_>>());
    let wanted = result.and_then(|result| match call.part {
        Part::Result => Ok(result),
        Part::Receiver => Ok(arguments.into_iter().next().unwrap_or_default()),
        Part::Items => items(result),
    });
    value(heaps, &wanted.map_err(|error| cause(&error))?)
}

fn arguments(forms: &[Form], heaps: &Heaps<'_>, mut operands: &[Value]) -> Result<Vec<Dynamic>, EvalError> {
    let mut arguments = Vec::new();
    for form in forms {
        let (argument, used) = match (form, operands) {
            (Form::Function, _) => (FnPtr::new("f").map_err(|error| cause(&error))?.into(), 0),
            (Form::Range { inclusive }, &[Value::Int(from), Value::Int(to), ..]) => {
                (if *inclusive { Dynamic::from(from..=to) } else { Dynamic::from(from..to) }, 2)
            }
            (Form::Character, [text, ..]) => {
                (heaps.view().text(*text).chars().next().unwrap_or_default().into(), 1)
            }
            (_, [operand, ..]) => (native(heaps, *operand)?, 1),
            (_, []) => break,
        };
        arguments.push(argument);
        operands = &operands[used..];
    }
    Ok(arguments)
}

/// Collects the items of an iterator. Its type is private to Rhai, so only a script can do that.
fn items(source: Dynamic) -> RhaiResult {
    static COLLECT: LazyLock<Result<AST, ParseError>> =
        LazyLock::new(|| ENGINE.compile("for item in source { host_collect(all, item); } all"));
    let mut scope = Scope::new();
    scope.push_dynamic("source", source).push("all", Collected::default());
    let all: Collected = ENGINE.eval_ast_with_scope(&mut scope, COLLECT.as_ref().map_err(Clone::clone)?)?;
    Ok(all.0.into())
}

/// Rhai measures an array after each `push`, which would take quadratic time. It doesn't look into this type.
#[derive(Clone, Default)]
struct Collected(Array);

/// Registers the methods that take a comparator. Rhai's own ignore a fault in it, and a result that is a float.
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
    engine.register_fn("host_collect", |all: &mut Collected, item: Dynamic| all.0.push(item));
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
