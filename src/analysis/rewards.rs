//! Computes the reward of each outcome in a log, under a policy.

use std::sync::Arc;

use super::LogHistory;
use crate::data::document::Node;
use crate::diagnostic::{Diagnostic, Error};
use crate::engine::{Policies, Role};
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

    /// Computes the reward of the log's next record. A record without an outcome has none.
    pub fn assess(&mut self, record: &Node, number: usize) -> Result<Assessment, Error> {
        let line = record.json();
        let entry =
            Entry { reward: None, ..self.history.entry(line, number).map_err(|it| record.annotate(it))? };
        // The entry is stored without a reward, and the reward computed below is added to it afterwards.
        self.history.add(&entry)?;
        if entry.outcome.is_none() {
            return Ok(Assessment::default());
        }
        self.policy.check_outcome(&record.child("outcome"))?;
        let epoch = line["epoch"].as_u64().unwrap_or(0);
        let cutoff = Cutoff { epoch, decisions: entry.sequence, outcomes: entry.outcome_sequence };
        let cache = &mut self.history.cache;
        let views = cache.views((Role::Primary, Phase::Reward), (&entry).into(), cutoff, None)?;
        let assessment = self
            .policy
            .assess(&entry, views.heaps, line["rolled_back"] == true)
            .map_err(|it| record.annotate(it))?;
        if self.history.is_needed {
            cache
                .store
                .complete(entry.sequence, &serde_json::json!({"reward": assessment.reward}).to_string())?;
            cache.update(&Arc::new(Entry { reward: assessment.reward, ..entry }));
        }
        Ok(assessment)
    }
}
