//! Evaluates reward terms, measures and alerts after an outcome.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::decision::Decision;
use super::evaluation::Evaluation;
use crate::data::document::Node;
use crate::data::schema::report;
use crate::data::value::{EvalError, Heap, Kinds, Value};
use crate::diagnostic::{Diagnostic, Error};
use crate::lang::runtime::{DeclarationInfo, Declared, Effect, slot};
use crate::policy::history::Entry;
use crate::policy::{Phase, Policy, State};

/// The reward and the measures of an outcome.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Assessment {
    /// The sum of the terms; null for a policy that has none.
    pub reward: Option<f64>,
    pub terms: Map<String, Json>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub measures: Map<String, Json>,
}

/// The result of running one alert.
#[derive(Debug, Default)]
pub(crate) struct AlertResult {
    pub name: String,
    pub is_by_session: bool,
    pub holds: bool,
    /// Each effect, with its text.
    pub effects: Vec<(Effect, String)>,
}

impl Assessment {
    /// The assessment of a whole decision: the sums of its attempts' rewards and terms, and the last one's measures.
    pub fn total(attempts: &[Self]) -> Self {
        let mut terms = Map::new();
        for (name, term) in attempts.iter().flat_map(|attempt| &attempt.terms) {
            let sum = terms.get(name).and_then(Json::as_f64).unwrap_or(0.0) + term.as_f64().unwrap_or(0.0);
            terms.insert(name.clone(), sum.into());
        }
        let reward = attempts.iter().filter_map(|attempt| attempt.reward).reduce(|sum, reward| sum + reward);
        Self {
            reward,
            terms,
            measures: attempts.last().map(|last| last.measures.clone()).unwrap_or_default(),
        }
    }
}

impl AlertResult {
    /// Collects the results of alerts that have just run in `decision`.
    pub(in crate::policy) fn all(alerts: &[Declared], decision: &Decision) -> Vec<Self> {
        let result = |(actor, alert): (usize, &Declared)| Self {
            name: alert.info.name.clone(),
            is_by_session: alert.info.reads.overlaps(&["history", "session"]),
            holds: decision.eval.fired[actor],
            effects: (decision.eval.reasons.iter().filter(|reason| reason.actor == actor))
                .map(|reason| (reason.effect, decision.text(reason).to_string()))
                .collect(),
        };
        alerts.iter().enumerate().map(result).collect()
    }
}

/// Something that an alert did.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Event {
    /// The alert's name.
    pub name: String,
    /// `raised`, `cleared`, `rollback` or `resume`.
    pub event: String,
    /// The session, for an alert that reads `history.session`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// From `severity`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub severity: Option<String>,
    /// From `because`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// From `advise`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
}

impl Event {
    pub(crate) fn announce(&self, policy: &str) {
        let Self { name, event, session, severity, reason, advice } = self;
        tracing::warn!(policy, alert = name, event, session, severity, reason, advice, "alert");
    }

    pub(crate) fn new(event: &str, result: &AlertResult, session: Option<&str>) -> Self {
        let text_of = |wanted: Effect| {
            let texts =
                result.effects.iter().filter(|(effect, _)| *effect == wanted).map(|(_, text)| text.as_str());
            Some(texts.collect::<Vec<_>>().join("; ")).filter(|text| !text.is_empty())
        };
        let [severity, reason, advice] = [Effect::Severity, Effect::Because, Effect::Advise].map(text_of);
        Self {
            name: result.name.clone(),
            event: event.to_owned(),
            session: session.map(str::to_owned),
            severity,
            reason,
            advice,
        }
    }
}

impl Policy {
    pub(crate) fn check_outcome(&self, outcome: &Node) -> Result<(), Error> {
        let Some(schema) = &self.0.outcome else { return Ok(()) };
        let read = schema.read(outcome.json(), &mut Heap::default());
        read.map(drop).map_err(|violations| report(violations, "the outcome", outcome))
    }

    pub(crate) fn has_rewards(&self) -> bool {
        let extensions = &self.0.program.extensions;
        !(extensions.rewards.is_empty() && extensions.measures.is_empty())
    }

    /// The `reward` declarations, in the order of an assessment's terms.
    pub(crate) fn rewards(&self) -> impl Iterator<Item = &DeclarationInfo> {
        self.0.program.extensions.rewards.iter().map(|term| &term.info)
    }

