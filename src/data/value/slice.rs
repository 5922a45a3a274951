//! The handles by which text, arrays and maps refer to their contents in a heap.

use std::ops::Range;

/// Which heap a handle points into.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(transparent)]
pub(crate) struct Space(u8);

impl Space {
    pub const ARENA: Self = Self(0);
    pub const CONSTANTS: Self = Self(1);
    pub const STATE: Self = Self::borrowed(0);

    /// The space of the borrowed heap at this position in [`View::borrowed`](super::View::borrowed).
    pub const fn borrowed(position: u8) -> Self {
        Self(2 + position)
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub(super) fn borrowed_position(self) -> usize {
        usize::from(self.0) - 2
    }
}

/// A range of a heap's cells or of its text.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub(crate) struct Slice {
    pub(super) space: Space,
    pub(super) format: TextFormat,
    /// A hash of a text's bytes, or 0 if it has none. It lets a search pass over most keys without reading them.
    pub(super) hash: u16,
    pub(super) start: u32,
    pub(super) len: u32,
}

impl Slice {
    pub fn len(self) -> usize {
        self.len as usize
    }

    pub fn slice(self, range: Range<usize>) -> Self {
        let end = range.end.min(self.len());
        let start = range.start.min(end);
        Self {
            start: self.start + start as u32,
            len: (end - start) as u32,
            space: self.space,
            ..Self::default()
        }
    }

    /// Whether two texts can have the same bytes, going by their handles alone.
    #[inline(always)]
    pub(super) fn may_equal(self, other: Self) -> bool {
        (self.len == other.len) & ((self.hash == other.hash) | (self.hash.min(other.hash) == 0))
    }

    pub(super) fn parts(self) -> (u32, u64) {
        let small = u32::from(self.space.0) | u32::from(self.format.0) << 8 | u32::from(self.hash) << 16;
        (small, u64::from(self.start) | u64::from(self.len) << 32)
    }

    pub(super) fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len()
    }
}

/// What a text represents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct TextFormat(u8);

impl TextFormat {
    pub const PLAIN: Self = Self(0);
    pub const TIME: Self = Self(1);
    /// A number that is always written as text.
    pub const DECIMAL: Self = Self(2);
    /// Text in a field that accepts numbers too. It can be used wherever a number is needed.
    pub const NUMBER_OR_TEXT: Self = Self(3);
}
