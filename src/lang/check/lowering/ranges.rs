//! Ranges as values, and `for` loops over what Rhai's library gives.

use std::sync::Arc;

use super::arguments::Argument;
use super::build::Builder;
use crate::data::schema::Type;
use crate::data::value::Kinds;
use crate::lang::builtins::arithmetic_type;
use crate::lang::builtins::library::{self, Helper, Part};
use crate::lang::check::body::Body;
use crate::lang::check::lowered_locals::{Known, Range};
use crate::lang::ir::resolve::{self, Callee};
use crate::lang::ir::{Node, Op, Primitive};
use crate::lang::ops::Binary;
use crate::lang::syntax::{Expr, Kind, Style, Variable};

/// The variables and the body of a `for` loop.
#[derive(Clone, Copy)]
struct ForLoop<'e> {
    item: Variable,
    index: Option<Variable>,
    body: &'e Expr,
}

impl Range {
    pub(super) fn property(&self, ir: &Builder, name: &str) -> Option<Node> {
        match name {
            "start" => Some(self.from.get()),
            "end" => Some(self.to.get()),
            "is_inclusive" => Some(ir.bool(self.inclusive)),
            "is_exclusive" => Some(ir.bool(!self.inclusive)),
            _ => None,
        }
    }
}

impl Body<'_, '_> {
    /// Returns the name and the arguments, if the expression calls Rhai's library.
    fn library_function<'e>(&self, expr: &'e Expr) -> Option<(&'e str, &'e [Expr])> {
        let Kind::Call { name, arguments, style } = &expr.kind else { return None };
        let module = self.checker.module;
        let is_own = *style == Style::Method && module.function(&name.text, arguments.len() - 1).is_some();
        let is_foreign = matches!(resolve::callee(module, name, arguments, *style), Callee::Foreign);
        (is_foreign && !is_own).then_some((&name.text, arguments))
    }

    /// Evaluates a range's ends in `steps`. Returns `None`, and checks nothing, if the expression isn't a range.
    pub(super) fn range(&mut self, expr: &Expr, steps: &mut Vec<Node>) -> Option<Range> {
        match &expr.kind {
            Kind::Variable(variable) if let Some(Known::Range(range)) = self.known(*variable) => {
                Some(Range::clone(range))
            }
            Kind::Range { from, to, inclusive } => {
                let [from, to] = [from, to].map(|end| {
                    let end = self.exactly(end, Type::Int);
                    self.keep(end, steps)
                });
                Some(Range { from, to, inclusive: *inclusive })
            }
            _ if let Some(("range", written @ [first, _])) = self.library_function(expr)
                && !self.is_range(first) =>
            {
                let ir = Builder::new(expr);
                let ends =
                    self.range_operands(&ir, written, steps).and_then(|it| <[Node; 2]>::try_from(it).ok());
                let ends = ends.unwrap_or_else(|| [self.unsupported(expr), ir.int(0)]);
                let [from, to] = ends.map(|end| self.keep(ir.checked_as(end, Type::Int), steps));
                Some(Range { from, to, inclusive: false })
            }
            _ => None,
        }
    }

    fn is_range(&self, expr: &Expr) -> bool {
        match &expr.kind {
            Kind::Variable(variable) => matches!(self.known(*variable), Some(Known::Range(_))),
            kind => matches!(kind, Kind::Range { .. }),
        }
    }

    /// Evaluates and checks the arguments of `range`. Returns the ends, and the step if there is one.
    fn range_operands(&mut self, ir: &Builder, written: &[Expr], steps: &mut Vec<Node>) -> Option<Vec<Node>> {
        let arguments = self.arguments(ir, written, true, steps);
        let mut operands = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            match argument {
                Argument::Value(value) => operands.push(value.clone()),
                // With any other step, the error would have to name the range.
                Argument::Known(Known::Range(range))
                    if position == 0
                        && !range.inclusive
                        && matches!(&arguments[1..], [Argument::Value(step)] if step.ty == Type::Int) =>
                {
                    operands.extend([range.from.get(), range.to.get()]);
                }
                Argument::Known(_) => return None,
            }
        }
        let values: Vec<Argument> = operands.iter().cloned().map(Argument::Value).collect();
        steps.push(self.apply_library(ir, library::find_check("range")?, Part::Result, &values)?);
        Some(operands)
    }

    /// Lowers a `for`, an `in`, a `contains` or an index that uses a range as a value, or a `for` over an iterator.
    pub(super) fn use_of_range(&mut self, expr: &Expr) -> Option<Node> {
        let is_kept = |range: &Expr| matches!(range.kind, Kind::Variable(_)) && self.is_range(range);
        let mut steps = Vec::new();
        let (subject, range) = match &expr.kind {
            Kind::For { item, index, source, body } => {
                return self.for_over(expr, source, ForLoop { item: *item, index: *index, body });
            }
            Kind::Binary(Binary::In, subject, range) | Kind::Access { base: subject, key: range, .. }
                if is_kept(range) =>
            {
                (self.expr(subject), self.range(range, &mut steps)?)
            }
            Kind::Call { name, arguments, style }
                if let [range, subject] = arguments.as_slice()
                    && let Callee::Builtin(builtin) =
                        resolve::callee(self.checker.module, name, arguments, *style)
                    && builtin.name == "contains" =>
            {
                let range = self.range(range, &mut steps)?;
                (self.expr(subject), range)
            }
            _ => return None,
        };
        let Range { from, to, inclusive } = range;
        let (primitive, ty) = match expr.kind {
            Kind::Access { .. } => (Primitive::Slice { inclusive }, Type::Text),
            _ => (Primitive::Within { inclusive }, Type::Bool),
        };
        let (ir, site) = (Builder::new(expr), Arc::new(resolve::site(expr, &expr.children())));
        Some(ir.block(steps, ir.node(Op::Apply(primitive, site), [subject, from.get(), to.get()], ty)))
    }

    fn for_over(&mut self, expr: &Expr, source: &Expr, each: ForLoop<'_>) -> Option<Node> {
        let (ir, at_source, mut steps) = (Builder::new(expr), Builder::new(source), Vec::new());
        let lowered = match self.library_function(source) {
            _ if matches!(source.kind, Kind::Range { .. }) => return None,
            _ if let Some(Range { from, to, inclusive }) = self.range(source, &mut steps) => {
                let (item, index) = self.loop_variables(each, Type::Int);
                let (body, ty) = self.loop_body(each.body, Type::Unit);
                Some(ir.node(Op::Count { item, index, inclusive }, [from.get(), to.get(), body], ty))
            }
            Some(("range", written)) => (self.range_operands(&at_source, written, &mut steps))
                .and_then(|operands| Some(self.stepped(&ir, operands.try_into().ok()?, each, &mut steps))),
            Some((name, written)) if let Some(function) = library::find_iterator(name) => {
                let arguments = self.arguments(&at_source, written, true, &mut steps);
                self.apply_library(&at_source, function, Part::Items, &arguments).map(|items| {
                    let (item, index) = self.loop_variables(each, items.ty.item());
                    if items.ty.item().is_text() {
                        self.mark_character(item, true);
                    }
                    let (body, ty) = self.loop_body(each.body, Type::Unit);
                    ir.node(Op::For { item, index }, [items, body], ty)
                })
            }
            _ => return None,
        };
        Some(lowered.map_or_else(|| self.unsupported(expr), |node| ir.block(steps, node)))
    }

    fn loop_variables(&mut self, each: ForLoop<'_>, item: Type) -> (usize, usize) {
        (self.new_local(Some(each.item), item), self.new_local(each.index, Type::Int))
    }

    /// Lowers a loop over `range(from, to, step)`, whose operands are all integers or all floats.
    fn stepped(
        &mut self,
        ir: &Builder,
        operands: [Node; 3],
        each: ForLoop<'_>,
        steps: &mut Vec<Node>,
    ) -> Node {
        let types = operands.each_ref().map(|operand| operand.ty.present().clone());
        let ty = match types.iter().find(|ty| ty.kinds() == Kinds::INT) {
            Some(_) => Type::Int,
            None => arithmetic_type(&types),
        };
        let end = self.keep(ir.helper(Helper::RangeEnd, operands.clone(), ty.clone()), steps);
        let [from, _, step] = operands;
        let [next, step] = [from, step].map(|it| self.keep(ir.checked_as(it, ty.clone()), steps));
        let rises = self.keep(ir.compare(step.get(), Binary::Greater, ir.int(0)), steps);
        let round = self.keep(ir.int(0), steps);

        let (item, index) = self.loop_variables(each, next.ty().clone());
        let advance = vec![
            ir.node(Op::Set(item), [next.get()], Type::Unit),
            ir.node(Op::Set(index), [round.get()], Type::Unit),
            next.set(ir.apply(Primitive::Binary(Binary::Add), [next.get(), step.get()], ty)),
            round.set(ir.add(round.get(), ir.int(1))),
        ];
        let (body, ty) = self.loop_body(each.body, Type::Unit);
        let before_end = |operator| ir.compare(next.get(), operator, end.get());
        let continues = ir.choose(rises.get(), before_end(Binary::Less), before_end(Binary::Greater));
        ir.node(Op::Loop, [ir.choose(continues, ir.block(advance, body), ir.leave())], ty)
    }
}
