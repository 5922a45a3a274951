//! The layout of a [`Value`] in memory, for code that tests its variant by number.

use std::fmt;

use super::Value;

/// The first four bytes of a value. Variants that are tested together are neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u32)]
pub(crate) enum Tag {
    Unit,
    Missing,
    Bool,
    Int,
    Float,
    Symbol,
    Text,
    Array,
    Map,
    Vacant,
}

/// The tags from one to another, inclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tags(pub Tag, pub Tag);

impl Tags {
    pub const ABSENT: Self = Self(Tag::Unit, Tag::Missing);
    pub const PRESENT: Self = Self(Tag::Bool, Tag::Map);
    pub const NUMBER: Self = Self(Tag::Int, Tag::Float);
    pub const TEXT: Self = Self(Tag::Symbol, Tag::Text);
    pub const COLLECTION: Self = Self(Tag::Array, Tag::Map);

    #[inline(always)]
    pub fn include(self, value: Value) -> bool {
        (self.0..=self.1).contains(&value.tag())
    }
}

impl From<Tag> for Tags {
    fn from(only: Tag) -> Self {
        Self(only, only)
    }
}

impl fmt::Display for Tags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(first, last) = self;
        if first == last { write!(f, "{first:?}") } else { write!(f, "{first:?}..={last:?}") }
    }
}

impl Value {
    #[inline(always)]
    pub fn tag(self) -> Tag {
        match self {
            Self::Unit => Tag::Unit,
            Self::Missing => Tag::Missing,
            Self::Bool(_) => Tag::Bool,
            Self::Int(_) => Tag::Int,
            Self::Float(_) => Tag::Float,
            Self::Symbol(_) => Tag::Symbol,
            Self::Text(_) => Tag::Text,
            Self::Array(_) => Tag::Array,
            Self::Map(_) => Tag::Map,
            Self::Vacant => Tag::Vacant,
        }
    }

    /// The value's three parts, as a little-endian machine holds them at offsets 0, 4 and 8. The second is a
    /// boolean, a symbol, or a slice's space and format. The third is a number, or a slice's start and length.
    pub fn parts(self) -> (Tag, u32, u64) {
        let (small, large) = match self {
            Self::Unit | Self::Missing | Self::Vacant => (0, 0),
            Self::Bool(truth) => (truth.into(), 0),
            Self::Symbol(symbol) => (symbol.index() as u32, 0),
            Self::Int(number) => (0, number.cast_unsigned()),
            Self::Float(number) => (0, number.to_bits()),
            Self::Text(slice) | Self::Array(slice) | Self::Map(slice) => slice.parts(),
        };
        (self.tag(), small, large)
    }
}

const _: () = assert!(size_of::<Value>() == 16);
