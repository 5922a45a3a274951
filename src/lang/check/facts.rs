//! The facts that type narrowing tracks: which values are known to be present, and which words a union's tag can't be.

use std::sync::Arc;

use crate::lang::runtime::Input;

/// A variable or an input, with any fields and indexes after it. Reading it twice gives the same value.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Path {
    Input(Input),
    Local(usize),
    Under(Box<Path>, Box<Path>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Fact {
    /// The path leads to a value other than `()`.
    Present(Path),
    /// The path, which ends in a field of a union, doesn't lead to this word. `None` stands for an absent field.
    ///
    /// A test for one word is kept as the words that it rules out, so that the facts which two branches share allow
    /// the variants of both.
    IsNot(Path, Option<Arc<str>>),
}

pub(super) type Facts = Vec<Fact>;

impl Fact {
    pub fn mentions(&self, local: usize) -> bool {
        let (Self::Present(path) | Self::IsNot(path, _)) = self;
        path.mentions(local)
    }
}

impl Path {
    pub fn mentions(&self, local: usize) -> bool {
        match self {
            Self::Under(base, key) => base.mentions(local) || key.mentions(local),
            _ => *self == Self::Local(local),
        }
    }
}

/// Returns the facts that are in both lists.
pub(super) fn intersection(mut left: Facts, right: Facts) -> Facts {
    left.retain(|fact| right.contains(fact));
    left
}
