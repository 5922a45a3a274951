//! Deciding when a batch gets a shared transaction, which other replicas' batches may overlap, and what it claims.

use super::decisions::index_key;
use super::plan::{Plan, Planned};
use super::writer::JournalWriter;
use crate::engine::deployment::Role;
use crate::engine::history::HistoryKey;
use crate::engine::replay::sequence_in_id;
use crate::engine::store::{Claim, Stored};
use crate::policy::{HistoryView, Phase, Policy};

impl JournalWriter {
    /// Starts a shared transaction if that is likely to succeed. Returns the sequence number before those that it
    /// has reserved.
    pub(super) fn begin_shared(&mut self, plan: Plan<'_>) -> Stored<Option<u64>> {
        // A size is measured by a running total of bytes, which overlapping inserts would each leave short.
        let is_possible = self.cache.store.has_shared_transactions()
            && self.primary().journal_config().journal.keep_mb.is_none();
        let planned = (is_possible && self.contention.favours_sharing()).then(plan).flatten();
        let deployment = self.deployment.clone();
        let Some(claim) = planned.and_then(|planned| self.claim(deployment.name(), &planned)) else {
            return Ok(None);
        };
        let before = self.cache.store.begin_shared(&claim)?;
        match before {
            Some(before) => self.last_reserved = Some(before + claim.numbers),
            None => self.contention.note_conflict(),
        }
        Ok(before)
    }

    /// `None` if a request is sure to conflict. The store catches whatever else this doesn't foresee.
    fn claim<'a>(&self, policy: &'a str, planned: &[Planned<'_>]) -> Option<Claim<'a>> {
        let policies = &self.deployment.policies;
        let reads_all = |phase: Phase| {
            let is_read = |view: &HistoryView| view.is_all() && view.is_read[phase as usize];
            policies.all().flat_map(Policy::all_views).any(is_read)
        };
        let shares_decisions = !reads_all(Phase::Decision) && !self.deployment.has_discount;
        let shares_outcomes =
            !reads_all(Phase::Reward) && !reads_all(Phase::Alert) && !policies.all().any(Policy::learns);
        let mut claim =
            Claim { policy, keys: Vec::new(), decisions: Vec::new(), numbers: planned.len() as u64 };
        for request in planned {
            match request {
                Planned::Decision(request) if shares_decisions => {
                    let state = self.deployment.masking(Role::Primary).state(request.json()).ok().flatten();
                    let keys = self
                        .cache
                        .index_keys(HistoryKey { session: request.session(), state: state.as_deref() });
                    claim.keys.extend(keys.into_iter().filter(|key| !key.is_empty()));
                    claim.keys.extend(request.idempotency_key().as_deref().map(index_key));
                }
                Planned::Outcome(report) if shares_outcomes => {
                    claim.decisions.extend(report.json()["id"].as_str().and_then(sequence_in_id));
                }
                _ => return None,
            }
        }
        Some(claim)
    }
}
