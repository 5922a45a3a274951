//! Where text, arrays and maps are kept.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::tz::TimeZone;
use regex::Regex;

use super::{TextFormat, Value, View};

/// Which heap a handle points into.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Space(u8);

impl Space {
    pub const ARENA: Self = Self(0);
    pub const CONSTANTS: Self = Self(1);
    pub const STATE: Self = Self::lent(0);

    /// The space of the heap that the host lends at this position.
    pub const fn lent(position: u8) -> Self {
        Self(2 + position)
    }

    pub(super) fn lent_position(self) -> usize {
        usize::from(self.0) - 2
    }
}

/// A stretch of a heap's cells, or of its text.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Slice {
    pub(super) space: Space,
    pub(super) format: TextFormat,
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
            format: TextFormat::PLAIN,
            ..self
        }
    }

    pub(super) fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len()
    }
}

/// Something that a higher layer keeps beside values. Only that layer knows its type.
pub(crate) type Attachment = Arc<dyn Any + Send + Sync>;

/// Append-only storage. The limits on input and on the arena keep its offsets within 32 bits.
#[derive(Clone, Debug, Default)]
pub(crate) struct Heap {
    space: Space,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Symbol(u32);

impl Symbol {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a policy knows at load: params, literals, names, and patterns and zones that are ready to use.
#[derive(Clone, Debug)]
pub(crate) struct Constants {
    pub(super) heap: Heap,
    runs: Vec<Slice>,
    symbols: HashMap<Box<str>, Symbol>,
    pub patterns: HashMap<String, Regex>,
    pub zones: HashMap<String, TimeZone>,
    /// The policy's settings for graphs.
    pub graph_settings: Option<Attachment>,
}

impl Default for Constants {
    fn default() -> Self {
        Self {
            heap: Heap::new(Space::CONSTANTS),
            runs: Vec::new(),
            symbols: HashMap::default(),
            patterns: HashMap::default(),
            zones: HashMap::default(),
            graph_settings: None,
        }
    }
}

impl Constants {
    pub fn intern(&mut self, text: &str) -> Symbol {
        self.symbol(text).unwrap_or_else(|| {
            let symbol = Symbol(self.runs.len() as u32);
            self.runs.push(self.heap.add_text(text));
            self.symbols.insert(text.into(), symbol);
            symbol
        })
    }

    /// For reading constants outside a decision.
    pub fn view(&self) -> View<'_> {
        View { constants: self, arena: &self.heap, lent: &[] }
    }

    pub fn symbol(&self, text: &str) -> Option<Symbol> {
        self.symbols.get(text).copied()
    }

    pub fn text(&mut self, text: &str) -> Value {
        Value::Symbol(self.intern(text))
    }

    /// The shared key array of a record type. The names must be sorted.
    pub fn keys<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> Value {
        let keys: Vec<Value> = names.into_iter().map(|name| self.text(name)).collect();
        self.array(&keys)
    }

    pub fn array(&mut self, items: &[Value]) -> Value {
        Value::Array(self.heap.add_items(items))
    }

    /// Makes a constant of a value that lives in `from`, or here already.
    ///
    /// The value must have passed [`super::Heaps::keep`] or come from a document, which bounds its size.
    pub fn adopt(&mut self, value: Value, from: &Heap) -> Value {
        let adopt_all = |constants: &mut Self, run: Slice| -> Vec<Value> {
            from.cells[run.range()].iter().map(|item| constants.adopt(*item, from)).collect()
        };
        match value {
            Value::Text(run) if run.space == from.space => {
                let symbol = self.intern(from.text(run));
                if value.is_formatted() {
                    Value::formatted(self.run_of(symbol), run.format)
                } else {
                    Value::Symbol(symbol)
                }
            }
            Value::Array(run) if run.space == from.space => {
                let items = adopt_all(self, run);
                self.array(&items)
            }
            Value::Map(run) if run.space == from.space => {
                let values = adopt_all(self, run);
                let keys = self.adopt(from.cells[run.range().start - 1], from);
                Value::Map(self.heap.add_map(keys, &values))
            }
            _ => value,
        }
    }

    pub(super) fn run_of(&self, symbol: Symbol) -> Slice {
        self.runs.get(symbol.index()).copied().unwrap_or_default()
    }
}
