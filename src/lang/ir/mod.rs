//! The typed intermediate representation (IR). The checker makes a tree of each declaration, with its functions
//! inlined, and the optimiser joins those into one tree for the whole decision.

mod checked;
pub(super) mod fold;
mod locals;
mod primitive;
pub(super) mod print;
pub(super) mod resolve;
pub(super) mod thresholds;

use std::sync::Arc;

pub(super) use self::checked::Checked;
pub(super) use self::locals::{Locals, Uses};
pub(super) use self::primitive::{Primitive, Site};
use super::builtins;
use super::ops::each::Each;
use super::ops::{Binary, Unary};
use super::runtime::{Code, Effect, Input, Task};
use super::syntax::natives::Callback;
use crate::data::schema::Type;
use crate::data::value::Value;
use crate::diagnostic::Span;

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub op: Op,
    pub args: Vec<Node>,
    pub ty: Type,
    pub span: Span,
    /// Whether `ty` holds only because of a guard, so that the node must not run ahead of that guard.
    pub is_narrowed: bool,
}

/// The operation of a [`Node`]. Locals are numbered within their tree. The checker makes only the operations up
/// to `Foreign`.
#[derive(Clone, Debug)]
pub(super) enum Op {
    Read(Input),
    Local(usize),
    /// Assigns to a local. Args: the value.
    Set(usize),
    /// Assigns to a part of a local. Args: the keys, then the value.
    Store(usize, Arc<Site>),
    /// Reads the field at this position. Args: a record with a fixed layout.
    Field(usize),
    /// Args: the operands.
    Apply(Primitive, Arc<Site>),
    /// Args: the effect's arguments.
    Effect(Effect, Arc<Site>),
    /// Calls native code. Args: its inputs.
    Native(Callback, Arc<Site>),
    /// An array method that takes a closure. Args: the array, the initial value, the closure's body.
    Each {
        each: Each,
        parameters: Vec<usize>,
        site: Arc<Site>,
    },
    And,
    Or,
    /// `??`. Args: the value, the fallback.
    Coalesce,
    /// Args: a condition and a result for each arm, then the `else` result.
    If,
    Block,
    /// Args: the body.
    Loop,
    /// A loop over an array. Args: the array, the body.
    For {
        item: usize,
        index: usize,
    },
    /// A loop over a range. Args: the two ends, the body.
    Count {
        item: usize,
        index: usize,
        inclusive: bool,
    },
    /// Args: the loop's value.
    Break,
    Continue,
    /// Args: the returned value.
    Return,
    /// The target of a `return`. Args: the body of a function or closure.
    Body,
    /// Code that only the interpreter can run, or that has an error. Args: the parts that were checked.
    Foreign,
    /// A condition or a body that runs on Rhai's interpreter.
    Script(Arc<dyn Code>),
    /// Counts operations against the limit. Args: how many times to count them.
    Charge(usize, Arc<Site>),
    /// Creates an array to be filled. Args: its length.
    Allocate(Arc<Site>),
    /// Args: an array from `Allocate`, an index within it, the item.
    Put,
    /// Args: an array from `Allocate`, the number of items to keep.
    Shrink,
    /// A value for each listed option, computed at load. It gives that of the current option.
    Column(Arc<[Value]>),
    /// Stores a value where the driver and other declarations can read it. Args: the value.
    Write(Input),
    /// Args: the argument, if the task has one.
    Task(Task),
    /// Combines a scorer's value, under this weight, with the current option's score. Args: the value.
    Score(f64),
    /// A rule or a review. Args: the condition, the body.
    Rule {
        actor: usize,
        is_per_option: bool,
    },
    /// Runs once with each option as the current one. Args: the body.
    ForOptions,
    /// Runs with the listed option at this position as the current one. Args: the body.
    AtOption(usize),
}

impl Node {
    pub fn new(op: Op, args: Vec<Self>, ty: Type, span: &Span) -> Self {
        Self { op, args, ty, span: span.clone(), is_narrowed: false }
    }

    pub fn constant(value: Value, ty: Type, span: &Span) -> Self {
        Self::new(Op::Read(Input::Constant(value)), Vec::new(), ty, span)
    }

    pub fn unit(span: &Span) -> Self {
        Self::constant(Value::Unit, Type::Unit, span)
    }

    pub fn truth(truth: bool, span: &Span) -> Self {
        Self::constant(Value::Bool(truth), Type::Bool, span)
    }

    pub fn local(local: usize, ty: Type, span: &Span) -> Self {
        Self::new(Op::Local(local), Vec::new(), ty, span)
    }

    /// An operation whose value is `()`.
    pub fn statement(op: Op, args: Vec<Self>, span: &Span) -> Self {
        Self::new(op, args, Type::Unit, span)
    }

    pub fn set(local: usize, value: Self) -> Self {
        let span = value.span.clone();
        Self::statement(Op::Set(local), vec![value], &span)
    }

