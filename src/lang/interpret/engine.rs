//! The shared Rhai engine: its sandbox, its limits, and the host functions through which it accesses the frame.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, LazyLock};

use rhai::{AST, Array, Dynamic, Engine, EvalAltResult, FnPtr, NativeCallContext, ParseError, Position};

use super::{Request, Requests};
use crate::data::value::{Arena, Constants, EvalError, Heap, Heaps, Kinds, Limit, Value};
use crate::diagnostic::Diagnostic;
use crate::lang::ir::{Primitive, Site};
use crate::lang::ops::each::Pass;
use crate::lang::ops::{Binary, collections};
use crate::lang::runtime::{EvalState, Frame};
use crate::lang::sandbox::{self, RhaiResult, cause, handle, native, value};
use crate::lang::stack;

/// One of Rhai's steps takes about as long as this many compiled ones.
const OPERATIONS_PER_STEP: usize = 2;
/// Rhai recurses as it runs. A script is stopped when less than this much stack is left.
const STACK_RESERVE: usize = 192 << 10;
/// A script that would start with less than this much stack runs on a new, larger one.
const STACK_TO_START: usize = 1 << 20;
/// Rhai functions that rules may not call, since they could sleep, print, exit or reveal the generated source.
const FORBIDDEN: [&str; 6] = ["sleep", "exit", "print", "debug", "get_fn_metadata_list", "take"];

static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let mut engine = sandbox::engine();
    engine
        .on_progress(|_| step().err().map(Dynamic::from))
        .register_fn("host_ask", host_call)
        .register_fn("host_closure", count_closure)
        .register_fn("host_debug", debug)
        .register_fn("host_each", each)
        .register_fn("host_items", items)
        .register_fn("host_native", to_native)
        .register_fn("host_take", from_native)
        .register_fn("host_caught", |caught: Dynamic| {
            caught.clone().try_cast::<Raised>().map_or(caught, |it| it.thrown)
        })
        .register_fn("host_or_unit", |value: Dynamic| {
            if value.read_lock::<Value>().is_some_and(|value| value.is_absent()) {
                Dynamic::UNIT
            } else {
                value
            }
        });
    engine
});

/// Whether Rhai's own library has a function that rules may call.
pub(in crate::lang) fn has_function(name: &str, arity: usize) -> bool {
    static FUNCTIONS: LazyLock<HashSet<(String, usize)>> = LazyLock::new(|| {
        let signature =
            |info: rhai::FuncInfo<'_>| Some((info.metadata.name.to_string(), info.metadata.num_params));
        ENGINE.collect_fn_metadata(None, signature, true).into_iter().collect()
    });
    let is_forbidden = FORBIDDEN.contains(&name) || name.starts_with("host_");
    matches!((name, arity), ("call", 1..)) || !is_forbidden && FUNCTIONS.contains(&(name.to_owned(), arity))
}

pub(super) fn compile(source: &str) -> Result<AST, ParseError> {
    ENGINE.compile(source)
}

/// The contents of a frame while Rhai runs. Registered functions can't borrow, so they read this from a thread-local.
pub(super) struct Session {
    constants: Arc<Constants>,
    borrowed: Vec<Arc<Heap>>,
    arena: Arena,
    state: Vec<Value>,
    slots: Vec<Value>,
    eval: EvalState,
    option: usize,
    requests: Requests,
    /// The site of the latest call to Rhai's library. Errors that Rhai raises are reported there.
    foreign: Option<Site>,
    closures: usize,
}

thread_local! {
    static SESSION: RefCell<Option<Session>> = const { RefCell::new(None) };
}

/// An error that is propagating through Rhai, with the value that a `catch` would receive.
#[derive(Clone)]
struct Raised {
    fault: Diagnostic,
    thrown: Dynamic,
}

impl Session {
    pub fn run(frame: &mut Frame<'_>, ast: &AST, requests: &Requests) -> Result<Value, Diagnostic> {
        SESSION.set(Some(Self {
            constants: Arc::clone(frame.heaps.constants),
            borrowed: frame.heaps.borrowed.to_vec(),
            arena: std::mem::take(frame.heaps.arena),
            state: frame.state.to_vec(),
            slots: frame.slots.to_vec(),
            eval: std::mem::take(frame.eval),
            option: frame.option,
            requests: Arc::clone(requests),
            foreign: None,
            closures: 0,
        }));
        let result =
            stack::maybe_grow(STACK_TO_START, 8 * STACK_TO_START, || ENGINE.eval_ast::<Dynamic>(ast));
        let foreign = SESSION.take().and_then(|session| {
            (*frame.heaps.arena, *frame.eval) = (session.arena, session.eval);
            session.foreign
        });
        Ok(value(&mut frame.heaps, &result.map_err(|error| fault(&error, foreign))?)?)
    }
}

