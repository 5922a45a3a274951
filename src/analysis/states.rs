//! Restores the state of each record in a log, with the history that it had.

use super::LogRecord;
use super::history::LogHistory;
use crate::data::document::Part;
use crate::diagnostic::Error;
use crate::engine::Policies;
use crate::engine::replay::restore_logged;
use crate::policy::history::Entry;
use crate::policy::{Phase, Policy, State};

pub(super) struct StateReader {
    history: LogHistory,
    first_sequence: Option<u64>,
}

/// What became of one record's state.
pub(super) enum Restored {
    State(State),
    /// Something that the policy reads was masked or has expired.
    Unreplayable,
    Invalid(Error),
}

impl StateReader {
    pub fn new(policy: &Policy) -> Self {
        Self {
            history: LogHistory::new(Policies::primary_only(policy), Phase::Decision),
            first_sequence: None,
        }
    }

    /// Takes the log's next record, and the entry that later records see of it. One without a state has an empty one.
    pub fn take(
        &mut self,
        number: usize,
        record: &LogRecord<'_>,
        entry: impl FnOnce() -> Entry,
    ) -> Result<Restored, Error> {
        let mut logged =
            self.history.next_line(record.line, number).map_err(|error| record.node().annotate(error))?;
        if record.line.get("state").is_none() {
            logged.state = Some("{}".into());
        }
        let (first_sequence, mut state) =
            (*self.first_sequence.get_or_insert(logged.sequence), State::blank(0.0));
        let restored = restore_logged(&logged, first_sequence, &mut self.history, &mut state);
        self.history.add(logged.key(), entry)?;
        Ok(match restored {
            Ok(_) => Restored::State(state),
            Err(error) if error.code() == "unreplayable" => Restored::Unreplayable,
            Err(error) => {
                Restored::Invalid(error.map(|it| it.at(&record.node().child("state").span(Part::Value))))
            }
        })
    }
}
