//! A policy's constants and interned text.

use foldhash::HashMap;
use jiff::tz::TimeZone;
use regex::Regex;

use super::heap::Attachment;
use super::{Heap, Slice, Space, Value};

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
