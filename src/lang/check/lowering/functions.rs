//! Inlines closures and the policy's functions, with `this` and with functions as arguments.

use super::arguments::Argument;
use super::build::Builder;
use crate::lang::check::body::Body;
use crate::lang::check::lowered_locals::Callable;
use crate::lang::ir::Node;
use crate::lang::syntax::{Expr, Variable};

/// The inlined code of one call.
pub(super) struct Inlined {
    /// The steps that set `this` and the parameters.
    pub steps: Vec<Node>,
    pub body: Node,
    /// The local of `this`, which can be read in the block that has the steps.
    pub this: Option<usize>,
}

impl Inlined {
    pub fn into_node(self, ir: &Builder) -> Node {
        ir.block(self.steps, self.body)
    }
}

impl Body<'_, '_> {
    pub(super) fn takes(&self, callable: &Callable, arity: usize) -> bool {
        match callable {
            Callable::Closure(closure) => closure.parameters.len() == arity,
            Callable::Named(name) => self.checker.module.function(name, arity).is_some(),
        }
    }

    pub(super) fn own_call(&mut self, function: usize, call: &Expr, written: &[Expr]) -> Node {
        let (ir, mut steps) = (Builder::new(call), Vec::new());
        let arguments = self.arguments(&ir, written, false, &mut steps);
        let callable = Callable::Named(self.checker.module.functions[function].name.text.clone());
        match self.invoke(&ir, &callable, None, arguments) {
            Some(inlined) => ir.block(steps, inlined.into_node(&ir)),
            None => self.unsupported(call),
        }
    }

    /// Returns `None` if the call is recursive, or has the wrong number of arguments.
    pub(super) fn invoke(
        &mut self,
        ir: &Builder,
        callable: &Callable,
        this: Option<Node>,
        arguments: Vec<Argument>,
    ) -> Option<Inlined> {
        let (module, depth) = (self.checker.module, self.pass.calls.len());
        let (parameters, body, scope) = match callable {
            _ if !self.takes(callable, arguments.len()) => return None,
            Callable::Closure(closure) => (&closure.parameters, &closure.body, closure.scope.clone()),
            Callable::Named(name) => {
                let index = module.function(name, arguments.len())?;
                if self.pass.calls.iter().any(|(called, _)| *called == index) {
                    return None;
                }
                self.pass.calls.push((index, Vec::new()));
                let function = &module.functions[index];
                self.note_assignments(&function.body);
                (&function.parameters, &function.body, Default::default())
            }
        };
        let callers = std::mem::replace(&mut self.pass.variables, scope);
        // A closure doesn't capture `this`.
        self.pass.variables.remove(&Variable::THIS);
        let this = this.map(|value| self.bind(Variable::THIS, Argument::Value(value), &ir.span));
        let (this, mut steps) = (this.as_ref().map(|it| it.0), Vec::from_iter(this.map(|it| it.1)));
        for (parameter, argument) in parameters.iter().zip(arguments) {
            steps.push(self.bind(*parameter, argument, &ir.span).1);
        }
        let body = self.repeatedly(body, |this| this.returning(body));
        self.pass.calls.truncate(depth);
        self.pass.variables = callers;
        Some(Inlined { steps, body, this })
    }
}
