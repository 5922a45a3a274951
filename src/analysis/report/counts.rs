//! Maps of counts whose size is bounded, however many names a log has.

use std::collections::BTreeMap;

/// The number of options, fields or values of a field that are counted separately. The rest count as `OTHER`.
const MAX_NAMES: usize = 60;
const OTHER: &str = "(other)";

pub(super) type Counts = BTreeMap<String, u64>;

/// Changes the entry for `name`, or the entry for `OTHER` if the map is full.
#[inline]
pub(super) fn update<V: Default>(map: &mut BTreeMap<String, V>, name: &str, change: impl FnOnce(&mut V)) {
    change(match map.get_mut(name) {
        Some(known) => known,
        None => {
            let name = if map.len() < MAX_NAMES { name } else { OTHER };
            map.entry(name.to_owned()).or_default()
        }
    });
}

pub(super) fn count(counts: &mut Counts, name: &str) {
    update(counts, name, |count| *count += 1);
}
