//! The typed intermediate representation (IR): a declaration after checking, with its functions inlined.

mod checked;
pub(super) mod fold;
mod primitive;
pub(super) mod resolve;
pub(super) mod thresholds;

use std::collections::HashMap;
use std::sync::Arc;

pub(super) use self::checked::Checked;
pub(super) use self::primitive::{Primitive, Site};
use super::ops::each::Each;
use super::runtime::{Effect, Input};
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
}

/// The operation of a [`Node`]. Locals are numbered within their declaration.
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
}

impl Node {
    pub fn new(op: Op, args: Vec<Self>, ty: Type, span: &Span) -> Self {
        Self { op, args, ty, span: span.clone() }
    }

    pub fn constant(value: Value, ty: Type, span: &Span) -> Self {
        Self::new(Op::Read(Input::Constant(value)), Vec::new(), ty, span)
    }

    pub fn unit(span: &Span) -> Self {
        Self::constant(Value::Unit, Type::Unit, span)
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

    /// Counts the assignments to each local within this node. A loop variable, a closure parameter or an
    /// assignment to a part counts as two.
    pub fn writes(&self) -> HashMap<usize, usize> {
        let mut writes = HashMap::new();
        self.walk(&mut |node| {
            let written = match &node.op {
                Op::Set(local) => return *writes.entry(*local).or_default() += 1,
                Op::Store(local, _) => vec![*local],
                Op::For { item, index } | Op::Count { item, index, .. } => vec![*item, *index],
                Op::Each { parameters, .. } => parameters.clone(),
                _ => return,
            };
            written.into_iter().for_each(|local| *writes.entry(local).or_default() += 2);
        });
        writes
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
