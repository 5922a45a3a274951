//! The data of counters: their keys, their exact sums, and the values that a decision has read.
//!
//! `pipeline/readings.rs` and `pipeline/counting.rs` run their declarations, and the engine keeps their sums in its
//! store.

mod checks;
mod key;
mod keys;
mod memory;
mod series;
mod sum;
#[cfg(test)]
mod tests;
mod values;

pub(crate) use self::key::Key;
pub(crate) use self::keys::Keys;
pub(in crate::policy) use self::memory::MemoryCounters;
pub(crate) use self::series::Series;
pub(crate) use self::sum::Sum;
pub(crate) use self::values::{Counted, CounterSource, CounterValues, Query};
