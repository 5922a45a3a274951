//! Turns the top of a declaration into a tape, leaving to closures whatever a tape can't do.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::Compiler;
use super::tape::{Step, Tape, Then, Whom};
use crate::data::schema::Type;
use crate::data::value::{EXACT_INTEGERS, Value};
use crate::lang::ir::{Node, Op, Primitive};
use crate::lang::ops::{Binary, Unary};
use crate::lang::runtime::{Effect, Input, Registers, Test};

/// Each is fetched whether or not its branch is taken.
const MOST_FETCHED: usize = 4;

/// Jumps that wait for their target.
pub(super) type Pending = Vec<usize>;

pub(in crate::lang) struct Assembler<'a> {
    pub(super) compiler: Compiler<'a>,
    pub(super) steps: Vec<Step>,
    /// Locals that are set once, by this tape, to a float.
    locals: HashMap<usize, u8>,
    /// The numbers and truths that it reads of an option that isn't known, by their positions in its record.
    option_fields: BTreeSet<usize>,
    fetched: HashMap<usize, u8>,
    writes: HashMap<usize, usize>,
    next_register: usize,
    /// Where the latest jump lands. A step before that isn't the only way to what follows it.
    landing: usize,
    publishes_locals: bool,
}

impl<'a> Assembler<'a> {
    /// For `nodes`, which are the parts of one declaration.
    pub fn new(compiler: Compiler<'a>, nodes: &[&Node]) -> Self {
        let mut option_fields = BTreeSet::new();
        nodes.iter().for_each(|node| node.walk(&mut |node| option_fields.extend(option_field(node))));
        Self {
            option_fields,
            fetched: HashMap::new(),
            compiler,
            steps: Vec::new(),
            locals: HashMap::new(),
            writes: nodes.iter().flat_map(|node| node.writes()).collect(),
            next_register: Registers::SHADOWED,
            landing: 0,
            publishes_locals: false,
        }
    }

    /// The value of `body`: a number, or a truth as 0 or 1.
    pub fn value(self, body: &Node, is_truth: bool) -> Tape {
        match self.test(body) {
            _ if !is_truth => self.assemble(|this| this.number(body)),
            Some(test) => Tape(vec![Step::Cases(0.0, [(test, 1.0)].into(), Then::NOTHING)]),
            None => self.guarded(body, &Node::unit(&body.span)),
        }
    }

    /// 1 after running `body` if the condition holds, and otherwise 0.
    pub fn guarded(self, condition: &Node, body: &Node) -> Tape {
        self.assemble(|this| {
            // A condition is only jumps, so if it fails, the tape ends with the 0 that it starts with.
            let unmet = this.jump_on(condition, false);
            this.statement(body);
            this.steps.push(Step::Constant(1.0));
            this.land(unmet);
        })
    }

    /// Only closures read locals from their slots, and whether there are any is known only at the end.
    fn assemble(mut self, add_steps: impl Fn(&mut Self)) -> Tape {
        self.fetch();
        add_steps(&mut self);
        let tape = Tape(std::mem::take(&mut self.steps));
        if self.locals.is_empty() || !tape.calls_closures() {
            return tape;
        }
        let mut again = Self {
            writes: self.writes,
            option_fields: self.option_fields,
            publishes_locals: true,
            ..Self::new(self.compiler, &[])
        };
        again.fetch();
        add_steps(&mut again);
        Tape(again.steps)
    }

    fn fetch(&mut self) {
        for position in self.option_fields.clone().into_iter().take(MOST_FETCHED) {
            let Some(register) = self.spare() else { return };
            self.steps.push(Step::Fetch(register, position));
            self.fetched.insert(position, register);
        }
    }

    /// The end of the last step, if every way to here goes through it and it saves nothing yet.
    pub(super) fn open_end(&mut self) -> Option<&mut Then> {
        let is_only_way = self.landing < self.steps.len();
        self.steps.last_mut()?.then().filter(|then| is_only_way && then.save == Registers::SCRATCH)
    }

