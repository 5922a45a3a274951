//! Why a decision came out as it did, and what would change it.

pub(super) mod annotations;
mod diagnosis;
pub(super) mod explanation;
pub(super) mod flips;
pub(super) mod json;
mod render;
mod values;
mod why_not;
