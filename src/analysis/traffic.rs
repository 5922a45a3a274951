//! Logged decisions, prepared for off-policy evaluation: each has a state, a choice, its probability and a
//! reward.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::reward_model::Features;
use super::sample::Sample;
use super::states::{Restored, StateReader};
use super::{LogRecord, Rewarder, SessionNumbers};
use crate::data::document::JsonRef;
use crate::diagnostic::{Diagnostic, Error, count};
use crate::policy::history::{Entry, label};
use crate::policy::{Assessment, Decision, Policy};

/// The fewest records that anything is fitted to.
pub(super) const MIN_RECORDS: usize = 40;
/// One cluster in this many is held out to validate a fit.
const HELD_OUT: usize = 4;
/// An interval needs at least two held-out clusters.
pub(super) const MIN_CLUSTERS: usize = 2 * HELD_OUT;

/// Counts of the records that can't be used in an estimate.
#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Skipped {
    pub without_reward: usize,
    /// Records whose inputs were masked or have expired.
    pub unreplayable: usize,
}

#[derive(Default)]
pub(crate) struct Traffic {
    pub(super) samples: Vec<Sample>,
    pub(super) features: Features,
    /// Assigns a number to each distinct choice in the log.
    pub(super) choices: HashMap<Option<String>, usize>,
    /// Assigns a number to each option that the log gives a probability for, even if it was never chosen.
    pub(super) options: HashMap<String, usize>,
    pub(super) skipped: Skipped,
}

/// Builds `Traffic` from a log's records.
pub(crate) struct TrafficReader {
    pub traffic: Traffic,
    states: StateReader,
    rewarder: Option<Rewarder>,
    sessions: SessionNumbers,
}

/// A policy's probability for each choice, by its number in the log. `None` is a choice that the log never
/// made.
pub(super) type Propensities = Vec<(Option<usize>, f64)>;

impl TrafficReader {
    pub fn new(policy: &Policy) -> Result<Self, Error> {
        let rewarder = policy.has_rewards().then(|| Rewarder::new(policy));
        Ok(Self {
            traffic: Traffic::default(),
            states: StateReader::new(policy),
            rewarder,
            sessions: SessionNumbers::default(),
        })
    }

    /// An invalid record is an error, because skipping it would bias the estimate.
    pub fn take(&mut self, number: usize, record: &LogRecord<'_>) -> Result<(), Error> {
        let line = record.json();
        super::countable(record)?;
        let probability = line["probability"]
            .as_f64()
            .filter(|it| *it > 0.0 && *it <= 1.0 && line.get("choice").is_some())
            .ok_or_else(|| {
                record.node().child("probability").error(
                    "schema",
                    "a record needs its `choice`, and the `probability` that it had: over 0, and up to 1",
                )
            })?;
        // The rewarder sees every record of a log without rewards, since it may need them as history.
        let assessed = self
            .rewarder
            .as_mut()
            .filter(|_| line["reward"].is_null())
            .map(|it| it.assess(record, number))
            .transpose()?;
        let reward =
            line["reward"].as_f64().or(assessed.and_then(|attempts| Assessment::total(&attempts).reward));
        let mut entry = Entry { reward, ..Entry::from_line(line, number) };
        if line.get("state").is_none() {
            entry.state = serde_json::value::to_raw_value(&json!({})).ok();
        }
        let (restored, traffic) = (self.states.take(number, record, || entry)?, &mut self.traffic);
        match (reward, restored) {
            (None, _) => traffic.skipped.without_reward += 1,
            (_, Restored::Unreplayable) => traffic.skipped.unreplayable += 1,
            (_, Restored::Invalid(error)) => return Err(error),
            (Some(reward), Restored::State(state)) => {
                let next = traffic.choices.len();
                let choice = *traffic.choices.entry(label(&line["choice"])).or_insert(next);
                traffic.features.add(line.get("state").unwrap_or(&Json::Null));
                let session = self.sessions.number(record.line);
                let chance = |belief: JsonRef<'_>| {
                    let (id, next) = (belief.at("id").as_str()?.to_owned(), traffic.options.len());
                    Some((*traffic.options.entry(id).or_insert(next), belief.at("probability").as_f64()?))
                };
                let chances = record.line.at("learned").at("options").items().filter_map(chance).collect();
                traffic.samples.push(Sample { number, state, session, choice, probability, reward, chances });
            }
        }
        Ok(())
    }
}

