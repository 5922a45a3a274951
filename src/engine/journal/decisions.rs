//! Writing a decision as a line of the log, and reading one back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::writer::JournalWriter;
use crate::data::document::json::{join_objects, to_text};
use crate::diagnostic::{Diagnostic, Error};
use crate::engine::deployment::{Arm, Policies, Role, Shadow};
use crate::engine::history::{History, HistoryCache, HistoryKey, Views};
use crate::engine::idempotency::{FirstRequest, fingerprint};
use crate::engine::masking::mask_key;
use crate::engine::replay::{self, Replay};
use crate::engine::request::Inputs;
use crate::engine::response::{Metadata, Response};
use crate::engine::store::{Range, Stored, parse};
use crate::policy::counters::{Counted, CounterValues, Sum};
use crate::policy::history::levels_of;
use crate::policy::learning::Beliefs;
use crate::policy::{Phase, Policy};

/// How many earlier versions of the policy stay compiled, for late outcomes and repeated requests.
const MOST_EARLIER_VERSIONS: usize = 4;

/// A decision that has just been made, and how it came about.
pub(in crate::engine) struct NewEntry<'a> {
    pub response: &'a Response<'a>,
    /// The decision's JSON, masked.
    pub decision: &'a str,
    pub role: Role,
    pub inputs: Inputs,
    /// The session, and the state without its masked fields.
    pub history_key: HistoryKey<'a>,
    pub history_from: Option<u64>,
    /// What it adds to counters, with the keys masked.
    pub counted: &'a [Counted],
    /// What it read from the learner, and then what each inner decision did.
    pub beliefs: &'a [Option<Beliefs>],
    /// The idempotency key.
    pub key: Option<&'a str>,
}

/// The start of a line of the log, which `state` and the keys of the decision follow. This is a stored format.
#[derive(Serialize)]
struct Line<'a> {
    id: &'a str,
    sequence: u64,
    name: &'a str,
    policy: &'a str,
    session: Option<&'a str>,
    time: f64,
    seed: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    rolled_back: bool,
    epoch: u64,
    /// The sequence number of the oldest decision in the history that it saw.
    #[serde(skip_serializing_if = "Option::is_none")]
    history_from: Option<u64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    masked: &'a [String],
    /// The hash of the candidate.
    #[serde(skip_serializing_if = "Option::is_none")]
    trial: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arm: Option<Arm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shadow: Option<&'a Shadow>,
    /// The values that it read.
    #[serde(skip_serializing_if = "CounterValues::is_empty")]
    counters: &'a CounterValues,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    counted: &'a [Counted],
    #[serde(skip_serializing_if = "Option::is_none")]
    learned: Option<&'a Beliefs>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    then_learned: &'a [Option<Beliefs>],
}

/// The key under which the store indexes the decision that has an idempotency key.
pub(super) fn index_key(idempotency_key: &str) -> String {
    format!("retry={idempotency_key}")
}

impl JournalWriter {
    /// The history that the next decision sees.
    pub fn history(&mut self, role: Role, key: HistoryKey<'_>) -> Stored<Views> {
        self.cache.views((role, Phase::Decision), key, self.status.cutoff(), None)
    }

