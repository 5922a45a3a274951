//! The keys of the policy file.

pub(super) mod explore;
pub(super) mod file;
pub(super) mod journal;
pub(super) mod learn;
pub(super) mod tunable;
