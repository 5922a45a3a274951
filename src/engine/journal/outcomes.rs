//! Recording an outcome: its rewards, its amounts for counters, the alerts that it raises or clears, and rollback.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value as Json, json};

use super::recount::Recounted;
use super::report::OutcomeReport;
use super::rewards::assess_attempts;
use super::writer::JournalWriter;
use crate::data::document::json::{canonical, to_text};
use crate::data::document::{Document, Node, overlay};
use crate::diagnostic::{Diagnostic, Error};
use crate::engine::deployment::{Policies, Role};
use crate::engine::history::History;
use crate::engine::replay::find;
use crate::engine::store::{Stored, parse};
use crate::lang::runtime::Effect;
use crate::policy::counters::Counted;
use crate::policy::history::{Attempt, Cutoff, Entry, Superseded};
use crate::policy::learning::beliefs_of;
use crate::policy::{AlertResult, Assessment, Event, Phase, Policy};

const MOST_AMENDMENTS: usize = 100;

/// What came of recording an outcome.
#[derive(Debug, Default, Deserialize, JsonSchema, Serialize)]
#[schemars(rename = "Recorded")]
#[serde(default)]
#[non_exhaustive]
pub struct OutcomeRecord {
    /// The decision's id.
    pub id: String,
    /// The sum of the terms, over all attempts. `None` if the policy has none.
    pub reward: Option<f64>,
    /// Each `reward` declaration's value, summed over all attempts.
    pub terms: Map<String, Json>,
    /// Each `measure` declaration's value, for the last attempt.
    pub measures: Map<String, Json>,
    /// The alerts that it raised or cleared, and any switch to the baseline or back.
    pub alerts: Vec<Event>,
    /// What each attempt was worth. Empty unless the outcome was reported as attempts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<AttemptRecord>,
    /// The reward of each decision under `then`, the outermost first. One that chose nothing, or didn't run, has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub then_rewards: Vec<Option<f64>>,
    /// It had been recorded already, so nothing changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub duplicate: bool,
    /// For an amendment, the reward from before it.
    #[serde(skip)]
    pub(crate) replaced_reward: Option<f64>,
}

/// One option that was tried, and what that was worth.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AttemptRecord {
    /// The option's id.
    pub option: String,
    /// Its outcome, with any amendments.
    pub outcome: Json,
    /// The sum of the terms. `None` if the policy has none.
    pub reward: Option<f64>,
    /// Each `reward` declaration's value.
    pub terms: Map<String, Json>,
    /// Each `measure` declaration's value.
    pub measures: Map<String, Json>,
}

/// The keys that an outcome adds to its decision's line of the log. This is a stored format.
#[derive(Serialize)]
struct Completion<'a> {
    outcome: Option<&'a RawValue>,
    outcome_sequence: u64,
    reward: Option<f64>,
    terms: &'a Map<String, Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    used: Option<&'a str>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    measures: &'a Map<String, Json>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    alerts: Vec<Event>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    attempts: &'a [AttemptRecord],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    superseded: &'a [Superseded],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    then_rewards: &'a [Option<f64>],
    /// What the attempts add to counters, in place of the decision's `counted`.
    #[serde(skip_serializing_if = "Option::is_none")]
    recounted: Option<&'a [Counted]>,
}

/// A stored decision whose outcome is being recorded or amended.
struct Change {
    line: Json,
    /// As it is stored.
    earlier: OutcomeRecord,
    entry: Entry,
    attempts: Vec<Attempt>,
    /// The position of the first attempt that is new or has changed.
    first: usize,
    shows_attempts: bool,
}

fn json_of(outcome: Option<&RawValue>) -> Json {
    outcome.and_then(|outcome| parse(outcome.get()).ok()).unwrap_or_default()
}

fn is_same(left: Option<&RawValue>, right: Option<&RawValue>) -> bool {
    canonical(&json_of(left)) == canonical(&json_of(right))
}

impl JournalWriter {
    /// Unless the error is the store's, an outcome that is refused changes nothing, and others may follow it.
    pub(in crate::engine) fn record(&mut self, written: &Node) -> Result<OutcomeRecord, Error> {
        let (report, place) = (OutcomeReport::read(written)?, written.child("id"));
        let text = find(&mut *self.cache.store, &report.id).map_err(|error| place.annotate(error))?;
        let (id, line) = (&report.id, parse::<Json>(&text)?);
        if line["name"] != self.primary().name() {
            let message = format!("`{id}` is a decision of the policy {}", line["name"]);
            return Err(place.error("unknown-id", message).into());
        }
        if line["choice"].is_null() {
            return Err(place
                .error("conflict", format!("`{id}` chose no option, so it can have no outcome"))
                .into());
        }
        let mut entry: Entry = parse(&text)?;
        // An outcome that is JSON's null would read as none.
        entry.outcome = line.get("outcome").and_then(|outcome| to_raw_value(outcome).ok());
        let (earlier, attempts) = (parse::<OutcomeRecord>(&text)?, entry.all_attempts());
        let shows_attempts = report.has_attempts() || !entry.attempts.is_empty();
        let mut change = Change { line, earlier, entry, attempts, first: 0, shows_attempts };
        let is_new = match report.amend {
            Some(true) => self.amend(&mut change, &report, written)?,
            _ => self.complete(&mut change, &report, written)?,
        };
        if !is_new {
            return Ok(OutcomeRecord { duplicate: true, alerts: Vec::new(), ..change.earlier });
        }
        // After a fault, the cache holds an outcome that won't be stored.
        self.store_outcome(change).inspect_err(|_| self.cache.clear())
    }

