//! The JSON form of an explanation.

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::explanation::{Explanation, WhyNot};
use super::values::ValuesJson;
use crate::lang::runtime::{Change, Step};
use crate::policy::Flip;
use crate::policy::config::file::Combine;
use crate::policy::counters::CounterValues;
use crate::policy::learning::Evidence;
use crate::policy::pipeline::decision::Decision;
use crate::policy::pipeline::json::DecisionJson;

impl Explanation {
    pub(crate) fn json(&self) -> ExplanationJson<'_> {
        let Decision { verdict, eval, .. } = &self.decision;
        let mut ranks = vec![None; eval.standings.len()];
        self.decision.listed().iter().enumerate().for_each(|(rank, option)| ranks[*option] = Some(rank));
        // After a fault only the `on_error` option has a rank, and nothing that was recorded is dropped.
        let rank = |option: usize| ranks[option].or(self.decision.top().is_none().then_some(0));
        let beliefs = self.beliefs_by_option();
        let step = |step: &Step| {
            let belief = beliefs
                .get(step.option)
                .copied()
                .flatten()
                .filter(|_| step.actor == self.policy.learned_actor());
            let (kind, value, weight) = match step.change {
                Change::Scored { value, weight } => (StepKind::Scorer, Some(value), Some(weight)),
                Change::Added(amount) => (StepKind::Add, Some(amount), None),
                Change::Scaled(factor) => (StepKind::Scale, Some(factor), None),
                Change::Vetoed => (StepKind::Veto, None, None),
                Change::Forced(confidence) => (StepKind::Force, confidence, None),
            };
            let ignored = kind == StepKind::Force && !self.is_obeyed(step);
            Some(StepJson {
                name: self.decision.name(step.actor),
                kind,
                option: rank(step.option)?,
                value,
                weight,
                score: step.score,
                ignored,
                evidence: belief.map(|belief| EvidenceJson {
                    evidence: &belief.evidence,
                    all_outcomes: self.beliefs.as_ref().map_or(0, |beliefs| beliefs.outcomes),
                    spread: belief.spread,
                }),
            })
        };
        ExplanationJson {
            decision: self.decision.json_with(self.then().map(Self::json)),
            summary: self.summary(),
            combine: self.policy.combine,
            forced_by: verdict.forced_by.map(|rule| self.decision.name(rule)),
            tie: !self.tied().is_empty(),
            steps: self.steps.iter().filter_map(step).collect(),
            conditions: (self.recording.conditions.iter())
                .filter(|trace| trace.option.is_none_or(|option| rank(option).is_some()))
                .map(|trace| ConditionJson {
                    name: self.decision.name(trace.actor),
                    option: trace.option.and_then(rank),
                    fired: trace.held,
                    clause: trace.clause.as_deref(),
                })
                .collect(),
            counters: Some(self.decision.counters()).filter(|values| !values.is_empty()),
            values: self.values_json(&rank),
            flips: self.flips.as_deref(),
            why_not: self.why_not.as_ref(),
        }
    }
}

impl Serialize for Explanation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(serializer)
    }
}

/// A decision, with every step that led to it.
#[derive(JsonSchema, Serialize)]
#[schemars(title = "Outweigh explanation")]
pub(crate) struct ExplanationJson<'a> {
    #[serde(flatten)]
    decision: DecisionJson<'a, ExplanationJson<'a>>,
    /// What settled the choice, in words.
    summary: String,
    combine: Combine,
    /// The rule or review whose `force` made the choice.
    forced_by: Option<&'a str>,
    /// Another option scored the same, and the choice won by coming first.
    tie: bool,
    /// Each scorer's value and each effect, in order, for the options in `ranking`.
    steps: Vec<StepJson<'a>>,
    /// Each rule and review that ran; a per-option rule once for each option in `ranking`.
    conditions: Vec<ConditionJson<'a>>,
    /// The value that was read from each counter. One that is keyed by the option has a map from ids to
    /// values, which leaves out those that are 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    counters: Option<&'a CounterValues>,
    #[serde(flatten)]
    values: ValuesJson<'a>,
    /// The changes of one field that would alter the choice, the nearest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    flips: Option<&'a [Flip]>,
    /// What stands in the way of the option that `--why-not` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    why_not: Option<&'a WhyNot>,
}

#[derive(JsonSchema, Serialize)]
#[schemars(rename = "Step")]
struct StepJson<'a> {
    name: &'a str,
    kind: StepKind,
    /// An index into `ranking`.
    option: usize,
    /// A scorer's value, an amount, a factor, or the confidence of a force.
    value: Option<f64>,
    /// A scorer's weight.
    weight: Option<f64>,
    /// The option's score after this step.
    score: f64,
    /// A force that didn't make the choice: its option was vetoed, or another force came first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    ignored: bool,
    /// What the step called `learned` rests on.
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<EvidenceJson<'a>>,
}

#[derive(JsonSchema, Serialize)]
#[schemars(rename = "Evidence")]
struct EvidenceJson<'a> {
    #[serde(flatten)]
    evidence: &'a Evidence,
    /// How many outcomes the learner had of all options.
    all_outcomes: u64,
    /// The standard deviation of the step's value.
    spread: f32,
}

#[derive(Clone, Copy, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum StepKind {
    Scorer,
    Add,
    Scale,
    Veto,
    Force,
}

#[derive(JsonSchema, Serialize)]
#[schemars(rename = "Condition")]
struct ConditionJson<'a> {
    name: &'a str,
    /// An index into `ranking`, for a per-option rule.
    option: Option<usize>,
    fired: bool,
    /// The condition with its values if it held, or else the clause that failed. Null without a `when`.
    clause: Option<&'a str>,
}
