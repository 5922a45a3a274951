//! Computes the reward of each outcome in a log, under a policy.

use std::sync::Arc;

use serde_json::json;

use super::LogHistory;
use crate::data::document::Node;
use crate::diagnostic::{Diagnostic, Error};
use crate::engine::{Policies, assess_attempts};
use crate::policy::history::{Cutoff, Entry};
use crate::policy::{Assessment, Phase, Policy};

pub(crate) struct Rewarder {
    policy: Policy,
    history: LogHistory,
}

impl Rewarder {
    pub fn new(policy: &Policy) -> Result<Self, Diagnostic> {
        let policies = Policies::primary_only(policy);
        let is_needed = policies.read_history(Phase::Reward);
        Ok(Self { policy: policy.clone(), history: LogHistory::new(policies, is_needed)? })
    }

    /// Computes the reward of each attempt in the log's next record. A plain outcome is one attempt.
    pub fn assess(&mut self, record: &Node, number: usize) -> Result<Vec<Assessment>, Error> {
        let line = record.json();
        let entry = self.history.entry(line, number).map_err(|it| record.annotate(it))?;
        let mut attempts = entry.all_attempts();
        // The entry is stored without its rewards and attempts, which are added once they have been worked out.
        let entry = Entry { reward: None, attempts: Vec::new(), ..entry };
        self.history.add(&entry)?;
        if attempts.is_empty() {
            return Ok(Vec::new());
        }
        let written =
            if line["attempts"].is_array() { record.child("attempts").items() } else { vec![record.clone()] };
        written.iter().try_for_each(|attempt| self.policy.check_outcome(&attempt.child("outcome")))?;
        let epoch = line["epoch"].as_u64().unwrap_or(0);
        let cutoff = Cutoff { epoch, decisions: entry.sequence, outcomes: entry.outcome_sequence };
        let (cache, then) = (&mut self.history.cache, (cutoff, line["rolled_back"] == true));
        let assessments =
            assess_attempts(cache, &entry, &mut attempts, 0, then).map_err(|it| record.annotate(it))?;
        if self.history.is_needed {
            let entry = entry.with_attempts(attempts);
            cache.store.complete(
                entry.sequence,
                &json!({"reward": entry.reward, "attempts": entry.attempts}).to_string(),
            )?;
            cache.update(&Arc::new(entry));
        }
        Ok(assessments)
    }
}
