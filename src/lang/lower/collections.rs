//! Reading from records, maps and arrays, and filling new arrays.

use std::sync::Arc;

use super::builder::{Freedom, RESULT};
use super::{Lowering, Operation, load_repr};
use crate::data::schema::{Object, Type};
use crate::data::value::{EvalError, Kinds, Symbol, Tag, Value};
use crate::lang::builtins::Run;
use crate::lang::bytecode::{BinaryOp, Blame, Bounds, Call, Callee, Instr, Place, Reg, Repr, UnaryOp};
use crate::lang::ir::{Node, Op, Primitive, Site};
use crate::lang::ops::Binary;

/// An integer is compared in turn with up to this many constants.
const FEW_INTEGERS: usize = 8;

impl Lowering<'_> {
    pub(super) fn field(&mut self, position: usize, record: &Node, node: &Node, wanted: Repr) -> Reg {
        let collection = self.operands(std::slice::from_ref(record), Some(0), |_| Repr::Any)[0];
        // A schema without a `type` lets other values stand for a record, which is then missing.
        let missing = EvalError::operand(0, Kinds::ANY, Value::Missing);
        self.blame(|| Blame::Error(missing, Arc::new(Site::new(&node.span, []))));
        let bounds = if node.ty.may_be_absent() { Bounds::Missing } else { Bounds::Fault };
        let index = self.code.int(position as i64);
        self.load(Place::Item { collection, index, bounds }, load_repr(node, wanted), self.by_type())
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
            _ if let Some(map @ Value::Map(_)) = base.as_constant() => {
                let table = self.symbol_table(self.entries(map)?.into_iter(), Value::Missing)?;
                let text = self.value(key, Repr::Any);
                self.look_up(table, text, &key.ty, repr)
            }
            (_, Type::Object(record)) if record.fixed => self.record_access(operation, record, repr)?,
            _ => return None,
        };
        if !(optional && gives_unit) {
            return Some(found);
        }
        let (is_missing, unit) = (self.is(found, Tag::Missing), self.unit());
        Some(self.select(is_missing, unit, found))
    }

    /// The entries of a constant map, if all its keys are symbols.
    fn entries(&self, map: Value) -> Option<Vec<(Symbol, Value)>> {
        let entry = |(key, value): (&str, Value)| Some((self.constants.symbol(key)?, value));
        self.constants.view().entries(map).map(entry).collect()
    }

    /// Finds a field of a record by its position, which a table gives if the key isn't known.
    fn record_access(&mut self, operation: Operation<'_>, record: &Object, repr: Repr) -> Option<Reg> {
        let [base, key] = operation.operands else { return None };
        let (collection, index) = if let Some(name) = key.as_constant() {
            let position = record.position(self.constants.view().text(name));
            let collection = match base.op {
                Op::Local(_) => self.operands(&operation.operands[..1], Some(0), |_| Repr::Any)[0],
                _ => self.maybe_absent(base),
            };
            (collection, self.code.int(position.map_or(-1, |it| it as i64)))
        } else {
            let entry = |(position, name)| Some((self.constants.symbol(name)?, Value::count(position)));
            let positions: Vec<_> = record.names().enumerate().map(entry).collect::<Option<_>>()?;
            let table = self.symbol_table(positions.into_iter(), Value::Int(-1))?;
            let operands = self.blamed_operands(operation, |_| Repr::Any);
            (operands[0], self.look_up(table, operands[1], &key.ty, Repr::Int))
        };
        Some(self.load(Place::Item { collection, index, bounds: Bounds::Missing }, repr, self.by_type()))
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

    /// Lowers `in` and `contains` of a constant container, which is the operand at this position.
    pub(super) fn membership(&mut self, operation: Operation<'_>, container: usize) -> Option<Reg> {
        let (constant, item) =
            (operation.operands[container].as_constant()?, &operation.operands[1 - container]);
        let values = self.constants.view().items(constant);
        let symbols: Vec<Symbol> = match constant {
            Value::Map(_) if item.ty.is_text() => {
                let present = self.entries(constant)?.into_iter().filter(|(_, value)| !value.is_absent());
                let table =
                    self.symbol_table(present.map(|(key, _)| (key, Value::Bool(true))), Value::Bool(false))?;
                let text = self.value(item, Repr::Any);
                return Some(self.look_up(table, text, &item.ty, Repr::Bool));
            }
            Value::Array(_) if item.ty == Type::Int => {
                if values.len() > FEW_INTEGERS || values.iter().any(|value| value.tag() != Tag::Int) {
                    return None;
                }
                let (number, never) = (self.value(item, Repr::Int), self.code.constant(Value::Bool(false)));
                return Some(values.iter().fold(never, |is_any, value| {
                    let listed = self.code.constant(*value);
                    let is_equal = self.compare(Binary::Equal, number, listed);
                    self.logic(BinaryOp::Or, is_any, is_equal)
                }));
            }
            Value::Array(_) => self.plain_symbols(values, &item.ty)?,
            _ => return None,
        };
        self.is_listed(operation, 1 - container, &symbols)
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
