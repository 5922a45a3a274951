//! Why a decision came out as it did, and what would change it.

pub(super) mod explanation;
pub(super) mod flips;
mod render;
mod why_not;
