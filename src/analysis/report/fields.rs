//! Counts the options that ran by each field of the state.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::counts::{Counts, count, update};
use crate::data::document::JsonRef;
use crate::diagnostic::abridge;

/// For each field's pointer, and each value or range of it, the options that ran.
pub(super) type ByField = BTreeMap<String, BTreeMap<String, Counts>>;

#[derive(Default)]
pub(super) struct FieldCounter {
    pub counts: ByField,
    /// The pointer of the field that is being counted.
    pointer: String,
    /// By the power of ten at which each starts.
    decades: HashMap<i32, Decade>,
}

/// The ranges from one power of ten to the next. Their edges are fixed, so one pass is enough.
struct Decade {
    edges: [f64; 4],
    names: [String; 3],
}

impl Decade {
    fn new(exponent: i32) -> Self {
        let edges: [f64; 4] =
            [1, 2, 5, 10].map(|step| format!("{step}e{exponent}").parse().unwrap_or_default());
        Self { edges, names: [0, 1, 2].map(|at| format!("{} to {}", edges[at], edges[at + 1])) }
    }
}

/// Names the range that a number lies in. The edges are at 1, 2, 5, 10, 20 and so on.
fn range_of(decades: &mut HashMap<i32, Decade>, number: f64) -> &str {
    if number <= 0.0 {
        return if number == 0.0 { "0" } else { "under 0" };
    }
    let exponent = number.log10().floor() as i32;
    let Decade { edges, names } = decades.entry(exponent).or_insert_with(|| Decade::new(exponent));
    &names[edges.iter().position(|edge| *edge > number).unwrap_or(3).max(1) - 1]
}

impl FieldCounter {
    pub fn take(&mut self, value: JsonRef<'_>, option: &str) {
        let abridged;
        let group = if let Some(text) = value.as_str() {
            abridged = abridge(text);
            &abridged
        } else if let Some(truth) = value.as_bool() {
            if truth { "true" } else { "false" }
        } else if let Some(number) = value.as_f64() {
            range_of(&mut self.decades, number)
        } else {
            let length = self.pointer.len();
            for (key, inner) in value.entries() {
                self.pointer.push('/');
                self.pointer.push_str(key);
                self.take(inner, option);
                self.pointer.truncate(length);
            }
            return;
        };
        update(&mut self.counts, &self.pointer, |groups| {
            update(groups, group, |counts| count(counts, option))
        });
    }
}

/// Returns a field's groups, with numeric ranges in ascending order.
pub(super) fn sorted_groups(groups: &BTreeMap<String, Counts>) -> Vec<(&String, &Counts)> {
    let start =
        |name: &str| name.split(' ').next().and_then(|it| it.parse().ok()).unwrap_or(f64::NEG_INFINITY);
    let mut groups: Vec<_> = groups.iter().collect();
    groups.sort_by(|left, right| start(left.0).total_cmp(&start(right.0)));
    groups
}
