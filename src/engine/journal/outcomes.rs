//! Recording an outcome: its reward, the alerts that it raises or clears, and rollback.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use serde_json::{Map, Value as Json, json};

use super::writer::JournalWriter;
use crate::data::document::Node;
use crate::data::document::json::canonical;
use crate::diagnostic::{Diagnostic, Error, list};
use crate::engine::deployment::Role;
use crate::engine::replay::find;
use crate::engine::status::Status;
use crate::engine::store::{Stored, parse};
use crate::lang::runtime::Effect;
use crate::policy::history::{Cutoff, Entry};
use crate::policy::{AlertResult, Event, Phase};

/// What came of recording an outcome.
#[derive(Debug, Default, Deserialize, JsonSchema, Serialize)]
#[schemars(rename = "Recorded")]
#[serde(default)]
#[non_exhaustive]
pub struct OutcomeRecord {
    /// The decision's id.
    pub id: String,
    /// The sum of the terms. `None` if the policy has none.
    pub reward: Option<f64>,
    /// Each `reward` declaration's value.
    pub terms: Map<String, Json>,
    /// Each `measure` declaration's value.
    pub measures: Map<String, Json>,
    /// The alerts that it raised or cleared, and any switch to the baseline or back.
    pub alerts: Vec<Event>,
    /// It had been recorded already, so nothing changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub duplicate: bool,
}

impl JournalWriter {
    /// Unless the error is the store's, an outcome that is refused changes nothing, and others may follow it.
    pub(in crate::engine) fn record(&mut self, report: &Node) -> Result<OutcomeRecord, Error> {
        let (Some(id), Some(outcome)) = (report.json()["id"].as_str(), report.json().get("outcome")) else {
            return Err(report
                .error("schema", "an outcome is reported as `{\"id\": …, \"outcome\": …}`")
                .into());
        };
        let (policy, place) = (self.primary().clone(), report.child("id"));
        let line = find(&mut *self.cache.store, id).map_err(|error| place.annotate(error))?;
        let stored: Json = parse(&line)?;
        if stored["name"] != policy.name() {
            return Err(place
                .error("unknown-id", format!("`{id}` is a decision of the policy {}", stored["name"]))
                .into());
        }
        if stored["choice"].is_null() {
            return Err(place
                .error("conflict", format!("`{id}` chose no option, so it can have no outcome"))
                .into());
        }
        policy.check_outcome(&report.child("outcome"))?;
        let used = used(&report.child("used"), &stored)?;
        if let Some(earlier) = stored.get("outcome") {
            if canonical(earlier) != canonical(outcome) || stored["used"].as_str() != used.as_deref() {
                let message = format!("`{id}` already has a different outcome");
                return Err(report
                    .child("outcome")
                    .error("conflict", message)
                    .with_hint("the first one stands")
                    .into());
            }
            return Ok(OutcomeRecord { duplicate: true, alerts: Vec::new(), ..parse(&line)? });
        }
        let sequence = self.sequence + 1;
        let entry =
            Entry { outcome: to_raw_value(outcome).ok(), used, outcome_sequence: sequence, ..parse(&line)? };
        // After a fault, the cache holds an outcome that won't be stored.
        let (recorded, entry) = self.assess(id, entry).inspect_err(|_| self.cache.clear())?;
        let OutcomeRecord { reward, terms, measures, alerts, .. } = &recorded;
        let mut result =
            json!({"outcome": outcome, "outcome_sequence": sequence, "reward": reward, "terms": terms});
        let extras = [("used", json!(entry.used)), ("measures", json!(measures)), ("alerts", json!(alerts))];
        for (key, value) in
            extras.into_iter().filter(|(_, it)| ![json!(null), json!({}), json!([])].contains(it))
        {
            result[key] = value;
        }
        self.cache.store.complete(entry.sequence, &result.to_string())?;
        self.cache.update(&entry);
        self.sequence = sequence;
        Ok(recorded)
    }

    fn assess(&mut self, id: &str, entry: Entry) -> Result<(OutcomeRecord, Arc<Entry>), Diagnostic> {
        let (policy, rolled_back, entry) = (self.primary().clone(), self.status.rolled_back, Arc::new(entry));
        let then = Cutoff { decisions: entry.sequence, ..self.status.cutoff() };
        let views = self.cache.views((Role::Primary, Phase::Reward), (&*entry).into(), then, Some(&entry))?;
        let assessment = policy.assess(&entry, views.heaps, rolled_back)?;

        let entry = Arc::new(Entry { reward: assessment.reward, ..Entry::clone(&entry) });
        let views = self.cache.views(
            (Role::Primary, Phase::Alert),
            (&*entry).into(),
            self.status.cutoff(),
            Some(&entry),
        )?;
        let results = policy.run_alerts(&entry, views.heaps, rolled_back)?;
        let alerts = self.apply_alerts(&results, &entry)?;
        let (id, terms, measures) = (id.to_owned(), assessment.terms, assessment.measures);
        Ok((
            OutcomeRecord { id, reward: assessment.reward, terms, measures, alerts, duplicate: false },
            entry,
        ))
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
            self.status = Status { rolled_back: !self.status.rolled_back, epoch: entry.outcome_sequence };
            self.status.write(&mut *self.cache.store, self.deployment.name())?;
            events.push(Event::new(event, result, None));
        }
        Ok(events)
    }
}

/// The fallback that ran, if it wasn't the choice. It must have been eligible.
fn used(used: &Node, decision: &Json) -> Result<Option<String>, Diagnostic> {
    if used.json().is_null() || *used.json() == decision["choice"] {
        return Ok(None);
    }
    let ranking = decision["ranking"].as_array();
    let eligible = || {
        ranking
            .into_iter()
            .flatten()
            .filter(|it| it["vetoed_by"].is_null())
            .filter_map(|it| it["id"].as_str())
    };
    match used.json().as_str() {
        Some(id) if ranking.is_none() || eligible().any(|known| known == id) => Ok(Some(id.to_owned())),
        _ => Err(used
            .error("unknown-option", format!("{} wasn't an eligible option in this decision", used.json()))
            .with_hint(format!("it could be {}", list(eligible(), "or")))),
    }
}