    pub(crate) fn assess(
        &self,
        entry: &Entry,
        history: Vec<Arc<Heap>>,
        rolled_back: bool,
    ) -> Result<Assessment, Diagnostic> {
        let extensions = &self.0.program.extensions;
        let work = |evaluation: &mut Evaluation<'_>| {
            let mut figures = |all: &[Declared], kinds| -> Result<Map<String, Json>, Diagnostic> {
                all.iter()
                    .map(|formula| Ok((formula.info.name.clone(), evaluation.figure(formula, kinds)?)))
                    .collect()
            };
            Ok((
                figures(&extensions.rewards, Kinds::NUMBER)?,
                figures(&extensions.measures, Kinds::NUMBER | Kinds::BOOL | Kinds::UNIT)?,
            ))
        };
        let ((terms, measures), _) = self.evaluate_entry(entry, history, rolled_back, work)?;
        let reward = terms.values().filter_map(Json::as_f64).reduce(|sum, term| sum + term);
        if reward.is_some_and(|reward| !reward.is_finite()) {
            return Err(EvalError::other("the reward's terms add up to more than a float can hold").into());
        }
        Ok(Assessment { reward, terms, measures })
    }

    pub(crate) fn run_alerts(
        &self,
        entry: &Entry,
        history: Vec<Arc<Heap>>,
        rolled_back: bool,
    ) -> Result<Vec<AlertResult>, Diagnostic> {
        let alerts = &self.0.program.extensions.alerts;
        if alerts.is_empty() {
            return Ok(Vec::new());
        }
        let (_, decision) = self.evaluate_entry(entry, history, rolled_back, |evaluation| {
            alerts.iter().enumerate().try_for_each(|(actor, alert)| {
                evaluation.features_for(&alert.info.reads, 0..0)?;
                evaluation.apply(actor, alert, 0..1)
            })
        })?;
        Ok(AlertResult::all(alerts, &decision))
    }

    /// Runs `work` in an evaluation whose `state`, `decision` and `outcome` are those of the entry.
    fn evaluate_entry<T>(
        &self,
        entry: &Entry,
        history: Vec<Arc<Heap>>,
        rolled_back: bool,
        work: impl FnOnce(&mut Evaluation<'_>) -> Result<T, Diagnostic>,
    ) -> Result<(T, Decision), Diagnostic> {
        let (policy, layout) = (&self.0, &self.0.layout);
        let unfit = |what: &str| Diagnostic::error("schema", format!("{what} this policy"));
        let (mut state, mut rest) = (State::blank(entry.time), None);
        let reads_state =
            self.reads(Phase::Reward).overlaps(&["state"]) || self.reads(Phase::Alert).overlaps(&["state"]);
        state.fill(self, |heap| {
            let outcome = layout
                .outcome
                .read(entry.outcome.as_deref(), heap)
                .ok_or_else(|| unfit("the outcome doesn't fit"))?;
            let option =
                layout.option(entry, entry.used.as_deref(), heap).filter(|(id, _)| *id != Value::Unit);
            let id = entry.used.as_ref().or(entry.choice.as_ref()).map_or("null", String::as_str);
            rest = Some((outcome, option.ok_or_else(|| unfit(&format!("`{id}` is no option of")))?));
            let state =
                layout.state.read(entry.state.as_deref(), heap).or((!reads_state).then_some(Value::Unit));
            state.ok_or_else(|| unfit("the decision's state is missing, or doesn't fit"))
        })?;
        state.set_history(history);
        state.set_counters(Some(entry.counters.clone()));
        let (outcome, (choice, option)) = rest.unwrap_or_default();
        let mut decision = Decision::default();
        let mut evaluation = Evaluation::new(policy, &state, &mut decision, None);
        evaluation.begin();
        let confidence = entry.confidence.map_or(Value::Unit, Value::Float);
        let (outcome, rolled_back) =
            ((slot::OUTCOME, outcome), (slot::ROLLED_BACK, Value::Bool(rolled_back)));
        for (slot, value) in [
            (slot::CHOICE, choice),
            (slot::CHOSEN, option),
            (slot::CONFIDENCE, confidence),
            outcome,
            rolled_back,
        ] {
            evaluation.frame.slots[slot] = value;
        }
        let result = work(&mut evaluation)?;
        Ok((result, decision))
    }
}

impl Evaluation<'_> {
    fn figure(&mut self, formula: &Declared, kinds: Kinds) -> Result<Json, Diagnostic> {
        self.features_for(&formula.info.reads, 0..0)?;
        let value = self.output(formula)?;
        EvalError::unless(0, kinds, value).map_err(|error| formula.info.annotate(error.into()))?;
        Ok(match value {
            Value::Bool(truth) => truth.into(),
            // Adding 0 turns -0.0, as from a penalty of zero, into 0.0.
            _ => value.number().map(|number| number + 0.0).into(),
        })
    }
}
