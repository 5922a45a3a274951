//! The steps of a tape that compute a float.

use std::sync::Arc;

use super::assemble::{Assembler, is_present};
use super::operations::is_float_arithmetic;
use super::tape::{Step, Term, Then};
use crate::data::schema::Type;
use crate::data::value::Value;
use crate::lang::ir::{Node, Op, Primitive};
use crate::lang::ops::Binary;
use crate::lang::runtime::Registers;

/// The symbols of a table may be spread over this many numbers.
const WIDEST_TABLE: usize = 1024;

impl Assembler<'_> {
    fn number_register(&self, node: &Node) -> Option<u8> {
        self.register(node).filter(|_| node.ty.is_number())
    }

    pub(super) fn number(&mut self, node: &Node) {
        if self.try_number(node).is_none() {
            self.steps.push(Step::Number(Arc::new(self.compiler.code(node))));
        }
    }

    /// `None`, having added no step, if the node is one for a closure.
    fn try_number(&mut self, node: &Node) -> Option<()> {
        let step = match (&node.op, node.args.as_slice()) {
            _ if let Some(constant) = constant(node) => Step::Constant(constant),
            _ if let Some(register) = self.number_register(node) => Step::Load(register, Then::NOTHING),
            _ if addends(node).len() > 1 || scaled(node).is_some() => self.sum(node)?,
            _ if let Some([left, right]) = float_operands(node, Binary::Multiply) => {
                Step::Multiply(self.both(left, right)?)
            }
            (Op::Apply(Primitive::Binary(Binary::Divide), _), [left, right])
                if left.ty.is_number() && right.ty.is_number() =>
            {
                match constant(right) {
                    Some(divisor) => Step::Ratio(self.held(left)?, divisor, Then::NOTHING),
                    None => Step::DivideInto(self.both(left, right)?),
                }
            }
            (Op::Apply(Primitive::Call(builtin), _), [subject, bounds @ ..])
                if node.ty == Type::Float && subject.ty.is_number() =>
            {
                let bound = |bound: &Node| constant(bound).filter(|bound| !bound.is_nan());
                let then = match (builtin.name, &*bounds.iter().map(bound).collect::<Option<Vec<_>>>()?) {
                    ("min", &[most]) => Then { most, ..Then::NOTHING },
                    ("max", &[least]) => Then { least, ..Then::NOTHING },
                    ("clamp", &[least, most]) => Then { least, most, ..Then::NOTHING },
                    _ => return None,
                };
                self.number(subject);
                self.bound(then);
                return Some(());
            }
            (Op::Coalesce, [value, fallback]) if value.ty.present().is_number() => {
                let register = self.register(value).filter(|_| value.ty.may_be_absent())?;
                let present = self.jump(Step::JumpIf(is_present(register), 0));
                self.number(fallback);
                let done = self.otherwise(present, Step::Load(register, Then::NOTHING));
                self.land(done);
                return Some(());
            }
            _ if let Some(cases) = self.cases(node) => cases,
            (Op::If | Op::Block, _) => {
                self.structure(node, Self::number);
                return Some(());
            }
            _ => self.table(node)?,
        };
        self.steps.push(step);
        Some(())
    }

    /// A step applies its lower bound first, so an upper one can join it, but not the other way round.
    fn bound(&mut self, bounds: Then) {
        match self.open_end() {
            Some(then) if *then == Then::NOTHING => *then = bounds,
            Some(then) if then.most == f64::INFINITY && bounds.least == f64::NEG_INFINITY => {
                then.most = bounds.most
            }
            _ => self.steps.extend([Step::Save(Registers::SCRATCH), Step::Load(Registers::SCRATCH, bounds)]),
        }
    }

    /// For a chain of `if`s between constants, which needs no jump.
    fn cases(&self, node: &Node) -> Option<Step> {
        let (Op::If, [arms @ .., otherwise]) = (&node.op, node.args.as_slice()) else { return None };
        let cases = arms.rchunks_exact(2).map(|arm| self.test(&arm[0]).zip(constant(&arm[1])));
        // Where the arms cover every case, what follows them is a constant that is never reached.
        let unreached = otherwise.as_constant().filter(|_| otherwise.ty == Type::Never).map(|_| f64::NAN);
        Some(Step::Cases(constant(otherwise).or(unreached)?, cases.collect::<Option<_>>()?, Then::NOTHING))
    }

    /// A register that holds the node's value, once the steps that this adds have run.
    fn held(&mut self, node: &Node) -> Option<u8> {
        self.number_register(node).or_else(|| {
            let spare = self.spare()?;
            self.number(node);
            self.save(spare);
            Some(spare)
        })
    }

    /// Leaves `left` in the register that it gives, and `right` in the accumulator.
    fn both(&mut self, left: &Node, right: &Node) -> Option<u8> {
        self.held(left).inspect(|_| self.number(right))
    }

    /// Works out each addend's variable part from the left, and then adds them all in one step.
    fn sum(&mut self, node: &Node) -> Option<Step> {
        let addends = addends(node);
        let start = constant(addends[0].1);
        let mut terms: Vec<_> =
            addends[usize::from(start.is_some())..].iter().map(|it| term(it.0, it.1)).collect();
        for (term, variable) in &mut terms {
            let Some(node) = variable else { continue };
            (term.register, *variable) = match self.number_register(node) {
                Some(register) => (register, None),
                None => (self.spare()?, *variable),
            };
        }
        for (register, node) in
            terms.iter().filter_map(|(term, variable)| Some((term.register, (*variable)?)))
        {
            self.number(node);
            self.save(register);
        }
        Some(Step::Sum(
            start.unwrap_or(-0.0),
            terms.into_iter().map(|(term, _)| term).collect(),
            Then::NOTHING,
        ))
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
    pub(super) fn tabulate(&self, word: &Node, entry: impl Fn(Value) -> Option<f64>) -> Option<Step> {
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
        Some(Step::Table(self.register(word)?, first as u32, table.into(), Then::NOTHING))
    }
}

