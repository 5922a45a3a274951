//! Writing a deployment's decisions and outcomes to a store, one transaction at a time.

mod clock;
mod contention;
mod corrections;
mod decisions;
mod learning;
mod outcomes;
mod plan;
mod recount;
mod report;
mod rewards;
mod sharing;
mod writer;

pub(crate) use self::corrections::{Correction, CounterQuery};
pub(super) use self::corrections::{list_corrections, list_counters};
pub(super) use self::decisions::NewEntry;
pub use self::outcomes::{AttemptRecord, OutcomeRecord};
pub(crate) use self::plan::{Plan, Planned};
pub(crate) use self::report::OutcomeReport;
pub(crate) use self::rewards::assess_attempts;
pub(super) use self::writer::JournalWriter;
