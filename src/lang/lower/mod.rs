//! Lowers the IR to bytecode.
//!
//! Types only pick a faster way to the same result. Where they don't settle what an operand is, the code calls the
//! same [`Primitive`] that Rhai's interpreter does.

mod branches;
mod builder;
mod collections;
mod effects;
mod loops;
mod numbers;
mod operations;
mod text;
mod variables;

use std::sync::Arc;

use self::builder::{Builder, Freedom, Label, RESULT};
use self::variables::Variables;
use super::bytecode::query::Query;
use super::bytecode::{
    Actor, BinaryOp, Blame, Call, Callee, Function, Instr, Place, Reg, Repr, Table, UnaryOp,
};
use super::ir::{Node, Op, Primitive, Site};
use super::runtime::{Input, OptionTable, slot};
use crate::data::schema::Type;
use crate::data::value::{Constants, Limit, Tags, Value};
use crate::lang::stack;

/// Lowering recurses over trees whose depth limit is too high for a small stack, which is grown when less than this is left.
const STACK_RESERVE: usize = 256 << 10;

/// What a function is lowered for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// One declaration. Its faults are worded exactly, and its effects can be recorded for an explanation.
    Declaration,
    /// A whole decision. It may run code ahead of its guard, so a fault only means that the decision must be made
    /// again, declaration by declaration.
    Pipeline { multiplies: bool },
}

/// The tree must have had its closures expanded to loops.
pub(super) fn lower(root: &Node, mode: Mode, constants: &Constants, options: &OptionTable) -> Function {
    let mut lowering = Lowering {
        code: Builder::new(mode != Mode::Declaration),
        mode,
        constants,
        options,
        variables: Variables::of(root),
        option: Reg::OPTION,
        actor: None,
        loops: Vec::new(),
        bodies: Vec::new(),
        predicates: Vec::new(),
        is_speculating: false,
        is_narrowed: false,
    };
    let value = lowering.value(root, Repr::Any);
    lowering.code.emit(Instr::Return { value });
    lowering.code.finish()
}

/// The state of lowering one tree. The sibling modules add its methods.
struct Lowering<'a> {
    code: Builder,
    mode: Mode,
    constants: &'a Constants,
    options: &'a OptionTable,
    variables: Variables,
    /// Holds the position of the current option.
    option: Reg,
    actor: Option<Actor>,
    /// For each open loop, where `break` and `continue` go.
    loops: Vec<(Exit, Label)>,
    /// For each open function or closure, where `return` goes.
    bodies: Vec<Exit>,
    /// The conditions of the branches that have been left out around this point, each with the value that it needs.
    predicates: Vec<(Reg, bool)>,
    is_speculating: bool,
    /// Whether the type of the node that is being lowered holds only because of a guard.
    is_narrowed: bool,
}

/// The point at which several paths meet, and the register for their result, if that is used.
#[derive(Clone, Copy)]
struct Exit {
    label: Label,
    result: Option<Reg>,
}

/// A primitive with its operands.
#[derive(Clone, Copy)]
struct Operation<'n> {
    primitive: Primitive,
    site: &'n Arc<Site>,
    operands: &'n [Node],
}

