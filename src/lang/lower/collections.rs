//! Reading from records, maps and arrays, and filling new arrays.

use std::sync::Arc;

use super::builder::{Freedom, RESULT};
use super::{Lowering, Operation, load_repr};
use crate::data::schema::{Object, Type};
use crate::data::value::{EvalError, Kinds, Symbol, Tag, Tags, Value, View};
use crate::lang::builtins::Run;
use crate::lang::bytecode::query::Query;
use crate::lang::bytecode::{BinaryOp, Blame, Bounds, Call, Callee, Instr, Place, Reg, Repr, Table, UnaryOp};
use crate::lang::ir::{Node, Op, Primitive, Site};
use crate::lang::ops::Binary;

/// An integer is compared in turn with up to this many constants.
const FEW_INTEGERS: usize = 8;
/// The most entries in a table of which options list which texts.
const MOST_MEMBERSHIPS: usize = 1 << 14;

impl Lowering<'_> {
    pub(super) fn field(&mut self, position: usize, record: &Node, node: &Node, wanted: Repr) -> Reg {
        let collection = self.operands(std::slice::from_ref(record), Some(0), |_| Repr::Any)[0];
        let (index, repr) = (self.code.int(position as i64), load_repr(node, wanted));
        if let Some(known) =
            self.in_each_entry(collection, repr, |view, record| view.items(record).get(position).copied())
        {
            return known;
        }
        // A schema without a `type` lets other values stand for a record, whose fields are then missing. That is so rare
        // that the pipeline leaves it to the exact code.
        let (Type::Object(fields), false) = (&record.ty, node.ty.may_be_absent() && !self.is_pipeline())
        else {
            return self.load(
                Place::Item { collection, index, bounds: Bounds::Missing },
                repr,
                self.by_type(),
            );
        };
        let missing = EvalError::operand(0, Kinds::ANY, Value::Missing);
        self.blame(|| Blame::Error(missing, Arc::new(Site::new(&node.span, []))));
        let check = Instr::Record { to: RESULT, record: collection, fields: fields.fields.len() as u32 };
        let collection = self.code.value(check, Repr::Any, self.by_type());
        self.load(Place::Item { collection, index, bounds: Bounds::Known }, repr, self.by_type())
    }

    /// If a register holds an entry of a table, loads a part of that entry from a new table of such parts.
    fn in_each_entry(
        &mut self,
        entry: Reg,
        repr: Repr,
        part: impl Fn(View<'_>, Value) -> Option<Value>,
    ) -> Option<Reg> {
        let Instr::Load { place: Place::Table { table, key }, .. } = self.code.definition(entry)? else {
            return None;
        };
        let (Table { first, entries }, view) =
            (&self.code.function.tables[table as usize], self.constants.view());
        let entries = entries.iter().map(|entry| part(view, *entry).unwrap_or(Value::Missing)).collect();
        let table = self.table(Table { first: *first, entries });
        Some(self.load(Place::Table { table, key }, repr, self.by_type()))
    }

    /// Lowers a node whose value is only tested for being absent, so that `?.` needn't turn a missing one into `()`.
    pub(super) fn maybe_absent(&mut self, node: &Node) -> Reg {
        let found = match &node.op {
            Op::Apply(primitive @ Primitive::Access { .. }, site) if !node.is_narrowed => self.access(
                Operation { primitive: *primitive, site, operands: &node.args },
                node,
                Repr::Any,
                false,
            ),
            _ => None,
        };
        self.code.blame = None;
        found.unwrap_or_else(|| self.value(node, Repr::Any))
    }

    /// Lowers `base[key]`. Unless it `gives_unit`, `base?[key]` may be missing where it should be `()`.
    pub(super) fn access(
        &mut self,
        operation: Operation<'_>,
        node: &Node,
        wanted: Repr,
        gives_unit: bool,
    ) -> Option<Reg> {
        let (Primitive::Access { optional }, [base, key]) = (operation.primitive, operation.operands) else {
            return None;
        };
        let repr = load_repr(node, wanted);
        let found = match (&base.ty, base.ty.present()) {
            (Type::Array(_), _) => return self.array_access(operation, repr),
            (Type::Optional(_), _) if !optional => return None,
            _ if !key.ty.is_text() => return None,
            _ if let Some(table) = self.table_of(base, Value::Missing, |value| value) => {
                let text = self.value(key, Repr::Any);
                self.look_up(table, text, &key.ty, repr)
            }
            (_, Type::Object(record)) => self.map_access(operation, record, repr),
            _ => return None,
        };
        if !(optional && gives_unit) {
            return Some(found);
        }
        let (is_missing, unit) = (self.is(found, Tag::Missing), self.unit());
        Some(self.select(is_missing, unit, found))
    }

    /// Makes a table of what `entry` gives for each value of a constant map.
    fn table_of(&mut self, map: &Node, default: Value, entry: fn(Value) -> Value) -> Option<u32> {
        let map = map.as_constant().filter(|map| map.tag() == Tag::Map)?;
        let keyed = |(key, value): (&str, Value)| Some((self.constants.symbol(key)?, entry(value)));
        let entries: Vec<_> = self.constants.view().entries(map).map(keyed).collect::<Option<_>>()?;
        self.symbol_table(entries.into_iter(), default)
    }

    /// Finds a value by its position. That is known or in a table if the map has a fixed layout, and else it is searched for.
    fn map_access(&mut self, operation: Operation<'_>, record: &Object, repr: Repr) -> Reg {
        let (base, key) = (&operation.operands[0], &operation.operands[1]);
        let (collection, name) = match (&base.op, key.as_constant()) {
            (Op::Apply(..), Some(name)) => (self.maybe_absent(base), self.code.constant(name)),
            _ => {
                let operands = self.blamed_operands(operation, |_| Repr::Any);
                (operands[0], operands[1])
            }
        };
        let index = match key.as_constant() {
            Some(name)
                if let Some(known) =
                    self.in_each_entry(collection, repr, |view, map| view.get(map, name)) =>
            {
                return known;
            }
            Some(name) if record.fixed => {
                self.code.int(record.position(self.constants.view().text(name)).map_or(-1, |it| it as i64))
            }
            None if let Some(table) = self.positions_table(record) => {
                self.look_up(table, name, &key.ty, Repr::Int)
            }
            _ => self.query(Query::Find, [collection, name], Repr::Int),
        };
        self.load(Place::Item { collection, index, bounds: Bounds::Missing }, repr, self.by_type())
    }

    fn positions_table(&mut self, record: &Object) -> Option<u32> {
        let entry = |(position, name)| Some((self.constants.symbol(name)?, Value::count(position)));
        let positions: Vec<_> =
            record.fixed.then(|| record.names().enumerate().map(entry).collect::<Option<_>>())??;
        self.symbol_table(positions.into_iter(), Value::Int(-1))
    }

    fn array_access(&mut self, operation: Operation<'_>, repr: Repr) -> Option<Reg> {
        let key = &operation.operands[1];
        if let Some(name @ Value::Symbol(_)) = key.as_constant() {
            let receiver = Operation { operands: &operation.operands[..1], ..operation };
            return self.array_method(receiver, self.constants.view().text(name));
        }
        if key.ty != Type::Int {
            return None;
        }
        let operands = self.blamed_operands(operation, |node| Repr::of(&node.ty));
        let (collection, index) = (operands[0], self.counted_from_start(operands[0], operands[1]));
        Some(self.load(Place::Item { collection, index, bounds: Bounds::Fault }, repr, Freedom::Fixed))
    }

    /// Resolves an index, which counts from the end if it is negative.
    fn counted_from_start(&mut self, array: Reg, index: Reg) -> Reg {
        if let Some(Value::Int(0..)) = self.code.as_constant(index) {
            return index;
        }
        let (len, zero) = (self.len(array), self.code.int(0));
        let is_negative = self.compare(Binary::Less, index, zero);
        let offset = self.select(is_negative, len, zero);
        self.binary(BinaryOp::AddInt, index, offset, Repr::Int)
    }

    pub(super) fn len(&mut self, operand: Reg) -> Reg {
        self.code.value(Instr::Unary { op: UnaryOp::Len, to: RESULT, operand }, Repr::Int, self.by_type())
    }

    /// Lowers a built-in whose first argument is an array.
    pub(super) fn array_method(&mut self, operation: Operation<'_>, name: &str) -> Option<Reg> {
        match (name, operation.operands) {
            ("len" | "is_empty", [_]) => {
                let array = self.operands(operation.operands, Some(0), |_| Repr::Any)[0];
                let (len, zero) = (self.len(array), self.code.int(0));
                Some(if name == "len" { len } else { self.compare(Binary::Equal, len, zero) })
            }
            ("first" | "last", [_]) | ("get", [_, Node { ty: Type::Int, .. }]) => {
                let operands = self.operands(operation.operands, Some(0), |node| Repr::of(&node.ty));
                let index =
                    operands.get(1).copied().unwrap_or_else(|| self.code.int(-i64::from(name == "last")));
                let (collection, index) = (operands[0], self.counted_from_start(operands[0], index));
                let place = Place::Item { collection, index, bounds: Bounds::Missing };
                let item = self.load(place, Repr::Any, Freedom::Anywhere);
                let (is_missing, unit) = (self.is(item, Tag::Missing), self.unit());
                Some(self.select(is_missing, unit, item))
            }
            _ => None,
        }
    }

    /// Lowers `in` and `contains`. The container is the operand at this position.
    pub(super) fn membership(&mut self, operation: Operation<'_>, at: usize) -> Option<Reg> {
        let (container, item) = (&operation.operands[at], &operation.operands[1 - at]);
        if let Some(is_listed) =
            self.constant_membership(operation, at).or_else(|| self.column_membership(operation, at))
        {
            return Some(is_listed);
        }
        let query = match &container.ty {
            Type::Array(_) if item.ty != Type::Dynamic => Query::HasItem,
            Type::Object(_) if item.ty.is_text() => Query::Find,
            ty if ty.is_text() && item.ty.is_text() => Query::Contains,
            _ => return None,
        };
        let operands = self.blamed_operands(operation, |_| Repr::Any);
        let pair @ [collection, value] = [operands[at], operands[1 - at]];
        self.require_not_missing(value, &item.ty);
        if query != Query::Find {
            return Some(self.query(query, pair, Repr::Bool));
        }
        self.require_not_missing(collection, &container.ty);
        let index = self.query(query, pair, Repr::Int);
        let found = self.load(
            Place::Item { collection, index, bounds: Bounds::Missing },
            Repr::Any,
            Freedom::Anywhere,
        );
        Some(self.is(found, Tags::PRESENT))
    }

    fn constant_membership(&mut self, operation: Operation<'_>, at: usize) -> Option<Reg> {
        let (container, item) = (&operation.operands[at], &operation.operands[1 - at]);
        let (constant, never) = (container.as_constant()?, Value::Bool(false));
        let values = self.constants.view().items(constant);
        match constant {
            Value::Map(_) if item.ty.is_text() => {
                let table = self.table_of(container, never, |value| Value::Bool(!value.is_absent()))?;
                let text = self.value(item, Repr::Any);
                Some(self.look_up(table, text, &item.ty, Repr::Bool))
            }
            Value::Array(_) if item.ty == Type::Int => {
                if values.len() > FEW_INTEGERS || values.iter().any(|value| value.tag() != Tag::Int) {
                    return None;
                }
                let (number, never) = (self.value(item, Repr::Int), self.code.constant(never));
                Some(values.iter().fold(never, |is_any, value| {
                    let listed = self.code.constant(*value);
                    let is_equal = self.compare(Binary::Equal, number, listed);
                    self.logic(BinaryOp::Or, is_any, is_equal)
                }))
            }
            Value::Array(_) => self.is_listed(operation, 1 - at, &self.plain_symbols(values, &item.ty)?),
            _ => None,
        }
    }

    /// Where each option lists some texts, makes a table with a row for each option and a place in it for each text.
    fn column_membership(&mut self, operation: Operation<'_>, at: usize) -> Option<Reg> {
        let (container, item) = (&operation.operands[at], &operation.operands[1 - at]);
        let (Op::Column(lists), Type::Array(_)) = (&container.op, &container.ty) else { return None };
        let symbols = |list: &Value| {
            (list.tag() == Tag::Array)
                .then(|| self.plain_symbols(self.constants.view().items(*list), &item.ty))?
        };
        let lists: Vec<Vec<Symbol>> = lists.iter().map(symbols).collect::<Option<_>>()?;
        let mut texts = lists.concat();
        texts.sort_unstable_by_key(|text| text.index());
        texts.dedup();
        // The last place of a row is for any other text.
        let width = texts.len() + 1;
        if width * lists.len() > MOST_MEMBERSHIPS {
            return None;
        }
        let places = texts.iter().enumerate().map(|(place, text)| (*text, Value::count(place)));
        let places = self.symbol_table(places, Value::count(texts.len()))?;
        let is_listed =
            |at: usize| texts.get(at % width).is_some_and(|text| lists[at / width].contains(text));
        let entries = (0..width * lists.len()).map(|at| Value::Bool(is_listed(at))).collect();
        let table = self.table(Table { first: 0, entries });

        let text = self.blamed_operands(operation, |_| Repr::Any)[1 - at];
        self.require_not_missing(text, &item.ty);
        let rows: Vec<Value> = (0..lists.len()).map(|row| Value::count(row * width)).collect();
        let (place, row) = (self.look_up(places, text, &item.ty, Repr::Int), self.column(&rows, Repr::Int));
        let key = self.binary(BinaryOp::AddInt, row, place, Repr::Int);
        Some(self.load(Place::Table { table, key }, Repr::Bool, Freedom::Anywhere))
    }

    pub(super) fn allocate(&mut self, len: &Node, site: &Arc<Site>) -> Reg {
        let allocate: Run = |heaps, arguments| Ok(heaps.allocate(count(arguments[0]))?);
        let len = self.value(len, Repr::Int);
        self.unless_zero(
            len,
            Call {
                callee: Callee::Direct("@allocate", allocate),
                arguments: vec![len],
                site: Some(Arc::clone(site)),
            },
        )
    }

    pub(super) fn shrink(&mut self, array: &Node, len: &Node) -> Reg {
        let shrink: Run = |heaps, arguments| Ok(heaps.shrink(arguments[0], count(arguments[1])));
        let arguments = vec![self.value(array, Repr::Any), self.value(len, Repr::Int)];
        let allocated = self.len(arguments[0]);
        self.unless_zero(allocated, Call { callee: Callee::Direct("@shrink", shrink), arguments, site: None })
    }

    /// Gives an empty array if `len` is 0, which saves the call, and otherwise the call's result.
    fn unless_zero(&mut self, len: Reg, call: Call) -> Reg {
        let zero = self.code.int(0);
        let has_items = self.compare(Binary::Less, zero, len);
        let empty = |this: &mut Self| this.code.constant(Value::Array(Default::default()));
        self.either((has_items, Repr::Any), |this| this.code.call(call), empty)
    }

    /// An item that is put in a branch that isn't taken is overwritten or cut off later, so it does no harm.
    pub(super) fn put(&mut self, array: &Node, index: &Node, item: &Node) {
        let item = self.value(item, Repr::Any);
        let (array, index) = (self.value(array, Repr::Any), self.value(index, Repr::Int));
        self.code.emit_unconditional(Instr::Put { array, index, item });
    }
}

fn count(value: Value) -> usize {
    if let Value::Int(count) = value { count as usize } else { 0 }
}
