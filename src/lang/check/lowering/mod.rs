//! The second check of a declaration that uses Rhai's library, `this`, or a function or a range as a value.
//!
//! The first check gives such code the type `Dynamic`, and decides what loads and what is reported. This one is silent.
//! It gives the same code real types, and lowers it to loops and primitives. If it fails, the declaration stays
//! interpreted. The lowered code must do what `interpret::print` makes Rhai do, faults included.

mod arguments;
mod build;
mod functions;
mod library;
mod maps;
mod methods;
mod ranges;
mod sort;

use super::Checker;
use super::body::{Body, Pass};
use crate::diagnostic::Diagnostic;
use crate::lang::ir::resolve::{self, Callee};
use crate::lang::ir::{Node, Op};
use crate::lang::syntax::{Expr, Kind, Stage, Variable};

/// Code that is larger than this once lowered stays interpreted.
const MAX_NODES: usize = 200_000;

/// Whether an error must stop the lowering. For the others, the operation gives a fault or a float when it runs, as it
/// does for a `Dynamic` operand.
fn prevents_lowering(found: &Diagnostic) -> bool {
    found.is_error() && !matches!(found.code(), "optional" | "integer-division")
}

/// A `let` of a range is lowered to a block that sets its ends. Later statements read those, so its steps are
/// moved into the enclosing block.
pub(super) fn with_lets_spliced(statements: &[Expr], nodes: Vec<Node>) -> Vec<Node> {
    let mut spliced = Vec::with_capacity(nodes.len());
    for (statement, node) in statements.iter().zip(nodes) {
        match (&statement.kind, &node.op) {
            (Kind::Let(..), Op::Block) => spliced.extend(node.args),
            _ => spliced.push(node),
        }
    }
    spliced
}

impl Checker<'_> {
    /// Replaces the code of each interpreted declaration that can be lowered. This runs last, so that no declaration's
    /// first check can depend on it.
    pub(super) fn lower_interpreted(&mut self) {
        for position in 0..self.checked.len() {
            let checked = &self.checked[position];
            let declaration = &self.module.declarations[checked.index];
            if checked.foreign.is_none() || !checked.is_sound || declaration.stage == Stage::Const {
                continue;
            }
            let stage = Some(declaration.stage);
            let mut body =
                Body { checker: self, stage, locals: Vec::new(), pass: Pass::default(), lowers: true };
            let (condition, mut node) = body.trees(declaration);
            let Pass { diagnostics, foreign, locals, .. } = body.pass;
            let mut fails = foreign.is_some() || diagnostics.iter().any(prevents_lowering);
            for tree in condition.iter().chain([&node]) {
                fails |= tree.size() > MAX_NODES;
                tree.walk(&mut |node| fails |= matches!(node.op, Op::Foreign));
            }
            let checked = &mut self.checked[position];
            if fails {
                // What the first check found may be something that can be lowered.
                checked.foreign = foreign.or(checked.foreign.take());
                continue;
            }
            if node.ty != checked.body.ty {
                node = Node::new(Op::Block, vec![node], checked.body.ty.clone(), &checked.body.span);
            }
            (checked.condition, checked.body, checked.locals, checked.foreign) =
                (condition, node, locals, None);
        }
    }
}

impl Body<'_, '_> {
    /// Lowers an expression that the second check treats differently from the first. Returns `None` for any other.
    pub(super) fn lowered(&mut self, expr: &Expr) -> Option<Node> {
        if !self.lowers {
            return None;
        }
        match &expr.kind {
            Kind::Variable(variable) | Kind::Assign { variable, .. } if self.known(*variable).is_some() => {
                Some(self.unsupported(expr))
            }
            Kind::This => {
                let local = *self.pass.variables.get(&Variable::THIS)?;
                Some(self.narrowed(self.read(local, &expr.span)))
            }
            Kind::Let(variable, value) => {
                let mut steps = Vec::new();
                let value = self.argument(value, &mut steps);
                steps.push(self.bind(*variable, value, &expr.span).1);
                Some(build::Builder::new(expr).statements(steps))
            }
            _ if let Some(node) = self.use_of_range(expr) => Some(node),
            Kind::Call { name, arguments, style } => {
                match resolve::callee(self.checker.module, name, arguments, *style) {
                    Callee::Function(function) => Some(self.own_call(function, expr, arguments)),
                    Callee::Foreign => {
                        let lowered = self.library_call(expr, name, arguments, *style);
                        Some(lowered.unwrap_or_else(|| self.unsupported(expr)))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn unsupported(&mut self, expr: &Expr) -> Node {
        let (what, span) = match &expr.kind {
            Kind::Call { name, .. } => (format!("`{}` in a way that doesn't compile", name.text), &name.span),
            _ => ("a function or a range as an ordinary value".to_owned(), &expr.span),
        };
        self.foreign(what, Vec::new(), span)
    }

    /// Drops the facts about every variable that can change. A library call or a closure can change one without an
    /// assignment in the code at hand.
    pub(super) fn forget_mutable(&mut self) {
        let Pass { facts, mutable_locals, .. } = &mut self.pass;
        facts.retain(|fact| !mutable_locals.iter().any(|local| fact.mentions(*local)));
    }
}
