//! Where a journal stands: its last sequence number, and whether a policy has rolled back.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::store::{Store, Stored, read_json};
use crate::policy::history::Cutoff;

const SEQUENCE: &str = "sequence";

/// The last number that was given to a decision or an outcome, of any policy in the store.
pub(crate) fn last_sequence(store: &mut dyn Store) -> Stored<u64> {
    read_json(store, SEQUENCE)
}

pub(super) fn set_last_sequence(store: &mut dyn Store, sequence: u64) -> Stored {
    store.put(SEQUENCE, Some(&sequence.to_string()))
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Status {
    pub rolled_back: bool,
    /// The sequence number of the outcome or the command that last caused a rollback or a resumption.
    pub epoch: u64,
}

impl Status {
    pub fn read(store: &mut dyn Store, policy: &str) -> Stored<Self> {
        read_json(store, &format!("status {policy}"))
    }

    pub(super) fn write(self, store: &mut dyn Store, policy: &str) -> Stored {
        store.put(&format!("status {policy}"), Some(&json!(self).to_string()))
    }

    /// The cutoff at which history shows everything so far.
    pub(super) fn cutoff(self) -> Cutoff {
        Cutoff { epoch: self.epoch, decisions: u64::MAX, outcomes: u64::MAX }
    }
}
