//! Blocks, branches and loops.

use std::sync::Arc;

use super::body::Body;
use super::facts::intersection;
use super::lowering::with_lets_spliced;
use crate::data::schema::Type;
use crate::data::value::{Kinds, Value};
use crate::diagnostic::{Diagnostic, Span};
use crate::lang::ir::resolve::site;
use crate::lang::ir::{Node, Op, Primitive};
use crate::lang::ops::Binary;
use crate::lang::syntax::{Expr, Kind, Variable};

impl Body<'_, '_> {
    pub fn block(&mut self, statements: &[Expr], span: &Span) -> Node {
        let nodes = self.exprs(statements);
        let Some((last, earlier)) = nodes.split_last() else { return Node::unit(span) };
        earlier.iter().for_each(|statement| self.discard(statement));
        let leaves = |node: &Node| {
            matches!(node.op, Op::Break | Op::Continue | Op::Return | Op::Apply(Primitive::Throw, _))
        };
        let ty = if earlier.iter().any(leaves) { Type::Never } else { last.ty.clone() };
        Node::new(Op::Block, with_lets_spliced(statements, nodes), ty, span)
    }

    /// Warns if a statement computes a value that is never used.
    pub fn discard(&mut self, statement: &Node) {
        for result in statement.results() {
            let is_computed = matches!(result.op, Op::Apply(Primitive::Binary(_) | Primitive::Call(_), _));
            if is_computed || result.as_constant().and_then(Value::number).is_some() {
                let warning = Diagnostic::warning("unused-value", "nothing is done with this value");
                self.report(
                    warning.at(&result.span).with_hint("assign it, or pass it to an effect such as `add`"),
                );
            }
        }
    }

    /// Checks a body that `return` can exit, and joins the returned types into its type.
    pub fn returning(&mut self, expr: &Expr) -> Node {
        let body = self.expr(expr);
        let returned = body.returned();
        if returned.is_empty() {
            return body;
        }
        let ty = Type::join_all(returned.iter().map(|value| &value.ty)).join(&body.ty);
        Node::new(Op::Body, vec![body], ty, &expr.span)
    }

    /// Checks a chain of `&&` if `is_and` is true, and otherwise a chain of `||`.
    pub fn junction(&mut self, clauses: &[Expr], is_and: bool, span: &Span) -> Node {
        let nodes = self.conditionally(|this| {
            let check = |clause| {
                let node = this.exactly(clause, Type::Bool);
                this.assume(&node, is_and);
                node
            };
            clauses.iter().map(check).collect()
        });
        Node::new(if is_and { Op::And } else { Op::Or }, nodes, Type::Bool, span)
    }

    pub fn coalesce(&mut self, value: &Expr, fallback: &Expr, span: &Span) -> Node {
        let (value, fallback) = (self.expr(value), self.conditionally(|this| this.expr(fallback)));
        let ty =
            if value.ty.may_be_absent() { value.ty.present().join(&fallback.ty) } else { value.ty.clone() };
        Node::new(Op::Coalesce, vec![value, fallback], ty, span)
    }

    pub fn branches(&mut self, arms: &[(Expr, Expr)], otherwise: Option<&Expr>, span: &Span) -> Node {
        let mut nodes = Vec::new();
        // The facts that hold at the end of each branch that doesn't diverge.
        let mut endings = Vec::new();
        for (condition, body) in arms {
            let condition = self.exactly(condition, Type::Bool);
            let before = self.pass.facts.clone();
            self.assume(&condition, true);
            let body = self.expr(body);
            let after = std::mem::replace(&mut self.pass.facts, before);
            endings.extend((body.ty != Type::Never).then_some(after));
            self.assume(&condition, false);
            nodes.extend([condition, body]);
        }
        let otherwise = match otherwise {
            Some(otherwise) => self.expr(otherwise),
            None if self.are_exhaustive(nodes.iter().step_by(2))
                || nodes.first().is_some_and(|it| self.has_no_variant_left(it)) =>
            {
                Node::constant(Value::Unit, Type::Never, span)
            }
            None => Node::unit(span),
        };
        endings.extend((otherwise.ty != Type::Never).then(|| self.pass.facts.clone()));
        if let Some(facts) = endings.into_iter().reduce(intersection) {
            self.pass.facts = facts;
        }
        let ty = Type::join_all(nodes.iter().skip(1).step_by(2).map(|body| &body.ty)).join(&otherwise.ty);
        nodes.push(otherwise);
        Node::new(Op::If, nodes, ty, span)
    }

