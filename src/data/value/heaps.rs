//! Creates values during a decision, and enforces the decision's limits.

use std::cmp::Ordering;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::Value as Json;

use super::formatted::{number, time};
use super::{Constants, EvalError, Heap, Kinds, Limit, Slice, Space, TextFormat, Value, View};

/// Reading or writing this many bytes of text counts as one operation.
const BYTES_PER_OPERATION: usize = 16;
/// Copying this many cells counts as one operation.
const CELLS_PER_OPERATION: usize = 8;

/// A decision's temporary values and its count of operations. A reused arena keeps its capacity.
#[derive(Clone, Debug, Default)]
pub(crate) struct Arena {
    heap: Heap,
    spare_lists: Vec<Vec<Value>>,
    spare_text: String,
    operations: Count,
}

/// A counter like `Cell<usize>`, but atomic so that a decision is `Sync`. Only the deciding thread changes it.
#[derive(Debug, Default)]
struct Count(AtomicUsize);

impl Count {
    #[inline]
    fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    #[inline]
    fn set(&self, count: usize) {
        self.0.store(count, Relaxed);
    }
}

impl Clone for Count {
    fn clone(&self) -> Self {
        Self(self.get().into())
    }
}

impl Arena {
    #[inline]
    pub fn reset(&mut self) {
        self.heap.clear();
        self.operations.set(0);
    }

    /// The number of operations used since the last reset.
    pub fn operations(&self) -> usize {
        self.operations.get()
    }

    /// Drops the values, but not the count of operations.
    pub fn empty(&mut self) {
        self.heap.clear();
    }

    pub fn heap(&self) -> &Heap {
        &self.heap
    }

    /// The addresses of the cells, which native code may write to, and of the text.
    #[inline]
    pub fn addresses(&mut self) -> (*const Value, *const u8) {
        (self.heap.cells.as_mut_ptr(), self.heap.text.as_ptr())
    }

    /// The address of the count of operations, which native code adds to.
    pub fn operations_address(&mut self) -> *mut usize {
        self.operations.0.as_ptr()
    }
}

/// The heaps that a decision can read, and the arena in which it creates values.
pub(crate) struct Heaps<'a> {
    pub constants: &'a Arc<Constants>,
    /// Heaps borrowed from the caller, such as those of the state and of history.
    pub borrowed: &'a [Arc<Heap>],
    pub arena: &'a mut Arena,
}

