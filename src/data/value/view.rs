//! Reads values from any of the heaps.

use std::fmt::{self, Write};
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::{Constants, Heap, Slice, Space, Value};
use crate::data::time::read_time;

/// Up to this many keys, comparing them in turn beats a binary search.
const FEW_KEYS: usize = 16;

/// Read-only access to every heap that a value's handle can point into.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub constants: &'a Constants,
    pub arena: &'a Heap,
    pub borrowed: &'a [Arc<Heap>],
}

impl Constants {
    /// Returns a view of the constants alone, for reading them outside a decision.
    pub fn view(&self) -> View<'_> {
        View { constants: self, arena: &self.heap, borrowed: &[] }
    }
}

impl<'a> View<'a> {
    #[inline]
    fn heap(self, space: Space) -> &'a Heap {
        match space {
            Space::ARENA => self.arena,
            Space::CONSTANTS => &self.constants.heap,
            _ => self.borrowed.get(space.borrowed_position()).map_or(self.arena, |heap| heap),
        }
    }

    #[inline]
    pub fn text_slice(self, value: Value) -> Option<Slice> {
        match value {
            Value::Symbol(symbol) => Some(self.constants.slice_of(symbol)),
            Value::Text(slice) => Some(slice),
            _ => None,
        }
    }

    /// Empty for a value that isn't text.
    #[inline]
    pub fn text(self, value: Value) -> &'a str {
        self.text_slice(value)
            .and_then(|slice| self.heap(slice.space).text.get(slice.range()))
            .unwrap_or_default()
    }

    /// An array's items or a map's values. Empty for anything else.
    #[inline]
    pub fn items(self, value: Value) -> &'a [Value] {
        match value {
            Value::Array(slice) | Value::Map(slice) => {
                self.heap(slice.space).cells.get(slice.range()).unwrap_or_default()
            }
            _ => &[],
        }
    }

    /// Returns a union's value with the keys and numbers that it was written with. Any other value is unchanged.
    pub(super) fn as_written(self, value: Value) -> Value {
        if let Value::Map(map) = value { Value::Map(self.heap(map.space).as_written(map)) } else { value }
    }

    /// The array of a map's keys.
    #[inline]
    pub fn keys(self, map: Value) -> Value {
        let Value::Map(slice) = map else { return Value::Unit };
        self.heap(slice.space).cells.get(slice.range().start.wrapping_sub(1)).copied().unwrap_or_default()
    }

    pub fn entries(self, map: Value) -> impl Iterator<Item = (&'a str, Value)> {
        self.items(self.keys(map))
            .iter()
            .zip(self.items(map))
            .map(move |(key, value)| (self.text(*key), *value))
    }

    /// The bytes of a text. Empty for a value that isn't text.
    #[inline(always)]
    pub fn bytes(self, value: &Value) -> &'a [u8] {
        let slice = match value {
            Value::Symbol(symbol) => self.constants.slice_of(*symbol),
            Value::Text(slice) => *slice,
            _ => return &[],
        };
        self.heap(slice.space).text.as_bytes().get(slice.range()).unwrap_or_default()
    }

    /// Where a key is among a map's sorted keys, or where it would go.
    pub fn position(self, map: Value, key: Value) -> Result<usize, usize> {
        let (keys, wanted) = (self.items(self.keys(map)), self.bytes(&key));
        // The first bytes nearly always differ, which saves a call of `memcmp`.
        let precedes = |known: &Value| match self.bytes(known) {
            known if known.first() == wanted.first() => known < wanted,
            known => known.first() < wanted.first(),
        };
        self.find(&map, &key).ok_or_else(|| keys.partition_point(precedes))
    }

    /// Where a key is among a map's keys.
    #[inline(always)]
    pub fn find(self, map: &Value, key: &Value) -> Option<usize> {
        let (keys, wanted) = (self.items(self.keys(*map)), self.text_slice(*key)?);
        if keys.len() > FEW_KEYS {
            return self.search(keys, key);
        }
        for (position, known) in keys.iter().enumerate() {
            if self.text_slice(*known).is_some_and(|known| known.may_equal(wanted))
                && self.same_text(*known, *key)
            {
                return Some(position);
            }
        }
        None
    }

    #[inline(never)]
    fn search(self, keys: &[Value], key: &Value) -> Option<usize> {
        let wanted = self.bytes(key);
        keys.binary_search_by(|known| self.bytes(known).cmp(wanted)).ok()
    }

    pub fn get(self, map: Value, key: Value) -> Option<Value> {
        self.items(map).get(self.find(&map, &key)?).copied()
    }

    #[inline(always)]
    pub fn same_text(self, left: Value, right: Value) -> bool {
        match (left, right) {
            (Value::Symbol(left), Value::Symbol(right)) => left == right,
            _ => same_bytes(self.bytes(&left), self.bytes(&right)),
        }
    }

    /// Formats the value as `${…}` does. The time that this takes isn't charged to the decision.
    pub fn show(self, value: Value) -> Shown<'a> {
        Shown { view: self, value }
    }

    /// A map's value under a name, if it has one that isn't `()`.
    pub fn field(self, map: Value, name: &str) -> Option<Value> {
        self.entries(map)
            .find(|(key, _)| *key == name)
            .map(|(_, value)| value)
            .filter(|value| !value.is_absent())
    }

    /// Reads a number or a text as a time in Unix seconds.
    pub fn time(self, value: Value) -> Result<f64, String> {
        read_time(value.number(), self.text(value))
    }
}

