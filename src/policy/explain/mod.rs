//! Why a decision came out as it did, and what would change it.

pub(super) mod annotations;
#[cfg(feature = "cli")]
mod detail;
mod diagnosis;
pub(super) mod explanation;
pub(super) mod flips;
pub(super) mod json;
#[cfg(feature = "cli")]
mod limits;
mod render;
mod values;
mod why_not;
