//! Turns the top of a declaration into a tape, leaving to closures whatever a tape can't do.

use std::collections::HashMap;

use super::Compiler;
use super::operations::is_float_arithmetic;
use super::tape::{Step, Tape, Whom};
use crate::extension::{Effect, Input, Registers, Test};
use crate::script::ir::{Node, Op};
use crate::script::primitive::{Binary, Primitive, Unary};
use crate::types::Type;
use crate::value::{EXACT_INTEGERS, Value};

/// The symbols of a table may be spread over this many numbers.
const WIDEST_TABLE: usize = 1024;

#[derive(Clone, Copy)]
enum Leaf {
    Register(u8),
    Constant(f64),
}

/// Jumps that wait for their target.
type Pending = Vec<usize>;

pub(in crate::script) struct Assembler<'a> {
    compiler: Compiler<'a>,
    steps: Vec<Step>,
    /// Locals that are set once, by this tape, to a float.
    locals: HashMap<usize, u8>,
    writes: HashMap<usize, usize>,
    next_register: usize,
}

impl<'a> Assembler<'a> {
    /// The value of `body`: a number, or a truth as 0 or 1.
    pub fn value(compiler: Compiler<'a>, body: &Node, is_truth: bool) -> Tape {
        if is_truth {
            return Self::guarded(compiler, body, &Node::unit(&body.span));
        }
        let mut assembler = Self::new(compiler, &[body]);
        assembler.number(body);
        Tape { steps: assembler.steps }
    }