impl Lowering<'_> {
    /// Returns a register with the node's value. Unless `repr` is `Any`, which allows every representation, the
    /// node's type must guarantee it. A number may be asked for as a float.
    fn value(&mut self, node: &Node, repr: Repr) -> Reg {
        let outer = std::mem::replace(&mut self.is_narrowed, node.is_narrowed);
        let value = stack::maybe_grow(STACK_RESERVE, 8 * STACK_RESERVE, || self.node(node, Some(repr)));
        self.code.blame = None;
        let value = self.convert(value, repr, &node.ty, self.by_type());
        self.is_narrowed = outer;
        if node.is_narrowed { self.code.pin(value) } else { value }
    }

    /// Lowers a node for its effects alone, or for its value if `repr` is given.
    fn optional_value(&mut self, node: &Node, repr: Option<Repr>) -> Reg {
        match repr {
            Some(repr) => self.value(node, repr),
            None if node.is_narrowed => self.value(node, Repr::Any),
            None => stack::maybe_grow(STACK_RESERVE, 8 * STACK_RESERVE, || self.node(node, None)),
        }
    }

    fn statement(&mut self, node: &Node) {
        self.optional_value(node, None);
        self.code.blame = None;
    }

    /// `wanted` is only a hint, so the result may have another representation.
    fn node(&mut self, node: &Node, wanted: Option<Repr>) -> Reg {
        let repr = wanted.unwrap_or(Repr::Any);
        match (&node.op, node.args.as_slice()) {
            (Op::Read(input), _) => return self.read(*input, node, repr),
            (Op::Column(values), _) => return self.column(values, result_repr(node, repr)),
            (Op::Local(local), _) => return self.local(*local),
            (Op::Field(position), [record]) => return self.field(*position, record, node, repr),
            (Op::Apply(primitive, site), operands) => {
                return self.operation(Operation { primitive: *primitive, site, operands }, node, repr);
            }
            (Op::And | Op::Or, _) => return self.junction(node),
            (Op::Coalesce, [value, fallback]) => {
                return self.coalesce(value, fallback, result_repr(node, repr));
            }
            (Op::If, arms) => return self.branches(arms, wanted.map(|it| result_repr(node, it))),
            (Op::Block, [statements @ .., last]) => {
                statements.iter().for_each(|statement| self.statement(statement));
                return self.optional_value(last, wanted);
            }
            (Op::Body, [body]) => return self.body(body, wanted.map(|it| result_repr(node, it))),
            (Op::Loop | Op::For { .. } | Op::Count { .. }, _) => {
                return self.repetition(node, wanted.map(|it| result_repr(node, it)));
            }
            (Op::Rule { actor, is_per_option }, [condition, body]) => {
                return self.rule(Actor { number: *actor, is_per_option: *is_per_option }, condition, body);
            }
            (Op::Native(callback, site), inputs) => {
                return self.call_for_option(
                    Callee::Native(callback.clone(), self.actor),
                    inputs,
                    Some(site),
                );
            }
            (Op::Script(script), _) => {
                return self.call_for_option(Callee::Script(Arc::clone(script), self.actor), &[], None);
            }
            (Op::Allocate(site), [len]) => return self.allocate(len, site),
            (Op::Shrink, [array, len]) => return self.shrink(array, len),
            (Op::Put, [array, index, item]) => self.put(array, index, item),
            (Op::Set(local), [value]) => self.set(*local, value),
            (Op::Store(local, site), operands) => self.store(*local, operands, site),
            (Op::Write(input), [value]) => self.write(*input, value),
            (Op::Effect(effect, site), arguments) => self.effect(*effect, arguments, site),
            (Op::Score(weight), [value]) => self.score(*weight, value),
            (Op::Task(task), argument) => {
                let arguments = self.values(argument);
                self.code.call(Call { callee: Callee::Task(*task), arguments, site: None });
            }
            (Op::Charge(cost, site), [times]) => {
                let times = self.value(times, Repr::Int);
                self.blame(|| Blame::Error(Limit::Operations.into(), Arc::clone(site)));
                self.code.emit(Instr::Charge { times, cost: *cost as u32 });
            }
            (Op::Break | Op::Continue | Op::Return, _) => self.jump(node),
            (Op::ForOptions, [body]) => self.for_options(body),
            (Op::AtOption(position), [body]) => {
                let position = self.code.int(*position as i64);
                self.with_option(position, body);
            }
            _ => self.code.emit(Instr::Fail),
        }
        self.unit()
    }

    fn unit(&mut self) -> Reg {
        self.code.constant(Value::Unit)
    }

    fn is_pipeline(&self) -> bool {
        self.mode != Mode::Declaration
    }

    /// The freedom of an instruction that faults only if the present node's type is wrong.
    fn by_type(&self) -> Freedom {
        if self.is_narrowed { Freedom::Fixed } else { Freedom::Anywhere }
    }

    /// Says how to word a fault in the instructions that follow.
    fn blame(&mut self, blame: impl FnOnce() -> Blame) {
        self.code.blame = (!self.is_pipeline()).then(|| Arc::new(blame()));
    }

    /// Gives a value of type `ty` this representation, and faults if it can't have it.
    fn convert(&mut self, from: Reg, repr: Repr, ty: &Type, freedom: Freedom) -> Reg {
        match (self.code.repr(from), repr) {
            (own, _) if own == repr || repr == Repr::Any => from,
            _ if let Some(fitted) = self.code.as_constant(from).and_then(|it| repr.fit(it)) => {
                self.code.constant(fitted)
            }
            (Repr::Int, Repr::Float) => self.unary(UnaryOp::ToFloat, from, Repr::Float),
            (Repr::Any, Repr::Float) if *ty.present() != Type::Float => self.code.value(
                Instr::Unary { op: UnaryOp::ToFloat, to: RESULT, operand: from },
                repr,
                freedom,
            ),
            (Repr::Any, _) if self.code.as_constant(from).is_none() => {
                self.load(Place::Register(from), repr, freedom)
            }
            _ => {
                self.code.emit(Instr::Fail);
                self.code.constant(repr.placeholder())
            }
        }
    }

    fn load(&mut self, place: Place, repr: Repr, freedom: Freedom) -> Reg {
        self.code.value(Instr::Load { to: RESULT, repr, place }, repr, freedom)
    }

    fn unary(&mut self, op: UnaryOp, operand: Reg, result: Repr) -> Reg {
        self.code.value(Instr::Unary { op, to: RESULT, operand }, result, Freedom::Anywhere)
    }

    fn binary(&mut self, op: BinaryOp, left: Reg, right: Reg, result: Repr) -> Reg {
        self.code.value(Instr::Binary { op, to: RESULT, left, right }, result, Freedom::Anywhere)
    }

    fn query(&mut self, query: Query, [left, right]: [Reg; 2], result: Repr) -> Reg {
        let instr = Instr::Query { query, to: RESULT, left, right, is_truth: result == Repr::Bool };
        // A guard may be all that gives the operands their types, but a query of other operands does no harm.
        self.code.value(instr, result, Freedom::Costly)
    }

    fn is(&mut self, value: Reg, tags: impl Into<Tags>) -> Reg {
        let (tags, repr) = (tags.into(), self.code.repr(value));
        match self.code.as_constant(value).or((repr != Repr::Any).then(|| repr.placeholder())) {
            Some(known) => self.code.constant(Value::Bool(tags.include(known))),
            None => self.code.value(Instr::Is { to: RESULT, value, tags }, Repr::Bool, Freedom::Anywhere),
        }
    }

    fn read(&mut self, input: Input, node: &Node, wanted: Repr) -> Reg {
        let repr = load_repr(node, wanted);
        let place = match input {
            Input::Constant(value) => return self.code.constant(value),
            Input::State(position) => Place::State(position as u32),
            // The pipeline changes these slots, so each read is a term of its own.
            Input::Slot(slot @ slot::BEST..=slot::CONFIDENCE) => {
                let to = self.code.temporary(repr);
                self.code.emit_unconditional(Instr::Load { to, repr, place: Place::Slot(slot as u32) });
                return to;
            }
            Input::Slot(slot) => Place::Slot(slot as u32),
            Input::OptionFeature(row) => Place::Feature { row: row as u32, option: self.option },
            Input::Option | Input::History(_) => {
                let (name, argument) = match input {
                    Input::History(view) => ("@history", vec![self.unit(), self.code.int(view as i64)]),
                    _ => ("@option", vec![self.option]),
                };
                let call = Call { callee: Callee::Read(input), arguments: argument, site: None };
                return self.code.pure_call(name, call, Freedom::Costly);
            }
        };
        self.load(place, repr, self.by_type())
    }

    fn write(&mut self, input: Input, value: &Node) {
        let from = self.value(value, Repr::Any);
        self.code.emit(match input {
            Input::Slot(slot) => Instr::Write { place: Place::Slot(slot as u32), from },
            Input::OptionFeature(row) => {
                Instr::Write { place: Place::Feature { row: row as u32, option: self.option }, from }
            }
            _ => Instr::Fail,
        });
    }

    /// An entry that doesn't fit `repr` belongs to an option for which a guard keeps the column from being read.
    fn column(&mut self, values: &[Value], repr: Repr) -> Reg {
        let entries = values.iter().map(|value| repr.fit(*value).unwrap_or(repr.placeholder())).collect();
        let table = self.table(Table { first: 0, entries });
        self.load(Place::Column { table, option: self.option }, repr, Freedom::Anywhere)
    }

    /// Returns the number of this table, or that of an equal one, so that reads of both are equal terms.
    fn table(&mut self, table: Table) -> u32 {
        const MOST_COMPARED: usize = 32;
        let tables = &mut self.code.function.tables;
        let is_equal = |known: &Table| {
            let [own, other] = [&table, known].map(|it| it.entries.iter().map(|entry| entry.parts()));
            known.first == table.first && own.eq(other)
        };
        let found = tables.iter().enumerate().rev().take(MOST_COMPARED).find(|(_, known)| is_equal(known));
        found.map(|(position, _)| position).unwrap_or_else(|| {
            tables.push(table);
            tables.len() - 1
        }) as u32
    }
}

/// The representation in which to load a node's value. One that isn't needed as a number keeps its tag.
fn load_repr(node: &Node, wanted: Repr) -> Repr {
    if wanted == Repr::Any { wanted } else { Repr::of(&node.ty) }
}

/// The representation in which the branches of a node give their results.
fn result_repr(node: &Node, wanted: Repr) -> Repr {
    if wanted == Repr::Any { Repr::of(&node.ty) } else { wanted }
}