    /// Gives the decision its first outcome. Returns false if it has this one already.
    fn complete(&self, change: &mut Change, report: &OutcomeReport, written: &Node) -> Result<bool, Error> {
        let given = report.attempts(written, self.primary(), &change.line)?;
        let Some(last) = change.attempts.len().checked_sub(1) else {
            (change.attempts, change.entry.outcome_sequence) = (given, self.next_sequence());
            return Ok(true);
        };
        // A retry of the first report may come after an amendment.
        let original = change.entry.superseded.first().map(|first| &*first.outcome);
        let repeats = |(position, (new, old)): (usize, (&Attempt, &Attempt))| {
            let is_original =
                position == last && original.is_some() && is_same(new.outcome.as_deref(), original);
            new.option == old.option
                && (is_original || is_same(new.outcome.as_deref(), old.outcome.as_deref()))
        };
        if given.len() == change.attempts.len() && given.iter().zip(&change.attempts).enumerate().all(repeats)
        {
            return Ok(false);
        }
        let place = written.child(if report.has_attempts() { "attempts" } else { "outcome" });
        let error = place.error("conflict", format!("`{}` already has a different outcome", report.id));
        Err(error.with_hint("the first one stands; `\"amend\": true` merges fields into it").into())
    }

    /// Merges fields into the last attempt's outcome. Returns false if that changes nothing.
    fn amend(&self, change: &mut Change, report: &OutcomeReport, written: &Node) -> Result<bool, Error> {
        let (fields, id) = (written.child("outcome"), &report.id);
        change.first = change.attempts.len().saturating_sub(1);
        let Some(last) = change.attempts.last_mut() else {
            let error = fields.error("conflict", format!("`{id}` has no outcome to amend yet"));
            return Err(error.with_hint("record its outcome first, without `amend`").into());
        };
        if report.used.as_ref().is_some_and(|used| *used != last.option) {
            let message =
                format!("an amendment can't change the option that ran, which was `{}`", last.option);
            return Err(written.child("used").error("conflict", message).into());
        }
        let mut merged = json_of(last.outcome.as_deref());
        overlay(&mut merged, fields.json());
        let outcome = to_raw_value(&merged).ok();
        if is_same(outcome.as_deref(), last.outcome.as_deref()) {
            return Ok(false);
        }
        self.primary().check_outcome(&Document::from_json("the amended outcome", merged).into())?;
        if change.entry.superseded.len() >= MOST_AMENDMENTS {
            let message = format!("an outcome can be amended at most {MOST_AMENDMENTS} times");
            return Err(fields.error("limit", message).into());
        }
        let outcome = std::mem::replace(&mut last.outcome, outcome).unwrap_or_default();
        change.entry.superseded.push(Superseded {
            until: self.next_sequence(),
            outcome,
            reward: last.reward,
            then_rewards: change.entry.then_rewards.clone(),
        });
        Ok(true)
    }

    /// After a fault, the store is as it was.
    fn store_outcome(&mut self, mut change: Change) -> Result<OutcomeRecord, Error> {
        let (beliefs, assessments) = (beliefs_of((&change.line).into())?, self.assess(&mut change)?);
        change.entry.then_rewards = self.assess_inner(&change)?;
        let recounted = self.recount(&change.line, &change.entry, &change.attempts)?;
        let results = self.count_and_run_alerts(&change, recounted.as_ref())?;
        let recounted = recounted.map(|it| Vec::from_iter(it.new.into_iter().filter(|it| it.amount != 0.0)));
        let Change { line, earlier, entry, attempts, first, shows_attempts } = change;

        let replaced_reward = (!entry.superseded.is_empty()).then(|| earlier.reward.unwrap_or(0.0));
        let kept = earlier.attempts.into_iter().take(first);
        let kept = kept.map(|it| Assessment { reward: it.reward, terms: it.terms, measures: it.measures });
        let assessments: Vec<Assessment> = kept.chain(assessments).collect();
        let Assessment { reward, terms, measures } = Assessment::total(&assessments);
        let attempt_record = |(attempt, Assessment { reward, terms, measures }): (&Attempt, Assessment)| {
            let (option, outcome) = (attempt.option.clone(), json_of(attempt.outcome.as_deref()));
            AttemptRecord { option, outcome, reward, terms, measures }
        };
        let records: Vec<_> =
            attempts.iter().zip(assessments).filter(|_| shows_attempts).map(attempt_record).collect();
        let entry = Arc::new(entry.with_attempts(attempts));
        let mut alerts = Vec::new();
        for results in &results {
            alerts.extend(self.apply_alerts(results, &entry)?);
        }
        let completion = Completion {
            outcome: entry.outcome.as_deref(),
            outcome_sequence: entry.outcome_sequence,
            reward,
            terms: &terms,
            used: entry.used.as_deref(),
            measures: &measures,
            alerts: [earlier.alerts, alerts.clone()].concat(),
            attempts: &records,
            superseded: &entry.superseded,
            then_rewards: &entry.then_rewards,
            recounted: recounted.as_deref(),
        };
        self.cache.store.complete(entry.sequence, &to_text(&completion))?;
        self.cache.update(&entry);
        let id = line["id"].as_str().unwrap_or_default().to_owned();
        self.teach(&id, &entry, &beliefs, first)?;
        self.sequence = self.next_sequence();
        Ok(OutcomeRecord {
            id,
            reward,
            terms,
            measures,
            alerts,
            attempts: records,
            then_rewards: entry.then_rewards.clone(),
            duplicate: false,
            replaced_reward,
        })
    }

