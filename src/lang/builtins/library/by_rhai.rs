//! Calls of Rhai's own library from compiled code.

use std::sync::LazyLock;

use rhai::{AST, Array, Dynamic, Engine, FnPtr, NativeCallContext, ParseError, Position, Scope};

use super::{Call, Form, Part};
use crate::data::value::{EvalError, Heaps, Value};
use crate::lang::ops::EvalResult;
use crate::lang::sandbox::{self, RhaiResult, cause, native, value};

static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let mut engine = sandbox::engine();
    engine.register_fn("host_collect", |all: &mut Collected, item: Dynamic| all.0.push(item));
    engine
});

/// Converts a value to Rhai's types and back.
pub(super) fn round_trip(heaps: &mut Heaps<'_>, ours: Value) -> EvalResult {
    let theirs = native(heaps, ours)?;
    value(heaps, &theirs)
}

/// Calls Rhai's own function on converted operands.
pub(super) fn call(call: Call, heaps: &mut Heaps<'_>, operands: &[Value]) -> EvalResult {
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