    /// A block that gives the value of its last node.
    pub fn block(nodes: Vec<Self>, span: &Span) -> Self {
        match nodes.last().map(|last| last.ty.clone()) {
            Some(ty) => Self::new(Op::Block, nodes, ty, span),
            None => Self::unit(span),
        }
    }

    pub fn branch(condition: Self, then: Self, otherwise: Self) -> Self {
        let (ty, span) = (then.ty.join(&otherwise.ty), condition.span.clone());
        Self::new(Op::If, vec![condition, then, otherwise], ty, &span)
    }

    /// An `if` without an `else`, whose value is not used.
    pub fn when(condition: Self, body: Vec<Self>) -> Self {
        let span = condition.span.clone();
        Self::statement(Op::If, vec![condition, Self::block(body, &span), Self::unit(&span)], &span)
    }

    /// Applies a primitive, whose faults are reported at `span`.
    pub fn apply(primitive: Primitive, operands: Vec<Self>, ty: Type, span: &Span) -> Self {
        Self::new(Op::Apply(primitive, Arc::new(Site::new(span, []))), operands, ty, span)
    }

    pub fn binary(operator: Binary, left: Self, right: Self, ty: Type) -> Self {
        let span = left.span.clone();
        Self::apply(Primitive::Binary(operator), vec![left, right], ty, &span)
    }

    pub fn not(self) -> Self {
        let span = self.span.clone();
        Self::apply(Primitive::Unary(Unary::Not), vec![self], Type::Bool, &span)
    }

    /// Calls a built-in with at least one argument.
    pub fn call(name: &str, arguments: Vec<Self>, ty: Type) -> Self {
        let span = arguments[0].span.clone();
        let builtin = builtins::find(name, arguments.len());
        builtin
            .map_or_else(|| Self::invalid(&span), |it| Self::apply(Primitive::Call(it), arguments, ty, &span))
    }

    /// Moves the node out, and leaves `()` in its place.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::unit(&self.span))
    }

    /// A placeholder for an expression whose error has been reported.
    pub fn invalid(span: &Span) -> Self {
        Self::new(Op::Foreign, Vec::new(), Type::Never, span)
    }

    pub fn as_constant(&self) -> Option<Value> {
        if let Op::Read(Input::Constant(value)) = self.op { Some(value) } else { None }
    }

    /// Visits this node and its descendants in pre-order.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.args.iter().for_each(|arg| arg.walk(visit));
    }

    /// Visits this node's descendants, and then the node.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Self)) {
        self.args.iter_mut().for_each(|arg| arg.rewrite(change));
        change(self);
    }

    /// Whether the test is true of this node or of any descendant.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.args.iter().any(|arg| arg.any(test))
    }

    /// Whether it does more than give a value and assign to locals, or calls code that might.
    pub fn has_effects(&self) -> bool {
        self.any(&|node| {
            matches!(node.op, Op::Effect(..) | Op::Native(..) | Op::Script(_) | Op::Write(_) | Op::Task(_))
                || matches!(node.op, Op::Score(_) | Op::Rule { .. } | Op::ForOptions | Op::AtOption(_))
        })
    }

    /// Whether a `break`, a `continue` or a `return` can leave this node.
    pub fn may_jump_out(&self) -> bool {
        self.jumps_out(false, false)
    }

    fn jumps_out(&self, in_loop: bool, in_body: bool) -> bool {
        let is_loop = matches!(self.op, Op::Loop | Op::For { .. } | Op::Count { .. });
        let from_arg = |(position, arg): (usize, &Self)| {
            let is_loop_body = is_loop && position + 1 == self.args.len();
            arg.jumps_out(in_loop || is_loop_body, in_body || matches!(self.op, Op::Body))
        };
        match self.op {
            Op::Break | Op::Continue if !in_loop => true,
            Op::Return if !in_body => true,
            _ => self.args.iter().enumerate().any(from_arg),
        }
    }

    pub fn size(&self) -> usize {
        1 + self.args.iter().map(Self::size).sum::<usize>()
    }

    /// Returns the nodes that can supply this node's value, such as the branches of an `if`.
    pub fn results(&self) -> Vec<&Self> {
        match (&self.op, self.args.split_last()) {
            (Op::Block, Some((last, _))) if self.ty != Type::Never => last.results(),
            (Op::If, Some((otherwise, arms))) => {
                arms.iter().skip(1).step_by(2).chain([otherwise]).flat_map(Self::results).collect()
            }
            (Op::Body, Some((body, _))) => {
                [body].into_iter().chain(body.returned()).flat_map(Self::results).collect()
            }
            _ => vec![self],
        }
    }

    /// Returns the operands of the `return`s that exit this node.
    pub fn returned(&self) -> Vec<&Self> {
        match self.op {
            Op::Body => Vec::new(),
            Op::Return => self.args.iter().chain(self.args.iter().flat_map(Self::returned)).collect(),
            _ => self.args.iter().flat_map(Self::returned).collect(),
        }
    }
}