/// The samples in independent groups: one for each session, and one for each sample without a session.
pub(super) struct Clusters {
    /// The cluster of each sample, numbered from 0.
    pub of_sample: Vec<usize>,
    pub count: usize,
    /// Set if the log has too few sessions to group by, so that each sample was made a cluster of its own.
    pub warning: Option<String>,
}

impl Clusters {
    /// Whether any cluster has more than one sample.
    pub fn has_groups(&self) -> bool {
        self.count < self.of_sample.len()
    }

    /// Returns the positions of the held-out samples, and those of the samples to fit to.
    ///
    /// Whole clusters are held out, because a fit to part of a session would do too well on the rest.
    pub fn split(&self) -> (Vec<usize>, Vec<usize>) {
        // The clusters are shuffled because a log can be periodic. The seed is fixed so that a run can be repeated.
        let mut shuffled = Vec::from_iter(0..self.count);
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
        let mut is_held_out = vec![false; self.count];
        shuffled[..self.count / HELD_OUT].iter().for_each(|cluster| is_held_out[*cluster] = true);
        (0..self.of_sample.len()).partition(|position| is_held_out[self.of_sample[*position]])
    }
}

impl Traffic {
    /// Groups the samples by session, if that gives at least `least` clusters.
    pub(super) fn clusters(&self, least: usize) -> Clusters {
        let mut numbers = HashMap::new();
        let number = |(position, sample): (usize, &Sample)| {
            let (key, next) = (sample.session.ok_or(position), numbers.len());
            *numbers.entry(key).or_insert(next)
        };
        let of_sample = self.samples.iter().enumerate().map(number).collect();
        if numbers.len() >= least {
            return Clusters { of_sample, count: numbers.len(), warning: None };
        }
        let warning = format!(
            "the log has only {}, so records are treated as independent, and the result may not hold for other sessions",
            count(numbers.len(), "session")
        );
        let count = self.samples.len();
        Clusters { of_sample: (0..count).collect(), count, warning: Some(warning) }
    }

    /// Fails if there are fewer than `least` usable samples.
    pub(super) fn require_samples(&self, least: usize) -> Result<(), Diagnostic> {
        let Skipped { without_reward, unreplayable } = self.skipped;
        let message = format!(
            "the log has {} that can be used, and this needs {least}; {without_reward} have no reward, and {unreplayable} can't be replayed",
            count(self.samples.len(), "record")
        );
        if self.samples.len() >= least { Ok(()) } else { Err(Diagnostic::error("empty", message)) }
    }

    /// Decides the samples at these positions with a policy, and calls `take` with each position and its
    /// propensities.
    pub(super) fn each(
        &self,
        policy: &Policy,
        positions: &[usize],
        mut take: impl FnMut(usize, &Propensities),
    ) -> Result<(), Error> {
        // A sample has only the outermost choice, so a change to an inner policy would go unseen.
        if policy.is_nesting() {
            let message = "a reward can't be estimated for a policy whose options ask other policies";
            let hint = "try it as a candidate with `serve --candidate`, and use `compare`";
            return Err(Diagnostic::error("nesting", message).with_hint(hint).into());
        }
        let (mut decision, mut propensities) = (Decision::default(), Propensities::new());
        let by_id: foldhash::HashMap<Option<&str>, usize> =
            self.choices.iter().map(|(id, number)| (id.as_deref(), *number)).collect();
        for &position in positions {
            let Sample { state, number, .. } = &self.samples[position];
            policy
                .decide_into(state, &mut decision)
                .map_err(|error| error.map(|fault| fault.within(format_args!("on record {number}"))))?;
            propensities.clear();
            propensities.extend(
                decision.propensities().map(|(id, probability)| (by_id.get(&id).copied(), probability)),
            );
            take(position, &propensities);
        }
        Ok(())
    }
}