    pub(super) fn save(&mut self, register: u8) {
        match self.open_end() {
            Some(then) => then.save = register,
            None => self.steps.push(Step::Save(register)),
        }
    }

    pub(super) fn otherwise(&mut self, jumps: Pending, step: Step) -> Pending {
        let over = self.jump(Step::Jump(0));
        self.land(jumps);
        self.steps.push(step);
        over
    }

    pub(super) fn jump(&mut self, step: Step) -> Pending {
        self.steps.push(step);
        vec![self.steps.len() - 1]
    }

    pub(super) fn land(&mut self, jumps: Pending) {
        for jump in jumps {
            self.landing = self.steps.len();
            self.steps[jump].target().into_iter().for_each(|target| *target = self.landing as u32);
        }
    }

    pub(super) fn spare(&mut self) -> Option<u8> {
        self.next_register += 1;
        u8::try_from(self.next_register - 1).ok().filter(|register| *register < Registers::ZERO)
    }

    /// Of the only option that can have this id.
    pub(super) fn position(&self, id: Value) -> Option<usize> {
        if let Value::Symbol(id) = id { self.compiler.option_table.only_position(id) } else { None }
    }

    /// The register that holds a node's value. One that may be absent has one only if it can't be missing.
    pub(super) fn register(&self, node: &Node) -> Option<u8> {
        let is_scalar =
            matches!(node.ty.present(), Type::Int | Type::Float | Type::Number | Type::Bool | Type::Enum(_));
        match node.op {
            Op::Field(_) => self.fetched.get(&option_field(node)?).copied(),
            Op::Local(local) => self.locals.get(&local).copied(),
            Op::Read(Input::Slot(slot)) if is_scalar => Registers::of_slot(slot)
                .filter(|_| !node.ty.may_be_absent() || slot < self.compiler.layout.first_feature),
            _ => None,
        }
    }

    /// A block or an `if`, whose results go through `result`.
    pub(super) fn structure(&mut self, node: &Node, result: fn(&mut Self, &Node)) {
        let Some((last, earlier)) = node.args.split_last() else { return };
        let mut done = Pending::new();
        if let Op::Block = node.op {
            earlier.iter().for_each(|statement| self.statement(statement));
        } else {
            for arm in earlier.chunks_exact(2) {
                let unmet = self.jump_on(&arm[0], false);
                result(self, &arm[1]);
                done.extend(self.jump(Step::Jump(0)));
                self.land(unmet);
            }
        }
        result(self, last);
        self.land(done);
    }

    fn statement(&mut self, node: &Node) {
        if self.try_statement(node).is_none() {
            self.steps.push(Step::Statement(Arc::new(self.compiler.code(node))));
        }
    }

    fn try_statement(&mut self, node: &Node) -> Option<()> {
        match (&node.op, node.args.as_slice()) {
            (Op::Read(_), _) => {}
            (Op::If | Op::Block, _) => self.structure(node, Self::statement),
            (Op::Set(local), [value]) if value.ty == Type::Float && self.writes.get(local) == Some(&1) => {
                let register = self.spare()?;
                self.number(value);
                self.save(register);
                self.steps.extend(self.publishes_locals.then(|| Step::Publish(self.compiler.slot(*local))));
                self.locals.insert(*local, register);
            }
            (Op::Effect(Effect::Veto, site), id) => {
                let whom = self.whom(id)?;
                self.steps.push(Step::Veto(whom, site.clone()));
            }
            (Op::Effect(effect @ (Effect::Add | Effect::Scale), site), [id @ .., number])
                if number.ty.is_number() =>
            {
                let whom = self.whom(id)?;
                self.number(number);
                self.steps.push(if *effect == Effect::Add {
                    Step::AddTo(whom, site.clone())
                } else {
                    Step::Scale(whom, site.clone())
                });
            }
            _ => return None,
        }
        Some(())
    }

    fn whom(&mut self, id: &[Node]) -> Option<Whom> {
        let [id] = id else { return Some(Whom::Own) };
        if let Some(id) = id.as_constant() {
            return self.position(id).map(|position| Whom::At(position as u32));
        }
        let (table, register) =
            (self.tabulate(id, |id| self.position(id).map(|position| position as f64))?, self.spare()?);
        self.steps.push(table);
        self.save(register);
        Some(Whom::In(register))
    }

