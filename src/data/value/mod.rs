//! The values that rules compute with.
//!
//! A [`Value`] is 16 bytes and `Copy`. Text, arrays and maps are handles into a [`Heap`]: the
//! policy's constants, the decision's arena, or a heap borrowed from the caller, such as the state's. Values aren't
//! reference-counted or freed; the arena is emptied between decisions and keeps its capacity.

mod constants;
mod error;
mod formatted;
mod heap;
mod heaps;
mod slice;
mod tag;
mod view;

use std::cmp::Ordering;
use std::fmt;
use std::ops::BitOr;

pub(crate) use self::constants::{Constants, Symbol};
pub(crate) use self::error::{EvalError, Limit};
pub(crate) use self::heap::Heap;
pub(crate) use self::heaps::{Arena, Heaps};
pub(crate) use self::slice::{Slice, Space, TextFormat};
pub(crate) use self::tag::{Tag, Tags};
pub(crate) use self::view::View;

/// Below this, a float can stand for every integer.
pub(crate) const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;

/// The layout is fixed, because native code reads and writes values in place. The variants are in the order of [`Tag`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(u32)]
pub(crate) enum Value {
    #[default]
    Unit,
    /// The result of looking up a key that a map lacks. Guards treat it as `()`; any other use is a fault.
    Missing,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// Text that was interned when the policy loaded. Two symbols are equal only if their numbers are.
    Symbol(Symbol),
    Text(Slice),
    Array(Slice),
    /// The values, in the order of their sorted keys. The cell before them holds the array of keys,
    /// which all records of one type share.
    Map(Slice),
    /// A heap cell that holds nothing yet. Rules never see one.
    Vacant,
}

impl Value {
    pub fn kind(self) -> Kinds {
        match self {
            Self::Unit => Kinds::UNIT,
            Self::Missing | Self::Vacant => Kinds::NONE,
            Self::Bool(_) => Kinds::BOOL,
            Self::Int(_) => Kinds::INT,
            Self::Float(_) => Kinds::FLOAT,
            Self::Symbol(_) | Self::Text(_) => Kinds::TEXT,
            Self::Array(_) => Kinds::ARRAY,
            Self::Map(_) => Kinds::MAP,
        }
    }

    pub fn formatted(text: Slice, format: TextFormat) -> Self {
        Self::Text(Slice { format, ..text })
    }

    #[inline]
    pub fn format(self) -> TextFormat {
        if let Self::Text(slice) = self { slice.format } else { TextFormat::PLAIN }
    }

    #[inline]
    pub fn is_formatted(self) -> bool {
        self.format() != TextFormat::PLAIN
    }

    pub fn is_absent(self) -> bool {
        matches!(self, Self::Unit | Self::Missing)
    }

    pub fn number(self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(number),
            Self::Int(number) => Some(number as f64),
            _ => None,
        }
    }

    pub fn count(count: usize) -> Self {
        Self::Int(count as i64)
    }

    /// Orders two numbers by their exact values. `None` if either is NaN or isn't a number.
    pub fn compare_numbers(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => Some(left.cmp(&right)),
            (Self::Float(left), Self::Float(right)) => left.partial_cmp(&right),
            (Self::Int(left), Self::Float(right)) => compare_mixed(left, right),
            (Self::Float(left), Self::Int(right)) => compare_mixed(right, left).map(Ordering::reverse),
            _ => None,
        }
    }
}

fn compare_mixed(integer: i64, float: f64) -> Option<Ordering> {
    // Rounding keeps order, so only a tie can be wrong; the float is then whole and fits an i128.
    let rounded = (integer as f64).partial_cmp(&float)?;
    Some(rounded.then_with(|| i128::from(integer).cmp(&(float as i128))))
}

/// The integer that a float equals, if there is one.
pub(crate) fn whole(number: f64) -> Option<i64> {
    let integer = number as i64;
    (compare_mixed(integer, number) == Some(Ordering::Equal)).then_some(integer)
}

/// A set of kinds of value: what an operand may be, or what a type allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Kinds(u8);

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const UNIT: Self = Self(1);
    pub const BOOL: Self = Self(2);
    pub const INT: Self = Self(4);
    pub const FLOAT: Self = Self(8);
    pub const TEXT: Self = Self(16);
    pub const ARRAY: Self = Self(32);
    pub const MAP: Self = Self(64);
    pub const NUMBER: Self = Self::INT.or(Self::FLOAT);
    pub const PRESENT: Self = Self(126);
    pub const ANY: Self = Self(127);

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// The kinds that these can be compared with.
    pub fn comparable(self) -> Self {
        if self.overlaps(Self::NUMBER) { self | Self::NUMBER } else { self }
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.or(other)
    }
}

impl fmt::Display for Kinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = [
            (Self::ANY, "a value"),
            (Self::PRESENT, "a value"),
            (Self::NUMBER, "a number"),
            (Self::INT, "an integer"),
            (Self::FLOAT, "a float"),
            (Self::BOOL, "true or false"),
            (Self::TEXT, "text"),
            (Self::ARRAY, "an array"),
            (Self::MAP, "a map"),
            (Self::UNIT, "`()`"),
        ];
        let mut left = self.0;
        let mut parts = Vec::new();
        for (kinds, name) in names {
            if left & kinds.0 == kinds.0 {
                left &= !kinds.0;
                parts.push(name);
            }
        }
        f.write_str(&parts.join(" or "))
    }
}
