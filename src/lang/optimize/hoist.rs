//! Moves the code that doesn't depend on the option out of each loop over the options.
//!
//! Code that runs for every option moves ahead of the loop. Costly code that runs only under a condition may fault
//! or be wasted without it, so it stays where it is, and keeps its value after the first time.

use std::collections::HashSet;

use crate::data::schema::Type;
use crate::lang::bytecode::Repr;
use crate::lang::ir::{Locals, Node, Op, Primitive};
use crate::lang::ops::Binary;
use crate::lang::runtime::Input;

pub(super) fn hoist(tree: &mut Node) {
    let locals = Locals::of(tree);
    let mut next_local = locals.end();
    tree.rewrite(&mut |node| {
        if let Op::ForOptions = node.op {
            let varying =
                Locals::of(node).iter().filter(|(_, uses)| uses.sets > 0).map(|(local, _)| local).collect();
            let mut pass =
                Hoister { locals: &locals, next_local: &mut next_local, varying, ahead: Vec::new() };
            pass.node(&mut node.args[0], true);
            if !pass.ahead.is_empty() {
                pass.ahead.push(node.take());
                *node = Node::block(pass.ahead, &node.span);
            }
        }
    });
}

struct Hoister<'a> {
    locals: &'a Locals,
    next_local: &'a mut usize,
    /// The locals that are still set inside the loop.
    varying: HashSet<usize>,
    /// The statements that go ahead of the loop.
    ahead: Vec<Node>,
}

impl Hoister<'_> {
    /// `is_certain` says that the node runs for every option, unless the decision faults.
    fn node(&mut self, node: &mut Node, is_certain: bool) {
        match node.op {
            Op::Set(local)
                if is_certain && self.locals.is_immutable(local) && self.is_invariant(&node.args[0]) =>
            {
                self.varying.remove(&local);
                return self.ahead.push(node.take());
            }
            _ if node.args.is_empty()
                || !(is_certain || node.any(&is_costly))
                || !self.is_invariant(node) => {}
            _ => {
                return *node =
                    if is_certain { self.computed_ahead(node.take()) } else { self.cached(node.take()) };
            }
        }
        let certain = match node.op {
            Op::If | Op::And | Op::Or | Op::Coalesce | Op::Rule { .. } => 1,
            Op::Loop | Op::For { .. } | Op::Count { .. } | Op::Each { .. } => node.args.len() - 1,
            _ => node.args.len(),
        };
        let mut is_certain = is_certain;
        for (position, arg) in node.args.iter_mut().enumerate() {
            is_certain &= position < certain;
            self.node(arg, is_certain);
            is_certain = is_certain && !arg.may_jump_out();
        }
    }

    fn is_invariant(&self, node: &Node) -> bool {
        let varies = |node: &Node| {
            matches!(node.op, Op::Column(_) | Op::Read(Input::Option | Input::OptionFeature(_)) | Op::Foreign)
        };
        let is_settled = |(local, uses)| !self.varying.contains(&local) || uses == self.locals.uses(local);
        !node.any(&varies)
            && !node.has_effects()
            && !node.may_jump_out()
            && Locals::of(node).iter().all(is_settled)
    }

    fn new_local(&mut self) -> usize {
        *self.next_local += 1;
        *self.next_local - 1
    }

    fn computed_ahead(&mut self, node: Node) -> Node {
        let local = self.new_local();
        let read = Node::local(local, node.ty.clone(), &node.span);
        self.ahead.push(Node::set(local, node));
        read
    }

    fn cached(&mut self, node: Node) -> Node {
        let (cache, is_stale, span) = (self.new_local(), self.new_local(), node.span.clone());
        let placeholder = Repr::of(&node.ty).placeholder();
        let initial = Node::constant(placeholder, Node::type_of_values(&[placeholder], &Type::Unit), &span);
        self.ahead.extend([Node::set(cache, initial), Node::set(is_stale, Node::truth(true, &span))]);
        let read = Node::local(cache, node.ty.clone(), &span);
        let refresh = vec![Node::set(cache, node), Node::set(is_stale, Node::truth(false, &span))];
        Node::block(vec![Node::when(Node::local(is_stale, Type::Bool, &span), refresh), read], &span)
    }
}

/// Whether the operation takes a call or a loop. Cheaper ones leave their loops as they are lowered.
fn is_costly(node: &Node) -> bool {
    let is_constant = |position: usize| node.args[position].as_constant().is_some();
    match node.op {
        Op::Loop | Op::For { .. } | Op::Count { .. } | Op::Each { .. } => true,
        Op::Apply(Primitive::Call(builtin), _) => {
            let is_len = builtin.name == "len" && matches!(node.args[0].ty, Type::Array(_));
            !is_len && !node.args.iter().all(|argument| argument.ty.is_number())
        }
        Op::Apply(Primitive::Binary(Binary::In), _) => !is_constant(1),
        Op::Apply(Primitive::Access { .. }, _) => {
            !is_constant(0) && !matches!(node.args[0].ty.present(), Type::Object(record) if record.fixed)
        }
        Op::Apply(Primitive::Template | Primitive::Array | Primitive::Map | Primitive::Slice { .. }, _) => {
            true
        }
        _ => false,
    }
}
