//! The storage for text, arrays and maps.

use std::any::Any;
use std::sync::Arc;

use super::{Slice, Space, TextFormat, Value};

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
}

impl Heap {
    pub fn new(space: Space) -> Self {
        Self { space, ..Self::default() }
    }

    pub fn clear(&mut self) {
        self.cells.clear();
        self.text.clear();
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

    /// A map whose values are all [`Value::Vacant`], to be filled through [`Self::cells_mut`].
    pub fn add_vacant_map(&mut self, keys: Value, len: usize) -> Slice {
        self.cells.push(keys);
        let slice = self.next_slice(len);
        self.cells.resize(self.cells.len() + len, Value::Vacant);
        slice
    }

    /// Returns the cells of a slice of this heap.
    pub fn cells_mut(&mut self, slice: Slice) -> &mut [Value] {
        &mut self.cells[slice.range()]
    }

    /// Returns the text of a slice of this heap.
    pub fn text(&self, slice: Slice) -> &str {
        &self.text[slice.range()]
    }

    fn next_slice(&self, len: usize) -> Slice {
        Slice {
            space: self.space,
            start: self.cells.len() as u32,
            len: len as u32,
            format: TextFormat::PLAIN,
        }
    }
}
