//! Locals, and the order in which operands are evaluated.

use std::sync::Arc;

use foldhash::HashMap;

use super::Lowering;
use crate::data::value::{Heaps, Value};
use crate::lang::bytecode::{Call, Callee, Instr, Reg, Repr};
use crate::lang::ir::{Locals, Node, Op, Site};
use crate::lang::ops::{EvalResult, collections};

#[derive(Clone, Copy)]
struct Binding {
    register: Reg,
    /// For a local that is assigned into, as by `counts[word] = 1`: holds whether nothing else refers to its value,
    /// which can then be changed in place.
    is_owner: Option<Reg>,
}

pub(super) struct Variables {
    locals: Locals,
    /// The representation that holds every value that is assigned to each local.
    reprs: HashMap<usize, Repr>,
    bindings: HashMap<usize, Binding>,
    /// The keys of `bindings`, in the order in which they were added.
    order: Vec<usize>,
}

impl Variables {
    pub fn of(root: &Node) -> Self {
        let mut reprs = HashMap::default();
        let mut note = |local: usize, repr: Repr| {
            reprs
                .entry(local)
                .and_modify(|known| *known = if *known == repr { repr } else { Repr::Any })
                .or_insert(repr);
        };
        root.walk(&mut |node| match (&node.op, node.args.first()) {
            (Op::Set(local), Some(value)) => note(*local, Repr::of(&value.ty)),
            (Op::Store(local, _), _) => note(*local, Repr::Any),
            (Op::For { item, index }, Some(array)) => {
                note(*item, Repr::of(&array.ty.item()));
                note(*index, Repr::Int);
            }
            (Op::Count { item, index, .. }, _) => {
                [item, index].into_iter().for_each(|it| note(*it, Repr::Int))
            }
            _ => {}
        });
        Self { locals: Locals::of(root), reprs, bindings: HashMap::default(), order: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.order.len()
    }

    /// Forgets all bindings but the first `count`.
    pub fn truncate(&mut self, count: usize) {
        for local in self.order.drain(count..) {
            self.bindings.remove(&local);
        }
    }

    pub fn is_read(&self, local: usize) -> bool {
        let uses = self.locals.uses(local);
        uses.reads + uses.stores > 0
    }

    /// Whether running the node can change a variable that exists before it.
    fn may_change(&self, node: &Node) -> bool {
        node.any(
            &|it| matches!(it.op, Op::Set(local) | Op::Store(local, _) if !self.locals.is_immutable(local)),
        )
    }

    fn bind(&mut self, local: usize, binding: Binding) {
        self.order.extend(self.bindings.insert(local, binding).is_none().then_some(local));
    }
}

impl Lowering<'_> {
    pub(super) fn local(&mut self, local: usize) -> Reg {
        let Some(Binding { register, is_owner }) = self.variables.bindings.get(&local).copied() else {
            self.code.emit(Instr::Fail);
            return self.unit();
        };
        self.set_ownership(is_owner, false);
        register
    }

    fn set_ownership(&mut self, is_owner: Option<Reg>, truth: bool) {
        if let Some(flag) = is_owner {
            let truth = self.code.constant(Value::Bool(truth));
            self.code.assign(flag, truth);
        }
    }

    pub(super) fn set(&mut self, local: usize, value: &Node) {
        let value = self.value(value, Repr::of(&value.ty));
        self.assign_local(local, value);
    }

    pub(super) fn assign_local(&mut self, local: usize, mut value: Reg) {
        if self.variables.locals.is_immutable(local) {
            let register = self.code.snapshot(value);
            return self.variables.bind(local, Binding { register, is_owner: None });
        }
        let binding = match self.variables.bindings.get(&local).copied() {
            Some(binding) => {
                let is_reached = self.predicate();
                value = self.select(is_reached, value, binding.register);
                binding
            }
            None => {
                let repr = self.variables.reprs.get(&local).copied().unwrap_or(Repr::Any);
                let is_stored_into = self.variables.locals.uses(local).stores > 0;
                let is_owner = is_stored_into.then(|| self.code.variable(Repr::Bool));
                let binding = Binding { register: self.code.variable(repr), is_owner };
                self.variables.bind(local, binding);
                binding
            }
        };
        self.code.assign(binding.register, value);
        self.set_ownership(binding.is_owner, false);
    }

    /// Assigns to a part of a local. The operands are the keys, and then the value.
    pub(super) fn store(&mut self, local: usize, operands: &[Node], site: &Arc<Site>) {
        fn store(heaps: &mut Heaps<'_>, arguments: &[Value]) -> EvalResult {
            let [keys @ .., value, container, is_owner] = arguments else { return Ok(Value::Unit) };
            collections::store(heaps, *container, keys, *value, *is_owner == Value::Bool(true))
        }
        let mut arguments = self.values(operands);
        let Some(Binding { register, is_owner: Some(is_owner) }) =
            self.variables.bindings.get(&local).copied()
        else {
            return self.code.emit(Instr::Fail);
        };
        arguments.extend([register, is_owner]);
        let stored = self.code.call(Call {
            callee: Callee::Direct("@store", store),
            arguments,
            site: Some(Arc::clone(site)),
        });
        self.code.assign(register, stored);
        self.set_ownership(Some(is_owner), true);
    }

    pub(super) fn values(&mut self, nodes: &[Node]) -> Vec<Reg> {
        self.operands(nodes, None, |_| Repr::Any)
    }

    /// Evaluates nodes from left to right. The one at `inspected` is only looked into, so a local stays its only owner.
    pub(super) fn operands(
        &mut self,
        nodes: &[Node],
        inspected: Option<usize>,
        repr: impl Fn(&Node) -> Repr,
    ) -> Vec<Reg> {
        let last_change = nodes.iter().skip(1).rposition(|node| self.variables.may_change(node));
        let one = |(position, node): (usize, &Node)| match node.op {
            _ if last_change.is_some_and(|last| position <= last) => {
                let value = self.value(node, repr(node));
                self.code.snapshot(value)
            }
            Op::Local(local)
                if inspected == Some(position)
                    && let Some(Binding { register, is_owner: Some(_) }) =
                        self.variables.bindings.get(&local).copied() =>
            {
                self.code.pin(register)
            }
            _ => self.value(node, repr(node)),
        };
        nodes.iter().enumerate().map(one).collect()
    }
}
