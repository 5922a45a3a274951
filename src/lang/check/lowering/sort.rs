//! Sorting with a comparator, as a stable merge sort in which the comparator is inlined once.

use super::methods::Method;
use crate::data::schema::Type;
use crate::lang::builtins::library::Helper;
use crate::lang::check::body::Body;
use crate::lang::check::lowered_locals::Temporary;
use crate::lang::ir::{Node, Op, Primitive};
use crate::lang::ops::Binary;

impl Body<'_, '_> {
    /// Adds the steps that sort the array, and returns the local that has the result.
    ///
    /// The buffer is twice as long as the array. Each round merges the runs of one half, in pairs, into the other half.
    pub(super) fn sorted(&mut self, method: &Method<'_>, steps: &mut Vec<Node>) -> Option<Temporary> {
        let (ir, array) = (method.ir, &method.array);
        let doubled =
            ir.apply(Primitive::Binary(Binary::Add), [array.get(), array.get()], array.ty().clone());
        let buffer = self.keep(doubled, steps);
        let [len, width, source] = [ir.len(array), ir.int(1), ir.int(0)].map(|it| self.keep(it, steps));

        let mut round = Vec::new();
        let [left, target, source_end] =
            [source.get(), ir.subtract(len.get(), source.get()), ir.add(source.get(), len.get())]
                .map(|it| self.keep(it, &mut round));
        let run_end = |start: &Temporary| {
            ir.builtin("min", [ir.add(start.get(), width.get()), source_end.get()], Type::Int)
        };

        let mut pair = Vec::new();
        let middle = self.keep(run_end(&left), &mut pair);
        let [right, end] = [middle.get(), run_end(&middle)].map(|it| self.keep(it, &mut pair));
        let order =
            self.call_with(method, vec![ir.item(&buffer, right.get()), ir.item(&buffer, left.get())])?;
        let precedes = match order.ty {
            Type::Bool => order,
            Type::Int | Type::Float | Type::Number => ir.compare(order, Binary::Less, ir.int(0)),
            _ => ir.helper(Helper::Precedes, [order], Type::Bool),
        };
        let right_wins =
            ir.node(Op::And, [ir.compare(right.get(), Binary::Less, end.get()), precedes], Type::Bool);
        let takes_right =
            ir.node(Op::Or, [ir.compare(left.get(), Binary::Equal, middle.get()), right_wins], Type::Bool);
        let take = |side: &Temporary| {
            let copy = ir.store(&buffer, method.index.value.get(), ir.item(&buffer, side.get()));
            ir.block(vec![copy], side.set(ir.add(side.get(), ir.int(1))))
        };
        let in_target =
            |position: &Temporary| ir.add(target.get(), ir.subtract(position.get(), source.get()));
        let merge = ir.choose(takes_right, take(&right), take(&left));
        pair.extend([ir.count(&method.index, in_target(&left), in_target(&end), merge), left.set(end.get())]);

        round.extend([
            ir.repeat_while(ir.compare(left.get(), Binary::Less, source_end.get()), ir.statements(pair)),
            source.set(target.get()),
            width.set(ir.add(width.get(), width.get())),
        ]);
        steps.push(ir.repeat_while(ir.compare(width.get(), Binary::Less, len.get()), ir.statements(round)));
        Some(
            self.keep(
                ir.builtin("extract", [buffer.get(), source.get(), len.get()], array.ty().clone()),
                steps,
            ),
        )
    }
}
