//! Text that its schema says is a time or a number, and so compares as one.
//!
//! The format is stored in the value, not in its type, so every back end compares it alike. A substring of such text,
//! or text built from it, is plain text.

use std::cmp::Ordering;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::{EvalError, TextFormat, Value, View};
use crate::diagnostic::abridge;

impl View<'_> {
    /// Parses text as a number if its field accepts numbers too. Any other value is returned unchanged.
    pub fn as_number(self, value: Value) -> Value {
        let number = (value.format() == TextFormat::NUMBER_OR_TEXT).then(|| number(self.text(value)));
        number.flatten().unwrap_or(value)
    }

    /// A number, or what formatted text stands for: an amount, or a time in Unix seconds.
    #[inline]
    pub fn quantity(self, value: Value) -> Option<f64> {
        match value.format() {
            TextFormat::PLAIN => value.number(),
            TextFormat::TIME => time(self.text(value)).map(|time| time.as_second() as f64),
            _ => number(self.text(value))?.number(),
        }
    }

    /// Whether two values, of which at least one is formatted text, are equal.
    pub(super) fn formatted_equal(self, left: Value, right: Value) -> bool {
        if left.kind() != right.kind() {
            return self.as_number(left).compare_numbers(self.as_number(right)) == Some(Ordering::Equal);
        }
        self.same_text(left, right) || self.order_by_meaning(left, right) == Some(Ordering::Equal)
    }

    /// Orders two texts, of which at least one is formatted. Fails if they can't be parsed and their order as plain
    /// text would mislead.
    pub fn formatted_order(self, left: Value, right: Value) -> Result<Ordering, EvalError> {
        if let Some(order) = self.order_by_meaning(left, right) {
            return Ok(order);
        }
        let format = left.format().max(right.format());
        let is_comparable_as_text = |side: Value| match self.text(side) {
            // A year, a month or empty text compares correctly with a time as plain text.
            text if format == TextFormat::TIME => {
                time(text).is_some() || !side.is_formatted() && text.len() <= "2030-01".len()
            }
            text => !text.contains(|it: char| it.is_ascii_digit()),
        };
        let (first, second) = (self.text(left), self.text(right));
        if is_comparable_as_text(left) && is_comparable_as_text(right) {
            return Ok(first.cmp(second));
        }
        let what = if format == TextFormat::TIME { "times" } else { "numbers" };
        Err(EvalError::other(format!(
            "`{}` and `{}` can't be compared as {what}",
            abridge(first),
            abridge(second)
        )))
    }

    fn order_by_meaning(self, left: Value, right: Value) -> Option<Ordering> {
        let format = left.format().max(right.format());
        let (left, right) = (self.text(left), self.text(right));
        if format != TextFormat::TIME
            && let Some((left, right)) = Decimal::read(left).zip(Decimal::read(right))
        {
            return Some(left.compare(&right));
        }
        // Times in UTC with equally many digits are in the order of their text, which saves parsing them.
        let is_utc = |text: &str| text.ends_with('Z') && text.as_bytes().get(10) == Some(&b'T');
        if left.len() == right.len() && is_utc(left) && is_utc(right) {
            return Some(left.cmp(right));
        }
        Some(time(left)?.cmp(&time(right)?))
    }
}

/// Parses a date, or a date and time. Without an offset it is in UTC.
pub(super) fn time(text: &str) -> Option<Timestamp> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    // Eight digits without dashes could be a date too, but are likelier a number.
    (text.as_bytes().get(4) == Some(&b'-')).then(|| text.parse().ok().or_else(in_utc))?
}

pub(super) fn number(text: &str) -> Option<Value> {
    Decimal::read(text)?;
    let float = || text.parse().ok().filter(|it: &f64| it.is_finite()).map(Value::Float);
    text.parse().ok().map(Value::Int).or_else(float)
}

/// A number as it is written, so that long amounts and ids that round to one float stay distinct.
struct Decimal<'a> {
    is_negative: bool,
    whole: &'a str,
    fraction: &'a str,
    exponent: i32,
}

impl<'a> Decimal<'a> {
    /// Refuses text with leading zeros, such as `007`, which is a code rather than a number.
    fn read(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let decimal =
            Self { is_negative: text.starts_with('-'), whole, fraction, exponent: exponent.parse().ok()? };
        let is_code = whole.len() > 1 && whole.starts_with('0');
        let has_digits = whole.len() + fraction.len() > 0 && decimal.digits().all(|it| it.is_ascii_digit());
        (has_digits && !is_code).then_some(decimal)
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.whole.bytes().chain(self.fraction.bytes())
    }

    /// The sign, and the power of ten of the first digit that isn't zero.
    fn magnitude(&self) -> (i64, i64) {
        let Some(zeros) = self.digits().position(|digit| digit != b'0') else { return (0, 0) };
        let sign = if self.is_negative { -1 } else { 1 };
        (sign, sign * (self.whole.len() as i64 - zeros as i64 + i64::from(self.exponent)))
    }

    fn compare(&self, other: &Self) -> Ordering {
        let length = self.digits().count().max(other.digits().count());
        let [left, right] = [self, other].map(|it| {
            it.digits().skip_while(|digit| *digit == b'0').chain(std::iter::repeat(b'0')).take(length)
        });
        let by_digits = || if self.is_negative { right.cmp(left) } else { left.cmp(right) };
        self.magnitude().cmp(&other.magnitude()).then_with(by_digits)
    }
}
