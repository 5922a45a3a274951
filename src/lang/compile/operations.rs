//! Operators, built-ins and effects, each with the fastest code that its operands' types allow.

use std::sync::Arc;

use super::code::{Code, Repr, fail};
use super::{Compiler, gather};
use crate::data::schema::Type;
use crate::data::value::Value;
use crate::lang::ir::{Node, Primitive, Site};
use crate::lang::ops::{Binary, Unary, collections};
use crate::lang::runtime::Effect;
use crate::lang::syntax::natives::Callback;

/// A table of a constant map may have this many more entries than the map.
const MOST_GAPS: usize = 512;

/// A closure for each of these operators, with `$operator` a constant inside it.
macro_rules! for_each_operator {
    ($chosen:expr, [$($variant:ident)*], |$operator:ident| $closure:expr) => {
        match $chosen {
            $(Binary::$variant => {
                const $operator: Binary = Binary::$variant;
                Some(Code::new($closure))
            })*
            _ => None,
        }
    };
}

/// Whether comparing the node as a float is comparing its exact value.
fn is_exact_as_float(node: &Node) -> bool {
    node.ty == Type::Float
        || matches!(node.as_constant(), Some(Value::Int(number)) if number.unsigned_abs() < 1 << 53)
}

impl Compiler<'_> {
    pub(super) fn apply<T: Repr>(
        &self,
        primitive: Primitive,
        site: &Arc<Site>,
        operands: &[Node],
    ) -> Code<T> {
        let specialised = match (primitive, operands) {
            (Primitive::Binary(operator), [left, right]) => self.binary(operator, site, left, right),
            (Primitive::Unary(Unary::Not), [operand]) if operand.ty == Type::Bool => {
                let operand = self.code::<bool>(operand);
                Some(Code::new(move |frame| T::of(Value::Bool(!operand.run(frame)?))))
            }
            (Primitive::Unary(Unary::Negate), [operand]) if operand.ty == Type::Float => {
                let operand = self.code::<f64>(operand);
                Some(Code::new(move |frame| T::of(Value::Float(-operand.run(frame)?))))
            }
            (Primitive::Call(builtin), [left, right]) if is_float_arithmetic(left, right) => {
                builtin.on_floats.map(|function| {
                    let (left, right) = (self.code::<f64>(left), self.code::<f64>(right));
                    Code::new(move |frame| T::of(Value::Float(function(left.run(frame)?, right.run(frame)?))))
                })
            }
            (Primitive::Access { optional }, [base, key]) => Some(self.access(site, base, key, optional)),
            _ => None,
        };
        specialised.unwrap_or_else(|| {
            let (operands, site) = (self.all::<Value>(operands), Arc::clone(site));
            Code::new(move |frame| {
                let result = match operands.as_slice() {
                    [only] => {
                        let values = [only.run(frame)?];
                        primitive.apply(&mut frame.heaps, &values)
                    }
                    [left, right] => {
                        let values = [left.run(frame)?, right.run(frame)?];
                        primitive.apply(&mut frame.heaps, &values)
                    }
                    _ => {
                        let values = gather(&operands, frame)?;
                        let result = primitive.apply(&mut frame.heaps, &values);
                        frame.heaps.recycle(values);
                        result
                    }
                };
                T::of(result.map_err(|error| fail(frame, &site, error))?)
            })
        })
    }

    fn binary<T: Repr>(
        &self,
        operator: Binary,
        site: &Arc<Site>,
        left: &Node,
        right: &Node,
    ) -> Option<Code<T>> {
        let are_numbers = left.ty.is_number() && right.ty.is_number();
        let are_integers = left.ty == Type::Int && right.ty == Type::Int;
        let compares = operator.is_equality() || operator.is_ordering();
        if is_float_arithmetic(left, right) && operator.is_arithmetic()
            || are_numbers && operator == Binary::Divide
        {
            let (left, right) = (self.code::<f64>(left), self.code::<f64>(right));
            for_each_operator!(operator, [Add Subtract Multiply Divide Remainder Power], |OPERATOR| move |frame| {
                T::of(Value::Float(OPERATOR.on_floats(left.run(frame)?, right.run(frame)?)))
            })
        } else if are_integers && operator.is_arithmetic() {
            let (left, right, site) = (self.code::<i64>(left), self.code::<i64>(right), Arc::clone(site));
            Some(Code::new(move |frame| {
                let result = operator.on_integers(left.run(frame)?, right.run(frame)?);
                T::of(Value::Int(result.map_err(|error| fail(frame, &site, error))?))
            }))
        } else if compares && are_integers {
            self.compare::<T, i64>(operator, left, right)
        } else if compares && is_exact_as_float(left) && is_exact_as_float(right) {
            self.compare::<T, f64>(operator, left, right)
        } else if operator.is_equality() {
            Some(self.equality(operator, site, left, right))
        } else {
            None
        }
    }

    fn compare<T: Repr, N: Repr + PartialOrd>(
        &self,
        operator: Binary,
        left: &Node,
        right: &Node,
    ) -> Option<Code<T>> {
        let (left, right) = (self.code::<N>(left), self.code::<N>(right));
        for_each_operator!(operator, [Equal NotEqual Less LessOrEqual Greater GreaterOrEqual], |OPERATOR| move |frame| {
            T::of(Value::Bool(OPERATOR.holds(left.run(frame)?.partial_cmp(&right.run(frame)?))))
        })
    }

    /// Symbols, truths and `()` compare at once. Anything else takes the long way, faults included.
    fn equality<T: Repr>(&self, operator: Binary, site: &Arc<Site>, left: &Node, right: &Node) -> Code<T> {
        let (left, right, site) = (self.code::<Value>(left), self.code::<Value>(right), Arc::clone(site));
        let wanted = operator == Binary::Equal;
        Code::new(move |frame| {
            let is_equal = match (left.run(frame)?, right.run(frame)?) {
                (Value::Symbol(left), Value::Symbol(right)) => left == right,
                (Value::Bool(left), Value::Bool(right)) => left == right,
                (Value::Unit, other) | (other, Value::Unit) => other.is_absent(),
                (left, right) => {
                    let result = operator.apply(&mut frame.heaps, left, right);
                    return T::of(result.map_err(|error| fail(frame, &site, error))?);
                }
            };
            T::of(Value::Bool(is_equal == wanted))
        })
    }

    fn access<T: Repr>(&self, site: &Arc<Site>, base: &Node, key: &Node, optional: bool) -> Code<T> {
        let (first, table) = base.as_constant().and_then(|map| self.table(map)).unwrap_or_default();
        // A key that changes the base must not change what has been read already.
        let base = if key.args.is_empty() { self.looked_into(base) } else { self.code(base) };
        let (key, site) = (self.code::<Value>(key), Arc::clone(site));
        Code::new(move |frame| {
            let (base, key) = (base.run(frame)?, key.run(frame)?);
            if let Value::Symbol(symbol) = key
                && let Some(Some(found)) = table.get(symbol.index().wrapping_sub(first))
            {
                return T::of(*found);
            }
            let found = collections::access(&mut frame.heaps, base, key, optional);
            T::of(found.map_err(|error| fail(frame, &site, error))?)
        })
    }

    /// A constant map's values by the number of their key's symbol, from the lowest such number.
    fn table(&self, map: Value) -> Option<(usize, Vec<Option<Value>>)> {
        let view = self.constants.view();
        let entry = |(key, value): (&str, Value)| Some((self.constants.symbol(key)?.index(), value));
        let entries: Vec<_> =
            view.entries(map).filter(|(_, value)| *value != Value::Missing).filter_map(entry).collect();
        let (first, last) = (entries.iter().map(|it| it.0).min()?, entries.iter().map(|it| it.0).max()?);
        (last - first < entries.len() + MOST_GAPS).then(|| {
            let mut table = vec![None; last - first + 1];
            entries.into_iter().for_each(|(index, value)| table[index - first] = Some(value));
            (first, table)
        })
    }

    /// Up to `FEW` inputs are passed on the stack.
    pub(super) fn native<T: Repr, const FEW: usize>(
        &self,
        callback: &Callback,
        site: &Arc<Site>,
        inputs: &[Node],
    ) -> Code<T> {
        let (Callback { native, is_condition }, site, inputs) =
            (callback.clone(), Arc::clone(site), self.all::<Value>(inputs));
        Code::new(move |frame| {
            let result = if inputs.len() <= FEW {
                let mut values = [Value::Unit; FEW];
                for (value, input) in values.iter_mut().zip(&inputs) {
                    *value = input.run(frame)?;
                }
                native.code.call(is_condition, frame, &values[..inputs.len()])
            } else {
                let values = gather(&inputs, frame)?;
                let result = native.code.call(is_condition, frame, &values);
                frame.heaps.recycle(values);
                result
            };
            T::of(result.map_err(|error| fail(frame, &site, error))?)
        })
    }

    pub(super) fn effect<T: Repr>(&self, effect: Effect, site: &Arc<Site>, arguments: &[Node]) -> Code<T> {
        let site = Arc::clone(site);
        let arguments = self.all::<Value>(arguments);
        Code::new(move |frame| {
            let values = gather(&arguments, frame)?;
            let applied = frame.effect(effect, &values);
            frame.heaps.recycle(values);
            applied.map_err(|error| fail(frame, &site, error))?;
            T::of(Value::Unit)
        })
    }
}

pub(super) fn is_float_arithmetic(left: &Node, right: &Node) -> bool {
    left.ty.is_number() && right.ty.is_number() && (left.ty == Type::Float || right.ty == Type::Float)
}
