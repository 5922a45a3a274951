//! Native code for the operators of bytecode.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I8, I64};
use cranelift_codegen::ir::{InstBuilder, Value as Ssa};

use super::context::{self, Context};
use super::translate::{Operand, Tagged, Translator, VALUE_SIZE};
use crate::data::value::{Tag, Tags, Value};
use crate::lang::bytecode::query::{FAILED, Query};
use crate::lang::bytecode::{BinaryOp, Reg, Repr, UnaryOp};

/// A float fits an integer if it is at least the negative of this, and less than this.
const INTEGER_RANGE: f64 = (1_u64 << 63) as f64;

impl Translator<'_> {
    pub fn unary(&mut self, op: UnaryOp, operand: Reg) -> Ssa {
        let (plain, value) = (self.plain(operand), self.tagged(operand));
        match op {
            UnaryOp::Not => self.builder.ins().icmp_imm_u(IntCC::Equal, plain, 0),
            UnaryOp::Negate => self.builder.ins().fneg(plain),
            UnaryOp::Abs => self.builder.ins().fabs(plain),
            UnaryOp::Sqrt => self.builder.ins().sqrt(plain),
            UnaryOp::Floor => self.builder.ins().floor(plain),
            UnaryOp::Ceiling => self.builder.ins().ceil(plain),
            UnaryOp::ToFloat if self.function.reprs[operand.index()] == Repr::Int => {
                self.builder.ins().fcvt_from_sint(F64, plain)
            }
            UnaryOp::ToFloat => {
                self.require_tag(value.tag, Tags::NUMBER);
                let (is_int, float) = (self.has_tag(value.tag, Tag::Int.into()), self.cast(F64, value.large));
                let converted = self.builder.ins().fcvt_from_sint(F64, value.large);
                self.select_plain(is_int, converted, float)
            }
            UnaryOp::ToInt => {
                for (relation, bound) in
                    [(FloatCC::GreaterThanOrEqual, -INTEGER_RANGE), (FloatCC::LessThan, INTEGER_RANGE)]
                {
                    let bound = self.builder.ins().f64const(bound);
                    let is_within = self.builder.ins().fcmp(relation, plain, bound);
                    self.require(is_within);
                }
                self.builder.ins().fcvt_to_sint_sat(I64, plain)
            }
            UnaryOp::Len => {
                self.require_tag(value.tag, Tags::COLLECTION);
                self.len(value)
            }
            UnaryOp::SymbolNumber => {
                let (is_text, is_symbol) =
                    (self.has_tag(value.tag, Tag::Text.into()), self.has_tag(value.tag, Tag::Symbol.into()));
                self.fail_if(is_text);
                let (number, none) = (self.builder.ins().uextend(I64, value.small), self.int(-1));
                self.builder.ins().select(is_symbol, number, none)
            }
            UnaryOp::IsTrue | UnaryOp::IsFalse => {
                let (is_bool, truth) =
                    (self.has_tag(value.tag, Tag::Bool.into()), self.builder.ins().ireduce(I8, value.small));
                let is_wanted =
                    self.builder.ins().icmp_imm_u(IntCC::Equal, truth, i64::from(op == UnaryOp::IsTrue));
                self.builder.ins().band(is_bool, is_wanted)
            }
        }
    }

    pub fn query(&mut self, query: Query, operands: [Reg; 2], is_truth: bool) -> Ssa {
        let left = self.pass(if operands[0] == operands[1] { &operands[..1] } else { &operands });
        let right =
            self.builder.ins().iadd_imm_s(left, if operands[0] == operands[1] { 0 } else { VALUE_SIZE });
        let heaps = self.field(offset_of!(Context, frame_heaps));
        let function = self.address(query.function() as *const ());
        let answer = self.call_host(function, &[heaps, left, right], I64);
        let has_failed = self.builder.ins().icmp_imm_s(IntCC::Equal, answer, FAILED);
        self.fail_if(has_failed);
        if is_truth { self.builder.ins().ireduce(I8, answer) } else { answer }
    }

    pub fn binary(&mut self, op: BinaryOp, left: Reg, right: Reg) -> Ssa {
        // Only a right operand can be read straight from the pool of constants.
        let is_swapped = matches!(op, BinaryOp::Add | BinaryOp::Multiply) && self.as_constant(left).is_some();
        let (left, right) = if is_swapped { (right, left) } else { (left, right) };
        let (a, b) = (self.plain(left), self.plain(right));
        let known = self.as_constant(right);
        match op {
            BinaryOp::AddInt | BinaryOp::SubtractInt | BinaryOp::MultiplyInt => {
                let outcome = match op {
                    BinaryOp::AddInt => self.builder.ins().sadd_overflow(a, b),
                    BinaryOp::SubtractInt => self.builder.ins().ssub_overflow(a, b),
                    _ => self.builder.ins().smul_overflow(a, b),
                };
                self.fail_if(outcome.1);
                outcome.0
            }
            BinaryOp::Add => self.builder.ins().fadd(a, b),
            BinaryOp::Subtract => self.builder.ins().fsub(a, b),
            BinaryOp::Multiply => self.builder.ins().fmul(a, b),
            // Dividing by a power of two is exactly multiplying by its reciprocal, which is several times as fast.
            BinaryOp::Divide if let Some(divisor) = known.and_then(Value::number).filter(is_power_of_two) => {
                let reciprocal = self.builder.ins().f64const(1.0 / divisor);
                self.builder.ins().fmul(a, reciprocal)
            }
            BinaryOp::Divide => self.builder.ins().fdiv(a, b),
            BinaryOp::Min | BinaryOp::Max => {
                // Cranelift makes one instruction of this comparison and selection.
                let (low, high) = if op == BinaryOp::Min { (b, a) } else { (a, b) };
                let wins = self.builder.ins().fcmp(FloatCC::LessThan, low, high);
                let picked = self.builder.ins().select(wins, b, a);
                if known.and_then(Value::number).is_some_and(|number| !number.is_nan()) {
                    return picked;
                }
                let is_nan = self.builder.ins().fcmp(FloatCC::Unordered, b, b);
                self.builder.ins().select(is_nan, b, picked)
            }
            BinaryOp::Equal => self.builder.ins().fcmp(FloatCC::Equal, a, b),
            BinaryOp::Less => self.builder.ins().fcmp(FloatCC::LessThan, a, b),
            BinaryOp::LessOrEqual => self.builder.ins().fcmp(FloatCC::LessThanOrEqual, a, b),
            BinaryOp::RemainderInt => {
                // Dividing by 0, or the least integer by -1, would trap. The interpreter takes all divisors but positive ones.
                let is_positive = self.builder.ins().icmp_imm_s(IntCC::SignedGreaterThan, b, 0);
                self.require(is_positive);
                self.builder.ins().srem(a, b)
            }
            BinaryOp::MinInt => self.builder.ins().smin(a, b),
            BinaryOp::MaxInt => self.builder.ins().smax(a, b),
            BinaryOp::EqualInt => self.builder.ins().icmp(IntCC::Equal, a, b),
            BinaryOp::LessInt => self.builder.ins().icmp(IntCC::SignedLessThan, a, b),
            BinaryOp::LessOrEqualInt => self.builder.ins().icmp(IntCC::SignedLessThanOrEqual, a, b),
            BinaryOp::DistanceInt => {
                let (longest, none) = (self.int(BinaryOp::LONGEST_DISTANCE), self.int(-1));
                let difference = self.builder.ins().isub(a, b);
                let distance = self.builder.ins().umin(difference, longest);
                let is_behind = self.builder.ins().icmp(IntCC::SignedLessThan, a, b);
                self.builder.ins().select(is_behind, none, distance)
            }
            BinaryOp::And => self.builder.ins().band(a, b),
            BinaryOp::Or => self.builder.ins().bor(a, b),
            BinaryOp::Xor => self.builder.ins().bxor(a, b),
        }
    }

    pub fn math(&mut self, function: u32, left: Reg, right: Reg) -> Ssa {
        let arguments =
            [self.address(&self.function.math[function as usize]), self.plain(left), self.plain(right)];
        let function = self.address(context::math as *const ());
        self.call_host(function, &arguments, F64)
    }

    pub fn select(&mut self, to: Reg, condition: Reg, [then, otherwise]: [Reg; 2]) -> Operand {
        let (holds, repr) = (self.plain(condition), self.function.reprs[to.index()]);
        if repr != Repr::Any {
            let (then, otherwise) = (self.plain(then), self.plain(otherwise));
            return Operand::Plain(repr, self.select_plain(holds, then, otherwise));
        }
        let (then, otherwise) = (self.tagged(then), self.tagged(otherwise));
        let mut part = |of: fn(Tagged) -> Ssa| self.builder.ins().select(holds, of(then), of(otherwise));
        Operand::Tagged(Tagged {
            tag: part(|it| it.tag),
            small: part(|it| it.small),
            large: part(|it| it.large),
        })
    }

    /// Floats are selected as integers, because x86 would otherwise branch.
    pub fn select_plain(&mut self, holds: Ssa, then: Ssa, otherwise: Ssa) -> Ssa {
        if self.builder.func.dfg.value_type(then) != F64 {
            return self.builder.ins().select(holds, then, otherwise);
        }
        let (then, otherwise) = (self.cast(I64, then), self.cast(I64, otherwise));
        let bits = self.builder.ins().select(holds, then, otherwise);
        self.cast(F64, bits)
    }
}

fn is_power_of_two(number: &f64) -> bool {
    number.is_normal()
        && number.recip().is_normal()
        && number.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1
}
