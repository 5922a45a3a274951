//! Bytecode: a register machine whose instructions are typed, and which both the interpreter and the native code
//! generator take as their input.
//!
//! An instruction either gives what the IR's operation would, or faults. A register that one instruction writes
//! is only read by instructions which that one dominates.

mod call;
mod interpreter;
mod operators;
mod print;
pub(super) mod query;

use std::sync::Arc;

pub(super) use self::call::{Actor, Call, Callee};
pub(super) use self::operators::{BinaryOp, UnaryOp};
use self::query::Query;
use super::ir::{Primitive, Site};
use crate::data::schema::Type;
use crate::data::value::{EvalError, Symbol, Tags, Value};

#[derive(Debug, Default)]
pub(super) struct Function {
    /// Tells this function from every other in the process. It is never 0.
    pub id: u64,
    pub code: Vec<Instr>,
    /// What each register holds at the start. Only those of constants matter.
    pub initial: Vec<Value>,
    pub reprs: Vec<Repr>,
    pub tables: Vec<Table>,
    pub literals: Vec<(Symbol, Box<str>)>,
    pub math: Vec<MathFunction>,
    pub calls: Vec<Call>,
    /// How to word the fault of an instruction, by its position in `code`, in ascending order.
    pub blames: Vec<(usize, Arc<Blame>)>,
}

