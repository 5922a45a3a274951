//! A policy's constants and interned text.

use foldhash::HashMap;
use jiff::tz::TimeZone;
use regex::Regex;

use super::heap::Attachment;
use super::{Heap, Slice, Space, Value};

/// The number of a text that is interned in the [`Constants`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct Symbol(u32);

impl Symbol {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The values that are fixed when a policy loads: params, literals, names, compiled patterns and time zones.
#[derive(Clone, Debug)]
pub(crate) struct Constants {
    pub(super) heap: Heap,
    /// Whether any collection holds NaN or an infinity.
    has_non_finite: bool,
    slices: Vec<Slice>,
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
            has_non_finite: false,
            slices: Vec::new(),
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
            let symbol = Symbol(self.slices.len() as u32);
            self.slices.push(self.heap.add_text(text));
            self.symbols.insert(text.into(), symbol);
            symbol
        })
    }

    #[inline]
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
        self.note(items);
        Value::Array(self.heap.add_items(items))
    }

    fn note(&mut self, items: &[Value]) {
        self.has_non_finite |= items.iter().any(|item| matches!(item, Value::Float(it) if !it.is_finite()));
    }

    /// Whether a value is known to be fit for JSON, and to outlive the state, without looking into it.
    #[inline(always)]
    pub fn is_exportable(&self, value: &Value) -> bool {
        match value {
            Value::Unit | Value::Bool(_) | Value::Int(_) | Value::Symbol(_) => true,
            Value::Float(number) => number.is_finite(),
            Value::Text(slice) | Value::Array(slice) | Value::Map(slice) => {
                slice.space == Space::CONSTANTS && !self.has_non_finite
            }
            Value::Missing | Value::Vacant => false,
        }
    }

    /// Copies a value from the heap `from` into the constants. Parts that are constants already aren't copied.
    ///
    /// The value must have passed [`super::Heaps::keep`] or come from a document, which bounds its size.
    pub fn adopt(&mut self, value: Value, from: &Heap) -> Value {
        let adopt_all = |constants: &mut Self, slice: Slice| -> Vec<Value> {
            from.cells[slice.range()].iter().map(|item| constants.adopt(*item, from)).collect()
        };
        match value {
            Value::Text(slice) if slice.space == from.space => {
                let symbol = self.intern(from.text(slice));
                if value.is_formatted() {
                    Value::formatted(self.slice_of(symbol), slice.format)
                } else {
                    Value::Symbol(symbol)
                }
            }
            Value::Array(slice) if slice.space == from.space => {
                let items = adopt_all(self, slice);
                self.array(&items)
            }
            Value::Map(slice) if slice.space == from.space => {
                let values = adopt_all(self, slice);
                let keys = self.adopt(from.cells[slice.range().start - 1], from);
                self.note(&values);
                Value::Map(self.heap.add_map(keys, &values))
            }
            _ => value,
        }
    }

    /// The addresses of the cells and of the text.
    pub fn addresses(&self) -> (*const Value, *const u8) {
        self.heap.addresses()
    }

    #[inline]
    pub(super) fn slice_of(&self, symbol: Symbol) -> Slice {
        self.slices.get(symbol.index()).copied().unwrap_or_default()
    }
}
