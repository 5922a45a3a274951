//! A decision with every step that led to it, and its JSON form. `render` has the form for people.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::diagnostic::Diagnostic;
use crate::lang::runtime::{Change, Step};
use crate::policy::config::file::Combine;
use crate::policy::counters::CounterValues;
use crate::policy::learning::{Belief, Beliefs, Evidence};
use crate::policy::pipeline::beliefs::Detail;
use crate::policy::pipeline::decision::Decision;
use crate::policy::pipeline::evaluation as pipeline;
use crate::policy::pipeline::evaluation::ConditionTrace;
use crate::policy::pipeline::json::DecisionJson;
use crate::policy::{Flip, Loaded, State};

/// A decision, and how it came about. `Display` renders it for a person; it serializes as `explain --json`, without the
/// flips.
pub struct Explanation {
    pub(in crate::policy) policy: Arc<Loaded>,
    pub(in crate::policy) decision: Decision,
    pub(in crate::policy) steps: Vec<Step>,
    pub(in crate::policy) traces: Vec<ConditionTrace>,
    /// `None` unless flips were searched for.
    pub(in crate::policy) flips: Option<Vec<Flip>>,
    pub(in crate::policy) why_not: Option<WhyNot>,
    pub(in crate::policy) then: Option<Box<Self>>,
    /// What the `learned` step rests on.
    pub(in crate::policy) beliefs: Option<Beliefs>,
}

#[derive(JsonSchema, Serialize)]
pub(crate) struct WhyNot {
    pub option: String,
    /// In words, the most binding first.
    pub obstacles: Vec<String>,
    /// The changes of one field that would have it chosen.
    pub flips: Vec<Flip>,
}

impl Explanation {
    pub(in crate::policy) fn record(
        policy: &Arc<Loaded>,
        state: &State,
        with_traces: bool,
    ) -> Result<Self, Diagnostic> {
        let (mut decision, mut traces) = (Decision::default(), Vec::new());
        decision.eval.steps = Some(Vec::new());
        pipeline::decide(policy, state, &mut decision, with_traces.then_some(&mut traces), None)?;
        let steps = decision.eval.steps.take().unwrap_or_default();
        let inner = decision.inner_inputs(state)?;
        let then = inner.map(|(inner, state)| Self::record(&inner.0, &state, with_traces).map(Box::new));
        let then = then.transpose()?;
        let (policy, beliefs) = (Arc::clone(policy), decision.beliefs(state, Detail::Full));
        Ok(Self { policy, decision, steps, traces, flips: None, why_not: None, then, beliefs })
    }

    /// The explanation of [`Decision::then`].
    pub fn then(&self) -> Option<&Self> {
        self.then.as_deref()
    }

    /// The decision itself: the same that deciding without an explanation gives.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// The learner's belief about each option, by its position. Empty without a `learned` step.
    pub(in crate::policy) fn beliefs_by_option(&self) -> Vec<Option<&Belief>> {
        let ids = (0..self.decision.eval.standings.len()).map(|option| self.decision.id(option));
        self.beliefs.as_ref().map(|beliefs| beliefs.about(ids)).unwrap_or_default()
    }

    /// The eligible options that scored exactly what the choice did, if scores decided.
    pub(in crate::policy) fn tied(&self) -> Vec<usize> {
        let Decision { verdict, eval, .. } = &self.decision;
        let by_score = verdict.forced_by.is_none()
            && verdict.choice == verdict.leader
            && self.policy.select == crate::policy::config::file::Select::Best;
        let Some(choice) = verdict.choice.filter(|_| by_score) else { return Vec::new() };
        let is_tied = |it: &usize| {
            eval.standings[*it].is_eligible() && eval.standings[*it].score == eval.standings[choice].score
        };
        self.decision.order().iter().copied().skip(1).filter(is_tied).collect()
    }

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
            conditions: (self.traces.iter())
                .filter(|trace| trace.option.is_none_or(|option| rank(option).is_some()))
                .map(|trace| ConditionJson {
                    name: self.decision.name(trace.actor),
                    option: trace.option.and_then(rank),
                    fired: trace.held,
                    clause: trace.clause.as_deref(),
                })
                .collect(),
            counters: Some(self.decision.counters()).filter(|values| !values.is_empty()),
            flips: self.flips.as_deref(),
            why_not: self.why_not.as_ref(),
        }
    }

    /// Returns the rule or scorer that did most to put the choice ahead of `former`, an earlier decision's choice.
    /// `fired_then` names the rules that fired in that decision.
    pub(crate) fn responsible(&self, former: Option<&str>, fired_then: Option<&[&str]>) -> Option<String> {
        let Decision { verdict, eval, .. } = &self.decision;
        let former = self
            .decision
            .order()
            .iter()
            .copied()
            .find(|option| Some(self.decision.id(*option)) == former && Some(*option) != verdict.choice);
        if let Some(rule) = verdict.forced_by.or(former.and_then(|option| eval.standings[option].vetoed_by()))
        {
            return Some(self.decision.name(rule).to_owned());
        }
        let helpers = self.gains(verdict.choice, former);
        let is_new = |actor: &usize| {
            eval.fired.get(*actor) == Some(&true)
                && fired_then.is_some_and(|then| !then.contains(&self.decision.name(*actor)))
        };
        let newly_fired =
            helpers.iter().map(|(actor, _)| *actor).find(is_new).map(|actor| self.decision.name(actor));
        // Of the rules that no longer fire, the one that ran last is taken to have settled the earlier choice.
        let dropped = fired_then
            .into_iter()
            .flatten()
            .copied()
            .rfind(|name| self.decision.fired().all(|it| it != *name));
        newly_fired
            .or(dropped)
            .or(helpers.first().map(|(actor, _)| self.decision.name(*actor)))
            .map(str::to_owned)
    }

    /// Whether this `force` step made the choice.
    pub(in crate::policy) fn is_obeyed(&self, force: &Step) -> bool {
        let verdict = &self.decision.verdict;
        (verdict.forced_by, verdict.choice) == (Some(force.actor), Some(force.option))
    }
}

impl Serialize for Explanation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(serializer)
    }
}

impl std::fmt::Debug for Explanation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Explanation").field("decision", &self.decision).finish_non_exhaustive()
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
