//! Working out what a decision's attempts add to counters, in place of the decision's estimates.

use serde::Deserialize;
use serde_json::Value as Json;

use super::writer::JournalWriter;
use crate::diagnostic::Error;
use crate::engine::deployment::{Policies, Role};
use crate::engine::history::History;
use crate::engine::masking::mask_keys;
use crate::engine::replay::masks;
use crate::engine::store::{Stored, damaged, is_store_failure};
use crate::policy::counters::{Counted, CounterValues};
use crate::policy::history::{Attempt, Cutoff, Entry};
use crate::policy::{Earlier, Phase, Policy, Ran, State};

pub(super) struct Recounted {
    /// The policy that decided, and the primary, whose other counters count too.
    pub policies: [Policy; 2],
    pub old: Vec<Counted>,
    /// It has amounts of 0 too, for their keys.
    pub new: Vec<Counted>,
}

impl JournalWriter {
    /// The values that the decision read, with those that alerts read brought up to date.
    pub(super) fn counters_for_alerts(
        &mut self,
        entry: &Entry,
        counted: &[Counted],
    ) -> Stored<CounterValues> {
        let (policy, mut values) = (self.primary().clone(), entry.counters.clone());
        for Counted { name, key, .. } in counted {
            let is_read = policy.reads(Phase::Alert).overlaps(&["counters", name]);
            if let Some(counter) = policy.counter(name).filter(|it| is_read && !it.info.is_per_option) {
                values.0.insert(name.clone(), self.counters(true).latest(counter, key, entry.time)?.into());
            }
        }
        Ok(values)
    }

    /// `None` for a decision that was made without counters.
    ///
    /// The version of the policy that made the decision does this, since the served one may have other
    /// keys, or may lack the option. If that version needs code that this process doesn't have, the
    /// served one stands in for it.
    pub(super) fn recount(
        &mut self,
        line: &Json,
        entry: &Entry,
        attempts: &[Attempt],
    ) -> Result<Option<Recounted>, Error> {
        let Some(counted) = line.get("counted") else { return Ok(None) };
        let read = |json: &Json| Vec::<Counted>::deserialize(json).map_err(damaged);
        let (counted, old) = (read(counted)?, read(line.get("recounted").unwrap_or(counted))?);
        let version = match self.policies_of(line) {
            Err(error) if !is_store_failure(&error) => None,
            result => result?,
        };
        let role = if line["rolled_back"] == true { Role::Baseline } else { Role::Primary };
        let decider = version.as_ref().unwrap_or(&self.deployment.policies).get(role).clone();
        let served = (line["arm"] == "candidate").then_some(&self.deployment.policies);
        let primary = served.or(version.as_ref()).unwrap_or(&self.deployment.policies).primary.clone();

        let (masks, mut new) = (masks(line), Vec::new());
        for (policy, is_decider) in [(&decider, true), (&primary, false)] {
            // A counter that the decision didn't count has no estimate to replace.
            let is_wanted = |name: &str| {
                (is_decider || decider.counter(name).is_none()) && counted.iter().any(|it| it.name == name)
            };
            if !policy.counters().iter().any(|counter| is_wanted(&counter.info.name)) {
                continue;
            }
            let mut state = State::blank(entry.time);
            policy.read_masked(entry.state.as_deref(), &masks, &mut state)?;
            state.set_counters(Some(entry.counters.clone()));
            if policy.counters_read_history() {
                let before = entry.sequence - 1;
                let cutoff = Cutoff {
                    epoch: line["epoch"].as_u64().unwrap_or(0),
                    decisions: before,
                    outcomes: before,
                };
                let own = Some(Policies::primary_only(policy));
                let views = self.with_policies(own, |it| {
                    it.views((Role::Primary, Phase::Decision), entry.into(), cutoff, None)
                });
                state.set_history(views?.heaps);
            }
            for Attempt { option: id, outcome, .. } in attempts {
                let data = line.get("option").filter(|_| line["choice"] == *id);
                let ran = Ran { id, data, confidence: entry.confidence, outcome: outcome.as_deref() };
                let earlier = Earlier { masks: &masks, counted: &counted };
                let amounts = policy.count_for(&mut state, &ran, earlier, |it| is_wanted(&it.info.name))?;
                new.extend(mask_keys(amounts, policy, &masks));
            }
        }
        Ok(Some(Recounted { policies: [decider, primary], old, new }))
    }
}
