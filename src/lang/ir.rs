//! The typed intermediate form: what the checker makes of a declaration, with its functions inlined.

use std::collections::HashMap;
use std::sync::Arc;

use super::each::Each;
use super::natives::Callback;
use super::primitive::{Primitive, Site};
use super::runtime::{Effect, Input};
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

/// Each comment gives the node's `args`. Locals are numbered within their declaration.
#[derive(Clone, Debug)]
pub(super) enum Op {
    Read(Input),
    Local(usize),
    /// The value.
    Set(usize),
    /// The keys, then the value.
    Store(usize, Arc<Site>),
    /// A record with a fixed layout, of which this takes the field at a position.
    Field(usize),
    /// The operands.
    Apply(Primitive, Arc<Site>),
    /// The arguments.
    Effect(Effect, Arc<Site>),
    /// The inputs.
    Native(Callback, Arc<Site>),
    /// The array, the initial value, the closure's body.
    Each {
        each: Each,
        parameters: Vec<usize>,
        site: Arc<Site>,
    },
    And,
    Or,
    /// The value, the fallback.
    Coalesce,
    /// A condition and a result for each arm, then the result otherwise.
    If,
    Block,
    /// The body.
    Loop,
    /// The array, the body.
    For {
        item: usize,
        index: usize,
    },
    /// The two ends of the range, the body.
    Count {
        item: usize,
        index: usize,
        inclusive: bool,
    },
    /// The value.
    Break,
    Continue,
    /// The value.
    Return,
    /// The body of a function or closure, where a `return` lands.
    Body,
    /// Rhai that only the interpreter runs, or a mistake. The args are the parts that were checked.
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

    /// What stands for a mistake that has been reported.
    pub fn invalid(span: &Span) -> Self {
        Self::new(Op::Foreign, Vec::new(), Type::Never, span)
    }

    pub fn as_constant(&self) -> Option<Value> {
        if let Op::Read(Input::Constant(value)) = self.op { Some(value) } else { None }
    }

    /// Visits this node and all within it, outermost first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.args.iter().for_each(|arg| arg.walk(visit));
    }

    /// How often each local is assigned to within this node; over 1 if a loop or a store does it.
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

    /// The nodes whose value can become this one's.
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

    /// The values of the `return`s that leave this node.
    pub fn returned(&self) -> Vec<&Self> {
        match self.op {
            Op::Body => Vec::new(),
            Op::Return => self.args.iter().chain(self.args.iter().flat_map(Self::returned)).collect(),
            _ => self.args.iter().flat_map(Self::returned).collect(),
        }
    }
}
