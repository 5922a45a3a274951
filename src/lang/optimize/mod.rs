//! The passes over the IR, which turn checked declarations into one fast tree for the whole decision.
//!
//! | Pass | Job |
//! |---|---|
//! | `assemble` | Joins the declarations. Per-option ones are unrolled for a few options, or else share loops. |
//! | `ir::fold` | Folds constants, now across declarations. |
//! | `precompute` | Runs at load whatever depends only on params and on the options' data. |
//! | `prune` | Drops values that nothing reads. |
//! | `hoist` | Moves what doesn't depend on the option out of the loops over options. |
//! | `closures` | Expands the methods that take a closure to loops, and fuses chains of them. |
//!
//! Equal terms are shared, and cheap ones leave their loops, as the tree is lowered.

mod assemble;
mod closures;
mod hoist;
mod precompute;
mod prune;

use std::sync::Arc;

pub(super) use self::assemble::Part;
use super::bytecode::Function;
use super::ir::Node;
use super::ir::fold::Folder;
use super::lower::{Mode, lower};
use super::runtime::{Input, OptionTable};
use crate::data::value::Constants;
use crate::diagnostic::Span;

/// What the policy file says of a decision, and what the rest of the program needs from it.
pub(super) struct Plan<'a> {
    pub options: &'a Arc<OptionTable>,
    /// One for each scorer.
    pub weights: &'a [f64],
    /// The features that code outside the tree reads.
    pub exported: &'a [Input],
    /// Whether a `learned` step follows the scorers.
    pub learns: bool,
    pub first_output: usize,
    /// Stands for the nodes that belong to no declaration.
    pub span: &'a Span,
}

/// Returns the tree of a whole decision, ready to be lowered.
pub(super) fn pipeline(parts: Vec<Part>, plan: &Plan<'_>, constants: &mut Arc<Constants>) -> Node {
    let mut tree = assemble::assemble(parts, plan, constants);
    // Each declaration has been folded on its own already, which reported any bad constants.
    Folder::fold_in_place(&mut tree, None, constants, &mut Vec::new());
    if precompute::precompute(&mut tree, plan.options, constants) {
        Folder::fold_in_place(&mut tree, None, constants, &mut Vec::new());
    }
    prune::prune(&mut tree, plan);
    hoist::hoist(&mut tree);
    closures::expand(&mut tree, closures::Fusion::On);
    tree
}

/// Compiles one declaration or expression, with no change to the order in which it does things.
pub(super) fn declaration(mut tree: Node, constants: &Constants, options: &OptionTable) -> Function {
    closures::expand(&mut tree, closures::Fusion::Off);
    lower(&tree, Mode::Declaration, constants, options)
}
