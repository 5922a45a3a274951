//! Where text, arrays and maps are kept.

use std::any::Any;
use std::sync::Arc;

use super::{Slice, Space, TextFormat, Value};

/// Something that a higher layer keeps beside values. Only that layer knows its type.
pub(crate) type Attachment = Arc<dyn Any + Send + Sync>;

/// Append-only storage. The limits on input and on the arena keep its offsets within 32 bits.
#[derive(Clone, Debug, Default)]
pub(crate) struct Heap {
    pub(super) space: Space,
    /// What a lent heap is about, such as an array of history.
    pub root: Value,
    pub(super) cells: Vec<Value>,
    pub(super) text: String,
    /// Maps that have an index beside them, as a graph does.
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

    /// Keeps an index beside a map, for built-ins to find by the map's handle.
    pub fn attach(&mut self, map: Value, index: Attachment) {
        self.attachments.push((map, index));
    }

    pub fn attachment(&self, map: Value) -> Option<&Attachment> {
        self.attachments.iter().find(|(known, _)| *known == map).map(|(_, index)| index)
    }

    /// Lets go of the indexes, so that their owner can change them in place.
    pub fn detach(&mut self) {
        self.attachments.clear();
    }

    /// Cells and bytes together: a rough measure.
    pub fn size(&self) -> usize {
        self.cells.len() + self.text.len()
    }

    pub fn add_text(&mut self, text: &str) -> Slice {
        let run = Slice {
            space: self.space,
            start: self.text.len() as u32,
            len: text.len() as u32,
            format: TextFormat::PLAIN,
        };
        self.text.push_str(text);
        run
    }

    pub fn add_items(&mut self, items: &[Value]) -> Slice {
        let run = self.next_run(items.len());
        self.cells.extend_from_slice(items);
        run
    }

    /// `keys` is an array of distinct texts in sorted order, one for each value.
    pub fn add_map(&mut self, keys: Value, values: &[Value]) -> Slice {
        self.cells.push(keys);
        self.add_items(values)
    }

    /// A map whose values are all [`Value::Vacant`], to be filled through [`Self::cells_mut`].
    pub fn add_vacant_map(&mut self, keys: Value, len: usize) -> Slice {
        self.cells.push(keys);
        let run = self.next_run(len);
        self.cells.resize(self.cells.len() + len, Value::Vacant);
        run
    }

    /// The cells of a run that this heap gave out.
    pub fn cells_mut(&mut self, run: Slice) -> &mut [Value] {
        &mut self.cells[run.range()]
    }

    /// The text of a run that this heap gave out.
    pub fn text(&self, run: Slice) -> &str {
        &self.text[run.range()]
    }

    fn next_run(&self, len: usize) -> Slice {
        Slice {
            space: self.space,
            start: self.cells.len() as u32,
            len: len as u32,
            format: TextFormat::PLAIN,
        }
    }
}
