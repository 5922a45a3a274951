//! Reads JSON text straight into heap values, by its shape, in one pass and without allocating.
//!
//! It gives what [`Reader`] gives with `serde_json`, in less time, because it expects each key in its place.

use std::cell::RefCell;
use std::fmt;

use serde::de::Visitor;
use serde_json::Value as Json;

use super::check::Check;
use super::reader::{Reader, close_fixed, close_open};
use super::shape::{Bounds, Form, Others, Record, Shape};
use super::union_reader::read_variant;
use crate::data::document::scanner::Scanner;
use crate::data::value::{Heap, Slice, Value};

/// The depth to which `serde_json` lets values nest.
const DEEPEST: usize = 127;
/// A thread keeps its buffers unless they have grown for a text that is longer than this.
const LONGEST_USUAL_TEXT: usize = 1 << 20;

/// Whether values must also pass the [`Check`] of their shape.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Checks {
    Run,
    Skip,
}

#[derive(Default)]
struct Buffers {
    /// The items of the arrays that are being read, the innermost last.
    items: Vec<Value>,
    /// The same for maps without a fixed set of keys.
    entries: Vec<(Slice, Value)>,
    /// The latest string that had escapes.
    text: String,
}

thread_local! {
    static BUFFERS: RefCell<Buffers> = RefCell::default();
}

/// Returns `None` if the text isn't JSON of this shape.
pub(super) fn read(shape: &Shape, text: &str, checks: Checks, heap: &mut Heap) -> Option<Value> {
    let mut read_with = |buffers: &mut Buffers| {
        buffers.items.clear();
        buffers.entries.clear();
        let mut reader = TextReader { scanner: Scanner::new(text), heap, buffers, checks, depth: 0 };
        reader.nested_value(shape).filter(|_| reader.scanner.peek().is_none())
    };
    if text.len() <= LONGEST_USUAL_TEXT
        && let Ok(value) = BUFFERS.try_with(|buffers| read_with(&mut buffers.borrow_mut()))
    {
        return value;
    }
    read_with(&mut Buffers::default())
}

/// An error without a message, which costs nothing to make.
#[derive(Debug)]
struct Mismatch;

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value doesn't fit its shape")
    }
}

impl std::error::Error for Mismatch {}

impl serde::de::Error for Mismatch {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

struct TextReader<'a> {
    scanner: Scanner<'a>,
    heap: &'a mut Heap,
    buffers: &'a mut Buffers,
    checks: Checks,
    depth: usize,
}

