//! Shorthand for building the IR of a lowered call.

use std::sync::Arc;

use crate::data::schema::Type;
use crate::data::value::Value;
use crate::diagnostic::Span;
use crate::lang::builtins::{self, library::Helper};
use crate::lang::check::body::Body;
use crate::lang::check::lowered_locals::Temporary;
use crate::lang::ir::{Node, Op, Primitive, Site};
use crate::lang::ops::Binary;
use crate::lang::syntax::Expr;

/// Builds nodes that have the position of one expression, where their faults are reported.
pub(super) struct Builder {
    pub span: Span,
    site: Arc<Site>,
}

impl Builder {
    pub fn new(expr: &Expr) -> Self {
        Self { span: expr.span.clone(), site: Arc::new(Site::new(&expr.span, [])) }
    }

    pub fn node(&self, op: Op, args: impl Into<Vec<Node>>, ty: Type) -> Node {
        Node::new(op, args.into(), ty, &self.span)
    }

    pub fn apply(&self, primitive: Primitive, operands: impl Into<Vec<Node>>, ty: Type) -> Node {
        self.node(Op::Apply(primitive, Arc::clone(&self.site)), operands, ty)
    }

    pub fn helper(&self, helper: Helper, operands: impl Into<Vec<Node>>, ty: Type) -> Node {
        self.apply(Primitive::Helper(helper), operands, ty)
    }

    pub fn builtin<const N: usize>(&self, name: &str, operands: [Node; N], ty: Type) -> Node {
        builtins::find(name, N)
            .map_or_else(|| Node::invalid(&self.span), |it| self.apply(Primitive::Call(it), operands, ty))
    }

    /// Gives a value the type `ty`, after a check has shown that it is of that kind.
    pub fn checked_as(&self, value: Node, ty: Type) -> Node {
        if value.ty == ty { value } else { self.apply(Primitive::Expect(ty.kinds()), [value], ty) }
    }

    pub fn unit(&self) -> Node {
        Node::unit(&self.span)
    }

    pub fn int(&self, number: i64) -> Node {
        Node::constant(Value::Int(number), Type::Int, &self.span)
    }

    pub fn bool(&self, truth: bool) -> Node {
        Node::constant(Value::Bool(truth), Type::Bool, &self.span)
    }

    pub fn empty_array(&self) -> Node {
        self.apply(Primitive::Array, [], Type::array(Type::Never))
    }

    /// Adds two integers.
    pub fn add(&self, left: Node, right: Node) -> Node {
        self.apply(Primitive::Binary(Binary::Add), [left, right], Type::Int)
    }

    /// Subtracts two integers.
    pub fn subtract(&self, left: Node, right: Node) -> Node {
        self.apply(Primitive::Binary(Binary::Subtract), [left, right], Type::Int)
    }

    pub fn compare(&self, left: Node, operator: Binary, right: Node) -> Node {
        self.apply(Primitive::Binary(operator), [left, right], Type::Bool)
    }

    pub fn len(&self, array: &Temporary) -> Node {
        self.builtin("len", [array.get()], Type::Int)
    }

    pub fn item(&self, array: &Temporary, index: Node) -> Node {
        self.apply(Primitive::Access { optional: false }, [array.get(), index], array.ty().item())
    }

    pub fn store(&self, array: &Temporary, index: Node, item: Node) -> Node {
        self.node(Op::Store(array.local, Arc::clone(&self.site)), [index, item], Type::Unit)
    }

    pub fn push(&self, array: &Temporary, item: Node) -> Node {
        let (may_be_missing, ty) = (item.ty.may_be_absent(), array.ty().clone());
        let operands = [array.get(), item];
        array.set(if may_be_missing {
            self.helper(Helper::Collect, operands, ty)
        } else {
            self.builtin("push", operands, ty)
        })
    }

    pub fn is_true(&self, result: Node) -> Node {
        if result.ty == Type::Bool { result } else { self.helper(Helper::IsTrue, [result], Type::Bool) }
    }

    pub fn choose(&self, condition: Node, then: Node, otherwise: Node) -> Node {
        let ty = then.ty.join(&otherwise.ty);
        self.node(Op::If, [condition, then, otherwise], ty)
    }

    pub fn leave(&self) -> Node {
        self.node(Op::Break, [self.unit()], Type::Never)
    }

    pub fn repeat_while(&self, condition: Node, body: Node) -> Node {
        self.node(Op::Loop, [self.choose(condition, body, self.leave())], Type::Unit)
    }

    /// Runs `body` for each integer from `from` up to, but not including, `to`.
    pub fn count(&self, counter: &Counter, from: Node, to: Node, body: Node) -> Node {
        let op = Op::Count { item: counter.value.local, index: counter.round, inclusive: false };
        self.node(op, [from, to, body], Type::Unit)
    }

    pub fn block(&self, mut steps: Vec<Node>, result: Node) -> Node {
        let ty = result.ty.clone();
        steps.push(result);
        self.node(Op::Block, steps, ty)
    }

    /// Joins steps that each give `()`.
    pub fn statements(&self, mut steps: Vec<Node>) -> Node {
        if steps.len() == 1 { steps.remove(0) } else { self.block(steps, self.unit()) }
    }
}

/// The locals of a counting loop.
pub(super) struct Counter {
    pub value: Temporary,
    round: usize,
}

impl Body<'_, '_> {
    pub(super) fn read(&self, local: usize, span: &Span) -> Node {
        Node::new(Op::Local(local), Vec::new(), self.locals[local].clone(), span)
    }

    /// Makes a local for values of this type. The caller must set it before reading it.
    pub(super) fn temporary(&mut self, ty: Type, span: &Span) -> Temporary {
        let ty = ty.bounded();
        Temporary::new(self.new_local(None, ty.clone()), ty, span)
    }

    /// Adds a step that keeps the value in a new local.
    pub(super) fn keep(&mut self, value: Node, steps: &mut Vec<Node>) -> Temporary {
        self.keep_as(value.ty.clone(), value, steps)
    }

    /// Like [`Self::keep`], for a local that is later set to other values of the type `ty`.
    pub(super) fn keep_as(&mut self, ty: Type, value: Node, steps: &mut Vec<Node>) -> Temporary {
        let kept = self.temporary(ty.join(&value.ty), &value.span);
        steps.push(kept.set(value));
        kept
    }

    pub(super) fn counter(&mut self, span: &Span) -> Counter {
        Counter { value: self.temporary(Type::Int, span), round: self.new_local(None, Type::Int) }
    }
}
