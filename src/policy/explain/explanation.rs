//! A decision with every step that led to it. `render` has its form for people, and `json` that for programs.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::diagnostic::Diagnostic;
use crate::lang::runtime::Step;
use crate::policy::learning::{Belief, Beliefs};
use crate::policy::pipeline::beliefs::Detail;
use crate::policy::pipeline::decision::Decision;
use crate::policy::pipeline::evaluation as pipeline;
use crate::policy::pipeline::recording::Recording;
use crate::policy::{Flip, Loaded, State};

/// A decision, and how it came about. `Display` renders it for a person; it serializes as `explain --json`, without the
/// flips.
pub struct Explanation {
    pub(in crate::policy) policy: Arc<Loaded>,
    pub(in crate::policy) decision: Decision,
    pub(in crate::policy) steps: Vec<Step>,
    pub(in crate::policy) recording: Recording,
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
        let (explanation, result) = Self::attempt(policy, state, with_traces);
        result.map(|()| explanation)
    }

    /// Like [`Self::record`], but after a fault it also returns what had been recorded, with an empty decision.
    pub(in crate::policy) fn attempt(
        policy: &Arc<Loaded>,
        state: &State,
        with_traces: bool,
    ) -> (Self, Result<(), Diagnostic>) {
        let (mut decision, mut recording) = (Decision::default(), Recording::default());
        decision.eval.steps = Some(Vec::new());
        let result =
            pipeline::decide(policy, state, &mut decision, with_traces.then_some(&mut recording), None);
        let steps = decision.eval.steps.take().unwrap_or_default();
        // After a fault, the inner policy that was asked may be the one that failed.
        let asked = if result.is_ok() { decision.verdict.choice } else { recording.choice };
        let inner = asked.and_then(|option| policy.listed.get(option).zip(policy.inner.get(&option)));
        let inner = inner.and_then(|(option, inner)| {
            Some(Self::attempt(&inner.0, &state.for_inner(&option.id, inner).ok()?, with_traces))
        });
        let (then, inner_result) =
            inner.map_or((None, Ok(())), |(then, result)| (Some(Box::new(then)), result));
        let beliefs = result.is_ok().then(|| decision.beliefs(state, Detail::Full)).flatten();
        let policy = Arc::clone(policy);
        let explanation =
            Self { policy, decision, steps, recording, flips: None, why_not: None, then, beliefs };
        (explanation, result.and(inner_result))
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

impl std::fmt::Debug for Explanation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Explanation").field("decision", &self.decision).finish_non_exhaustive()
    }
}
