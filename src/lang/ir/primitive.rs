//! The pure operations of the IR. The constant folder, the compiler and the interpreter share this
//! implementation, so results and error messages are the same in all three.

use crate::data::value::{EvalError, Heaps, Kinds, Value};
use crate::diagnostic::{Diagnostic, Span, abridge};
use crate::lang::builtins::{Builtin, library};
use crate::lang::ops::{Binary, EvalResult, Unary, collections, concatenate, expect_all};

/// An operation that evaluates all its operands first and has no side effects.
#[derive(Clone, Copy, Debug)]
pub(in crate::lang) enum Primitive {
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
    /// Calls a function of Rhai's library.
    Library(library::Call),
    Helper(library::Helper),
    /// Returns its operand, or fails if the operand is not one of these kinds.
    Expect(Kinds),
    /// Converts the source of a `for` loop to an array. Text becomes its characters.
    Items,
    Throw,
}

impl Primitive {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unary(Unary::Negate) => "-",
            Self::Unary(Unary::Plus) => "+",
            Self::Unary(Unary::Not) => "!",
            Self::Binary(operator) => {
                Binary::SYMBOLS.iter().find(|(_, it)| *it == operator).map_or("", |(symbol, _)| symbol)
            }
            Self::Within { inclusive } => {
                if inclusive {
                    "@within_inclusive"
                } else {
                    "@within"
                }
            }
            Self::Access { optional } => {
                if optional {
                    "@optional_index"
                } else {
                    "@index"
                }
            }
            Self::Slice { inclusive } => {
                if inclusive {
                    "@slice_inclusive"
                } else {
                    "@slice"
                }
            }
            Self::Array => "@array",
            Self::Map => "@map",
            Self::Template => "@template",
            Self::Call(builtin) => builtin.name,
            Self::Library(call) => call.function.name,
            Self::Helper(_) => "@helper",
            Self::Expect(Kinds::BOOL) => "@expect_bool",
            Self::Expect(Kinds::INT) => "@expect_int",
            Self::Expect(Kinds::NUMBER) => "@expect_number",
            Self::Expect(Kinds::ARRAY) => "@expect_array",
            Self::Expect(Kinds::ANY) => "@expect_value",
            Self::Expect(_) => "@expect",
            Self::Items => "@items",
            Self::Throw => "@throw",
        }
    }

    #[inline]
    pub fn apply(self, heaps: &mut Heaps<'_>, operands: &[Value]) -> EvalResult {
        self.apply_as_given(heaps, operands).or_else(|error| self.apply_to_numbers(heaps, operands, error))
    }

    /// Retries a failed operation after converting numeric text from number-or-text fields to numbers.
    #[cold]
    fn apply_to_numbers(self, heaps: &mut Heaps<'_>, operands: &[Value], error: EvalError) -> EvalResult {
        // Compiled code indexes without this retry, and the interpreter calls Rhai's library without it.
        if matches!(self, Self::Access { .. } | Self::Library(_) | Self::Helper(_))
            || matches!(error, EvalError::Limit(_))
        {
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

    fn apply_as_given(self, heaps: &mut Heaps<'_>, operands: &[Value]) -> EvalResult {
        match (self, operands) {
            (Self::Unary(operator), &[operand]) => operator.apply(operand),
            (Self::Binary(operator), &[left, right]) => operator.apply(heaps, left, right),
            (Self::Within { inclusive }, &[value, from, to]) => {
                expect_all(Kinds::NUMBER, operands)?;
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
                expect_all(Kinds::ANY, operands)?;
                let mut items = heaps.list();
                items.extend_from_slice(operands);
                Ok(heaps.array(items)?)
            }
            (Self::Map, [keys, values @ ..]) => {
                expect_all(Kinds::ANY, operands)?;
                let mut items = heaps.list();
                items.extend_from_slice(values);
                Ok(heaps.map(*keys, items)?)
            }
            (Self::Template, _) => {
                expect_all(Kinds::ANY, operands)?;
                concatenate(heaps, operands, Value::Unit)
            }
            (Self::Call(builtin), _) => builtin.call(heaps, operands),
            (Self::Library(call), _) => call.apply(heaps, operands),
            (Self::Helper(helper), _) => helper.apply(heaps, operands),
            (Self::Expect(kinds), &[operand]) => expect_all(kinds, operands).map(|()| operand),
            (Self::Items, &[source @ Value::Array(_)]) => Ok(source),
            (Self::Items, &[source]) => {
                expect_all(Kinds::ARRAY | Kinds::TEXT, operands)?;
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

/// The source positions of an operation and its operands, for error messages.
#[derive(Clone, Debug)]
pub(in crate::lang) struct Site {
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