fn fault(error: &EvalAltResult, foreign: Option<Site>) -> Diagnostic {
    match error.unwrap_inner() {
        EvalAltResult::ErrorRuntime(payload, _) | EvalAltResult::ErrorTerminated(payload, _) => {
            if let Some(raised) = payload.read_lock::<Raised>() {
                return raised.fault.clone();
            }
            if let Some(limit) = payload.read_lock::<Limit>() {
                return EvalError::from(*limit).into();
            }
        }
        EvalAltResult::ErrorStackOverflow(_) => return EvalError::from(Limit::Calls).into(),
        _ => {}
    }
    foreign.map_or_else(|| cause(error).into(), |site| site.fault(&cause(error)))
}

fn step() -> Result<(), Limit> {
    if stack::is_low(STACK_RESERVE) {
        return Err(Limit::Calls);
    }
    SESSION.with_borrow_mut(|session| {
        let Some(Session { constants, arena, .. }) = session else { return Ok(()) };
        Heaps { constants, borrowed: &[], arena }.charge(OPERATIONS_PER_STEP)
    })
}

/// Limits the number of closures. One can capture another, and Rhai drops such a chain recursively.
fn count_closure() -> RhaiResult<()> {
    let made = SESSION.with_borrow_mut(|session| {
        session.as_mut().map_or(0, |session| {
            session.closures += 1;
            session.closures
        })
    });
    let limit_error =
        || EvalAltResult::ErrorTerminated(Dynamic::from(Limit::Closures), Position::NONE).into();
    if made > Limit::CLOSURES { Err(limit_error()) } else { Ok(()) }
}

/// Calls `serve` with the frame and the request that has this number. `serve` must not call back into Rhai.
fn with_frame<T>(
    number: i64,
    serve: impl FnOnce(&mut Frame<'_>, &Request) -> Result<T, EvalError>,
) -> RhaiResult<T> {
    SESSION.with_borrow_mut(|session| {
        let Session { constants, borrowed, arena, state, slots, eval, option, requests, foreign, .. } =
            session.as_mut().ok_or("no session")?;
        let (request, site) =
            usize::try_from(number).ok().and_then(|at| requests.get(at)).ok_or("no such request")?;
        if let Request::Foreign = request {
            *foreign = Some(site.clone());
        }
        let mut frame =
            Frame { heaps: Heaps { constants, borrowed, arena }, state, slots, eval, option: *option };
        serve(&mut frame, request).map_err(|error| {
            let fault = site.fault(&error);
            let raised = Dynamic::from(Raised { thrown: fault.message().into(), fault });
            // Exceeding a limit terminates the script, so that `catch` can't ignore it.
            Box::new(match error {
                EvalError::Limit(_) => EvalAltResult::ErrorTerminated(raised, Position::NONE),
                _ => EvalAltResult::ErrorRuntime(raised, Position::NONE),
            })
        })
    })
}

fn values(frame: &mut Frame<'_>, operands: &[Dynamic]) -> Result<Vec<Value>, EvalError> {
    operands.iter().map(|operand| value(&mut frame.heaps, operand)).collect()
}

/// Handles `x in range` and `text[range]` where the range is a Rhai value. Returns the primitive, its subject
/// and the range's ends.
fn with_range<'a>(request: &Request, operands: &'a [Dynamic]) -> Option<(Primitive, &'a Dynamic, [i64; 2])> {
    let (Request::Apply(primitive), [first, second]) = (request, operands) else { return None };
    let ends = |range: &Dynamic| {
        let exclusive = range.read_lock::<Range<i64>>().map(|it| ([it.start, it.end], false));
        exclusive
            .or_else(|| range.read_lock::<RangeInclusive<i64>>().map(|it| ([*it.start(), *it.end()], true)))
    };
    match primitive {
        Primitive::Binary(Binary::In) => {
            ends(second).map(|(ends, inclusive)| (Primitive::Within { inclusive }, first, ends))
        }
        Primitive::Access { .. } => {
            ends(second).map(|(ends, inclusive)| (Primitive::Slice { inclusive }, first, ends))
        }
        Primitive::Call(builtin) if builtin.name == "contains" => {
            ends(first).map(|(ends, inclusive)| (Primitive::Within { inclusive }, second, ends))
        }
        _ => None,
    }
}

