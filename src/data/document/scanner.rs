//! Reads the tokens of JSON text, for the readers that must be fast.
//!
//! It accepts exactly what `serde_json` accepts, and gives the same values. It returns `None` for anything else,
//! and the caller then has `serde_json` say what is wrong.

use std::ops::Range;

use serde_json::Number;

/// The most digits that always fit a `u64`.
const MOST_DIGITS: usize = 19;
/// A float holds each of these exactly.
const POWERS_OF_TEN: [f64; MOST_DIGITS] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18];

pub(crate) struct Scanner<'a> {
    text: &'a str,
    position: usize,
}

/// The text between the quotes of a string. Its escapes are checked only when they are decoded.
#[derive(Clone, Copy)]
pub(crate) struct Quoted<'a> {
    pub written: &'a str,
    pub has_escapes: bool,
}

/// A number whose syntax is valid, though it may be too large for a float.
#[derive(Clone, Copy)]
pub(crate) struct Numeral<'a> {
    written: &'a str,
    /// All the digits before the exponent as one integer. It has wrapped if there are more than [`MOST_DIGITS`].
    significand: u64,
    digits: usize,
    /// How many of the digits follow the decimal point.
    decimals: usize,
    is_negative: bool,
    has_exponent: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, position: 0 }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    /// Returns the text from an earlier position to the present one.
    #[inline(always)]
    pub fn since(&self, start: usize) -> &'a str {
        part(self.text, start..self.position)
    }

    #[inline(always)]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.position).copied()
    }

    /// Skips white space, and returns the first byte of the next token. `None` at the end of the text.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = self.byte()?;
            if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                return Some(byte);
            }
            self.position += 1;
        }
    }

    /// Consumes the next token if it is this punctuation mark.
    #[inline(always)]
    pub fn eat(&mut self, mark: u8) -> bool {
        let is_next = self.byte() == Some(mark) || self.peek() == Some(mark);
        if is_next {
            self.position += 1;
        }
        is_next
    }

    /// Consumes these bytes if they come next, with no white space before them.
    #[inline(always)]
    pub fn eat_bytes(&mut self, bytes: &[u8]) -> bool {
        let is_next = self.text.as_bytes().get(self.position..self.position + bytes.len()) == Some(bytes);
        if is_next {
            self.position += bytes.len();
        }
        is_next
    }

    /// Consumes the bracket that [`Self::peek`] has found, and returns whether any item comes before `closing`.
    #[inline(always)]
    pub fn open(&mut self, closing: u8) -> bool {
        self.position += 1;
        !self.eat(closing)
    }

    /// Consumes the comma or the closing bracket after an item, and returns whether another item follows.
    #[inline(always)]
    pub fn has_next(&mut self, closing: u8) -> Option<bool> {
        if self.eat(b',') { Some(true) } else { self.eat(closing).then_some(false) }
    }

    /// Reads a key and the colon after it.
    #[inline(always)]
    pub fn key(&mut self) -> Option<Quoted<'a>> {
        let key = self.quoted()?;
        self.eat(b':').then_some(key)
    }

    #[inline(always)]
    pub fn quoted(&mut self) -> Option<Quoted<'a>> {
        if !self.eat(b'"') {
            return None;
        }
        let (bytes, start) = (self.text.as_bytes(), self.position);
        let (mut end, mut has_escapes) = (start, false);
        loop {
            end = end_of_plain_text(bytes, end);
            match bytes.get(end)? {
                b'"' => break,
                b'\\' => (end, has_escapes) = (end + 2, true),
                _ => return None,
            }
        }
        self.position = end + 1;
        Some(Quoted { written: part(self.text, start..end), has_escapes })
    }

    /// Reads the number that [`Self::peek`] has found the start of.
    #[inline(always)]
    pub fn numeral(&mut self) -> Option<Numeral<'a>> {
        let (start, mut significand) = (self.position, 0);
        let is_negative = self.eat_bytes(b"-");
        let starts_with_zero = self.byte() == Some(b'0');
        let whole_digits = self.digits(&mut significand).filter(|count| *count == 1 || !starts_with_zero)?;
        let decimals = if self.eat_bytes(b".") { self.digits(&mut significand)? } else { 0 };
        let has_exponent = matches!(self.byte(), Some(b'e' | b'E'));
        if has_exponent {
            self.position += 1;
            self.position += usize::from(matches!(self.byte(), Some(b'+' | b'-')));
            self.digits(&mut 0)?;
        }
        let written = self.since(start);
        Some(Numeral {
            written,
            significand,
            digits: whole_digits + decimals,
            decimals,
            is_negative,
            has_exponent,
        })
    }

    /// Appends one or more digits to a number, and returns how many there were.
    #[inline(always)]
    fn digits(&mut self, number: &mut u64) -> Option<usize> {
        let (bytes, start) = (self.text.as_bytes(), self.position);
        let mut end = start;
        while let Some(digit @ 0..=9) = bytes.get(end).map(|byte| byte.wrapping_sub(b'0')) {
            *number = number.wrapping_mul(10).wrapping_add(u64::from(digit));
            end += 1;
        }
        self.position = end;
        (end > start).then_some(end - start)
    }
}