/// Compares short texts by their two ends, which overlap. That is several times as fast as a call of `memcmp`.
#[inline(always)]
fn same_bytes(left: &[u8], right: &[u8]) -> bool {
    fn ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        (left.first_chunk::<N>() == right.first_chunk()) & (left.last_chunk::<N>() == right.last_chunk())
    }
    match left.len() {
        len if len != right.len() => false,
        0..2 => left.first() == right.first(),
        2..4 => ends::<2>(left, right),
        4..8 => ends::<4>(left, right),
        8..=16 => ends::<8>(left, right),
        _ => left == right,
    }
}

/// A value paired with its view, for `Display` and `Serialize`. `{:#}` quotes text and writes `()` for unit.
pub(crate) struct Shown<'a> {
    view: View<'a>,
    value: Value,
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { view, value } = *self;
        let separator = |position: usize| if position == 0 { "" } else { ", " };
        match value {
            Value::Unit | Value::Missing | Value::Vacant => {
                f.write_str(if f.alternate() { "()" } else { "" })
            }
            Value::Bool(truth) => write!(f, "{truth}"),
            Value::Int(number) => write!(f, "{number}"),
            Value::Float(number) => write!(f, "{number:?}"),
            Value::Symbol(_) | Value::Text(_) if f.alternate() => write!(f, "{:?}", view.text(value)),
            Value::Symbol(_) | Value::Text(_) => f.write_str(view.text(value)),
            Value::Array(_) => {
                f.write_char('[')?;
                for (position, item) in view.items(value).iter().enumerate() {
                    write!(f, "{}{:#}", separator(position), view.show(*item))?;
                }
                f.write_char(']')
            }
            Value::Map(_) => {
                f.write_str("#{")?;
                for (position, (key, item)) in view.entries(value).enumerate() {
                    write!(f, "{}{key:?}: {:#}", separator(position), view.show(item))?;
                }
                f.write_char('}')
            }
        }
    }
}

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { view, value } = *self;
        match value {
            Value::Unit | Value::Missing | Value::Vacant => serializer.serialize_unit(),
            Value::Bool(truth) => serializer.serialize_bool(truth),
            Value::Int(number) => serializer.serialize_i64(number),
            Value::Float(number) => serializer.serialize_f64(number),
            Value::Symbol(_) | Value::Text(_) => serializer.serialize_str(view.text(value)),
            Value::Array(_) => serializer.collect_seq(view.items(value).iter().map(|item| view.show(*item))),
            Value::Map(_) => {
                serializer.collect_map(view.entries(value).map(|(key, item)| (key, view.show(item))))
            }
        }
    }
}