    /// 1 after running `body` if the condition holds, and otherwise 0.
    pub fn guarded(compiler: Compiler<'a>, condition: &Node, body: &Node) -> Tape {
        let mut assembler = Self::new(compiler, &[condition, body]);
        // A condition is only jumps, so if it fails, the tape ends with the 0 that it starts with.
        let unmet = assembler.jump_on(condition, false);
        assembler.statement(body);
        assembler.steps.push(Step::Give(1.0));
        assembler.land(unmet);
        Tape { steps: assembler.steps }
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

    fn otherwise(&mut self, jumps: Pending, step: Step) -> Pending {
        let over = self.jump(Step::Jump(0));
        self.land(jumps);
        self.steps.push(step);
        over
    }

    fn jump(&mut self, step: Step) -> Pending {
        self.steps.push(step);
        vec![self.steps.len() - 1]
    }

    fn land(&mut self, jumps: Pending) {
        let here = self.steps.len() as u32;
        for jump in jumps {
            if let Step::Jump(target) | Step::JumpIf(_, target) | Step::JumpOn(.., target) =
                &mut self.steps[jump]
            {
                *target = here;
            }
        }
    }

    fn spare(&mut self) -> Option<u8> {
        self.next_register += 1;
        u8::try_from(self.next_register - 1).ok()
    }

    /// The register that holds a node's value. One that may be absent has one only if it can't be missing.
    fn register(&self, node: &Node) -> Option<u8> {
        let is_scalar =
            matches!(node.ty.present(), Type::Int | Type::Float | Type::Number | Type::Bool | Type::Enum(_));
        match node.op {
            Op::Local(local) => self.locals.get(&local).copied(),
            Op::Read(Input::Slot(slot)) if is_scalar => Registers::of_slot(slot)
                .filter(|_| !node.ty.may_be_absent() || slot < self.compiler.layout.first_feature),
            _ => None,
        }
    }

    fn leaf(&self, node: &Node) -> Option<Leaf> {
        let constant = node.as_constant().and_then(Value::number).map(Leaf::Constant);
        constant.or_else(|| self.register(node).filter(|_| node.ty.is_number()).map(Leaf::Register))
    }

    fn number(&mut self, node: &Node) {
        if self.try_number(node).is_none() {
            self.steps.push(Step::Number(Box::new(self.compiler.code(node))));
        }
    }

    /// `None`, having added no step, if the node is one for a closure.
    fn try_number(&mut self, node: &Node) -> Option<()> {
        let step = match (self.leaf(node), &node.op, node.args.as_slice()) {
            (Some(Leaf::Register(register)), ..) => Step::Load(register),
            (Some(Leaf::Constant(constant)), ..) => Step::Constant(constant),
            _ if let Some((register, factor)) = self.scaled(node) => Step::Scaled(register, factor),
            (_, Op::Apply(Primitive::Binary(operator), _), [left, right])
                if is_float_arithmetic(left, right)
                    || *operator == Binary::Divide && left.ty.is_number() && right.ty.is_number() =>
            {
                self.arithmetic(*operator, left, right)?
            }
            (_, Op::Apply(Primitive::Call(builtin), _), [subject, bounds @ ..]) if node.ty == Type::Float => {
                let bound = |bound: &Node| bound.as_constant()?.number().filter(|bound| !bound.is_nan());
                let bounds = bounds
                    .iter()
                    .map(bound)
                    .collect::<Option<Vec<_>>>()
                    .filter(|_| subject.ty.is_number())?;
                match (builtin.name, bounds.as_slice()) {
                    ("min", [most]) => self.after(subject, Step::AtMost(*most)),
                    ("max", [least]) => self.after(subject, Step::AtLeast(*least)),
                    ("clamp", [least, most]) => {
                        self.number(subject);
                        self.steps.push(Step::AtLeast(*least));
                        Step::AtMost(*most)
                    }
                    _ => return None,
                }
            }
            (_, Op::Coalesce, [value, fallback]) if value.ty.present().is_number() => {
                let register = self.register(value).filter(|_| value.ty.may_be_absent())?;
                let present = self.jump(Step::JumpIf(is_present(register), 0));
                self.number(fallback);
                let done = self.otherwise(present, Step::Load(register));
                self.land(done);
                return Some(());
            }
            (_, Op::If | Op::Block, _) => {
                self.structure(node, Self::number);
                return Some(());
            }
            _ => self.table(node)?,
        };
        self.steps.push(step);
        Some(())
    }

    fn scaled(&self, node: &Node) -> Option<(u8, f64)> {
        let (Op::Apply(Primitive::Binary(Binary::Multiply), _), [left, right]) =
            (&node.op, node.args.as_slice())
        else {
            return None;
        };
        match (self.leaf(left)?, self.leaf(right)?) {
            (Leaf::Register(register), Leaf::Constant(factor))
            | (Leaf::Constant(factor), Leaf::Register(register)) => {
                is_float_arithmetic(left, right).then_some((register, factor))
            }
            _ => None,
        }
    }

    /// Computes `node`, and gives the step to follow it.
    fn after(&mut self, node: &Node, step: Step) -> Step {
        self.number(node);
        step
    }

    /// Leaves `left` in the register that it gives, and `right` in the accumulator.
    fn both(&mut self, left: &Node, right: &Node) -> Option<u8> {
        let register = match self.leaf(left) {
            Some(Leaf::Register(register)) => register,
            _ => {
                let spare = self.spare()?;
                self.number(left);
                self.steps.push(Step::Save(spare));
                spare
            }
        };
        self.number(right);
        Some(register)
    }

    fn arithmetic(&mut self, operator: Binary, left: &Node, right: &Node) -> Option<Step> {
        use Binary::{Add, Divide, Multiply, Subtract};
        use Leaf::{Constant, Register};
        Some(match (operator, self.leaf(left), self.leaf(right)) {
            (Add, ..) if let Some((register, factor)) = self.scaled(right) => {
                self.after(left, Step::AddScaled(register, factor))
            }
            (Add, _, Some(Constant(constant))) => self.after(left, Step::AddConstant(constant)),
            (Add, _, Some(Register(register))) => self.after(left, Step::Add(register)),
            (Add, Some(Constant(constant)), _) => self.after(right, Step::AddConstant(constant)),
            (Add, ..) => Step::Add(self.both(left, right)?),
            (Multiply, _, Some(Constant(constant))) => self.after(left, Step::MultiplyConstant(constant)),
            (Multiply, _, Some(Register(register))) => self.after(left, Step::Multiply(register)),
            (Multiply, Some(Constant(constant)), _) => self.after(right, Step::MultiplyConstant(constant)),
            (Multiply, ..) => Step::Multiply(self.both(left, right)?),
            (Subtract, _, Some(Constant(constant))) => self.after(left, Step::AddConstant(-constant)),
            (Subtract, _, Some(Register(register))) => self.after(left, Step::Subtract(register)),
            (Subtract, Some(Constant(constant)), _) => {
                self.after(right, Step::SubtractFromConstant(constant))
            }
            (Subtract, ..) => Step::SubtractFrom(self.both(left, right)?),
            (Divide, _, Some(Constant(constant))) => self.after(left, Step::DivideConstant(constant)),
            (Divide, _, Some(Register(register))) => self.after(left, Step::Divide(register)),
            (Divide, ..) => Step::DivideInto(self.both(left, right)?),
            _ => return None,
        })
    }

    /// For a path into a constant, such as `params.table[state.kind].a`, whose one unknown key is an enum.
    fn table(&self, node: &Node) -> Option<Step> {
        let (mut root, mut links) = (node, Vec::new());
        while let Op::Field(_) | Op::Apply(Primitive::Access { .. }, _) = root.op {
            links.push(root);
            root = &root.args[0];
        }
        let (view, word) = (self.compiler.constants.view(), links.last()?.args.get(1)?);
        self.tabulate(word, |symbol| {
            let first = view.get(root.as_constant()?, symbol)?;
            let follow = |value: Value, link: &&Node| match link.op {
                Op::Field(position) => view.items(value).get(position).copied(),
                _ => {
                    view.get(value, link.args[1].as_constant().filter(|key| matches!(key, Value::Symbol(_)))?)
                }
            };
            links.iter().rev().skip(1).try_fold(first, follow)?.number()
        })
    }

    /// A step that gives `entry` of whichever word `word` is, if all of them have one.
    fn tabulate(&self, word: &Node, entry: impl Fn(Value) -> Option<f64>) -> Option<Step> {
        let Type::Enum(words) = &word.ty else { return None };
        let symbols = words
            .words
            .iter()
            .map(|word| self.compiler.constants.symbol(word))
            .collect::<Option<Vec<_>>>()?;
        let numbers = || symbols.iter().map(|symbol| symbol.index());
        let (first, last) = (numbers().min()?, numbers().max()?);
        let mut table = vec![f64::NAN; Some(last - first + 1).filter(|width| *width <= WIDEST_TABLE)?];
        for symbol in &symbols {
            table[symbol.index() - first] = entry(Value::Symbol(*symbol))?;
        }
        Some(Step::Table(self.register(word)?, first as u32, table.into()))
    }

    /// A block or an `if`, whose results go through `result`.
    fn structure(&mut self, node: &Node, result: fn(&mut Self, &Node)) {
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
    fn test(&self, condition: &Node) -> Option<Test> {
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

fn is_present(register: u8) -> Test {
    Test { least: f64::NEG_INFINITY, most: f64::INFINITY, register, inside: true }
}
