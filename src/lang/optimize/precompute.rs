//! Runs at load whatever depends only on params, or on params and the listed options' data.
//!
//! The folder does that for single operations on constants. This pass also runs loops and functions, and makes
//! columns with a value for each option.

use std::collections::HashMap;
use std::sync::Arc;

use crate::data::schema::Type;
use crate::data::value::{Arena, Constants, Heaps};
use crate::lang::ir::fold::MAX_RESULT_SIZE;
use crate::lang::ir::{Locals, Node, Op};
use crate::lang::runtime::{EvalState, Frame, Input, OptionTable, Registers};

/// How many cells and bytes of new text a column may hold for each option, on average.
const MOST_SIZE_PER_OPTION: usize = 256;

/// Returns whether it found any new constant.
pub(super) fn precompute(
    tree: &mut Node,
    options: &Arc<OptionTable>,
    constants: &mut Arc<Constants>,
) -> bool {
    let mut pass = Precomputer {
        constants,
        eval: EvalState { option_table: Arc::clone(options), ..EvalState::default() },
        arena: Arena::default(),
        locals: Locals::of(tree),
        known_locals: HashMap::new(),
        known_features: HashMap::new(),
        has_columns: false,
        has_new_constants: false,
    };
    pass.node(tree);
    pass.has_new_constants
}

struct Precomputer<'a> {
    constants: &'a mut Arc<Constants>,
    eval: EvalState,
    /// Its count of operations is never reset, so the whole pass does at most the work of one decision in loops.
    arena: Arena,
    locals: Locals,
    /// The locals, and the rows of per-option features, that hold a constant or a column.
    known_locals: HashMap<usize, Op>,
    known_features: HashMap<usize, Op>,
    /// Whether the pass is inside a loop over options that are all known.
    has_columns: bool,
    has_new_constants: bool,
}

impl Precomputer<'_> {
    fn node(&mut self, node: &mut Node) {
        if let Some(known) = self.known(node) {
            return self.replace(node, known.clone());
        }
        let is_leaf = node.args.is_empty() && !matches!(node.op, Op::Read(Input::Option));
        if !is_leaf
            && self.is_closed(node)
            && let Some(known) = self.evaluate(node)
        {
            return self.replace(node, known);
        }
        let outer = self.has_columns;
        self.has_columns |= matches!(node.op, Op::ForOptions) && self.eval.option_table.is_closed();
        node.args.iter_mut().for_each(|arg| self.node(arg));
        let known = node.args.first().map(|value| value.op.clone());
        match (&node.op, known.filter(|op| matches!(op, Op::Column(_) | Op::Read(Input::Constant(_))))) {
            (Op::Set(local), Some(known)) if self.locals.is_immutable(*local) => {
                self.known_locals.insert(*local, known);
                node.take();
            }
            (Op::Write(Input::OptionFeature(row)), Some(known)) if self.has_columns => {
                self.known_features.insert(*row, known);
            }
            _ => {}
        }
        self.has_columns = outer;
    }

    fn known(&self, node: &Node) -> Option<&Op> {
        match node.op {
            Op::Local(local) => self.known_locals.get(&local),
            Op::Read(Input::OptionFeature(row)) => self.known_features.get(&row),
            _ => None,
        }
    }

    fn replace(&mut self, node: &mut Node, known: Op) {
        match known {
            Op::Read(input) => {
                self.has_new_constants = true;
                node.become_read(input);
            }
            Op::Column(ref values) => {
                node.ty = Node::type_of_values(values, &node.ty);
                // A column of numbers or booleans is read as such for every option, whatever guards it.
                node.is_narrowed &= !matches!(node.ty, Type::Bool | Type::Int | Type::Float);
                (node.op, node.args) = (known, Vec::new());
            }
            _ => {}
        }
    }

    /// Whether the node needs nothing from the decision, and changes nothing outside itself.
    fn is_closed(&self, node: &Node) -> bool {
        let is_open = |node: &Node| match node.op {
            Op::Read(Input::Constant(_)) => false,
            Op::Read(Input::Option) => !self.has_columns,
            Op::Read(_) => self.known(node).is_none(),
            Op::Foreign => true,
            _ => false,
        };
        let is_inside =
            |(local, uses)| self.known_locals.contains_key(&local) || uses == self.locals.uses(local);
        !node.any(&is_open)
            && !node.has_effects()
            && !node.may_jump_out()
            && Locals::of(node).iter().all(is_inside)
    }

    /// Returns a constant or a column. It gives up if the code faults for any option, as it may behind a guard.
    fn evaluate(&mut self, node: &Node) -> Option<Op> {
        let mut tree = node.clone();
        tree.rewrite(&mut |node| {
            if let Some(known) = self.known(node) {
                node.op = known.clone();
            }
        });
        let is_per_option = tree.any(&|node| matches!(node.op, Op::Column(_) | Op::Read(Input::Option)));
        let function = super::declaration(tree, self.constants, &self.eval.option_table);
        let (mut registers, mut size) = (Registers::default(), 0);
        let count = if is_per_option { self.eval.option_table.listed.len() } else { 1 };
        let mut values = Vec::with_capacity(count);
        for option in 0..count {
            self.arena.empty();
            let heaps = Heaps { constants: self.constants, borrowed: &[], arena: &mut self.arena };
            let mut frame = Frame { option, ..Frame::at_load(heaps, &mut self.eval) };
            let value = function.run(&mut registers, &mut frame).ok()?;
            let value = frame.heaps.keep(value).ok()?;
            size += self.arena.heap().size();
            if size > MAX_RESULT_SIZE + MOST_SIZE_PER_OPTION * count {
                return None;
            }
            values.push(Arc::make_mut(self.constants).adopt(value, self.arena.heap()));
        }
        Some(match values.first()? {
            first if values.iter().all(|value| value.parts() == first.parts()) => {
                Op::Read(Input::Constant(*first))
            }
            _ => Op::Column(values.into()),
        })
    }
}
