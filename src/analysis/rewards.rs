//! Computes the reward of each outcome in a log, under a policy.

use super::LogRecord;
use super::history::LogHistory;
use crate::diagnostic::Error;
use crate::engine::{Policies, assess_attempts};
use crate::policy::history::{Cutoff, Entry};
use crate::policy::{Assessment, Phase, Policy};

pub(crate) struct Rewarder {
    policy: Policy,
    history: LogHistory,
}

impl Rewarder {
    pub fn new(policy: &Policy) -> Self {
        Self {
            policy: policy.clone(),
            history: LogHistory::new(Policies::primary_only(policy), Phase::Reward),
        }
    }

    /// Computes the reward of each attempt in the log's next record. A plain outcome is one attempt.
    pub fn assess(&mut self, record: &LogRecord<'_>, number: usize) -> Result<Vec<Assessment>, Error> {
        let (line, placed) = (record.line, |error| record.node().annotate(error));
        let (logged, entry) =
            (self.history.next_line(line, number).map_err(placed)?, Entry::from_line(line, number));
        let mut attempts = entry.all_attempts();
        // The entry is kept without its rewards and attempts, which are added once they have been worked out.
        let outcome = entry.outcome.filter(|outcome| outcome.get() != "null");
        let entry = Entry { outcome, reward: None, attempts: Vec::new(), ..entry };
        self.history.add(logged.key(), || entry.clone())?;
        if attempts.is_empty() {
            return Ok(Vec::new());
        }
        let node = record.node();
        let written =
            if line.at("attempts").is_array() { node.child("attempts").items() } else { vec![node.clone()] };
        written.iter().try_for_each(|attempt| self.policy.check_outcome(&attempt.child("outcome")))?;
        let epoch = line.at("epoch").as_u64().unwrap_or(0);
        let cutoff = Cutoff { epoch, decisions: entry.sequence, outcomes: entry.outcome_sequence };
        let then = (cutoff, line.at("rolled_back").is_true());
        let assessments =
            assess_attempts(&mut self.history, &entry, &mut attempts, 0, then).map_err(placed)?;
        self.history.update(entry.with_attempts(attempts));
        Ok(assessments)
    }
}
