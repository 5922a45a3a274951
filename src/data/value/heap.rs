//! The storage for text, arrays and maps.

use std::any::Any;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::{Slice, Space, TextFormat, Value};

/// Longer text is seldom a key, so it isn't worth a hash.
const LONGEST_HASHED: usize = 64;

/// Data that a higher layer stores alongside values. Only that layer knows its type.
pub(crate) type Attachment = Arc<dyn Any + Send + Sync>;

/// Append-only storage. The limits on input and on the arena keep its offsets within 32 bits.
#[derive(Clone, Debug, Default)]
pub(crate) struct Heap {
    pub(super) space: Space,
    /// The top-level value of a borrowed heap, such as an array of history entries.
    pub root: Value,
    pub(super) cells: Vec<Value>,
    pub(super) text: String,
    /// Maps that have an index attached, as a graph does.
    attachments: Vec<(Value, Attachment)>,
    /// Maps that were laid out for a union's variant, in the order of their cells, each with the map as it was written.
    written: Vec<(Slice, Slice)>,
}

impl Heap {
    pub fn new(space: Space) -> Self {
        Self { space, ..Self::default() }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.cells.clear();
        self.text.clear();
        self.written.clear();
        self.attachments.clear();
    }

    /// Attaches an index to a map, so that built-ins can find it from the map's handle.
    pub fn attach(&mut self, map: Value, index: Attachment) {
        self.attachments.push((map, index));
    }

    pub fn attachment(&self, map: Value) -> Option<&Attachment> {
        self.attachments.iter().find(|(known, _)| *known == map).map(|(_, index)| index)
    }

    /// Drops this heap's references to the indexes, so that their owner can change them in place.
    pub fn detach(&mut self) {
        self.attachments.clear();
    }

    /// Records that `map`, the latest one added, is another layout of `written`.
    pub fn note_written(&mut self, map: Slice, written: Slice) {
        self.written.push((map, written));
    }

    /// Returns a map of this heap as it was written.
    pub(super) fn as_written(&self, map: Slice) -> Slice {
        let found = self.written.binary_search_by_key(&map.start, |(known, _)| known.start);
        found.map_or(map, |position| self.written[position].1)
    }

    /// The addresses of the cells and of the text, for native code. Adding to the heap may change them.
    #[inline]
    pub fn addresses(&self) -> (*const Value, *const u8) {
        (self.cells.as_ptr(), self.text.as_ptr())
    }

    /// The number of cells plus the bytes of text, as a rough measure of size.
    pub fn size(&self) -> usize {
        self.cells.len() + self.text.len()
    }

    pub fn add_text(&mut self, text: &str) -> Slice {
        let slice = Slice {
            space: self.space,
            start: self.text.len() as u32,
            len: text.len() as u32,
            format: TextFormat::PLAIN,
            hash: if text.len() <= LONGEST_HASHED { FixedState::default().hash_one(text) as u16 } else { 0 },
        };
        self.text.push_str(text);
        slice
    }

    pub fn add_items(&mut self, items: &[Value]) -> Slice {
        let slice = self.next_slice(items.len());
        self.cells.extend_from_slice(items);
        slice
    }

    /// `keys` is an array of distinct texts in sorted order, one for each value.
    pub fn add_map(&mut self, keys: Value, values: &[Value]) -> Slice {
        self.cells.push(keys);
        self.add_items(values)
    }

    /// Adds a map from entries whose keys are distinct texts of this heap, in sorted order.
    pub fn add_entries(&mut self, entries: &[(Slice, Value)]) -> Slice {
        let keys = self.next_slice(entries.len());
        self.cells.extend(entries.iter().map(|(key, _)| Value::Text(*key)));
        self.cells.push(Value::Array(keys));
        let map = self.next_slice(entries.len());
        self.cells.extend(entries.iter().map(|(_, value)| *value));
        map
    }

    /// Adds a copy of some cells of this heap, with one more at `position`.
    pub(super) fn add_with_item(&mut self, cells: Slice, position: usize, item: Value) -> Slice {
        let (copy, Range { start, end }) = (self.next_slice(cells.len() + 1), cells.range());
        self.cells.reserve(copy.len() + 1);
        (start..start + position).for_each(|at| self.cells.push(self.cells[at]));
        self.cells.push(item);
        (start + position..end).for_each(|at| self.cells.push(self.cells[at]));
        copy
    }

    /// A map whose values are all [`Value::Vacant`], to be filled through [`Self::cells_mut`].
    pub fn add_vacant_map(&mut self, keys: Value, len: usize) -> Slice {
        self.cells.push(keys);
        let slice = self.next_slice(len);
        self.cells.resize(self.cells.len() + len, Value::Vacant);
        slice
    }

    /// Returns the cells of a slice of this heap.
    pub fn cells(&self, slice: Slice) -> &[Value] {
        &self.cells[slice.range()]
    }

    /// Returns the keys of a map that [`Self::add_entries`] made.
    pub fn keys(&self, map: Slice) -> &[Value] {
        if let Value::Array(keys) = self.cells[map.range().start - 1] { self.cells(keys) } else { &[] }
    }

    #[inline]
    pub fn cells_mut(&mut self, slice: Slice) -> &mut [Value] {
        &mut self.cells[slice.range()]
    }

    /// Returns the text of a slice of this heap.
    pub fn text(&self, slice: Slice) -> &str {
        &self.text[slice.range()]
    }

    pub(super) fn next_slice(&self, len: usize) -> Slice {
        Slice { space: self.space, start: self.cells.len() as u32, len: len as u32, ..Slice::default() }
    }
}
