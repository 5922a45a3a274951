//! The data of counters: their keys, their exact sums, and the values that a decision has read.
//!
//! `pipeline/counting.rs` runs their declarations, and the engine keeps their sums in its store.

mod key;
mod memory;
mod sum;
mod values;

pub(crate) use self::key::Key;
pub(in crate::policy) use self::memory::MemoryCounters;
pub(crate) use self::sum::Sum;
pub(crate) use self::values::{Counted, CounterSource, CounterValues};
