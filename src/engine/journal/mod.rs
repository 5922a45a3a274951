//! Writing a deployment's decisions and outcomes to a store, one transaction at a time.

mod decisions;
mod outcomes;
mod writer;

pub(super) use self::decisions::NewEntry;
pub use self::outcomes::OutcomeRecord;
pub(super) use self::writer::JournalWriter;
