//! Arithmetic, comparisons and the built-in functions of numbers.

use super::builder::{Freedom, RESULT};
use super::{Lowering, Operation};
use crate::data::schema::Type;
use crate::data::value::{EXACT_INTEGERS, Tag, Value};
use crate::lang::bytecode::{BinaryOp, Instr, MathFunction, Reg, Repr, UnaryOp};
use crate::lang::ir::{Node, Primitive};
use crate::lang::ops::{Binary, Unary};

/// The representation in which arithmetic on these operands is done, which is `Any` if that depends on their values.
/// `None` unless all are numbers where they are present.
fn common_repr(operands: &[Node]) -> Option<Repr> {
    let types = || operands.iter().map(|operand| operand.ty.present());
    types().all(Type::is_number).then(|| match () {
        _ if types().any(|ty| *ty == Type::Float) => Repr::Float,
        _ if types().all(|ty| *ty == Type::Int) => Repr::Int,
        _ => Repr::Any,
    })
}

/// Whether converting the other operand of a comparison to a float can't change the result.
fn is_small_constant(node: &Node) -> bool {
    node.as_constant().and_then(Value::number).is_some_and(|number| number.abs() < EXACT_INTEGERS)
}

impl Lowering<'_> {
    pub(super) fn arithmetic(&mut self, operation: Operation<'_>, wanted: Repr) -> Option<Reg> {
        let repr = common_repr(operation.operands)?;
        let (on_ints, on_floats) = match (operation.primitive, operation.operands.len()) {
            (Primitive::Binary(operator), _) if operator.is_ordering() => {
                return self.comparison(operation, operator);
            }
            (Primitive::Within { inclusive }, _) => return self.within(operation, inclusive),
            (Primitive::Binary(Binary::Add), _) => (BinaryOp::AddInt, BinaryOp::Add),
            (Primitive::Binary(Binary::Subtract), _) => (BinaryOp::SubtractInt, BinaryOp::Subtract),
            (Primitive::Binary(Binary::Multiply), _) => (BinaryOp::MultiplyInt, BinaryOp::Multiply),
            (Primitive::Binary(Binary::Divide), _) => {
                return Some(self.on_floats(operation, BinaryOp::Divide));
            }
            (Primitive::Binary(Binary::Remainder), _) if repr == Repr::Int => {
                let operands = self.typed_operands(operation, Repr::Int);
                let (op, left, right) = (BinaryOp::RemainderInt, operands[0], operands[1]);
                let is_safe = matches!(self.code.as_constant(right), Some(Value::Int(1..)));
                let freedom = if is_safe { Freedom::Anywhere } else { Freedom::Fixed };
                return Some(self.code.value(
                    Instr::Binary { op, to: RESULT, left, right },
                    Repr::Int,
                    freedom,
                ));
            }
            (Primitive::Call(builtin), 2) if builtin.name == "min" => (BinaryOp::MinInt, BinaryOp::Min),
            (Primitive::Call(builtin), 2) if builtin.name == "max" => (BinaryOp::MaxInt, BinaryOp::Max),
            _ => return self.function(operation, repr),
        };
        if repr == Repr::Float {
            return Some(self.on_floats(operation, on_floats));
        }
        if repr == Repr::Int {
            let operands = self.typed_operands(operation, Repr::Int);
            return Some(self.binary(on_ints, operands[0], operands[1], Repr::Int));
        }
        let operands = self.blamed_operands(operation, |node| Repr::of(&node.ty));
        let [left, right] = [0, 1].map(|side| self.is(operands[side], Tag::Int));
        let (are_ints, result) =
            (self.logic(BinaryOp::And, left, right), if wanted == Repr::Float { wanted } else { repr });
        let apply = |op: BinaryOp, repr: Repr| {
            let operands = &operands;
            move |this: &mut Self| {
                let [left, right] =
                    [0, 1].map(|side| this.convert(operands[side], repr, &Type::Number, Freedom::Fixed));
                let value = this.binary(op, left, right, repr);
                this.convert(value, result, &Type::Number, Freedom::Fixed)
            }
        };
        Some(self.either((are_ints, result), apply(on_ints, Repr::Int), apply(on_floats, Repr::Float)))
    }

    fn on_floats(&mut self, operation: Operation<'_>, op: BinaryOp) -> Reg {
        let operands = self.typed_operands(operation, Repr::Float);
        self.binary(op, operands[0], operands[1], Repr::Float)
    }

    /// Lowers a function of numbers that has no instruction for both integers and floats.
    fn function(&mut self, operation: Operation<'_>, repr: Repr) -> Option<Reg> {
        let (name, operands) = (operation.primitive.name(), operation.operands);
        let op = match (operation.primitive, name, repr) {
            (Primitive::Unary(Unary::Negate), _, Repr::Float) => UnaryOp::Negate,
            (Primitive::Call(_), "abs", Repr::Float) => UnaryOp::Abs,
            (Primitive::Unary(Unary::Negate), _, Repr::Int) | (Primitive::Call(_), "abs", Repr::Int) => {
                let (number, zero) = (self.typed_operands(operation, repr)[0], self.code.int(0));
                let negated = self.binary(BinaryOp::SubtractInt, zero, number, repr);
                return Some(if name == "abs" {
                    self.binary(BinaryOp::MaxInt, number, negated, repr)
                } else {
                    negated
                });
            }
            (Primitive::Call(_), "sqrt", _) => UnaryOp::Sqrt,
            (Primitive::Call(_), "floor", _) => UnaryOp::Floor,
            (Primitive::Call(_), "ceiling", _) => UnaryOp::Ceiling,
            (Primitive::Call(_), "to_float", _) => {
                return Some(self.typed_operands(operation, Repr::Float)[0]);
            }
            (Primitive::Call(_), "to_int", Repr::Float) => {
                let operand = self.typed_operands(operation, repr)[0];
                let instr = Instr::Unary { op: UnaryOp::ToInt, to: RESULT, operand };
                return Some(self.code.value(instr, Repr::Int, Freedom::Fixed));
            }
            // Rounding keeps order, so it makes no difference that integers are converted before they are compared.
            (Primitive::Call(_), "clamp", Repr::Int | Repr::Float) => {
                let (all, is_int) = (self.typed_operands(operation, repr), repr == Repr::Int);
                let raised =
                    self.binary(if is_int { BinaryOp::MaxInt } else { BinaryOp::Max }, all[0], all[1], repr);
                return Some(self.binary(
                    if is_int { BinaryOp::MinInt } else { BinaryOp::Min },
                    raised,
                    all[2],
                    repr,
                ));
            }
            (primitive, ..) => {
                let function: fn(f64, f64) -> f64 = match (primitive, repr) {
                    (Primitive::Binary(Binary::Power), Repr::Float) => f64::powf,
                    (Primitive::Binary(Binary::Remainder), Repr::Float) => |left, right| left % right,
                    (Primitive::Call(builtin), _) => builtin.on_floats?,
                    _ => return None,
                };
                let all = self.typed_operands(operation, Repr::Float);
                let name = if name == "log" && operands.len() == 1 { "log10" } else { name };
                return Some(self.math((name, function), all[0], all[operands.len() - 1]));
            }
        };
        let operand = self.typed_operands(operation, Repr::Float)[0];
        Some(self.unary(op, operand, Repr::Float))
    }

    pub(super) fn math(&mut self, named: MathFunction, left: Reg, right: Reg) -> Reg {
        let known = &mut self.code.function.math;
        let function = known.iter().position(|(name, _)| *name == named.0).unwrap_or_else(|| {
            known.push(named);
            known.len() - 1
        }) as u32;
        self.code.value(Instr::Math { function, to: RESULT, left, right }, Repr::Float, Freedom::Costly)
    }

    /// `operator` is `Equal` or an ordering.
    pub(super) fn comparison(&mut self, operation: Operation<'_>, operator: Binary) -> Option<Reg> {
        let (operands, repr) = (operation.operands, common_repr(operation.operands)?);
        let is_exact = repr == Repr::Int
            || operands.iter().all(|operand| *operand.ty.present() == Type::Float)
            || operands.iter().any(is_small_constant);
        if !is_exact && !self.is_pipeline() {
            return None;
        }
        let all = self.typed_operands(operation, if repr == Repr::Int { repr } else { Repr::Float });
        if !is_exact {
            // Rounding keeps order, so only a tie between huge numbers can be wrong. That is left to the exact code.
            let limit = self.code.constant(Value::Float(EXACT_INTEGERS));
            let size = self.unary(UnaryOp::Abs, all[0], Repr::Float);
            let is_huge = self.compare(Binary::LessOrEqual, limit, size);
            let is_tie = self.compare(Binary::Equal, all[0], all[1]);
            let is_doubtful = self.logic(BinaryOp::And, is_huge, is_tie);
            let is_certain = self.not(is_doubtful);
            self.require(is_certain);
        }
        Some(self.compare(operator, all[0], all[1]))
    }

    /// Compares two registers of the same representation.
    pub(super) fn compare(&mut self, operator: Binary, left: Reg, right: Reg) -> Reg {
        let is_swapped = matches!(operator, Binary::Greater | Binary::GreaterOrEqual);
        let (on_ints, on_floats) = match operator {
            Binary::Less | Binary::Greater => (BinaryOp::LessInt, BinaryOp::Less),
            Binary::LessOrEqual | Binary::GreaterOrEqual => (BinaryOp::LessOrEqualInt, BinaryOp::LessOrEqual),
            _ => (BinaryOp::EqualInt, BinaryOp::Equal),
        };
        let op = if self.code.repr(left) == Repr::Int { on_ints } else { on_floats };
        let (left, right) = if is_swapped { (right, left) } else { (left, right) };
        self.binary(op, left, right, Repr::Bool)
    }

    fn within(&mut self, operation: Operation<'_>, inclusive: bool) -> Option<Reg> {
        let is_int = common_repr(operation.operands)? == Repr::Int;
        if !is_int && !operation.operands[1..].iter().all(is_small_constant) {
            return None;
        }
        let all = self.typed_operands(operation, if is_int { Repr::Int } else { Repr::Float });
        let is_above = self.compare(Binary::LessOrEqual, all[1], all[0]);
        let is_below =
            self.compare(if inclusive { Binary::LessOrEqual } else { Binary::Less }, all[0], all[2]);
        Some(self.logic(BinaryOp::And, is_above, is_below))
    }
}