impl TextReader<'_> {
    #[inline(always)]
    fn value(&mut self, shape: &Shape) -> Option<Value> {
        let (first, start) = (self.scanner.peek()?, self.scanner.position());
        let (scanner, reader) = (&mut self.scanner, Reader { shape, heap: self.heap });
        let value: Result<Value, Mismatch> = match first {
            b'"' => reader.visit_str(scanner.quoted()?.text(&mut self.buffers.text)?),
            b'{' | b'[' => Ok(self.container(shape, first)?),
            b'n' => return scanner.eat_bytes(b"null").then(|| reader.visit_unit::<Mismatch>())?.ok(),
            b't' => scanner.eat_bytes(b"true").then(|| reader.visit_bool(true))?,
            b'f' => scanner.eat_bytes(b"false").then(|| reader.visit_bool(false))?,
            _ => {
                let number = scanner.numeral()?.value()?;
                match number.as_i64() {
                    Some(integer) => reader.visit_i64(integer),
                    None => reader.visit_f64(number.as_f64()?),
                }
            }
        };
        match &shape.check {
            Some(check) if self.checks == Checks::Run && !self.passes(check, start)? => None,
            _ => value.ok(),
        }
    }

    /// The same as [`Self::value`], which is too large to be inlined in more than one place.
    #[inline(never)]
    fn nested_value(&mut self, shape: &Shape) -> Option<Value> {
        self.value(shape)
    }

    /// Checks the value that has just been read from `start` on.
    #[inline(never)]
    fn passes(&mut self, check: &Check, start: usize) -> Option<bool> {
        let written = self.scanner.since(start);
        let Some(quoted) = Scanner::new(written).quoted() else {
            return Some(check.passes(&serde_json::from_str(written).ok()?));
        };
        self.buffers.text.clear();
        quoted.decode_into(&mut self.buffers.text)?;
        let text = Json::String(std::mem::take(&mut self.buffers.text));
        let passes = check.passes(&text);
        if let Json::String(buffer) = text {
            self.buffers.text = buffer;
        }
        Some(passes)
    }

    #[inline(never)]
    fn container(&mut self, shape: &Shape, bracket: u8) -> Option<Value> {
        self.deeper(|this| match (bracket, &shape.form) {
            (b'{', Form::Object(record)) => match &record.others {
                Others::Kept(other) => this.open_map(Some(record), other),
                _ => this.fixed_map(record),
            },
            (b'{', Form::Any) => this.open_map(None, shape),
            (b'{', Form::Union(union)) => {
                let written = this.open_map(None, &Shape::ANY)?;
                read_variant(union, written, this.heap).ok()
            }
            (b'[', Form::Array { item, length }) => this.array(item, *length),
            (b'[', Form::Any) => this.array(shape, Bounds::NONE),
            (b'[', Form::Object(record)) if record.takes_any => {
                this.skip_items(b']').map(|()| Value::Missing)
            }
            _ => None,
        })
    }

    #[inline(always)]
    fn deeper<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == DEEPEST {
            return None;
        }
        self.depth += 1;
        read(self).inspect(|_| self.depth -= 1)
    }

    fn array(&mut self, item: &Shape, length: Bounds) -> Option<Value> {
        let (first, mut has_next) = (self.buffers.items.len(), self.scanner.open(b']'));
        while has_next {
            let value = self.nested_value(item)?;
            self.buffers.items.push(value);
            has_next = self.scanner.has_next(b']')?;
        }
        let array = self.heap.add_items(&self.buffers.items[first..]);
        self.buffers.items.truncate(first);
        length.hold(array.len() as f64).then_some(Value::Array(array))
    }

    fn fixed_map(&mut self, record: &Record) -> Option<Value> {
        let (map, mut expected) = (self.heap.add_vacant_map(record.keys, record.fields.len()), record.first);
        let (mut has_next, mut count) = (self.scanner.open(b'}'), 0);
        while has_next {
            self.scanner.peek();
            let position = match record.fields.get(expected) {
                Some(field) if self.scanner.eat_bytes(field.written_key.as_bytes()) => Some(expected),
                _ => record.positions.get(self.scanner.key()?.text(&mut self.buffers.text)?).copied(),
            };
            match (position, &record.others) {
                (Some(position), _) => {
                    let field = &record.fields[position];
                    let value = self.value(&field.shape)?;
                    let cell @ Value::Vacant = &mut self.heap.cells_mut(map)[position] else { return None };
                    (*cell, expected, count) = (value, field.next, count + 1);
                }
                (None, Others::Refused) => return None,
                (None, _) => self.skip()?,
            }
            has_next = self.scanner.has_next(b'}')?;
        }
        if count == record.fields.len() {
            return Some(Value::Map(map));
        }
        close_fixed::<Mismatch>(map, record, self.heap).ok()
    }

    /// Reads a map that keeps keys beyond those that `record` names.
    fn open_map(&mut self, record: Option<&Record>, other: &Shape) -> Option<Value> {
        let (first, mut has_next) = (self.buffers.entries.len(), self.scanner.open(b'}'));
        while has_next {
            let name = self.scanner.key()?.text(&mut self.buffers.text)?;
            let named = record.and_then(|record| Some(&record.fields[*record.positions.get(name)?].shape));
            let key = self.heap.add_text(name);
            let value = self.nested_value(named.unwrap_or(other))?;
            self.buffers.entries.push((key, value));
            has_next = self.scanner.has_next(b'}')?;
        }
        close_open::<Mismatch>(&mut self.buffers.entries, first, record, self.heap).ok()
    }

    /// Passes over a value that no rule can read. It must still be valid, since it may be stored and read back.
    fn skip(&mut self) -> Option<()> {
        let is_valid = match self.scanner.peek()? {
            b'"' => self.scanner.quoted()?.text(&mut self.buffers.text).is_some(),
            b'{' => return self.deeper(|this| this.skip_items(b'}')),
            b'[' => return self.deeper(|this| this.skip_items(b']')),
            b'n' => self.scanner.eat_bytes(b"null"),
            b't' => self.scanner.eat_bytes(b"true"),
            b'f' => self.scanner.eat_bytes(b"false"),
            _ => self.scanner.numeral()?.is_in_range(),
        };
        is_valid.then_some(())
    }

    fn skip_items(&mut self, closing: u8) -> Option<()> {
        let mut has_next = self.scanner.open(closing);
        while has_next {
            if closing == b'}' {
                self.scanner.key()?.text(&mut self.buffers.text)?;
            }
            self.skip()?;
            has_next = self.scanner.has_next(closing)?;
        }
        Some(())
    }
}
