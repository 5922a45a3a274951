//! The engine's public form for Rust programs.

use std::path::Path;

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::counters::CounterValue;
use super::deployment::Deployment;
use super::journal::{Correction, CounterQuery, OutcomeRecord};
use super::request::{Request, RequestContext, Workspace};
use super::service::Engine;
use super::store::Database;
use crate::data::document::{Document, json};
use crate::diagnostic::{Diagnostic, Error};
use crate::policy::{Decision, Policy, to_json};

/// A policy with a store: it gives rules their `history`, takes outcomes, raises alerts and rolls back.
///
/// Any number of journals, in any processes, may share one store.
pub struct Journal {
    policy: Policy,
    engine: Engine,
    work: Workspace,
}

/// A decision that went through a [`Journal`].
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DecisionRecord {
    /// What to record its outcome under. `None` if the store failed and the policy says only to warn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The hash of the policy's sources, params, profile and baseline.
    pub policy: String,
    /// The baseline made it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rolled_back: bool,
    /// The decision itself.
    #[serde(flatten)]
    pub decision: Decision,
}

impl Journal {
    /// Keeps decisions in a store, which is made on first use: a SQLite file's path, a `postgres://`
    /// URL, or `:memory:`.
    pub fn open(policy: &Policy, store: impl AsRef<Path>) -> Result<Self, Error> {
        Self::over(policy, Database::new(store.as_ref()))
    }

    /// Keeps decisions only while it lives, and by default only the newest 256 MB of them.
    pub fn in_memory(policy: &Policy) -> Result<Self, Error> {
        Self::over(policy, Database::in_memory())
    }

    pub(crate) fn over(policy: &Policy, database: Database) -> Result<Self, Error> {
        let engine = Engine::new(Deployment::new(policy)?, database);
        engine.connect()?;
        Ok(Self { policy: policy.clone(), engine, work: Workspace::default() })
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Decides with the history so far, and stores the decision before giving it.
    pub fn decide(
        &mut self,
        state: &(impl Serialize + ?Sized),
        context: &RequestContext,
    ) -> Result<DecisionRecord, Error> {
        self.decide_json(&to_json(state)?.to_string(), context)
    }

    /// The same for a state that is JSON text already.
    pub fn decide_json(&mut self, json: &str, context: &RequestContext) -> Result<DecisionRecord, Error> {
        json::check_size(json).map_err(|cause| Diagnostic::error("too-large", cause))?;
        let completed = self.engine.batch(|batch| {
            batch.decide(&Request::new(json, context), &mut self.work).map(|it| it.metadata.into_owned())
        });
        let metadata = completed?.value?;
        Ok(DecisionRecord {
            id: metadata.id,
            policy: metadata.policy.into_owned(),
            rolled_back: metadata.rolled_back,
            decision: std::mem::take(&mut self.work.decision),
        })
    }

    /// Takes the outcome of an earlier decision. The same outcome again changes nothing; another is an error.
    ///
    /// `used` is the option that ran, if it was a fallback and not the choice.
    pub fn record(
        &mut self,
        id: &str,
        outcome: &(impl Serialize + ?Sized),
        used: Option<&str>,
    ) -> Result<OutcomeRecord, Error> {
        self.report(json!({"id": id, "outcome": to_json(outcome)?, "used": used}))
    }

    /// Takes the options that were tried after a decision, in order, each with its outcome.
    pub fn record_attempts<'a>(
        &mut self,
        id: &str,
        attempts: impl IntoIterator<Item = (&'a str, impl Serialize)>,
    ) -> Result<OutcomeRecord, Error> {
        let attempt = |(option, outcome)| Ok(json!({"option": option, "outcome": to_json(&outcome)?}));
        let attempts = attempts.into_iter().map(attempt).collect::<Result<Vec<_>, Diagnostic>>()?;
        self.report(json!({"id": id, "attempts": attempts}))
    }

    /// Merges later fields, such as a rating, into the last outcome that was recorded for a decision.
    pub fn amend(&mut self, id: &str, fields: &(impl Serialize + ?Sized)) -> Result<OutcomeRecord, Error> {
        self.report(json!({"id": id, "amend": true, "outcome": to_json(fields)?}))
    }

    fn report(&mut self, report: Json) -> Result<OutcomeRecord, Error> {
        self.engine.transaction(|batch| batch.record(&Document::from_json("outcome", report).into()))?
    }

    /// The value of each counter's keys at a time, or else at the present. Keys whose value is 0 are left out.
    pub fn counters(&self, time: Option<f64>) -> Result<Vec<CounterValue>, Error> {
        self.engine.counters(&CounterQuery { time, ..CounterQuery::default() })
    }

    /// Sets the present value of one key of a counter, and journals the correction. Returns the value
    /// that it had. The key of a counter without `by` is `&()`.
    pub fn set_counter(
        &mut self,
        name: &str,
        key: &(impl Serialize + ?Sized),
        value: f64,
    ) -> Result<f64, Error> {
        let correction = Correction::new(name.to_owned(), to_json(key)?, value);
        Ok(self.engine.transaction(|batch| batch.correct(&correction))??.before.unwrap_or_default())
    }
}
