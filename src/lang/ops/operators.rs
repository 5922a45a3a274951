//! The unary and binary operators.

use std::cmp::Ordering;
use std::fmt::Write;

use super::{EvalResult, collections};
use crate::data::value::{EvalError, Heaps, Kinds, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::lang) enum Unary {
    Negate,
    Plus,
    Not,
}

impl Unary {
    pub fn needs(self) -> Kinds {
        if self == Self::Not { Kinds::BOOL } else { Kinds::NUMBER }
    }

    pub fn apply(self, operand: Value) -> EvalResult {
        match (self, operand) {
            (Self::Not, Value::Bool(truth)) => Ok(Value::Bool(!truth)),
            (Self::Negate, Value::Float(number)) => Ok(Value::Float(-number)),
            (Self::Negate, Value::Int(number)) => {
                number.checked_neg().map(Value::Int).ok_or_else(EvalError::overflow)
            }
            (Self::Plus, Value::Int(_) | Value::Float(_)) => Ok(operand),
            _ => Err(EvalError::operand(0, self.needs(), operand)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::lang) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
}

impl Binary {
    pub const SYMBOLS: [(&str, Self); 18] = [
        ("+", Self::Add),
        ("-", Self::Subtract),
        ("*", Self::Multiply),
        ("/", Self::Divide),
        ("%", Self::Remainder),
        ("**", Self::Power),
        ("==", Self::Equal),
        ("!=", Self::NotEqual),
        ("<", Self::Less),
        ("<=", Self::LessOrEqual),
        (">", Self::Greater),
        (">=", Self::GreaterOrEqual),
        ("in", Self::In),
        ("&", Self::BitAnd),
        ("|", Self::BitOr),
        ("^", Self::BitXor),
        ("<<", Self::ShiftLeft),
        (">>", Self::ShiftRight),
    ];

    pub fn is_arithmetic(self) -> bool {
        matches!(
            self,
            Self::Add | Self::Subtract | Self::Multiply | Self::Divide | Self::Remainder | Self::Power
        )
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual)
    }

    pub fn is_ordering(self) -> bool {
        matches!(self, Self::Less | Self::LessOrEqual | Self::Greater | Self::GreaterOrEqual)
    }

    /// Returns whether this comparison is true, given the operands' ordering, which is `None` for NaN.
    #[inline]
    pub fn holds(self, order: Option<Ordering>) -> bool {
        match self {
            Self::Equal => order == Some(Ordering::Equal),
            Self::NotEqual => order != Some(Ordering::Equal),
            Self::Less => order.is_some_and(Ordering::is_lt),
            Self::LessOrEqual => order.is_some_and(Ordering::is_le),
            Self::Greater => order.is_some_and(Ordering::is_gt),
            _ => order.is_some_and(Ordering::is_ge),
        }
    }

    pub fn apply(self, heaps: &mut Heaps<'_>, left: Value, right: Value) -> EvalResult {
        let is_text = |value: Value| value.kind() == Kinds::TEXT;
        match (self, left, right) {
            (Self::Equal | Self::NotEqual, ..) => {
                Ok(Value::Bool(equal(heaps, left, right)? == (self == Self::Equal)))
            }
            (Self::In, ..) => collections::contains(heaps, (1, right), (0, left)).map(Value::Bool),
            _ if self.is_ordering() => Ok(Value::Bool(self.holds(order(heaps, left, right)?))),
            (Self::Add, Value::Array(_), _) | (Self::Add, Value::Map(_), Value::Map(_)) => {
                collections::add(heaps, left, right)
            }
            (Self::Add, ..) if is_text(left) || is_text(right) => {
                let [first, second] = [left, right].map(|side| heaps.view().as_number(side));
                if first.number().is_some() && second.number().is_some() {
                    return self.apply(heaps, first, second);
                }
                expect_all(Kinds::TEXT | Kinds::NUMBER | Kinds::BOOL, &[left, right])?;
                concatenate(heaps, &[left, right], Value::Unit)
            }
            (Self::BitAnd, Value::Bool(left), Value::Bool(right)) => Ok(Value::Bool(left & right)),
            (Self::BitOr, Value::Bool(left), Value::Bool(right)) => Ok(Value::Bool(left | right)),
            (Self::BitXor, Value::Bool(left), Value::Bool(right)) => Ok(Value::Bool(left ^ right)),
            (_, Value::Int(left), Value::Int(right)) if self != Self::Divide => {
                self.on_integers(left, right).map(Value::Int)
            }
            _ => {
                expect_all(if self.is_arithmetic() { Kinds::NUMBER } else { Kinds::INT }, &[left, right])?;
                Ok(Value::Float(
                    self.on_floats(left.number().unwrap_or_default(), right.number().unwrap_or_default()),
                ))
            }
        }
    }

    #[inline(always)]
    pub fn on_floats(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Remainder => left % right,
            _ => left.powf(right),
        }
    }

