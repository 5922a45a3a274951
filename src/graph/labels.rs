//! Normalises and compares the labels of nodes.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::data::text as prose;
use crate::data::text::composed;

/// Edit distance takes quadratic time, so labels longer than this are never considered similar.
pub(super) const MAX_COMPARED_LENGTH: usize = 256;

/// Normalises a label for comparison: trims it, and folds letter case and character width.
pub(super) fn folded(label: &str) -> impl Iterator<Item = char> {
    let label = label.trim();
    let (plain, other) = match prose::usual_width(label) {
        Cow::Borrowed(_) => (label, Vec::new()),
        Cow::Owned(usual) => ("", composed(&usual).collect()),
    };
    // Going through upper case makes `ß` equal to `SS`, and a final sigma equal to an ordinary one.
    composed(plain).chain(other).flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

pub(super) fn is_same_label(left: &str, right: &str) -> bool {
    left == right || folded(left).eq(folded(right))
}

pub(super) fn label_hash(label: &str) -> u64 {
    let folded = if label.is_ascii() { label.trim().to_ascii_lowercase() } else { folded(label).collect() };
    FixedState::default().hash_one(folded)
}

/// Returns 1 minus the Levenshtein distance as a share of the longer text's length.
pub(super) fn similarity(left: &[char], right: &[char]) -> f64 {
    let longest = left.len().max(right.len()).max(1);
    (longest - strsim::generic_levenshtein::<Vec<char>, Vec<char>, _, _>(&left.to_vec(), &right.to_vec()))
        as f64
        / longest as f64
}
