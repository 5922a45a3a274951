//! Values that Rhai has and compiled code lacks: functions, ranges and characters. They are followed at load instead.

use std::rc::Rc;

use super::build::Builder;
use crate::data::schema::Type;
use crate::diagnostic::Span;
use crate::lang::builtins::library::{self, Helper};
use crate::lang::check::body::Body;
use crate::lang::check::lowered_locals::{Callable, Closure, Known};
use crate::lang::ir::{Node, Op, resolve};
use crate::lang::syntax::{Expr, Kind, Stage, Style, Variable};

/// What can be passed to a function, or be kept in a variable.
#[derive(Clone)]
pub(super) enum Argument {
    Value(Node),
    Known(Known),
}

impl Body<'_, '_> {
    pub(super) fn known(&self, variable: Variable) -> Option<&Known> {
        self.pass.lowering.known.get(self.pass.variables.get(&variable)?)
    }

    /// Checks an expression that may be a function or a range. The ends of a range are computed in `steps`.
    pub(super) fn argument(&mut self, expr: &Expr, steps: &mut Vec<Node>) -> Argument {
        Argument::Known(match &expr.kind {
            Kind::Variable(variable) if let Some(known) = self.known(*variable) => known.clone(),
            Kind::Closure { parameters, body } => {
                let (parameters, body) = (parameters.clone(), Expr::clone(body));
                let closure = Closure { parameters, body, scope: self.pass.variables.clone() };
                Known::Function(Callable::Closure(Rc::new(closure)))
            }
            _ if let Some(name) = self.function_name(expr) => {
                Known::Function(Callable::Named(name.to_owned()))
            }
            _ if let Some(range) = self.range(expr, steps) => Known::Range(Box::new(range)),
            _ => return Argument::Value(self.expr(expr)),
        })
    }

    fn function_name<'e>(&self, expr: &'e Expr) -> Option<&'e str> {
        let name = resolve::function_pointer(expr)?;
        let is_hidden = matches!(expr.kind, Kind::Name(_))
            && (self.is_root(name) || self.checker.by_name.contains_key(&(Stage::Const, name)));
        let exists = self.checker.module.functions.iter().any(|function| function.name.text == name);
        (exists && !is_hidden).then_some(name)
    }

    /// Evaluates arguments from left to right, in `steps`. For a call that Rhai resolves, which `converts`
    /// says, each is made plain as the interpreter's conversion would make it.
    pub(super) fn arguments(
        &mut self,
        ir: &Builder,
        written: &[Expr],
        converts: bool,
        steps: &mut Vec<Node>,
    ) -> Vec<Argument> {
        let evaluate = |expr| {
            let value = match self.argument(expr, steps) {
                Argument::Value(value) => value,
                known => return known,
            };
            let character = self.character(&value);
            let kept = self.keep(if converts { plain(ir, value) } else { value }, steps);
            self.pass.lowering.characters.extend(character.map(|is_certain| (kept.local, is_certain)));
            Argument::Value(kept.get())
        };
        written.iter().map(evaluate).collect()
    }

    /// Declares a variable. Returns its local, and the step that sets it.
    pub(super) fn bind(&mut self, variable: Variable, argument: Argument, span: &Span) -> (usize, Node) {
        match argument {
            Argument::Value(value) => {
                let local = self.new_local(Some(variable), value.ty.clone());
                (local, self.set(local, value, span))
            }
            Argument::Known(known) => {
                let local = self.new_local(Some(variable), Type::Unit);
                self.pass.lowering.known.insert(local, known);
                (local, Node::unit(span))
            }
        }
    }

    /// Whether the interpreter would hold the value as a character: `None` if never, and `Some(true)` if always.
    pub(super) fn character(&self, value: &Node) -> Option<bool> {
        let of_result = |result: &Node| match result.op {
            Op::Read(_) if result.ty.is_text() => result.span.text().starts_with('\'').then_some(true),
            Op::Local(local) => self.pass.lowering.characters.get(&local).copied(),
            Op::Coalesce => result.args.iter().find_map(|it| self.character(it)).map(|_| false),
            Op::Loop | Op::For { .. } | Op::Count { .. } => result.ty.present().is_text().then_some(false),
            _ => None,
        };
        let all: Vec<Option<bool>> = value.results().into_iter().map(of_result).collect();
        all.iter().any(Option::is_some).then(|| all.iter().all(|it| *it == Some(true)))
    }

    /// Records that a local is set to this value, if that may be a character.
    pub(in crate::lang::check) fn note_character(&mut self, local: usize, value: &Node) {
        if let Some(is_certain) = self.lowers.then(|| self.character(value)).flatten() {
            self.mark_character(local, is_certain);
        }
    }

    pub(super) fn mark_character(&mut self, local: usize, is_certain: bool) {
        self.pass.lowering.characters.insert(local, is_certain && !self.pass.mutable_locals.contains(&local));
    }

    /// Returns the variable that a lowered call may assign to, which is the root of its receiver.
    pub(in crate::lang::check) fn changed_by(&self, expr: &Expr) -> Option<Variable> {
        let Kind::Call { name, arguments, style } = &expr.kind else { return None };
        let callee = self.lowers.then(|| resolve::callee(self.checker.module, name, arguments, *style))?;
        let is_own = *style == Style::Method
            && self.checker.module.function(&name.text, arguments.len() - 1).is_some();
        if !matches!(callee, resolve::Callee::Foreign) || !is_own && resolve::keeps_receiver(name) {
            return None;
        }
        root_variable(arguments.first()?)
    }
}

pub(super) fn root_variable(place: &Expr) -> Option<Variable> {
    match place.place().0.kind {
        Kind::Variable(variable) => Some(variable),
        Kind::This => Some(Variable::THIS),
        _ => None,
    }
}

fn plain(ir: &Builder, value: Node) -> Node {
    if library::is_plain(&value.ty) {
        return value;
    }
    let (may_be_union, ty) = (library::may_be_union(&value.ty), library::plain_type(&value.ty));
    ir.helper(Helper::Plain { may_be_union }, [value], ty)
}
