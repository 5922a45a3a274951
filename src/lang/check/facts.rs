//! The facts that type narrowing tracks: which values are known to be present.

use crate::lang::runtime::Input;

/// A variable or an input, with any fields and indexes after it. Reading it twice gives the same value.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Path {
    Input(Input),
    Local(usize),
    Under(Box<Path>, Box<Path>),
}

/// The paths that are known to lead to a value other than `()`.
pub(super) type Facts = Vec<Path>;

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
