//! The output of the type checker, and the input of the back ends.

use super::Node;
use crate::diagnostic::Span;
use crate::lang::runtime::{Reads, Vetoes};

/// A declaration after type checking.
pub(in crate::lang) struct Checked {
    /// The position in `Module::declarations`.
    pub index: usize,
    pub condition: Option<Node>,
    pub body: Node,
    pub locals: usize,
    pub reads: Reads,
    pub vetoes: Vetoes,
    /// The first construct that only the interpreter can run, if any.
    pub foreign: Option<(String, Span)>,
    /// Whether the declaration has no errors, so that code can be generated for it.
    pub is_sound: bool,
}

impl Checked {
    pub fn is_per_option(&self) -> bool {
        self.reads.overlaps(&["option"])
    }
}