impl Heaps<'_> {
    #[inline]
    pub fn view(&self) -> View<'_> {
        View { constants: self.constants, arena: &self.arena.heap, borrowed: self.borrowed }
    }

    /// Counts operations against the decision's limit.
    #[inline]
    pub fn charge(&self, operations: usize) -> Result<(), Limit> {
        let used = self.arena.operations.get().saturating_add(operations);
        self.arena.operations.set(used);
        if used > Limit::OPERATIONS { Err(Limit::Operations) } else { Ok(()) }
    }

    pub fn reset_operations(&self) {
        self.arena.operations.set(0);
    }

    /// Returns a value's text, and charges the operations for reading all of it.
    #[inline]
    pub fn scan(&self, value: Value) -> Result<&str, Limit> {
        let text = self.view().text(value);
        self.charge_text(text.len())?;
        Ok(text)
    }

    /// Counts the operations for reading or writing this many bytes.
    #[inline]
    pub fn charge_text(&self, bytes: usize) -> Result<(), Limit> {
        self.charge(bytes / BYTES_PER_OPERATION)
    }

    /// Returns a collection's items, and charges an operation for each.
    #[inline]
    pub fn walk(&self, value: Value) -> Result<&[Value], Limit> {
        let items = self.view().items(value);
        self.charge(items.len())?;
        Ok(items)
    }

    #[inline]
    pub fn item(&self, collection: Value, position: usize) -> Value {
        self.view().items(collection).get(position).copied().unwrap_or(Value::Missing)
    }

    /// Takes an empty buffer from the pool. Return it through `array`, `map` or `recycle`.
    pub fn list(&mut self) -> Vec<Value> {
        self.arena.spare_lists.pop().unwrap_or_default()
    }

    /// Takes a buffer from the pool, and fills it with an array's items or a map's values.
    pub fn list_of(&mut self, collection: Value) -> Vec<Value> {
        let mut list = self.list();
        list.extend_from_slice(self.view().items(collection));
        list
    }

    pub fn recycle(&mut self, mut list: Vec<Value>) {
        list.clear();
        self.arena.spare_lists.push(list);
    }

    pub fn array(&mut self, items: Vec<Value>) -> Result<Value, Limit> {
        self.make_room(items.len())?;
        let slice = self.arena.heap.add_items(&items);
        self.recycle(items);
        Ok(Value::Array(slice))
    }

    /// Creates an array of `()`, to be filled through [`Self::overwrite`].
    pub fn allocate(&mut self, len: usize) -> Result<Value, Limit> {
        self.make_room(len)?;
        let heap = &mut self.arena.heap;
        let slice = heap.next_slice(len);
        heap.cells.resize(slice.range().end, Value::Unit);
        Ok(Value::Array(slice))
    }

    /// Cuts an array from [`Self::allocate`] to its first `len` items, and frees the rest if nothing follows them.
    pub fn shrink(&mut self, array: Value, len: usize) -> Value {
        let Value::Array(whole) = array else { return array };
        let (kept, cells) = (whole.slice(0..len), &mut self.arena.heap.cells);
        if whole.space == Space::ARENA && whole.range().end == cells.len() {
            cells.truncate(kept.range().end);
        }
        Value::Array(kept)
    }

    pub fn map(&mut self, keys: Value, values: Vec<Value>) -> Result<Value, Limit> {
        self.make_room(values.len() + 1)?;
        let slice = self.arena.heap.add_map(keys, &values);
        self.recycle(values);
        Ok(Value::Map(slice))
    }

    /// Returns a copy of a map with one more entry, which belongs at `position` among its keys.
    pub fn with_entry(
        &mut self,
        map: Value,
        position: usize,
        key: Value,
        value: Value,
    ) -> Result<Value, Limit> {
        let keys = self.view().keys(map);
        if let (Value::Array(keys), Value::Map(values)) = (keys, map)
            && [keys, values].iter().all(|cells| cells.space == Space::ARENA || cells.len() == 0)
        {
            self.make_room(2 * values.len() + 3)?;
            let heap = &mut self.arena.heap;
            let keys = heap.add_with_item(keys, position, key);
            heap.cells.push(Value::Array(keys));
            return Ok(Value::Map(heap.add_with_item(values, position, value)));
        }
        let (mut keys, mut values) = (self.list_of(keys), self.list_of(map));
        keys.insert(position, key);
        values.insert(position, value);
        let keys = self.array(keys)?;
        self.map(keys, values)
    }

    /// Creates a text value from what `write` puts into an empty buffer.
    pub fn compose(
        &mut self,
        write: impl FnOnce(&Self, &mut String) -> Result<(), EvalError>,
    ) -> Result<Value, EvalError> {
        let mut buffer = std::mem::take(&mut self.arena.spare_text);
        buffer.clear();
        write(self, &mut buffer)?;
        let text = self.text(&buffer)?;
        self.arena.spare_text = buffer;
        Ok(text)
    }

    pub fn text(&mut self, text: &str) -> Result<Value, Limit> {
        self.text_fits(text.len())?;
        self.charge_text(text.len())?;
        Ok(Value::Text(self.arena.heap.add_text(text)))
    }

    /// Creates a text value, as a symbol if the text is interned.
    pub fn word(&mut self, text: &str) -> Result<Value, Limit> {
        self.constants.symbol(text).map_or_else(|| self.text(text), |symbol| Ok(Value::Symbol(symbol)))
    }

    /// Converts JSON to a value. The JSON parser's depth limit bounds the recursion.
    pub fn json(&mut self, json: &Json) -> Result<Value, EvalError> {
        self.charge(1)?;
        Ok(match json {
            Json::Null => Value::Unit,
            Json::Bool(truth) => Value::Bool(*truth),
            Json::Number(number) => {
                number.as_i64().map_or_else(|| Value::Float(number.as_f64().unwrap_or_default()), Value::Int)
            }
            Json::String(text) => self.word(text)?,
            Json::Array(items) => {
                let mut list = self.list();
                items.iter().try_for_each(|item| self.json(item).map(|value| list.push(value)))?;
                self.array(list)?
            }
            Json::Object(fields) => {
                let (mut keys, mut values, mut fields) = (self.list(), self.list(), Vec::from_iter(fields));
                fields.sort_unstable_by_key(|(key, _)| *key);
                for (key, value) in fields {
                    keys.push(self.word(key)?);
                    values.push(self.json(value)?);
                }
                let keys = self.array(keys)?;
                self.map(keys, values)?
            }
        })
    }

    /// Fails if the value contains NaN or an infinity, which JSON can't hold.
    pub fn check_json(&self, value: Value) -> Result<(), EvalError> {
        self.visit_scalars(value, &mut |scalar| match scalar {
            Value::Float(number) if !number.is_finite() => {
                Err(EvalError::other(format!("it gives {number}, which JSON can't hold")))
            }
            _ => Ok(()),
        })
    }

    pub fn text_fits(&self, bytes: usize) -> Result<(), Limit> {
        if self.arena.heap.text.len().saturating_add(bytes) > Limit::TEXT_BYTES {
            Err(Limit::Text)
        } else {
            Ok(())
        }
    }

    /// Returns the array with one more item, in amortized constant time.
    ///
    /// A copy reserves vacant cells after its end. Of all the arrays that end at a vacant cell, the first to push takes
    /// it. The others keep their length, so they don't see the new item, and they copy when they push.
    pub fn push(&mut self, array: Value, item: Value) -> Result<Value, Limit> {
        if let Value::Array(slice) = array
            && slice.space == Space::ARENA
            && let Some(next @ Value::Vacant) = self.arena.heap.cells.get_mut(slice.range().end)
        {
            *next = item;
            return Ok(Value::Array(Slice { len: slice.len + 1, ..slice }));
        }
        let mut items = self.list_of(array);
        items.push(item);
        let len = items.len();
        items.resize(2 * len, Value::Vacant);
        Ok(match self.array(items)? {
            Value::Array(slice) => Value::Array(slice.slice(0..len)),
            other => other,
        })
    }

    /// Changes an item of a collection in the arena that no other value refers to.
    #[inline]
    pub fn overwrite(&mut self, collection: Value, position: usize, item: Value) {
        if let Value::Array(slice) | Value::Map(slice) = collection
            && slice.space == Space::ARENA
            && let Some(cell) = self.arena.heap.cells_mut(slice).get_mut(position)
        {
            *cell = item;
        }
    }

    fn make_room(&self, cells: usize) -> Result<(), Limit> {
        self.charge(cells / CELLS_PER_OPERATION)?;
        if self.arena.heap.cells.len() + cells > Limit::CELLS { Err(Limit::Cells) } else { Ok(()) }
    }

    /// Deep equality. Values of unlike kinds are unequal; numbers compare by value.
    #[inline]
    pub fn equal(&self, left: Value, right: Value) -> Result<bool, Limit> {
        match (left, right) {
            (Value::Symbol(left), Value::Symbol(right)) => Ok(left == right),
            (Value::Bool(left), Value::Bool(right)) => Ok(left == right),
            (Value::Int(left), Value::Int(right)) => Ok(left == right),
            _ if let Some((own, other)) = self.view().text_slice(left).zip(self.view().text_slice(right))
                && !(own.may_equal(other) || left.is_formatted() || right.is_formatted()) =>
            {
                Ok(false)
            }
            _ => self.equal_within(left, right, Limit::NESTING),
        }
    }

    fn equal_within(&self, left: Value, right: Value, depth: usize) -> Result<bool, Limit> {
        let view = self.view();
        let all_equal = |left: Value, right: Value| {
            let depth = depth.checked_sub(1).ok_or(Limit::Nesting)?;
            if view.items(left).len() != view.items(right).len() {
                return Ok(false);
            }
            for (left, right) in self.walk(left)?.iter().zip(view.items(right)) {
                if !self.equal_within(*left, *right, depth)? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        Ok(match (left, right) {
            _ if left.is_formatted() || right.is_formatted() => {
                self.scan(left).and(self.scan(right))?;
                view.formatted_equal(left, right)
            }
            (Value::Symbol(left), Value::Symbol(right)) => left == right,
            (Value::Symbol(_) | Value::Text(_), Value::Symbol(_) | Value::Text(_)) => {
                let len = view.bytes(&left).len();
                len == view.bytes(&right).len()
                    && self.charge_text(len).map(|()| view.same_text(left, right))?
            }
            (Value::Bool(left), Value::Bool(right)) => left == right,
            (Value::Array(_), Value::Array(_)) => all_equal(left, right)?,
            (Value::Map(_), Value::Map(_)) => {
                all_equal(view.keys(left), view.keys(right))? && all_equal(left, right)?
            }
            _ if left.is_absent() => right.is_absent(),
            _ => left.compare_numbers(right) == Some(Ordering::Equal),
        })
    }

    /// Returns the keys to sort by. If any is formatted text, each text is parsed as a number or a time.
    pub fn sort_keys(&mut self, keys: Value) -> Result<Value, EvalError> {
        let items = self.view().items(keys);
        let Some(&reference) = items.iter().find(|key| key.is_formatted()) else { return Ok(keys) };
        let is_word = |key: &Value| {
            key.kind() == Kinds::TEXT && !self.view().text(*key).contains(|it: char| it.is_ascii_digit())
        };
        if reference.format() != TextFormat::TIME && items.iter().all(is_word) {
            return Ok(keys);
        }
        let are_times = reference.format() == TextFormat::TIME || time(self.view().text(reference)).is_some();
        let mut numbers = self.list_of(keys);
        for key in numbers.iter_mut().filter(|key| key.kind() == Kinds::TEXT) {
            let text = self.scan(*key)?;
            let read =
                if are_times { time(text).map(|it| Value::Int(it.as_microsecond())) } else { number(text) };
            *key = match read {
                Some(number) => number,
                // A fallback, as in `due ?? ""`, goes before or after all the others.
                None if self.view().formatted_order(*key, reference)?.is_lt() => {
                    Value::Float(f64::NEG_INFINITY)
                }
                None => Value::Float(f64::INFINITY),
            };
        }
        Ok(self.array(numbers)?)
    }

    /// Calls `visit` with each scalar in a value, including keys, and charges the operations for the traversal.
    ///
    /// Arrays can share parts, so a value can be far larger than the cells that it takes up.
    pub fn visit_scalars(
        &self,
        value: Value,
        visit: &mut impl FnMut(Value) -> Result<(), EvalError>,
    ) -> Result<(), EvalError> {
        self.visit_within(value, Limit::NESTING, visit)
    }

    fn visit_within(
        &self,
        value: Value,
        depth: usize,
        visit: &mut impl FnMut(Value) -> Result<(), EvalError>,
    ) -> Result<(), EvalError> {
        if !value.kind().overlaps(Kinds::ARRAY | Kinds::MAP) {
            self.scan(value)?;
            return visit(value);
        }
        let depth = depth.checked_sub(1).ok_or(Limit::Nesting)?;
        let (view, mut bytes) = (self.view(), 0);
        for items in [view.items(view.keys(value)), self.walk(value)?] {
            for item in items {
                if let Value::Array(_) | Value::Map(_) = item {
                    self.visit_within(*item, depth, visit)?;
                } else {
                    bytes += view.text_slice(*item).map_or(0, Slice::len);
                    visit(*item)?;
                }
            }
        }
        Ok(self.charge_text(bytes)?)
    }

    /// Copies the parts of a value that are in borrowed heaps into the arena, so that it outlives those heaps.
    ///
    /// A union is copied as it was written, so the copy may not have the layout of its type and is only for showing.
    #[inline]
    pub fn keep(&mut self, value: Value) -> Result<Value, EvalError> {
        match value {
            Value::Text(slice) | Value::Array(slice) | Value::Map(slice)
                if slice.space != Space::CONSTANTS =>
            {
                self.visit_scalars(value, &mut |_| Ok(()))?;
                self.copy_borrowed(value)
            }
            _ => Ok(value),
        }
    }

    fn copy_borrowed(&mut self, value: Value) -> Result<Value, EvalError> {
        match value {
            Value::Text(slice) if slice.space != Space::CONSTANTS && slice.space != Space::ARENA => {
                let copy = self.compose(|heaps, buffer| {
                    buffer.push_str(heaps.view().text(value));
                    Ok(())
                })?;
                Ok(Value::formatted(self.view().text_slice(copy).unwrap_or_default(), slice.format))
            }
            Value::Array(slice) | Value::Map(slice) if slice.space != Space::CONSTANTS => {
                let value = self.view().as_written(value);
                let mut items = self.list_of(value);
                for item in &mut items {
                    *item = self.copy_borrowed(*item)?;
                }
                if let Value::Array(_) = value {
                    return Ok(self.array(items)?);
                }
                let keys = self.copy_borrowed(self.view().keys(value))?;
                Ok(self.map(keys, items)?)
            }
            _ => Ok(value),
        }
    }
}
