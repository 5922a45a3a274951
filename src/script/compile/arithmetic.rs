//! The steps of a tape that compute a float.

use super::assemble::{Assembler, is_present};
use super::operations::is_float_arithmetic;
use super::tape::Step;
use crate::extension::Test;
use crate::script::ir::{Node, Op};
use crate::script::primitive::{Binary, Primitive};
use crate::types::Type;
use crate::value::Value;

/// The symbols of a table may be spread over this many numbers.
const WIDEST_TABLE: usize = 1024;

#[derive(Clone, Copy)]
enum Leaf {
    Register(u8),
    Constant(f64),
}

impl Assembler<'_> {
    fn leaf(&self, node: &Node) -> Option<Leaf> {
        let constant = node.as_constant().and_then(Value::number).map(Leaf::Constant);
        constant.or_else(|| self.register(node).filter(|_| node.ty.is_number()).map(Leaf::Register))
    }

    pub(super) fn number(&mut self, node: &Node) {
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
            _ if let Some(choice) = self.selection(node) => Step::Select(choice),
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
        match float_operands(node, Binary::Multiply)?.map(|operand| self.leaf(operand)) {
            [Some(Leaf::Register(register)), Some(Leaf::Constant(factor))]
            | [Some(Leaf::Constant(factor)), Some(Leaf::Register(register))] => Some((register, factor)),
            _ => None,
        }
    }

    /// For `factor * (whole - register)`.
    fn complement(&self, node: &Node) -> Option<Step> {
        let [factor, difference] = float_operands(node, Binary::Multiply)?;
        let [whole, part] = float_operands(difference, Binary::Subtract)?;
        Some(Step::AddComplement(
            self.register(part)?,
            factor.as_constant()?.number()?,
            whole.as_constant()?.number()?,
        ))
    }

    /// For `if test { constant } else { constant }`, which needs no jump.
    fn selection(&self, node: &Node) -> Option<Box<(Test, [f64; 2])>> {
        let (Op::If, [condition, then, otherwise]) = (&node.op, node.args.as_slice()) else { return None };
        Some(Box::new((
            self.test(condition)?,
            [otherwise.as_constant()?.number()?, then.as_constant()?.number()?],
        )))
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
            (Add, ..) if let Some(step) = self.complement(right) => self.after(left, step),
            (Add, ..) if let Some(choice) = self.selection(right) => {
                self.after(left, Step::AddSelected(choice))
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
        Some(Step::Table(self.register(word)?, first as u32, table.into()))
    }
}

fn float_operands(node: &Node, wanted: Binary) -> Option<[&Node; 2]> {
    let (Op::Apply(Primitive::Binary(operator), _), [left, right]) = (&node.op, node.args.as_slice()) else {
        return None;
    };
    (*operator == wanted && is_float_arithmetic(left, right)).then_some([left, right])
}
