//! The interpreted tier: Rhai's own engine, for what the compiler doesn't cover, and as its oracle.
//!
//! A declaration is printed as plain Rhai in which every operator is a call back into
//! [`Primitive`]. Rhai supplies variables, control flow, closures and its library, and sees no types.

mod convert;
mod engine;
mod print;

use std::sync::Arc;

use self::engine::Session;
pub(super) use self::engine::has_function;
use super::Inputs;
use super::each::Each;
use super::primitive::{Primitive, Site};
use super::runtime::{Effect, Frame, Input};
use super::syntax::{Expr, Module};
use crate::data::value::Value;
use crate::diagnostic::Diagnostic;

/// What printed code asks of the host, by number.
#[derive(Clone)]
enum Request {
    Read(Input),
    Apply(Primitive),
    Effect(Effect),
    Native(super::natives::Callback),
    /// With the operands: keys, the value, the container.
    Store,
    /// With the number of the closure's parameters.
    Each(Each, usize),
    /// Marks where one of Rhai's own functions is called.
    Foreign,
}

type Requests = Arc<Vec<(Request, Site)>>;

pub(super) struct Script {
    ast: rhai::AST,
    requests: Requests,
}

impl Script {
    pub fn new(expr: &Expr, module: &Module, inputs: &Inputs) -> Result<Self, Diagnostic> {
        let (source, requests) = print::print(expr, module, inputs);
        let ast = engine::compile(&source).map_err(|error| {
            Diagnostic::error("syntax", format!("Rhai can't run this: {}", error.err_type())).at(&expr.span)
        })?;
        Ok(Self { ast, requests: Arc::new(requests) })
    }

    pub fn run(&self, frame: &mut Frame<'_>) -> Result<Value, Diagnostic> {
        Session::run(frame, &self.ast, &self.requests)
    }
}
