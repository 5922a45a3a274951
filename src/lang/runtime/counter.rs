//! A counter's code, which the pipeline runs once there is a choice.

use super::{DeclarationInfo, Declared};
use crate::data::period::Period;
use crate::data::value::Kinds;

/// What a counter's key, or each item of one that is an array, may be.
pub(crate) const KEY_KINDS: Kinds = Kinds::TEXT.or(Kinds::INT).or(Kinds::BOOL);

/// For reading, a counter is also among the features, as a formula that gives its key.
pub(crate) struct Counter {
    /// Its `reads` are those of the key.
    pub info: DeclarationInfo,
    pub period: Period,
    /// Each item of a key that is written as an array, or else the whole key. Empty without `by`.
    pub key_parts: Vec<Declared>,
    /// What each of those parts may be.
    pub key_kinds: Vec<Kinds>,
    pub key_is_list: bool,
    /// The part of the amount before a final `??`, if that part reads the outcome.
    pub reported: Option<Declared>,
    /// It gives `()` if the `when` condition doesn't hold.
    pub amount: Declared,
}

impl Counter {
    pub const KEYWORD: &str = "counter";

    pub fn formulas(&self) -> impl Iterator<Item = &DeclarationInfo> + Clone {
        self.key_parts.iter().chain(&self.reported).chain([&self.amount]).map(|formula| &formula.info)
    }

    pub fn reads_option(&self) -> bool {
        self.formulas().any(|info| info.is_per_option || info.reads.overlaps(&["decision", "option"]))
    }
}