fn host_call(number: i64, operands: Array) -> RhaiResult {
    let mut thrown = None;
    let result = with_frame(number, |frame, request| {
        if let Some((primitive, subject, ends)) = with_range(request, &operands) {
            let subject = value(&mut frame.heaps, subject)?;
            return primitive.apply(&mut frame.heaps, &[subject, Value::Int(ends[0]), Value::Int(ends[1])]);
        }
        let values = values(frame, &operands)?;
        match (request, values.as_slice()) {
            (Request::Read(input), _) => Ok(frame.read(*input)),
            (Request::Apply(primitive), _) => {
                thrown = operands.first().filter(|_| matches!(primitive, Primitive::Throw));
                primitive.apply(&mut frame.heaps, &values)
            }
            (Request::Effect(effect), _) => frame.effect(*effect, &values).map(|()| Value::Unit),
            (Request::Native(callback), _) => {
                frame.call_native(&*callback.native.code, callback.is_condition, &values)
            }
            (Request::Store, [keys @ .., value, container]) => {
                collections::store(&mut frame.heaps, *container, keys, *value, false)
            }
            _ => Ok(Value::Unit),
        }
    });
    result.map(handle).map_err(|mut error| {
        if let (EvalAltResult::ErrorRuntime(payload, _), Some(thrown)) = (&mut *error, thrown)
            && let Some(mut raised) = payload.write_lock::<Raised>()
        {
            raised.thrown = thrown.clone();
        }
        error
    })
}

/// Notes a value for an explanation, and returns it unchanged. Of a range or a function, it notes the type.
fn debug(number: i64, shown: Dynamic) -> RhaiResult {
    with_frame(number, |frame, request| {
        if let Request::Debug(call) = request {
            let value = value(&mut frame.heaps, &shown)
                .or_else(|_| frame.heaps.text(if shown.is_fnptr() { "a function" } else { "a range" }))?;
            frame.eval.debug_values.push((call.clone(), value));
        }
        Ok(shown)
    })
}

fn each(context: NativeCallContext<'_>, number: i64, operands: Array, closure: FnPtr) -> RhaiResult {
    let (mut pass, items, arity) = with_frame(number, |frame, request| {
        let (Request::Each(each, arity), values) = (request, values(frame, &operands)?) else {
            return Err(EvalError::other("no such request"));
        };
        let [array, initial] = [0, 1].map(|position| values.get(position).copied().unwrap_or_default());
        Ok((Pass::start(*each, &mut frame.heaps, array, initial)?, frame.heaps.walk(array)?.to_vec(), *arity))
    })?;
    for (position, item) in items.into_iter().enumerate() {
        let arguments: Vec<Dynamic> = pass.arguments(position, item).take(arity).map(handle).collect();
        let result = closure.call_raw(&context, None, arguments)?;
        if with_frame(number, |frame, _| pass.take(position, item, value(&mut frame.heaps, &result)?))?
            .is_break()
        {
            break;
        }
    }
    with_frame(number, |frame, _| pass.finish(&mut frame.heaps)).map(handle)
}

/// Applies `change` if `dynamic` converts to one of our values. Anything else, such as a range, is returned
/// unchanged.
fn unless_foreign(
    number: i64,
    dynamic: Dynamic,
    change: impl FnOnce(&mut Heaps<'_>, Value) -> Result<Dynamic, EvalError>,
) -> RhaiResult {
    with_frame(number, |frame, _| match value(&mut frame.heaps, &dynamic) {
        Ok(ours) => change(&mut frame.heaps, ours),
        Err(limit @ EvalError::Limit(_)) => Err(limit),
        Err(_) => Ok(dynamic),
    })
}

fn items(number: i64, source: Dynamic) -> RhaiResult {
    unless_foreign(number, source, |heaps, source| {
        let items = Primitive::Items.apply(heaps, &[source])?;
        Ok(Dynamic::from_array(heaps.walk(items)?.iter().copied().map(handle).collect()))
    })
}

fn to_native(number: i64, argument: Dynamic) -> RhaiResult {
    if argument.is_char() {
        return with_frame(number, |_, _| Ok(argument));
    }
    unless_foreign(number, argument, |heaps, ours| {
        EvalError::unless(0, Kinds::ANY, ours).map_err(|_| EvalError::other("an argument is missing"))?;
        native(heaps, ours)
    })
}

fn from_native(number: i64, result: Dynamic) -> RhaiResult {
    unless_foreign(number, result, |_, ours| Ok(handle(ours)))
}