fn constant(node: &Node) -> Option<f64> {
    node.as_constant()?.number()
}

/// The parts of `a + b - c`, in order, each with its sign. Floats add up only from the left.
fn addends(mut node: &Node) -> Vec<(f64, &Node)> {
    let mut all = Vec::new();
    let split = |node| Some((1.0, float_operands(node, Binary::Add)?));
    while let Some((sign, [left, right])) =
        split(node).or_else(|| Some((-1.0, float_operands(node, Binary::Subtract)?)))
    {
        all.push((sign, right));
        node = left;
    }
    all.push((1.0, node));
    all.reverse();
    all
}

/// For a constant times something.
fn scaled(node: &Node) -> Option<(f64, &Node)> {
    let [left, right] = float_operands(node, Binary::Multiply)?;
    constant(left).map(|factor| (factor, right)).or_else(|| Some((constant(right)?, left)))
}

/// An addend as a term, and what its register must hold. Negative zero is the base that adds nothing.
fn term(sign: f64, addend: &Node) -> (Term, Option<&Node>) {
    let (factor, inner) = scaled(addend).unwrap_or((1.0, addend));
    let term = Term { factor: sign * factor, base: -0.0, sign: -1.0, register: Registers::ZERO };
    match float_operands(inner, Binary::Subtract) {
        Some([whole, part]) if let Some(base) = constant(whole) => (Term { base, ..term }, Some(part)),
        _ if let Some(base) = constant(inner) => (Term { base, ..term }, None),
        _ => (Term { sign: 1.0, ..term }, Some(inner)),
    }
}

fn float_operands(node: &Node, wanted: Binary) -> Option<[&Node; 2]> {
    let (Op::Apply(Primitive::Binary(operator), _), [left, right]) = (&node.op, node.args.as_slice()) else {
        return None;
    };
    (*operator == wanted && is_float_arithmetic(left, right)).then_some([left, right])
}