    /// Stores a decision, and returns its id.
    pub fn append(&mut self, entry: &NewEntry<'_>) -> Result<String, Diagnostic> {
        let Response { metadata, decision, shadow, .. } = entry.response;
        let (deployment, sequence) = (&self.deployment, self.next_sequence());
        let (id, masking) = (format!("{:08x}-{sequence}", self.id_prefix), deployment.masking(entry.role));
        let line = Line {
            id: &id,
            sequence,
            name: deployment.name(),
            policy: &metadata.policy,
            session: entry.history_key.session,
            time: entry.inputs.time,
            seed: entry.inputs.draw.seed,
            rolled_back: metadata.rolled_back,
            epoch: self.status.epoch,
            history_from: entry.history_from,
            masked: &masking.pointers,
            trial: (shadow.is_some() || metadata.arm.is_some()).then(|| deployment.hash(Role::Candidate)),
            arm: metadata.arm,
            shadow: shadow.as_ref(),
            counters: decision.counters(),
            counted: entry.counted,
            learned: entry.beliefs.first().and_then(Option::as_ref),
            then_learned: entry.beliefs.get(1..).unwrap_or_default(),
        };
        let state = [r#"{"state":"#, entry.history_key.state.map_or("null", str::trim), "}"].concat();
        let text = join_objects(&[&to_text(&line), &state, entry.decision]);
        // Retention stops at the first decision that is recent enough, so a time in the future would
        // keep all the decisions after it.
        let retention_time = line.time.min(self.primary().world().now());
        self.cache.append((sequence, retention_time), entry.history_key, entry.key.map(index_key), &text)?;
        let deployment = Arc::clone(&self.deployment);
        let policies = [entry.role, Role::Primary].map(|role| deployment.policies.get(role));
        self.replace_amounts(policies, entry.inputs.time, &[], entry.counted)?;
        if entry.history_key.session.is_some() && deployment.has_discount {
            self.teach(&id, &parse(&text)?, entry.beliefs, 0)?;
        }
        (self.sequence, self.newest_time) = (sequence, Some(entry.inputs.time));
        Ok(id)
    }

    /// Takes `old` amounts out of the counters and puts `new` ones in, at the time of their decision. The
    /// first of the policies that declares a counter gives its period.
    pub(super) fn replace_amounts(
        &mut self,
        policies: [&Policy; 2],
        time: f64,
        old: &[Counted],
        new: &[Counted],
    ) -> Stored {
        let old = old.iter().map(|counted| (counted, Sum::of(-counted.amount)));
        for (counted, amount) in old.chain(new.iter().map(|counted| (counted, Sum::of(counted.amount)))) {
            if let Some(counter) = policies.iter().find_map(|policy| policy.counter(&counted.name)) {
                // A decision from before a mask was added has its key in the clear.
                let mut key = counted.key.clone();
                mask_key(&mut key, counter, &self.deployment.masking(Role::Primary).masks);
                self.counters(false).add(counter, &key, time, amount)?;
            }
        }
        Ok(())
    }

    /// The stored request that had this idempotency key, if there is one.
    pub fn first_request(&mut self, key: &str) -> Result<Option<FirstRequest>, Error> {
        let range = Range { key: Some(&index_key(key)), ..Range::all(self.deployment.name()) };
        let Some(row) = self.cache.store.latest(&range, 1)?.pop() else { return Ok(None) };
        let line: Json = parse(&row.line)?;
        let text = |key: &str| line[key].as_str().map(str::to_owned);
        Ok(Some(FirstRequest {
            fingerprint: fingerprint(line["session"].as_str(), &line["state"]),
            masks: replay::masks(&line),
            choices: levels_of((&line).into())
                .map(|it| it.at("choice").as_str().map(str::to_owned))
                .collect(),
            metadata: Metadata {
                id: text("id"),
                policy: text("policy").unwrap_or_default().into(),
                rolled_back: line["rolled_back"] == true,
                arm: Arm::deserialize(&line["arm"]).ok(),
            },
            replay: self.replay(&line)?,
        }))
    }

    pub(in crate::engine) fn replay_by_id(&mut self, id: &str) -> Result<Replay, Error> {
        let line = parse(&replay::find(&mut *self.cache.store, id)?)?;
        self.replay(&line)
    }

    /// Under the version of the policy that made the decision, which may not be the one that is served.
    fn replay(&mut self, line: &Json) -> Result<Replay, Error> {
        let policies = self.policies_of(line)?;
        self.with_policies(policies, |cache| Replay::of_stored(line, cache))
    }

    /// The policy that made a stored decision, with its baseline. `None` if that is the served primary.
    pub(super) fn policies_of(&mut self, line: &Json) -> Result<Option<Policies>, Error> {
        let hash = line["policy"].as_str().unwrap_or_default();
        if hash == self.deployment.hash(Role::Primary) {
            return Ok(None);
        }
        if hash == self.deployment.hash(Role::Candidate) {
            return Ok(Some(Policies::primary_only(self.deployment.policies.get(Role::Candidate))));
        }
        if let Some((_, policies)) = self.earlier_versions.iter().find(|(known, _)| known == hash) {
            return Ok(Some(policies.clone()));
        }
        let policies = Policies::new(&replay::stored_policy(&mut *self.cache.store, line)?)?;
        self.earlier_versions.drain(..self.earlier_versions.len().saturating_sub(MOST_EARLIER_VERSIONS - 1));
        self.earlier_versions.push((hash.to_owned(), policies.clone()));
        Ok(Some(policies))
    }

    /// Runs `work` with history laid out for other policies than the served ones, if any are given.
    pub(super) fn with_policies<T>(
        &mut self,
        policies: Option<Policies>,
        work: impl FnOnce(&mut HistoryCache) -> T,
    ) -> T {
        let served = policies.map(|policies| self.cache.replace_policies(policies));
        let result = work(&mut self.cache);
        served.map(|served| self.cache.replace_policies(served));
        result
    }
}
