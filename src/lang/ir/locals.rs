//! Counts how a tree uses its locals.

use foldhash::HashMap;

use super::{Node, Op};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::lang) struct Uses {
    pub reads: usize,
    /// The assignments of a whole value. Being a loop's variable or a closure's parameter counts as one.
    pub sets: usize,
    /// The assignments to a part.
    pub stores: usize,
}

#[derive(Default)]
pub(in crate::lang) struct Locals(HashMap<usize, Uses>);

impl Locals {
    pub fn of(root: &Node) -> Self {
        let mut all = HashMap::<usize, Uses>::default();
        root.walk(&mut |node| match &node.op {
            Op::Local(local) => all.entry(*local).or_default().reads += 1,
            Op::Set(local) => all.entry(*local).or_default().sets += 1,
            Op::Store(local, _) => all.entry(*local).or_default().stores += 1,
            Op::For { item, index } | Op::Count { item, index, .. } => {
                [item, index].into_iter().for_each(|local| all.entry(*local).or_default().sets += 1)
            }
            Op::Each { parameters, .. } => {
                parameters.iter().for_each(|local| all.entry(*local).or_default().sets += 1)
            }
            _ => {}
        });
        Self(all)
    }

    pub fn uses(&self, local: usize) -> Uses {
        self.0.get(&local).copied().unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, Uses)> {
        self.0.iter().map(|(local, uses)| (*local, *uses))
    }

    /// The locals that are assigned to, as a whole or in part.
    pub fn written(&self) -> impl Iterator<Item = usize> {
        self.iter().filter(|(_, uses)| uses.sets + uses.stores > 0).map(|(local, _)| local)
    }

    /// Whether the local keeps the value that it is first given.
    pub fn is_immutable(&self, local: usize) -> bool {
        matches!(self.uses(local), Uses { sets: 1, stores: 0, .. })
    }

    /// The lowest number that is above every local's.
    pub fn end(&self) -> usize {
        self.0.keys().max().map_or(0, |last| last + 1)
    }
}

impl Node {
    /// Adds `offset` to the number of every local, so that the tree can be joined with others.
    pub fn shift_locals(&mut self, offset: usize) {
        self.rewrite(&mut |node| match &mut node.op {
            Op::Local(local) | Op::Set(local) | Op::Store(local, _) => *local += offset,
            Op::For { item, index } | Op::Count { item, index, .. } => {
                (*item, *index) = (*item + offset, *index + offset)
            }
            Op::Each { parameters, .. } => parameters.iter_mut().for_each(|local| *local += offset),
            _ => {}
        });
    }
}
