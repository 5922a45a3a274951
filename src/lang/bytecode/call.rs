//! The operations that bytecode and native code leave to ordinary Rust functions.

use std::sync::Arc;

use super::Reg;
use crate::data::value::{EvalError, Value};
use crate::diagnostic::Diagnostic;
use crate::lang::builtins::Run;
use crate::lang::ir::{Primitive, Site};
use crate::lang::ops::EvalResult;
use crate::lang::runtime::{Code, Effect, Force, Frame, Input, Task};
use crate::lang::syntax::natives::Callback;

#[derive(Debug)]
pub(in crate::lang) struct Call {
    pub callee: Callee,
    pub arguments: Vec<Reg>,
    pub site: Option<Arc<Site>>,
}

/// From `Read` on, the first argument is the position of the current option.
#[derive(Debug)]
pub(in crate::lang) enum Callee {
    Apply(Primitive),
    /// A function whose arguments need no checks, with a name for printing.
    Direct(&'static str, Run),
    CountOptions,
    /// A force whose option and confidence are known, and valid.
    Force(Force),
    /// The driver performs this one, since it needs more than the frame.
    Task(Task),
    Read(Input),
    Effect(Effect, Option<Actor>),
    Native(Callback, Option<Actor>),
    Script(Arc<dyn Code>, Option<Actor>),
}

/// The rule on whose behalf a call is made. A function of one declaration has none, and leaves that to its caller.
#[derive(Clone, Copy, Debug)]
pub(in crate::lang) struct Actor {
    pub number: usize,
    pub is_per_option: bool,
}

impl Call {
    #[inline(always)]
    pub fn invoke(&self, frame: &mut Frame<'_>, arguments: &[Value]) -> Result<Value, Diagnostic> {
        let result = match &self.callee {
            Callee::Script(script, actor) => {
                enter(frame, *actor, arguments);
                return script.run(frame);
            }
            _ => self.evaluate(frame, arguments),
        };
        result.map_err(|error| self.fault(error))
    }

    #[inline(always)]
    fn evaluate(&self, frame: &mut Frame<'_>, arguments: &[Value]) -> EvalResult {
        match &self.callee {
            Callee::Direct(_, run) => run(&mut frame.heaps, arguments),
            Callee::Apply(primitive) => primitive.apply(&mut frame.heaps, arguments),
            Callee::CountOptions => Ok(Value::count(frame.eval.standings.len())),
            Callee::Force(force) => {
                frame.eval.forces.push(*force);
                Ok(Value::Unit)
            }
            Callee::Read(input) => {
                enter(frame, None, arguments);
                Ok(frame.read(*input))
            }
            Callee::Effect(effect, actor) => {
                let arguments = enter(frame, *actor, arguments);
                frame.effect(*effect, arguments).map(|()| Value::Unit)
            }
            Callee::Native(Callback { native, is_condition }, actor) => {
                let inputs = enter(frame, *actor, arguments);
                frame.call_native(&*native.code, *is_condition, inputs)
            }
            Callee::Task(_) | Callee::Script(..) => Ok(Value::Unit),
        }
    }

    #[cold]
    fn fault(&self, error: EvalError) -> Diagnostic {
        match &self.site {
            Some(site) => site.fault(&error),
            None => error.into(),
        }
    }
}

/// Tells the frame the current option and actor, and returns the remaining arguments.
#[inline(always)]
fn enter<'a>(frame: &mut Frame<'_>, actor: Option<Actor>, arguments: &'a [Value]) -> &'a [Value] {
    let [Value::Int(option), rest @ ..] = arguments else { return arguments };
    frame.option = *option as usize;
    if let Some(Actor { number, is_per_option }) = actor {
        (frame.eval.actor, frame.eval.actor_is_per_option) = (number, is_per_option);
    }
    rest
}