/// Slices a text between two tokens. Indexing would do the same in a call that the compiler doesn't inline.
#[inline(always)]
pub(super) fn part(text: &str, range: Range<usize>) -> &str {
    let Some((before_end, _)) = text.split_at_checked(range.end) else { return "" };
    before_end.split_at_checked(range.start).map_or("", |(_, part)| part)
}

/// Returns the position of the first quote, backslash or control character from `start` on, or else the end.
#[inline(always)]
fn end_of_plain_text(bytes: &[u8], start: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    // This sets the top bit of the first byte that is under `limit`, and of no earlier one.
    let under = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    let mut position = start;
    while let Some(&[a, b, c, d, e, f, g, h]) = bytes.get(position..position + 8) {
        let word = u64::from_le_bytes([a, b, c, d, e, f, g, h]);
        // Flipping one bit turns a quote into a space, and leaves control characters below that.
        let found = under(word ^ (ONES * 2), b' ' + 1) | under(word ^ (ONES * u64::from(b'\\')), 1);
        if found != 0 {
            return position + found.trailing_zeros() as usize / 8;
        }
        position += 8;
    }
    while bytes.get(position).is_some_and(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')) {
        position += 1;
    }
    position
}

impl<'a> Quoted<'a> {
    /// Returns the text. `buffer` holds it if it has escapes.
    #[inline(always)]
    pub fn text(self, buffer: &'a mut String) -> Option<&'a str> {
        if !self.has_escapes {
            return Some(self.written);
        }
        buffer.clear();
        self.decode_into(buffer).map(|()| buffer.as_str())
    }

    /// Appends the text, with its escapes decoded.
    pub fn decode_into(self, output: &mut String) -> Option<()> {
        let mut rest = self.written;
        while let Some((plain, escape)) = rest.split_once('\\') {
            let (character, length) = match escape.as_bytes().first()? {
                same @ (b'"' | b'\\' | b'/') => (char::from(*same), 1),
                b'b' => ('\u{8}', 1),
                b'f' => ('\u{c}', 1),
                b'n' => ('\n', 1),
                b'r' => ('\r', 1),
                b't' => ('\t', 1),
                b'u' => unicode_escape(escape)?,
                _ => return None,
            };
            output.push_str(plain);
            output.push(character);
            rest = escape.get(length..)?;
        }
        output.push_str(rest);
        Some(())
    }
}

/// Decodes `uXXXX`, or the surrogate pair `uXXXX\uXXXX`. Returns the character and the length of its escape.
fn unicode_escape(escape: &str) -> Option<(char, usize)> {
    let unit = |start: usize| {
        let mut digits = escape.get(start..start + 4)?.chars();
        digits.try_fold(0_u16, |unit, digit| Some(unit << 4 | digit.to_digit(16)? as u16))
    };
    let first = unit(1)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some((character, 5));
    }
    let second = unit(7).filter(|_| escape.get(5..7) == Some("\\u"))?;
    Some((char::decode_utf16([first, second]).next()?.ok()?, 11))
}

impl Numeral<'_> {
    /// Returns `None` if it is too large for a float.
    #[inline(always)]
    pub fn value(self) -> Option<Number> {
        if self.digits > MOST_DIGITS || self.has_exponent {
            return parse_unusual(self.written);
        }
        match (self.decimals, self.is_negative) {
            (0, false) => Some(self.significand.into()),
            (0, true) => match i64::try_from(self.significand) {
                Ok(magnitude @ 1..) => Some((-magnitude).into()),
                _ => parse_unusual(self.written),
            },
            _ => Number::from_f64(self.short_float().or_else(|| self.written.parse().ok())?),
        }
    }

    /// Returns it as a float, if it is short enough for one division to give that.
    #[inline(always)]
    pub fn short_float(self) -> Option<f64> {
        if self.digits > MOST_DIGITS || self.has_exponent || self.significand > 1 << f64::MANTISSA_DIGITS {
            return None;
        }
        // Both operands are exact, so the quotient is correctly rounded.
        let magnitude = self.significand.cast_signed() as f64 / POWERS_OF_TEN.get(self.decimals)?;
        Some(if self.is_negative { -magnitude } else { magnitude })
    }

    /// Whether it has a [`Self::value`], which this seldom needs to work out.
    #[inline(always)]
    pub fn is_in_range(self) -> bool {
        !self.has_exponent && self.digits <= f64::MAX_10_EXP as usize || parse_unusual(self.written).is_some()
    }
}

#[cold]
fn parse_unusual(written: &str) -> Option<Number> {
    serde_json::from_str(written).ok()
}
