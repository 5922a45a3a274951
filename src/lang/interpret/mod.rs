//! The interpreter: runs on Rhai's engine the code that the compiler doesn't support, and is the reference
//! that the compiler is tested against.
//!
//! A declaration is printed as plain Rhai in which every operator is a call back into
//! [`Primitive`]. Rhai supplies variables, control flow, closures and its library, and sees no types.

mod engine;
mod print;

use std::sync::Arc;

use self::engine::Session;
pub(super) use self::engine::has_function;
use super::Inputs;
use super::ir::{Primitive, Site};
use super::ops::each::Each;
use super::runtime::{Code, Effect, Frame, Input};
use super::syntax::{Expr, Module};
use crate::data::value::Value;
use crate::diagnostic::{Diagnostic, Span};

/// An operation that the generated source asks the host to perform. The source refers to it by index.
#[derive(Clone)]
enum Request {
    Read(Input),
    Apply(Primitive),
    Effect(Effect),
    Native(super::syntax::natives::Callback),
    /// Assigns to a part of a container. The operands are the keys, the value and the container.
    Store,
    /// An array method that takes a closure, with the number of the closure's parameters.
    Each(Each, usize),
    /// Marks a call to Rhai's library.
    Foreign,
    /// Notes the value of the `debug` call at this position.
    Debug(Span),
    /// Stands for an effect in a script that only shows values.
    Ignore,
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

    pub fn calls_debug(&self) -> bool {
        self.requests.iter().any(|(request, _)| matches!(request, Request::Debug(_)))
    }

    /// Makes each effect do nothing but evaluate its arguments.
    pub fn without_effects(mut self) -> Self {
        for (request, _) in Arc::make_mut(&mut self.requests) {
            if let Request::Effect(_) = request {
                *request = Request::Ignore;
            }
        }
        self
    }
}

impl Code for Script {
    fn run(&self, frame: &mut Frame<'_>) -> Result<Value, Diagnostic> {
        Session::run(frame, &self.ast, &self.requests)
    }
}
