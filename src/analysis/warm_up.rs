//! Turns a log's records into examples for a policy's learners.

use std::collections::BTreeMap;

use serde_json::value::to_raw_value;

use super::states::{Restored, StateReader};
use super::{LogRecord, Rewarder, countable};
use crate::data::document::JsonRef;
use crate::diagnostic::{Diagnostic, Error, abridge, count};
use crate::policy::Policy;
use crate::policy::history::Entry;
use crate::policy::learning::{Beliefs, Example, FitSettings, HalfLife, beliefs_of, digest, latest_examples};

pub(crate) struct WarmUp {
    policy: Policy,
    states: StateReader,
    rewarder: Option<Rewarder>,
    /// Each learner's settings and examples, by the ids of the options that lead to its policy.
    learners: BTreeMap<Vec<String>, (FitSettings, Vec<Example>)>,
    /// A digest of the records without an id.
    read_so_far: String,
    /// The records that it has learned from.
    pub used: usize,
    without_reward: usize,
    unreplayable: usize,
    /// The first logged choice that the policy has no option for.
    foreign: Option<String>,
}

/// Keeps the examples that a learner would remember.
fn trim(settings: FitSettings, examples: &mut Vec<Example>) {
    *examples = latest_examples((0..).zip(std::mem::take(examples)).collect(), settings.window).0;
}

impl WarmUp {
    pub fn new(policy: &Policy) -> Self {
        Self {
            policy: policy.clone(),
            states: StateReader::new(policy),
            rewarder: policy.has_rewards().then(|| Rewarder::new(policy)),
            learners: policy
                .learners()
                .into_iter()
                .map(|(path, settings)| (path, (settings, Vec::new())))
                .collect(),
            read_so_far: String::new(),
            used: 0,
            without_reward: 0,
            unreplayable: 0,
            foreign: None,
        }
    }

    /// An invalid record is an error, because skipping it could bias what is learned.
    pub fn take(&mut self, number: usize, record: &LogRecord<'_>) -> Result<(), Error> {
        let line = countable(record)?;
        if line.get("choice").is_none() {
            return Err(record.node().error("schema", "a record needs its `choice`").into());
        }
        let entry = self.entry(number, record)?;
        self.without_reward += usize::from(entry.all_attempts().iter().all(|it| it.reward.is_none()));
        let Some(beliefs) = self.beliefs(number, record, &entry)? else {
            self.unreplayable += 1;
            return Ok(());
        };
        if self.foreign.is_none() {
            self.foreign = entry.choice.clone().filter(|choice| self.policy.check_id(choice).is_err());
        }
        let id = self.identify(record.line);
        let taught = self.policy.examples(&id, &entry, &beliefs, 0);
        self.used += usize::from(taught.iter().any(|(_, example)| example.reward.is_some()));
        for (path, example) in taught {
            let Some((settings, examples)) = self.learners.get_mut(&path) else { continue };
            examples.push(example);
            if examples.len() > 2 * settings.window {
                trim(*settings, examples);
            }
        }
        Ok(())
    }

    /// A journal's ids are unique, and another system's may not be. A record without one is known by all the records
    /// up to it, since equal records in different logs are different outcomes.
    fn identify(&mut self, line: JsonRef<'_>) -> String {
        match line.at("id").label() {
            Some(id) if line.at("sequence").is_number() && line.get("policy").is_some() => id.into_owned(),
            Some(_) => digest(&line.to_text()),
            None => {
                self.read_so_far = digest(&format!("{}{}", self.read_so_far, line.to_text()));
                self.read_so_far.clone()
            }
        }
    }

    /// The record with its rewards, which the policy works out if the log has only outcomes.
    fn entry(&mut self, number: usize, record: &LogRecord<'_>) -> Result<Entry, Error> {
        let mut entry = Entry::from_line(record.line, number);
        // A record without a time comes before all others, unless that would have it forgotten at once.
        let ages =
            |(settings, _): &(FitSettings, _)| matches!(settings.half_life, Some(HalfLife::Seconds(_)));
        if record.line.at("time").is_null() && self.learners.values().any(ages) {
            entry.time = self.policy.world().now();
        }
        if entry.reward.is_some() && entry.outcome.is_none() {
            entry.outcome = to_raw_value(&()).ok();
        }
        let Some(rewarder) = self.rewarder.as_mut().filter(|_| record.line.at("reward").is_null()) else {
            return Ok(entry);
        };
        let (assessments, mut attempts) = (rewarder.assess(record, number)?, entry.all_attempts());
        attempts
            .iter_mut()
            .zip(assessments)
            .for_each(|(attempt, assessment)| attempt.reward = assessment.reward);
        Ok(entry.with_attempts(attempts))
    }

    /// The inputs and the scores that this policy has for the record's state. If that state was masked, those that the
    /// journal kept stand in. `None` if it kept none.
    fn beliefs(
        &mut self,
        number: usize,
        record: &LogRecord<'_>,
        entry: &Entry,
    ) -> Result<Option<Vec<Option<Beliefs>>>, Error> {
        match self.states.take(number, record, || entry.clone())? {
            Restored::State(state) => {
                let beliefs = self.policy.unlearned_beliefs(state, entry);
                Ok(Some(beliefs.map_err(|fault| fault.within(format_args!("on record {number}")))?))
            }
            Restored::Unreplayable => {
                let logged = beliefs_of(record.line).map_err(|error| record.node().annotate(error))?;
                Ok(logged.iter().any(Option::is_some).then_some(logged))
            }
            Restored::Invalid(error) => Err(error),
        }
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        let left_out = |records: usize, cause: &str| {
            (records > 0).then(|| format!("nothing was learned from {} {cause}", count(records, "record")))
        };
        let foreign = |id: &String| {
            format!("the log has choices that this policy has no option for, such as `{}`", abridge(id))
        };
        let all = [
            left_out(self.without_reward, "without a reward"),
            left_out(self.unreplayable, "whose inputs were masked or have expired"),
            self.foreign.as_ref().map(foreign),
        ];
        all.into_iter().flatten().map(|message| Diagnostic::warning("support", message)).collect()
    }

    /// The examples of the learner that these options lead to, in the order of their decisions.
    pub fn examples(&mut self, path: &[String]) -> &[Example] {
        let Some((settings, examples)) = self.learners.get_mut(path) else { return &[] };
        trim(*settings, examples);
        examples
    }
}