    /// The served policy works the rewards out, unless it lacks an option that ran. Then the version that made
    /// the decision does, or else its baseline, so that no outcome is lost.
    fn assess(&mut self, change: &mut Change) -> Result<Vec<Assessment>, Error> {
        let can_assess = |policy: &Policy| change.attempts.iter().all(|it| policy.can_assess(&it.option));
        let mut policies = None;
        if !can_assess(self.primary()) {
            let version = self.policies_of(&change.line)?.unwrap_or_else(|| self.deployment.policies.clone());
            policies = version.all().find(|policy| can_assess(policy)).map(Policies::primary_only);
        }
        let then =
            (Cutoff { decisions: change.entry.sequence, ..self.status.cutoff() }, self.status.rolled_back);
        let Change { entry, attempts, first, .. } = change;
        Ok(self.with_policies(policies, |cache| assess_attempts(cache, entry, attempts, *first, then))?)
    }

    /// As in [`Self::assess`], the version that made the decision stands in for a served policy that can't assess it.
    fn assess_inner(
        &mut self,
        Change { line, entry, attempts, .. }: &Change,
    ) -> Result<Vec<Option<f64>>, Error> {
        if entry.then.is_none() {
            return Ok(Vec::new());
        }
        let mut policy = self.primary().clone();
        if !policy.can_assess_inner(entry) {
            let version = self.policies_of(line)?.unwrap_or_else(|| self.deployment.policies.clone());
            policy = version.all().find(|policy| policy.can_assess_inner(entry)).cloned().unwrap_or(policy);
        }
        policy.assess_inner(entry, attempts, self.status.rolled_back)
    }

    /// Alerts see the outcome's own amounts, so those are added first, and taken back if an alert faults.
    fn count_and_run_alerts(
        &mut self,
        change: &Change,
        recounted: Option<&Recounted>,
    ) -> Result<Vec<Vec<AlertResult>>, Diagnostic> {
        let Some(Recounted { policies, old, new }) = recounted else {
            return self.run_alerts(change, &change.entry);
        };
        self.replace_amounts(policies.each_ref(), change.entry.time, old, new)?;
        let entry = Entry { counters: self.counters_for_alerts(&change.entry, new)?, ..change.entry.clone() };
        let results = self.run_alerts(change, &entry);
        if results.is_err() {
            self.replace_amounts(policies.each_ref(), entry.time, new, old)?;
        }
        results
    }

    /// Runs the alerts once for each new attempt whose option the served policy has.
    fn run_alerts(&mut self, change: &Change, entry: &Entry) -> Result<Vec<Vec<AlertResult>>, Diagnostic> {
        let (policy, Change { attempts, first, .. }) = (self.primary().clone(), change);
        let run = |position: usize| {
            let so_far = Arc::new(entry.clone().with_attempts(attempts[..=position].to_vec()));
            let (key, cutoff) = ((&*so_far).into(), self.status.cutoff());
            let views = self.cache.views((Role::Primary, Phase::Alert), key, cutoff, Some(&so_far))?;
            policy.run_alerts(&so_far, views.heaps, self.status.rolled_back)
        };
        (*first..attempts.len())
            .filter(|position| policy.can_assess(&attempts[*position].option))
            .map(run)
            .collect()
    }

    fn apply_alerts(&mut self, results: &[AlertResult], entry: &Entry) -> Stored<Vec<Event>> {
        let mut events = Vec::new();
        for result in results {
            let session = entry.session.as_deref().filter(|_| result.is_by_session);
            let name = format!("alert {}", json!([self.primary().name(), result.name, session]));
            if self.cache.store.get(&name)?.is_some() != result.holds {
                self.cache.store.put(&name, result.holds.then_some("raised"))?;
                events.push(Event::new(if result.holds { "raised" } else { "cleared" }, result, session));
            }
        }
        let (effect, event) =
            if self.status.rolled_back { (Effect::Resume, "resume") } else { (Effect::Rollback, "rollback") };
        if let Some(result) =
            results.iter().find(|result| result.effects.iter().any(|(given, _)| *given == effect))
        {
            self.set_rolled_back(!self.status.rolled_back)?;
            events.push(Event::new(event, result, None));
        }
        Ok(events)
    }
}
