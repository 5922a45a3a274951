//! Drops the values that nothing reads.

use std::collections::HashSet;

use super::Plan;
use crate::data::value::Kinds;
use crate::lang::ir::{Locals, Node, Op, Primitive};
use crate::lang::runtime::{Input, slot};

pub(super) fn prune(tree: &mut Node, plan: &Plan<'_>) {
    let (mut slots, mut rows) = (HashSet::new(), HashSet::new());
    let mut note = |input: &Input| match input {
        Input::Slot(slot) => drop(slots.insert(*slot)),
        Input::OptionFeature(row) => drop(rows.insert(*row)),
        _ => {}
    };
    plan.exported.iter().for_each(&mut note);
    tree.walk(&mut |node| {
        if let Op::Read(input) = &node.op {
            note(input);
        }
    });
    // The value that a feature's write takes is only a local or a constant, so nothing is lost with it.
    tree.rewrite(&mut |node| match node.op {
        Op::Write(Input::Slot(slot))
            if (slot::FIRST_FEATURE..plan.first_output).contains(&slot) && !slots.contains(&slot) =>
        {
            node.take();
        }
        Op::Write(Input::OptionFeature(row)) if !rows.contains(&row) => drop(node.take()),
        _ => {}
    });

    let locals = Locals::of(tree);
    tree.rewrite(&mut |node| match node.op {
        Op::Set(local)
            if locals.is_immutable(local) && locals.uses(local).reads == 0 && cannot_fault(&node.args[0]) =>
        {
            node.take();
        }
        Op::ForOptions | Op::AtOption(_) if node.args[0].as_constant().is_some() => drop(node.take()),
        Op::Block => {
            let last = node.args.pop();
            node.args.retain(|statement| statement.as_constant().is_none());
            node.args.extend(last);
            if let [only] = node.args.as_mut_slice() {
                *node = only.take();
            }
        }
        _ => {}
    });
}

fn cannot_fault(node: &Node) -> bool {
    let is_scalar =
        |part: &Node| part.ty.guarantees(Kinds::NUMBER | Kinds::BOOL | Kinds::TEXT) && cannot_fault(part);
    match node.op {
        Op::Read(_) | Op::Local(_) | Op::Column(_) => true,
        Op::Apply(Primitive::Template, _) => node.args.iter().all(is_scalar),
        _ => false,
    }
}