    /// Whether the conditions are exhaustive: they compare one subject with each of its possible values.
    fn are_exhaustive<'n>(&self, conditions: impl Iterator<Item = &'n Node>) -> bool {
        let alternatives = |condition: &'n Node| match condition.op {
            Op::Or => condition.args.as_slice(),
            _ => std::slice::from_ref(condition),
        };
        let case = |clause: &'n Node| match (&clause.op, clause.args.as_slice()) {
            (Op::Apply(Primitive::Binary(Binary::Equal), _), [subject, case]) => {
                Some((subject, case.as_constant()))
            }
            _ => None,
        };
        let cases: Vec<_> = conditions.flat_map(alternatives).filter_map(case).collect();
        let Some((subject, _)) = cases.first() else { return false };
        let Some(path) = self.path(subject) else { return subject.ty == Type::Never };
        let is_case =
            |value| cases.iter().any(|(it, case)| *case == value && self.path(it).as_ref() == Some(&path));
        let is_word_case = |word: &Arc<str>| {
            self.checker.constants.symbol(word).is_some_and(|it| is_case(Some(Value::Symbol(it))))
        };
        let covers_present = match subject.ty.present() {
            Type::Enum(words) => words.words.iter().all(is_word_case),
            Type::Bool => is_case(Some(Value::Bool(true))) && is_case(Some(Value::Bool(false))),
            _ => false,
        };
        covers_present && (!matches!(subject.ty, Type::Optional(_)) || is_case(Some(Value::Unit)))
    }

    pub fn jump(&mut self, op: Op, value: &Expr, span: &Span) -> Node {
        let value = self.expr(value);
        if let (Op::Break, Some(breaks)) = (&op, self.pass.breaks.last_mut()) {
            *breaks = breaks.join(&value.ty);
        }
        Node::new(op, vec![value], Type::Never, span)
    }

    /// Checks a loop's body, and returns it with the loop's type. `unbroken` is that type if there is no `break`.
    pub fn loop_body(&mut self, body: &Expr, unbroken: Type) -> (Node, Type) {
        self.pass.breaks.push(unbroken);
        let body = self.repeatedly(body, |this| this.expr(body));
        self.discard(&body);
        (body, self.pass.breaks.pop().unwrap_or(Type::Never))
    }

    pub fn infinite_loop(&mut self, body: &Expr, span: &Span) -> Node {
        let (body, ty) = self.loop_body(body, Type::Never);
        Node::new(Op::Loop, vec![body], ty, span)
    }

    pub fn for_loop(
        &mut self,
        (item, index): (Variable, Option<Variable>),
        source: &Expr,
        body: &Expr,
        span: &Span,
    ) -> Node {
        let (mut args, item_type) = if let Kind::Range { from, to, .. } = &source.kind {
            (vec![self.exactly(from, Type::Int), self.exactly(to, Type::Int)], Type::Int)
        } else {
            let node = self.expr(source);
            let item_type = match node.ty.present() {
                Type::Object(_) => {
                    let hint = Some("go through its `keys()` or `values()`".to_owned());
                    self.fail("type", "a `for` can't go through a map".to_owned(), &source.span, hint).ty
                }
                _ if !self.need(&node, Kinds::ARRAY | Kinds::TEXT) => Type::Never,
                ty if ty.is_text() => Type::Text,
                ty => ty.item(),
            };
            let items = Op::Apply(Primitive::Items, Arc::new(site(source, &[])));
            (vec![Node::new(items, vec![node], Type::array(item_type.clone()), &source.span)], item_type)
        };
        let (item, index) = (self.new_local(Some(item), item_type), self.new_local(index, Type::Int));
        let (body, ty) = self.loop_body(body, Type::Unit);
        args.push(body);
        let op = match source.kind {
            Kind::Range { inclusive, .. } => Op::Count { item, index, inclusive },
            _ => Op::For { item, index },
        };
        Node::new(op, args, ty, span)
    }
}
