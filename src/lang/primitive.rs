//! The pure operations of the IR. The constant folder, the compiler and the interpreter share this
//! implementation, so results and error messages are the same in all three.

use std::cmp::Ordering;
use std::fmt::Write;

use super::builtins::Builtin;
use super::collections;
use crate::data::value::{EvalError, Heaps, Kinds, Value};
use crate::diagnostic::{Diagnostic, Span, abridge};

pub(super) type Outcome = Result<Value, EvalError>;

/// An operation that evaluates all its operands first and has no side effects.
#[derive(Clone, Copy, Debug)]
pub(super) enum Primitive {
    Unary(Unary),
    Binary(Binary),
    /// `value in from..to`.
    Within {
        inclusive: bool,
    },
    Access {
        optional: bool,
    },
    /// `text[from..to]`.
    Slice {
        inclusive: bool,
    },
    Array,
    /// Its operands are the array of keys, then the values.
    Map,
    Template,
    Call(&'static Builtin),
    /// Returns its operand, or fails if the operand is not one of these kinds.
    Expect(Kinds),
    /// Converts the source of a `for` loop to an array. Text becomes its characters.
    Items,
    Throw,
}

impl Primitive {
    #[inline]
    pub fn apply(self, heaps: &mut Heaps<'_>, operands: &[Value]) -> Outcome {
        self.apply_as_given(heaps, operands).or_else(|error| self.apply_to_numbers(heaps, operands, error))
    }

    /// Retries a failed operation after converting numeric text from number-or-text fields to numbers.
    #[cold]
    fn apply_to_numbers(self, heaps: &mut Heaps<'_>, operands: &[Value], error: EvalError) -> Outcome {
        // Compiled code indexes without this retry, and the interpreter must behave the same.
        if matches!(self, Self::Access { .. }) || matches!(error, EvalError::Limit(_)) {
            return Err(error);
        }
        let (mut numbers, mut has_changed) = (heaps.list(), false);
        for &operand in operands {
            let mut number = heaps.view().as_number(operand);
            if matches!(operand, Value::Array(_))
                && heaps.view().items(operand).iter().any(|it| it.is_formatted())
            {
                let mut items = heaps.list_of(operand);
                items.iter_mut().for_each(|item| *item = heaps.view().as_number(*item));
                number = heaps.array(items)?;
            }
            has_changed |=
                number.kind() != operand.kind() || number.kind() == Kinds::ARRAY && number != operand;
            numbers.push(number);
        }
        let result = has_changed.then(|| self.apply_as_given(heaps, &numbers).ok());
        heaps.recycle(numbers);
        result.flatten().ok_or(error)
    }

