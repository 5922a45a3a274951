//! Turns the top of a declaration into a tape, leaving to closures whatever a tape can't do.

use std::collections::HashMap;

use super::Compiler;
use super::tape::{Step, Tape, Whom};
use crate::extension::{Effect, Input, Registers, Test};
use crate::script::ir::{Node, Op};
use crate::script::primitive::{Binary, Primitive, Unary};
use crate::types::Type;
use crate::value::{EXACT_INTEGERS, Value};

/// Jumps that wait for their target.
pub(super) type Pending = Vec<usize>;

pub(in crate::script) struct Assembler<'a> {
    pub(super) compiler: Compiler<'a>,
    pub(super) steps: Vec<Step>,
    /// Locals that are set once, by this tape, to a float.
    locals: HashMap<usize, u8>,
    writes: HashMap<usize, usize>,
    next_register: usize,
}

impl<'a> Assembler<'a> {
    /// The value of `body`: a number, or a truth as 0 or 1.
    pub fn value(compiler: Compiler<'a>, body: &Node, is_truth: bool) -> Tape {
        let mut assembler = Self::new(compiler, &[body]);
        match assembler.test(body) {
            _ if !is_truth => assembler.number(body),
            Some(test) => assembler.steps.push(Step::Select(Box::new((test, [0.0, 1.0])))),
            None => return Self::guarded(assembler.compiler, body, &Node::unit(&body.span)),
        }
        Tape::new(assembler.steps)
    }

    /// 1 after running `body` if the condition holds, and otherwise 0.
    pub fn guarded(compiler: Compiler<'a>, condition: &Node, body: &Node) -> Tape {
        let mut assembler = Self::new(compiler, &[condition, body]);
        // A condition is only jumps, so if it fails, the tape ends with the 0 that it starts with.
        let unmet = assembler.jump_on(condition, false);
        assembler.statement(body);
        assembler.steps.push(Step::Give(1.0));
        assembler.land(unmet);
        Tape::new(assembler.steps)
    }

    fn new(compiler: Compiler<'a>, nodes: &[&Node]) -> Self {
        let writes = nodes.iter().flat_map(|node| node.writes()).collect();
        Self {
            compiler,
            steps: Vec::new(),
            locals: HashMap::new(),
            writes,
            next_register: Registers::SHADOWED,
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
        let here = self.steps.len() as u32;
        for jump in jumps {
            if let Step::Jump(target) | Step::JumpIf(_, target) | Step::JumpOn(.., target) =
                &mut self.steps[jump]
            {
                *target = here;
            }
        }
    }

    pub(super) fn spare(&mut self) -> Option<u8> {
        self.next_register += 1;
        u8::try_from(self.next_register - 1).ok()
    }

    /// The register that holds a node's value. One that may be absent has one only if it can't be missing.
    pub(super) fn register(&self, node: &Node) -> Option<u8> {
        let is_scalar =
            matches!(node.ty.present(), Type::Int | Type::Float | Type::Number | Type::Bool | Type::Enum(_));
        match node.op {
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
            self.steps.push(Step::Statement(Box::new(self.compiler.code(node))));
        }
    }

    fn try_statement(&mut self, node: &Node) -> Option<()> {
        match (&node.op, node.args.as_slice()) {
            (Op::Read(_), _) => {}
            (Op::If | Op::Block, _) => self.structure(node, Self::statement),
            (Op::Set(local), [value]) if value.ty == Type::Float && self.writes.get(local) == Some(&1) => {
                let register = self.spare()?;
                self.number(value);
                self.steps.push(Step::Bind(register, self.compiler.slot(*local)));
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
        let roster = self.compiler.roster;
        let position = |id: Value| if let Value::Symbol(id) = id { roster.only_position(id) } else { None };
        let [id] = id else { return Some(Whom::Own) };
        if let Some(id) = id.as_constant() {
            return position(id).map(|position| Whom::At(position as u32));
        }
        let (table, register) =
            (self.tabulate(id, |id| position(id).map(|position| position as f64))?, self.spare()?);
        self.steps.extend([table, Step::Save(register)]);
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
                None => self.jump(Step::JumpOn(Box::new(self.compiler.code(condition)), wanted, 0)),
            },
        }
    }

    /// A flag, or a comparison of a register with a constant.
    pub(super) fn test(&self, condition: &Node) -> Option<Test> {
        let (Op::Apply(Primitive::Binary(operator), _), [left, right]) =
            (&condition.op, condition.args.as_slice())
        else {
            let register = self.register(condition).filter(|_| condition.ty == Type::Bool)?;
            return Some(Test { least: 1.0, most: 1.0, register, inside: true });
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

pub(super) fn is_present(register: u8) -> Test {
    Test { least: f64::NEG_INFINITY, most: f64::INFINITY, register, inside: true }
}