    #[inline]
    pub fn on_integers(self, left: i64, right: i64) -> Result<i64, EvalError> {
        let small = u32::try_from(right).ok();
        let size = || u32::try_from(right.unsigned_abs()).ok();
        let result = match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Remainder if right == 0 => {
                return Err(EvalError::other("there is no remainder of a division by 0"));
            }
            Self::Remainder => left.checked_rem(right),
            Self::BitAnd => Some(left & right),
            Self::BitOr => Some(left | right),
            Self::BitXor => Some(left ^ right),
            // As in Rhai, a negative shift goes the other way.
            Self::ShiftLeft if right < 0 => size().and_then(|bits| left.checked_shr(bits)),
            Self::ShiftRight if right < 0 => size().and_then(|bits| left.checked_shl(bits)),
            _ if right < 0 => return Err(EvalError::other("an integer's power can't be negative")),
            Self::ShiftLeft => small.and_then(|bits| left.checked_shl(bits)),
            Self::ShiftRight => small.and_then(|bits| left.checked_shr(bits)),
            _ => small.and_then(|exponent| left.checked_pow(exponent)),
        };
        result.ok_or_else(EvalError::overflow)
    }
}

/// Any value may be compared with `()`. Comparing other incompatible kinds is an error rather than `false`.
fn equal(heaps: &Heaps<'_>, left: Value, right: Value) -> Result<bool, EvalError> {
    if left == Value::Unit || right == Value::Unit {
        return Ok(left.is_absent() && right.is_absent());
    }
    expect_all(Kinds::ANY, &[left, right])?;
    if !left.kind().overlaps(right.kind().comparable()) {
        let numbers = [left, right].map(|side| heaps.view().as_number(side).number());
        numbers[0].and(numbers[1]).ok_or_else(|| EvalError::operand(0, right.kind().comparable(), left))?;
    }
    Ok(heaps.equal(left, right)?)
}

pub(in crate::lang) fn order(
    heaps: &Heaps<'_>,
    left: Value,
    right: Value,
) -> Result<Option<Ordering>, EvalError> {
    let both = if right.kind() == Kinds::TEXT || left.kind() == Kinds::TEXT && right.number().is_none() {
        Kinds::TEXT
    } else {
        Kinds::NUMBER
    };
    expect_all(both, &[left, right])?;
    if both != Kinds::TEXT {
        return Ok(left.compare_numbers(right));
    }
    let text = heaps.scan(left)?;
    if left.is_formatted() || right.is_formatted() {
        heaps.scan(right)?;
        return heaps.view().formatted_order(left, right).map(Some);
    }
    Ok(Some(text.cmp(heaps.view().text(right))))
}

/// Fails on the first operand that is not one of the kinds in `needs`.
pub(in crate::lang) fn expect_all(needs: Kinds, operands: &[Value]) -> Result<(), EvalError> {
    operands
        .iter()
        .enumerate()
        .try_for_each(|(position, operand)| EvalError::unless(position, needs, *operand))
}

/// Joins the values as text, with `separator` between them.
pub(in crate::lang) fn concatenate(heaps: &mut Heaps<'_>, parts: &[Value], separator: Value) -> EvalResult {
    heaps.compose(|heaps, text| {
        for (position, part) in parts.iter().enumerate() {
            heaps.visit_scalars(*part, &mut |_| Ok(()))?;
            let separator = if position == 0 { "" } else { heaps.scan(separator)? };
            // Writing to a string can't fail.
            let _ = write!(text, "{separator}{}", heaps.view().show(*part));
            heaps.text_fits(text.len())?;
        }
        Ok(())
    })
}

/// The lesser of two floats, or NaN if either is.
#[inline(always)]
pub(in crate::lang) fn lesser(left: f64, right: f64) -> f64 {
    if right < left || right.is_nan() { right } else { left }
}

/// The greater of two floats, or NaN if either is.
#[inline(always)]
pub(in crate::lang) fn greater(left: f64, right: f64) -> f64 {
    if right > left || right.is_nan() { right } else { left }
}
