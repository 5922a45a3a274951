//! What the locals of lowered code stand for.

use std::collections::HashMap;
use std::rc::Rc;

use crate::data::schema::Type;
use crate::diagnostic::Span;
use crate::lang::ir::{Node, Op};
use crate::lang::syntax::{Expr, Variable};

pub(super) struct Closure {
    pub parameters: Vec<Variable>,
    pub body: Expr,
    /// The variables in scope where it is written. It shares their locals, so it captures by reference.
    pub scope: HashMap<Variable, usize>,
}

#[derive(Clone)]
pub(super) enum Callable {
    Closure(Rc<Closure>),
    /// The policy's functions of this name. The number of arguments picks one.
    Named(String),
}

#[derive(Clone)]
pub(super) struct Range {
    pub from: Temporary,
    pub to: Temporary,
    pub inclusive: bool,
}

/// A function or a range.
#[derive(Clone)]
pub(super) enum Known {
    Function(Callable),
    Range(Box<Range>),
}

/// What one pass of the second check knows about its locals.
#[derive(Default)]
pub(super) struct Lowering {
    /// The locals that stand for a function or a range. They hold no value.
    pub known: HashMap<usize, Known>,
    /// The locals that may hold what Rhai takes for a character, each with whether that is certain.
    pub characters: HashMap<usize, bool>,
}

/// A local that lowered code uses for itself.
#[derive(Clone)]
pub(super) struct Temporary {
    pub local: usize,
    read: Node,
}

impl Temporary {
    pub fn new(local: usize, ty: Type, span: &Span) -> Self {
        // An explanation finds an expression's node by its span, so these nodes have an empty one.
        let start = span.range().start;
        Self { local, read: Node::new(Op::Local(local), Vec::new(), ty, &span.source().span(start..start)) }
    }

    pub fn get(&self) -> Node {
        self.read.clone()
    }

    pub fn ty(&self) -> &Type {
        &self.read.ty
    }

    /// The value must be of the local's type.
    pub fn set(&self, value: Node) -> Node {
        Node::new(Op::Set(self.local), vec![value], Type::Unit, &self.read.span)
    }
}
