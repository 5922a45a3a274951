//! Maps of counts whose size is bounded, however many names a log has.

use std::collections::BTreeMap;

/// The number of options, fields or values of a field that are counted separately. The rest count as `OTHER`.
const MAX_NAMES: usize = 60;
const OTHER: &str = "(other)";

/// Returns the entry for `name`, or the entry for `OTHER` if the map is full.
pub(super) fn bounded_entry<'a, V: Default>(map: &'a mut BTreeMap<String, V>, name: &str) -> &'a mut V {
    let name = if map.len() < MAX_NAMES || map.contains_key(name) { name } else { OTHER };
    map.entry(name.to_owned()).or_default()
}
