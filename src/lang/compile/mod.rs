//! The compiled tier: typed nodes become closures, under a tape of steps for the commonest operations.
//!
//! Types only pick a faster way to the same result. Where they don't settle what an operand is,
//! the code calls the same [`Primitive`] that the interpreter does.

mod arithmetic;
mod assemble;
mod code;
mod loops;
mod operations;
mod outline;
mod tape;

use std::collections::HashSet;

pub(super) use self::assemble::Assembler;
pub(super) use self::code::{Code, Repr, interrupt, take_fault};
use self::code::{Flow, Stop, fail};
pub(super) use self::tape::Tape;
use super::ir::{Node, Op, Site};
use super::ops::collections;
use super::runtime::{Frame, Input, Interruption, OptionTable};
use crate::data::schema::Type;
use crate::data::value::{Constants, EvalError, Kinds, Value};

/// Each local has a slot for its value, and one that says whether it alone refers to that value.
pub(super) const SLOTS_PER_LOCAL: usize = 2;

/// Where the slots of features start, after the state's fields, and where those of locals do.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    pub first_feature: usize,
    pub first_local: usize,
}

pub(super) struct Compiler<'a> {
    constants: &'a Constants,
    option_table: &'a OptionTable,
    layout: Layout,
    /// Locals that are assigned into, as by `counts[word] = 1`. Once one has made a copy of its own,
    /// it changes that copy in place until something else reads it whole.
    stored_into: HashSet<usize>,
}

impl<'a> Compiler<'a> {
    /// For `nodes`, which are the parts of one declaration.
    pub fn new(
        nodes: &[&Node],
        constants: &'a Constants,
        option_table: &'a OptionTable,
        layout: Layout,
    ) -> Self {
        let mut stored_into = HashSet::new();
        for node in nodes {
            node.walk(&mut |node| {
                stored_into.extend(if let Op::Store(local, _) = node.op { Some(local) } else { None })
            });
        }
        Self { constants, option_table, layout, stored_into }
    }

    fn slot(&self, local: usize) -> usize {
        self.layout.first_local + SLOTS_PER_LOCAL * local
    }

    fn all<T: Repr>(&self, nodes: &[Node]) -> Vec<Code<T>> {
        nodes.iter().map(|node| self.code(node)).collect()
    }

    pub fn code<T: Repr>(&self, node: &Node) -> Code<T> {
        match (&node.op, node.args.as_slice()) {
            (Op::Read(Input::Constant(value)), _) if let Some(value) = T::unbox(*value) => {
                Code::Constant(value)
            }
            (Op::Read(Input::Slot(slot)), _) => Code::Slot(*slot),
            (&Op::Read(input), _) => Code::new(move |frame| T::of(frame.read(input))),
            (Op::Local(local), _) => self.local(*local),
            (Op::Set(local), [value]) => self.set(*local, value),
            (Op::Store(local, site), [keys @ .., value]) => {
                let (slot, site) = (self.slot(*local), site.clone());
                let (keys, value) = (self.all::<Value>(keys), self.code::<Value>(value));
                Code::new(move |frame| {
                    let keys = gather(&keys, frame)?;
                    let value = value.run(frame)?;
                    let (container, owned) = (frame.slots[slot], frame.slots[slot + 1] == Value::Bool(true));
                    let stored = collections::store(&mut frame.heaps, container, &keys, value, owned);
                    frame.heaps.recycle(keys);
                    frame.slots[slot] = stored.map_err(|error| fail(frame, &site, error))?;
                    frame.slots[slot + 1] = Value::Bool(true);
                    T::of(Value::Unit)
                })
            }
            (&Op::Field(position), [record]) => {
                let (site, record) = (Site::new(&node.span, []), self.looked_into(record));
                let may_be_absent = node.ty.may_be_absent() || node.ty == Type::Dynamic;
                Code::new(move |frame| match record.run(frame)? {
                    // A schema without a `type` lets other values stand for a record.
                    Value::Missing if may_be_absent => T::of(Value::Missing),
                    Value::Missing => {
                        Err(fail(frame, &site, EvalError::operand(0, Kinds::ANY, Value::Missing)))
                    }
                    record => T::of(frame.heaps.item(record, position)),
                })
            }
            (Op::Apply(primitive, site), operands) => self.apply(*primitive, site, operands),
            (Op::Effect(effect, site), arguments) => self.effect(*effect, site, arguments),
            (Op::Native(callback, site), inputs) => match inputs.len() {
                ..=2 => self.native::<T, 2>(callback, site, inputs),
                _ => self.native::<T, 8>(callback, site, inputs),
            },
            (Op::And, clauses) => self.junction::<T, true>(clauses),
            (Op::Or, clauses) => self.junction::<T, false>(clauses),
            (Op::Coalesce, [value, fallback]) => {
                let (value, fallback) = (self.code::<Value>(value), self.code::<T>(fallback));
                Code::new(move |frame| match value.run(frame)? {
                    Value::Unit | Value::Missing => fallback.run(frame),
                    present => T::of(present),
                })
            }
            (Op::If, [arms @ .., otherwise]) => self.branches(arms, otherwise),
            (Op::Block, [statements @ .., last]) => {
                let (statements, last) = (self.all::<()>(statements), self.code::<T>(last));
                Code::new(move |frame| {
                    statements.iter().try_for_each(|statement| statement.run(frame))?;
                    last.run(frame)
                })
            }
            _ => self.control(node),
        }
    }