    /// Steps that jump if the condition is `wanted`, and otherwise go on.
    fn jump_on(&mut self, condition: &Node, wanted: bool) -> Pending {
        match (&condition.op, condition.args.as_slice()) {
            (Op::Read(Input::Constant(Value::Bool(truth))), _) if *truth == wanted => {
                self.jump(Step::Jump(0))
            }
            (Op::Read(Input::Constant(Value::Bool(_))), _) => Pending::new(),
            (Op::Apply(Primitive::Unary(Unary::Not), _), [inner]) if inner.ty == Type::Bool => {
                self.jump_on(inner, !wanted)
            }
            (Op::And | Op::Or, [earlier @ .., last]) => {
                let deciding = matches!(condition.op, Op::Or);
                let decided: Pending =
                    earlier.iter().flat_map(|clause| self.jump_on(clause, deciding)).collect();
                let mut jumps = self.jump_on(last, wanted);
                if deciding == wanted {
                    jumps.extend(decided)
                } else {
                    self.land(decided)
                }
                jumps
            }
            _ => match self.test(condition) {
                Some(test) => self.jump(Step::JumpIf(if wanted { test } else { test.negated() }, 0)),
                None => self.jump(Step::JumpOn(Arc::new(self.compiler.code(condition)), wanted, 0)),
            },
        }
    }

    /// A flag, or a comparison of a register with a constant.
    pub(super) fn test(&self, condition: &Node) -> Option<Test> {
        let (Op::Apply(Primitive::Binary(operator), _), [left, right]) =
            (&condition.op, condition.args.as_slice())
        else {
            let register = self.register(condition).filter(|_| condition.ty == Type::Bool)?;
            return Some(Test::equal(register, 1.0));
        };
        let (subject, constant, is_flipped) = match (left.as_constant(), right.as_constant()) {
            (_, Some(constant)) => (left, constant, false),
            (constant, _) => (right, constant?, true),
        };
        let (register, bound) = (self.register(subject)?, Registers::encode(constant));
        let is_alike = subject.ty.present().kinds().comparable().overlaps(constant.kind())
            && bound.abs() < EXACT_INTEGERS;
        let is_ordered = is_alike && subject.ty.is_number();
        let (least, most) = match (operator, is_flipped) {
            // A present float may be NaN, which its register can't tell from `()`; one in the state can't be.
            (Binary::Equal | Binary::NotEqual, _)
                if constant == Value::Unit && subject.ty.may_be_absent() =>
            {
                return Some(Test { inside: *operator == Binary::NotEqual, ..is_present(register) });
            }
            (Binary::Equal | Binary::NotEqual, _) if is_alike => (bound, bound),
            (Binary::Less, false) | (Binary::Greater, true) if is_ordered => {
                (f64::NEG_INFINITY, bound.next_down())
            }
            (Binary::Greater, false) | (Binary::Less, true) if is_ordered => (bound.next_up(), f64::INFINITY),
            (Binary::LessOrEqual, false) | (Binary::GreaterOrEqual, true) if is_ordered => {
                (f64::NEG_INFINITY, bound)
            }
            (Binary::GreaterOrEqual, false) | (Binary::LessOrEqual, true) if is_ordered => {
                (bound, f64::INFINITY)
            }
            _ => return None,
        };
        Some(Test { least, most, register, inside: *operator != Binary::NotEqual })
    }
}

fn option_field(node: &Node) -> Option<usize> {
    match (&node.op, node.args.as_slice()) {
        (Op::Field(position), [Node { op: Op::Read(Input::Option), .. }]) => {
            (node.ty.is_number() || node.ty == Type::Bool).then_some(*position)
        }
        _ => None,
    }
}

pub(super) fn is_present(register: u8) -> Test {
    Test { least: f64::NEG_INFINITY, most: f64::INFINITY, register, inside: true }
}
