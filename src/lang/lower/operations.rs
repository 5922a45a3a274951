//! Picks the code for a primitive by the types of its operands.

use std::sync::Arc;

use super::builder::Freedom;
use super::{Lowering, Operation};
use crate::data::schema::Type;
use crate::data::value::{Kinds, Tag, Tags, Value};
use crate::lang::builtins::Run;
use crate::lang::bytecode::query::Query;
use crate::lang::bytecode::{BinaryOp, Blame, Call, Callee, Instr, Reg, Repr, UnaryOp};
use crate::lang::ir::{Node, Primitive};
use crate::lang::ops::{Binary, Unary, collections};

impl Lowering<'_> {
    /// Each method that this tries returns `None`, before it has emitted anything, if the types don't suit it.
    pub(super) fn operation(&mut self, operation: Operation<'_>, node: &Node, wanted: Repr) -> Reg {
        let typed = match (operation.primitive, operation.operands) {
            (Primitive::Unary(Unary::Not), [only]) if *only.ty.present() == Type::Bool => {
                let operand = self.typed_operands(operation, Repr::Bool)[0];
                Some(self.not(operand))
            }
            (Primitive::Binary(operator), _) if operator.is_equality() => self
                .equality(operation)
                .map(|is_equal| if operator == Binary::Equal { is_equal } else { self.not(is_equal) }),
            (Primitive::Binary(Binary::In), _) => self.membership(operation, 1),
            (Primitive::Access { .. }, _) => self.access(operation, node, wanted, true),
            (Primitive::Expect(kinds), [only]) => self.expect(operation, only, kinds, wanted),
            (Primitive::Items, [only]) if matches!(only.ty, Type::Array(_)) => {
                Some(self.value(only, Repr::Any))
            }
            (Primitive::Call(builtin), [first, ..]) => match builtin.name {
                "contains" => self.membership(operation, 0),
                "starts_with" | "ends_with" => self.affix(operation, builtin.name == "starts_with"),
                "len" if first.ty.is_text() => {
                    let text = self.blamed_operands(operation, |_| Repr::Any)[0];
                    Some(self.query(Query::Characters, [text, text], Repr::Int))
                }
                _ if matches!(first.ty, Type::Array(_)) => self.array_method(operation, builtin.name),
                _ => self.arithmetic(operation, wanted),
            },
            _ => self.arithmetic(operation, wanted),
        };
        typed.unwrap_or_else(|| {
            let arguments = self.operands(operation.operands, inspected(operation), |_| Repr::Any);
            self.call_primitive(operation, arguments)
        })
    }

    pub(super) fn call_primitive(&mut self, operation: Operation<'_>, arguments: Vec<Reg>) -> Reg {
        let (primitive, site) = (operation.primitive, Some(Arc::clone(operation.site)));
        let callee = unchecked(operation)
            .map_or(Callee::Apply(primitive), |run| Callee::Direct(primitive.name(), run));
        let call = Call { callee, arguments, site };
        match primitive {
            Primitive::Throw => {
                self.code.call(call);
                self.code.emit(Instr::Fail);
                self.unit()
            }
            // The names of these don't tell them apart, so they can't be shared.
            Primitive::Expect(_) | Primitive::Library(_) | Primitive::Helper(_) => self.code.call(call),
            _ => self.code.pure_call(primitive.name(), call, Freedom::Fixed),
        }
    }

    /// Evaluates the operands as far as their types allow. A fault in what follows is worded as the primitive's own.
    pub(super) fn blamed_operands(
        &mut self,
        operation: Operation<'_>,
        repr: impl Fn(&Node) -> Repr,
    ) -> Vec<Reg> {
        let repr = |node: &Node| if node.ty.may_be_absent() { Repr::Any } else { repr(node) };
        let operands = self.operands(operation.operands, inspected(operation), repr);
        self.blame(|| Blame::Apply(operation.primitive, operands.clone(), Arc::clone(operation.site)));
        operands
    }

    /// Evaluates all the operands, and then gives each this representation. An absent one is the primitive's fault.
    pub(super) fn typed_operands(&mut self, operation: Operation<'_>, repr: Repr) -> Vec<Reg> {
        let operands = self.blamed_operands(operation, |_| repr);
        let pairs = operands.into_iter().zip(operation.operands);
        pairs.map(|(operand, node)| self.convert(operand, repr, &node.ty, Freedom::Fixed)).collect()
    }

    /// Faults if a value is missing, unless its type rules that out.
    pub(super) fn require_not_missing(&mut self, value: Reg, ty: &Type) {
        if !ty.guarantees(Kinds::ANY) {
            let is_missing = self.is(value, Tag::Missing);
            let is_there = self.not(is_missing);
            self.require(is_there);
        }
    }

    fn expect(
        &mut self,
        operation: Operation<'_>,
        operand: &Node,
        kinds: Kinds,
        wanted: Repr,
    ) -> Option<Reg> {
        if operand.ty.guarantees(kinds) || operand.ty == Type::Never {
            return Some(self.value(operand, wanted));
        }
        let tags = match kinds {
            Kinds::ANY => None,
            Kinds::BOOL => Some(Tag::Bool.into()),
            Kinds::ARRAY => Some(Tag::Array.into()),
            // Dynamic text may be a number, which only the primitive can read.
            _ if operand.ty == Type::Dynamic => return None,
            Kinds::INT => Some(Tag::Int.into()),
            Kinds::NUMBER => Some(Tags::NUMBER),
            _ => return None,
        };
        let value = self.blamed_operands(operation, |_| Repr::Any)[0];
        match tags {
            Some(tags) => {
                let condition = self.is(value, tags);
                self.code.emit(Instr::Require { condition, when: true });
            }
            None => self.require_not_missing(value, &operand.ty),
        }
        // What follows takes the value's new type for granted, so it must not run ahead of the check.
        Some(if tags.is_some() || matches!(operand.ty, Type::Lookup(_)) {
            self.code.pin(value)
        } else {
            value
        })
    }

    /// Returns whether the two operands are equal.
    fn equality(&mut self, operation: Operation<'_>) -> Option<Reg> {
        let [left, right] = operation.operands else { return None };
        for (side, subject, other) in [(0, left, right), (1, right, left)] {
            match other.as_constant() {
                Some(Value::Unit) => {
                    let value = self.maybe_absent(subject);
                    return Some(self.is(value, Tags::ABSENT));
                }
                Some(Value::Bool(truth))
                    if *subject.ty.present() == Type::Bool && subject.ty != Type::Bool =>
                {
                    let value = self.blamed_operands(operation, |_| Repr::Any)[side];
                    self.require_not_missing(value, &subject.ty);
                    return Some(self.unary(
                        if truth { UnaryOp::IsTrue } else { UnaryOp::IsFalse },
                        value,
                        Repr::Bool,
                    ));
                }
                _ if let Some(is_equal) = self.text_equality(operation, side) => return Some(is_equal),
                _ => {}
            }
        }
        // A missing value is no fault if it is compared with `()`, so at most one side may be absent.
        let (types, both_may_lack) =
            ([&left.ty, &right.ty], left.ty.may_be_absent() && right.ty.may_be_absent());
        if types.iter().all(|ty| ty.present().is_text()) && !both_may_lack {
            return Some(self.same_text(operation));
        }
        if left.ty == Type::Bool && right.ty == Type::Bool {
            let operands = self.typed_operands(operation, Repr::Bool);
            let differs = self.binary(BinaryOp::Xor, operands[0], operands[1], Repr::Bool);
            return Some(self.not(differs));
        }
        let may_be_unit = |node: &Node| matches!(node.ty, Type::Optional(_));
        if may_be_unit(left) || may_be_unit(right) { None } else { self.comparison(operation, Binary::Equal) }
    }
}

/// The position of a collection that the primitive only looks into.
fn inspected(operation: Operation<'_>) -> Option<usize> {
    match operation.primitive {
        Primitive::Access { .. } => Some(0),
        Primitive::Binary(Binary::In) => Some(1),
        Primitive::Call(builtin) if ["len", "is_empty", "contains", "get"].contains(&builtin.name) => Some(0),
        _ => None,
    }
}

/// A function that does what the primitive does for operands of these types, with fewer checks.
fn unchecked(Operation { primitive, operands, .. }: Operation<'_>) -> Option<Run> {
    Some(match primitive {
        Primitive::Call(builtin) => builtin.unchecked(operands.iter().map(|operand| &operand.ty))?,
        Primitive::Access { optional: false } => {
            |heaps, all| collections::access(heaps, all[0], all[1], false)
        }
        Primitive::Access { optional: true } => |heaps, all| collections::access(heaps, all[0], all[1], true),
        _ => return None,
    })
}
