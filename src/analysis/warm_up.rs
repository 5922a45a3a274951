//! Turns a log's records into examples for a policy's learners.

use std::collections::BTreeMap;

use serde_json::value::to_raw_value;

use super::history::LogHistory;
use super::{LogRecord, Rewarder, countable};
use crate::data::document::{JsonRef, Part};
use crate::diagnostic::{Diagnostic, Error, abridge, count};
use crate::engine::Policies;
use crate::engine::replay::restore_logged;
use crate::policy::history::Entry;
use crate::policy::learning::{Beliefs, Example, HalfLife, Memory, beliefs_of, digest, latest_examples};
use crate::policy::{Phase, Policy, State};

pub(crate) struct WarmUp {
    policy: Policy,
    history: LogHistory,
    rewarder: Option<Rewarder>,
    first_sequence: Option<u64>,
    /// Each learner's settings and examples, by the ids of the options that lead to its policy.
    learners: BTreeMap<Vec<String>, (Memory, Vec<Example>)>,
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
fn trim(memory: Memory, examples: &mut Vec<Example>) {
    *examples = latest_examples((0..).zip(std::mem::take(examples)).collect(), memory.window).0;
}

impl WarmUp {
    pub fn new(policy: &Policy) -> Self {
        Self {
            policy: policy.clone(),
            history: LogHistory::new(Policies::primary_only(policy), Phase::Decision),
            rewarder: policy.has_rewards().then(|| Rewarder::new(policy)),
            first_sequence: None,
            learners: policy
                .learners()
                .into_iter()
                .map(|(path, memory)| (path, (memory, Vec::new())))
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
            let Some((memory, examples)) = self.learners.get_mut(&path) else { continue };
            examples.push(example);
            if examples.len() > 2 * memory.window {
                trim(*memory, examples);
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
        let ages = |(memory, _): &(Memory, _)| matches!(memory.half_life, Some(HalfLife::Seconds(_)));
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
        let placed = |error: Diagnostic| record.node().annotate(error);
        let mut logged = self.history.next_line(record.line, number).map_err(placed)?;
        if record.line.get("state").is_none() {
            logged.state = Some("{}".into());
        }
        let (first_sequence, mut state) =
            (*self.first_sequence.get_or_insert(logged.sequence), State::blank(0.0));
        let restored = restore_logged(&logged, first_sequence, &mut self.history, &mut state);
        self.history.add(logged.key(), || entry.clone())?;
        let in_state = |error: Diagnostic| error.at(&record.node().child("state").span(Part::Value));
        match restored {
            Ok(_) => Ok(Some(
                self.policy
                    .unlearned_beliefs(state, entry)
                    .map_err(|it| it.within(format_args!("on record {number}")))?,
            )),
            Err(error) if error.code() != "unreplayable" => Err(error.map(in_state)),
            Err(_) => {
                Ok(Some(beliefs_of(record.line).map_err(placed)?)
                    .filter(|all| all.iter().any(Option::is_some)))
            }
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
        let Some((memory, examples)) = self.learners.get_mut(path) else { return &[] };
        trim(*memory, examples);
        examples
    }
}