    fn apply_as_given(self, heaps: &mut Heaps<'_>, operands: &[Value]) -> Outcome {
        match (self, operands) {
            (Self::Unary(operator), &[operand]) => operator.apply(operand),
            (Self::Binary(operator), &[left, right]) => operator.apply(heaps, left, right),
            (Self::Within { inclusive }, &[value, from, to]) => {
                all(Kinds::NUMBER, operands)?;
                let upper = if inclusive { Binary::LessOrEqual } else { Binary::Less };
                Ok(Value::Bool(
                    Binary::LessOrEqual.holds(from.compare_numbers(value))
                        && upper.holds(value.compare_numbers(to)),
                ))
            }
            (Self::Access { optional }, &[base, key]) => collections::access(heaps, base, key, optional),
            (Self::Slice { inclusive }, &[text, from, to]) => {
                collections::slice(heaps, text, from, to, inclusive)
            }
            (Self::Array, _) => {
                all(Kinds::ANY, operands)?;
                let mut items = heaps.list();
                items.extend_from_slice(operands);
                Ok(heaps.array(items)?)
            }
            (Self::Map, [keys, values @ ..]) => {
                all(Kinds::ANY, operands)?;
                let mut items = heaps.list();
                items.extend_from_slice(values);
                Ok(heaps.map(*keys, items)?)
            }
            (Self::Template, _) => {
                all(Kinds::ANY, operands)?;
                concatenate(heaps, operands, Value::Unit)
            }
            (Self::Call(builtin), _) => builtin.call(heaps, operands),
            (Self::Expect(kinds), &[operand]) => all(kinds, operands).map(|()| operand),
            (Self::Items, &[source @ Value::Array(_)]) => Ok(source),
            (Self::Items, &[source]) => {
                all(Kinds::ARRAY | Kinds::TEXT, operands)?;
                collections::characters(heaps, source)
            }
            (Self::Throw, _) => {
                let text = concatenate(heaps, operands, Value::Unit)?;
                Err(EvalError::other(format!("it threw `{}`", abridge(heaps.view().text(text)))))
            }
            _ => Err(EvalError::other("an operation has the wrong number of operands")),
        }
    }
}

/// Fails on the first operand that is not one of the kinds in `needs`.
fn all(needs: Kinds, operands: &[Value]) -> Result<(), EvalError> {
    operands
        .iter()
        .enumerate()
        .try_for_each(|(position, operand)| EvalError::unless(position, needs, *operand))
}

/// Joins the values as text, with `separator` between them.
pub(super) fn concatenate(heaps: &mut Heaps<'_>, parts: &[Value], separator: Value) -> Outcome {
    heaps.compose(|heaps, text| {
        for (position, part) in parts.iter().enumerate() {
            heaps.survey(*part, &mut |_| Ok(()))?;
            let separator = if position == 0 { "" } else { heaps.scan(separator)? };
            // Writing to a string can't fail.
            let _ = write!(text, "{separator}{}", heaps.view().show(*part));
            heaps.text_fits(text.len())?;
        }
        Ok(())
    })
}

/// The source positions of an operation and its operands, for error messages.
#[derive(Clone, Debug)]
pub(super) struct Site {
    pub span: Span,
    pub operands: Vec<Span>,
}

impl Site {
    pub fn new<'a>(span: &Span, operands: impl IntoIterator<Item = &'a Span>) -> Self {
        Self { span: span.clone(), operands: operands.into_iter().cloned().collect() }
    }

    #[cold]
    pub fn fault(&self, error: &EvalError) -> Diagnostic {
        let mut place = &self.span;
        let message = error.describe(|position| {
            place = self.operands.get(position).unwrap_or(place);
            format!("`{}`", place.quote())
        });
        let is_absent = matches!(error, EvalError::Operand { found: Kinds::NONE | Kinds::UNIT, .. });
        let hint = is_absent.then(|| format!("give it a fallback: `{} ?? …`", place.quote()));
        Diagnostic::error(error.code(), message).at(place).with_optional_hint(hint)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unary {
    Negate,
    Plus,
    Not,
}

impl Unary {
    pub fn needs(self) -> Kinds {
        if self == Self::Not { Kinds::BOOL } else { Kinds::NUMBER }
    }

    fn apply(self, operand: Value) -> Outcome {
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
pub(super) enum Binary {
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

    pub fn apply(self, heaps: &mut Heaps<'_>, left: Value, right: Value) -> Outcome {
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
                all(Kinds::TEXT | Kinds::NUMBER | Kinds::BOOL, &[left, right])?;
                concatenate(heaps, &[left, right], Value::Unit)
            }
            (Self::BitAnd, Value::Bool(left), Value::Bool(right)) => Ok(Value::Bool(left & right)),
            (Self::BitOr, Value::Bool(left), Value::Bool(right)) => Ok(Value::Bool(left | right)),
            (Self::BitXor, Value::Bool(left), Value::Bool(right)) => Ok(Value::Bool(left ^ right)),
            (_, Value::Int(left), Value::Int(right)) if self != Self::Divide => {
                self.on_integers(left, right).map(Value::Int)
            }
            _ => {
                all(if self.is_arithmetic() { Kinds::NUMBER } else { Kinds::INT }, &[left, right])?;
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
    all(Kinds::ANY, &[left, right])?;
    if !left.kind().overlaps(right.kind().comparable()) {
        let numbers = [left, right].map(|side| heaps.view().as_number(side).number());
        numbers[0].and(numbers[1]).ok_or_else(|| EvalError::operand(0, right.kind().comparable(), left))?;
    }
    Ok(heaps.equal(left, right)?)
}

pub(super) fn order(heaps: &Heaps<'_>, left: Value, right: Value) -> Result<Option<Ordering>, EvalError> {
    let both = if right.kind() == Kinds::TEXT || left.kind() == Kinds::TEXT && right.number().is_none() {
        Kinds::TEXT
    } else {
        Kinds::NUMBER
    };
    all(both, &[left, right])?;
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