    fn local<T: Repr>(&self, local: usize) -> Code<T> {
        let slot = self.slot(local);
        if !self.stored_into.contains(&local) {
            return Code::Slot(slot);
        }
        Code::new(move |frame| {
            frame.slots[slot + 1] = Value::Bool(false);
            T::of(frame.slots[slot])
        })
    }

    /// A collection of which only a part is taken, so that a local stays its only owner.
    fn looked_into(&self, collection: &Node) -> Code<Value> {
        if let Op::Local(local) = collection.op {
            Code::Slot(self.slot(local))
        } else {
            self.code(collection)
        }
    }

    fn set<T: Repr>(&self, local: usize, value: &Node) -> Code<T> {
        let (slot, value) = (self.slot(local), self.code::<Value>(value));
        Code::new(move |frame| {
            let value = value.run(frame)?;
            bind(frame, slot, value);
            T::of(Value::Unit)
        })
    }

    fn junction<T: Repr, const GOES_ON: bool>(&self, clauses: &[Node]) -> Code<T> {
        let clauses = self.all::<bool>(clauses);
        Code::new(move |frame| {
            for clause in &clauses {
                if clause.run(frame)? != GOES_ON {
                    return T::of(Value::Bool(!GOES_ON));
                }
            }
            T::of(Value::Bool(GOES_ON))
        })
    }

    fn branches<T: Repr>(&self, arms: &[Node], otherwise: &Node) -> Code<T> {
        let arms: Vec<(Code<bool>, Code<T>)> =
            arms.chunks_exact(2).map(|arm| (self.code(&arm[0]), self.code(&arm[1]))).collect();
        let otherwise = self.code::<T>(otherwise);
        Code::new(move |frame| {
            for (condition, result) in &arms {
                if condition.run(frame)? {
                    return result.run(frame);
                }
            }
            otherwise.run(frame)
        })
    }

    fn jump<T: Repr>(&self, value: &Node, interruption: fn(Value) -> Interruption) -> Code<T> {
        let value = self.code::<Value>(value);
        Code::new(move |frame| {
            let value = value.run(frame)?;
            Err(interrupt(frame, interruption(value)))
        })
    }

    fn control<T: Repr>(&self, node: &Node) -> Code<T> {
        match (&node.op, node.args.as_slice()) {
            (Op::Break, [value]) => self.jump(value, Interruption::Break),
            (Op::Return, [value]) => self.jump(value, Interruption::Return),
            (Op::Continue, _) => Code::new(|frame| Err(interrupt(frame, Interruption::Continue))),
            (Op::Body, [body]) => {
                let body = self.code::<T>(body);
                Code::new(move |frame| {
                    body.run(frame).or_else(|Stop| match frame.interruption.take() {
                        Some(Interruption::Return(value)) => T::of(value),
                        other => {
                            frame.interruption = other;
                            Err(Stop)
                        }
                    })
                })
            }
            _ => {
                let value = self.repetition(node);
                Code::new(move |frame| T::of(value.run(frame)?))
            }
        }
    }
}

#[inline(always)]
fn bind(frame: &mut Frame<'_>, slot: usize, value: Value) {
    frame.slots[slot] = value;
    frame.slots[slot + 1] = Value::Unit;
}

/// The operands' values, in a list to hand back to the memory.
fn gather(operands: &[Code<Value>], frame: &mut Frame<'_>) -> Flow<Vec<Value>> {
    let mut values = frame.heaps.list();
    for operand in operands {
        values.push(operand.run(frame)?);
    }
    Ok(values)
}