/// A function of two floats, with the name that tells it from every other.
pub(super) type MathFunction = (&'static str, fn(f64, f64) -> f64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Reg(pub u32);

impl Reg {
    /// Holds the position of the frame's option when the function starts.
    pub const OPTION: Self = Self(0);

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a register always holds. Native code keeps the first three without their tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Repr {
    Bool,
    Int,
    Float,
    Any,
}

impl Repr {
    pub fn of(ty: &Type) -> Self {
        match ty {
            Type::Bool => Self::Bool,
            Type::Int => Self::Int,
            Type::Float => Self::Float,
            _ => Self::Any,
        }
    }

    #[inline(always)]
    pub fn of_value(value: Value) -> Self {
        match value {
            Value::Bool(_) => Self::Bool,
            Value::Int(_) => Self::Int,
            Value::Float(_) => Self::Float,
            _ => Self::Any,
        }
    }

    /// The value as this representation holds it, if it can. An integer becomes a float.
    #[inline(always)]
    pub fn fit(self, value: Value) -> Option<Value> {
        match (self, value) {
            (Self::Float, Value::Int(number)) => Some(Value::Float(number as f64)),
            _ => (self == Self::Any || self == Self::of_value(value)).then_some(value),
        }
    }

    /// A value to stand where none is ever read.
    pub fn placeholder(self) -> Value {
        match self {
            Self::Bool => Value::Bool(false),
            Self::Int => Value::Int(0),
            Self::Float => Value::Float(0.0),
            Self::Any => Value::Unit,
        }
    }
}

/// A jump's target is a position in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Instr {
    /// `to` has the representation of `from`, or else `Any`.
    Move {
        to: Reg,
        from: Reg,
    },
    /// Faults unless the value fits `repr`, which is that of `to`.
    Load {
        to: Reg,
        repr: Repr,
        place: Place,
    },
    /// The place is a slot or a feature.
    Write {
        place: Place,
        from: Reg,
    },
    /// Sets an item of an array that this function has allocated.
    Put {
        array: Reg,
        index: Reg,
        item: Reg,
    },
    Unary {
        op: UnaryOp,
        to: Reg,
        operand: Reg,
    },
    Binary {
        op: BinaryOp,
        to: Reg,
        left: Reg,
        right: Reg,
    },
    Math {
        function: u32,
        to: Reg,
        left: Reg,
        right: Reg,
    },
    /// `to` is an integer, or a boolean if `is_truth`.
    Query {
        query: Query,
        to: Reg,
        left: Reg,
        right: Reg,
        is_truth: bool,
    },
    /// Gives a record, and faults unless that has this many fields.
    Record {
        to: Reg,
        record: Reg,
        fields: u32,
    },
    Select {
        to: Reg,
        condition: Reg,
        then: Reg,
        otherwise: Reg,
    },
    Is {
        to: Reg,
        value: Reg,
        tags: Tags,
    },
    /// Whether `text` has the bytes of a literal. Unless the anchor is `Whole`, it must not be a symbol.
    HasText {
        to: Reg,
        text: Reg,
        literal: u32,
        anchor: Anchor,
    },
    Call {
        to: Reg,
        call: u32,
    },
    /// Counts `times` times `cost` operations, and faults at the limit.
    Charge {
        times: Reg,
        cost: u32,
    },
    /// Changes an option's standing if the condition holds. It doesn't check that the score stays finite.
    Adjust {
        how: Adjustment,
        option: Reg,
        amount: Reg,
        condition: Reg,
    },
    /// Marks an actor as fired if the condition holds.
    Fire {
        actor: u32,
        condition: Reg,
    },
    /// Faults unless the condition has the value `when`.
    Require {
        condition: Reg,
        when: bool,
    },
    Jump {
        target: u32,
    },
    Branch {
        condition: Reg,
        when: bool,
        target: u32,
    },
    /// Adds 1 to the counter, and jumps if it is still below `end`.
    Next {
        counter: Reg,
        end: Reg,
        target: u32,
    },
    Return {
        value: Reg,
    },
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Register(Reg),
    State(u32),
    Slot(u32),
    Feature {
        row: u32,
        option: Reg,
    },
    /// The entry of a table that has one for each listed option.
    Column {
        table: u32,
        option: Reg,
    },
    /// The entry of a table for a symbol's number.
    Table {
        table: u32,
        key: Reg,
    },
    Item {
        collection: Reg,
        index: Reg,
        bounds: Bounds,
    },
}

/// What reading an item gives if there is no such item, or no collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Bounds {
    /// The item is known to exist.
    Known,
    Fault,
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Anchor {
    Whole,
    Start,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Adjustment {
    Add,
    Scale,
    /// The amount is the actor's number.
    Veto,
}

/// Values for consecutive keys. In a table for symbols, the last entry stands for every key outside the others.
#[derive(Debug)]
pub(super) struct Table {
    pub first: i64,
    pub entries: Box<[Value]>,
}

/// The cause to report when an instruction faults.
#[derive(Debug)]
pub(super) enum Blame {
    /// The error that a primitive gives for the values in these registers.
    Apply(Primitive, Vec<Reg>, Arc<Site>),
    Error(EvalError, Arc<Site>),
}

impl Place {
    fn operands(self) -> [Option<Reg>; 3] {
        match self {
            Self::State(_) | Self::Slot(_) => [None; 3],
            Self::Register(only)
            | Self::Feature { option: only, .. }
            | Self::Column { option: only, .. }
            | Self::Table { key: only, .. } => [Some(only), None, None],
            Self::Item { collection, index, .. } => [Some(collection), Some(index), None],
        }
    }
}

impl Instr {
    /// The register that it writes.
    pub fn result(&mut self) -> Option<&mut Reg> {
        match self {
            Self::Move { to, .. }
            | Self::Load { to, .. }
            | Self::Unary { to, .. }
            | Self::Binary { to, .. }
            | Self::Math { to, .. }
            | Self::Query { to, .. }
            | Self::Record { to, .. }
            | Self::Select { to, .. }
            | Self::Is { to, .. }
            | Self::HasText { to, .. }
            | Self::Call { to, .. }
            | Self::Next { counter: to, .. } => Some(to),
            _ => None,
        }
    }

    /// The registers from which an instruction other than a call computes its result.
    pub fn operands(self) -> impl Iterator<Item = Reg> {
        let operands = match self {
            Self::Load { place, .. } => place.operands(),
            Self::Move { from: only, .. }
            | Self::Unary { operand: only, .. }
            | Self::Record { record: only, .. }
            | Self::Is { value: only, .. }
            | Self::HasText { text: only, .. } => [Some(only), None, None],
            Self::Binary { left, right, .. }
            | Self::Math { left, right, .. }
            | Self::Query { left, right, .. } => [Some(left), Some(right), None],
            Self::Select { condition, then, otherwise, .. } => [condition, then, otherwise].map(Some),
            _ => [None; 3],
        };
        operands.into_iter().flatten()
    }

    pub fn target(&mut self) -> Option<&mut u32> {
        match self {
            Self::Jump { target } | Self::Branch { target, .. } | Self::Next { target, .. } => Some(target),
            _ => None,
        }
    }

    /// Whether the next instruction can follow this one.
    pub fn falls_through(self) -> bool {
        !matches!(self, Self::Jump { .. } | Self::Return { .. } | Self::Fail)
    }
}
