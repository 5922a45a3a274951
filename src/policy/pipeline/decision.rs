//! A decision, and what can be read from it.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value as Json};

use super::estimates::Estimates;
use super::ranking;
use super::readings::Readings;
use crate::data::value::{Arena, Value, View};
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::{EvalState, Reason, Registers};
use crate::policy::Loaded;
use crate::policy::config::file::Combine;
use crate::policy::counters::CounterValues;

/// What a policy chose, and why. It serializes as `outweigh decide` prints it.
///
/// It also holds the buffers that deciding needs, so [`Policy::decide_into`](crate::policy::Policy::decide_into)
/// can reuse it.
#[derive(Default)]
pub struct Decision {
    pub(super) policy: Option<Arc<Loaded>>,
    pub(in crate::policy) arena: Arena,
    pub(in crate::policy) slots: Vec<Value>,
    pub(in crate::policy) eval: EvalState,
    pub(in crate::policy) verdict: Verdict,
    pub(in crate::policy) registers: Registers,
}

/// The result of a decision. Options are identified by their position in [`EvalState`], and rules by their actor
/// number.
#[derive(Default)]
pub(in crate::policy) struct Verdict {
    /// Whether the options have been ranked, which they aren't after a fault.
    pub is_ranked: bool,
    /// The order of all options, and that of the first `top`. Each is worked out when it is first asked for.
    orders: [OnceLock<Vec<usize>>; 2],
    /// What the scores alone would choose.
    pub leader: Option<usize>,
    pub choice: Option<usize>,
    pub forced_by: Option<usize>,
    pub confidence: Option<f64>,
    /// The probability of each option. Empty unless exploration drew the choice.
    pub probabilities: Vec<f64>,
    pub estimates: Estimates,
    pub outputs: Vec<Value>,
    /// The fault, if `on_error` made the choice.
    pub fault: Option<Diagnostic>,
    /// What was read from counters. `reset` keeps it, so that it outlasts a fault.
    pub counters: Readings,
    /// Whether the chosen option has asked a policy, whose decision is then in `inner`.
    pub has_inner: bool,
    /// `reset` keeps it for its buffers.
    pub inner: Option<Box<Decision>>,
}

impl Verdict {
    #[inline(always)]
    pub fn reset(&mut self) {
        (self.leader, self.choice, self.forced_by, self.confidence, self.fault) = Default::default();
        (self.is_ranked, self.has_inner) = (false, false);
        if self.orders.iter().any(|order| order.get().is_some()) {
            self.orders = Default::default();
        }
        self.probabilities.clear();
        self.estimates.options.clear();
        self.outputs.clear();
    }
}

/// An option's place in a [`Decision`].
#[derive(Clone, Copy, Debug, JsonSchema, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Ranked<'a> {
    /// The option's id.
    pub id: &'a str,
    /// Its score after every scorer and rule; where `on_error` chose it, the score that they start from.
    pub score: f64,
    /// The first rule that vetoed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vetoed_by: Option<&'a str>,
    /// The option's data, if the policy has `top`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Map<String, Json>>")]
    option: Option<Data<'a>>,
}

impl Ranked<'_> {
    /// The option's data. `None` unless the policy has `top`.
    pub fn option(&self) -> Option<Json> {
        self.option?.json()
    }
}

impl Decision {
    /// The chosen option's id. `None` if no option was eligible.
    #[inline]
    pub fn choice(&self) -> Option<&str> {
        self.verdict.choice.map(|choice| self.id(choice))
    }

    /// The chosen option's data.
    pub fn option(&self) -> Option<Json> {
        self.data(self.verdict.choice?).json()
    }

    /// The decision of the policy that the chosen option names as its `policy`. `None` for any other option.
    #[inline]
    pub fn then(&self) -> Option<&Self> {
        self.verdict.inner.as_deref().filter(|_| self.verdict.has_inner)
    }

    /// This decision, and then each one inside it.
    pub(crate) fn levels(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |decision| decision.then())
    }

    /// From 0 to 1. `None` unless the policy's `confidence` or a `force` gives one.
    #[inline]
    pub fn confidence(&self) -> Option<f64> {
        self.verdict.confidence
    }

    /// How likely this choice was: 1 unless the policy explores or learns. Options that share its id count together.
    pub fn probability(&self) -> f64 {
        self.propensities()
            .filter(|(id, _)| *id == self.choice())
            .map(|(_, chance)| chance)
            .sum::<f64>()
            .min(1.0)
    }

    /// Each choice that could have been made, and how likely it was.
    pub(crate) fn propensities(&self) -> impl Iterator<Item = (Option<&str>, f64)> {
        let probabilities = &self.verdict.probabilities;
        let drawn = probabilities.iter().enumerate().filter(|(_, chance)| **chance > 0.0);
        let certain = probabilities.is_empty().then(|| (self.choice(), 1.0));
        drawn.map(|(option, chance)| (Some(self.id(option)), *chance)).chain(certain)
    }

    /// The order to fall back in: the choice, the other eligible options by score, then vetoed ones.
    ///
    /// If the policy has `top`, only that many are listed.
    pub fn ranking(&self) -> impl Iterator<Item = Ranked<'_>> {
        self.ranked(self.listed())
    }

    /// Every option in order, whatever the policy's `top` is.
    pub(crate) fn full_ranking(&self) -> impl Iterator<Item = Ranked<'_>> {
        self.ranked(self.order())
    }

    fn ranked<'a>(&'a self, positions: &'a [usize]) -> impl Iterator<Item = Ranked<'a>> {
        let has_data = self.top().is_some();
        positions.iter().map(move |&position| {
            let option = self.eval.standings[position];
            Ranked {
                id: self.id(position),
                score: option.score,
                vetoed_by: option.vetoed_by().map(|rule| self.name(rule)),
                option: has_data.then(|| self.data(position)),
            }
        })
    }

    pub(in crate::policy) fn top(&self) -> Option<usize> {
        self.policy.as_ref()?.top
    }

    /// The positions of the options that `ranking` lists.
    pub(in crate::policy) fn listed(&self) -> &[usize] {
        match self.top() {
            Some(top) => self.verdict.orders[1].get_or_init(|| self.first_in_order(top)),
            None => self.order(),
        }
    }

    /// The positions of all the options, in the order to fall back in.
    pub(in crate::policy) fn order(&self) -> &[usize] {
        self.verdict.orders[0].get_or_init(|| self.first_in_order(usize::MAX))
    }

    fn first_in_order(&self, count: usize) -> Vec<usize> {
        let Verdict { is_ranked, choice, .. } = self.verdict;
        if is_ranked { ranking::order(&self.eval.standings, choice, count) } else { Vec::from_iter(choice) }
    }

    /// The actors whose conditions held, in the order in which they ran.
    pub(in crate::policy) fn fired_actors(&self) -> impl Iterator<Item = usize> + Clone {
        self.eval.fired.iter().enumerate().filter(|(_, has_fired)| **has_fired).map(|(actor, _)| actor)
    }

    /// The reasons, without those that a per-option rule gave for an option beyond `top`.
    pub(super) fn listed_reasons(&self) -> impl Iterator<Item = &Reason> {
        let listed: Option<HashSet<usize>> = self.top().map(|_| self.listed().iter().copied().collect());
        self.eval.reasons.iter().filter(move |reason| {
            reason.option.zip(listed.as_ref()).is_none_or(|(option, listed)| listed.contains(&option))
        })
    }

    /// The rules and reviews whose conditions held, in the order in which they ran.
    pub fn fired(&self) -> impl Iterator<Item = &str> {
        self.fired_actors().map(|rule| self.name(rule))
    }

    /// Each `because`: the rule's name, and the text. Those for options beyond the policy's `top` are left out.
    pub fn reasons(&self) -> impl Iterator<Item = (&str, String)> {
        self.listed_reasons().map(|reason| (self.name(reason.actor), self.text(reason).to_string()))
    }

    /// The value of the `output` with this name.
    pub fn output(&self, name: &str) -> Option<Json> {
        let (_, value) = self.outputs().find(|(output, _)| *output == name)?;
        serde_json::to_value(self.view()?.show(value)).ok()
    }

    /// The fault, if `on_error` made the choice.
    pub fn error(&self) -> Option<&Diagnostic> {
        self.verdict.fault.as_ref()
    }

    /// The values that it read from counters.
    pub(crate) fn counters(&self) -> &CounterValues {
        self.verdict.counters.by_name(self.policy.as_deref())
    }

    /// The policy that made it.
    pub(crate) fn policy(&self) -> Option<crate::policy::Policy> {
        self.policy.clone().map(crate::policy::Policy)
    }

    /// Prepares the buffers for a policy, unless they were last used for the same one.
    #[inline]
    pub(in crate::policy) fn bind(&mut self, policy: &Arc<Loaded>) {
        if !self.policy.as_ref().is_some_and(|bound| Arc::ptr_eq(bound, policy)) {
            self.rebind(policy);
        }
    }

    #[inline(never)]
    fn rebind(&mut self, policy: &Arc<Loaded>) {
        let (program, eval) = (&policy.program, &mut self.eval);
        self.policy = Some(Arc::clone(policy));
        self.verdict.counters = Readings::default();
        self.slots.resize(program.slots(), Value::Unit);
        eval.option_table = Arc::clone(&program.option_table);
        eval.multiplies = policy.combine == Combine::Product;
        eval.features_per_option = program.extensions.option_features.len();
        eval.features.resize(eval.feature_at(0, program.option_table.listed.len()), Value::Unit);
        eval.fired.resize(program.extensions.most_actors(), false);
    }

    #[inline]
    pub(in crate::policy) fn view(&self) -> Option<View<'_>> {
        Some(View { constants: &self.policy.as_ref()?.constants, arena: self.arena.heap(), borrowed: &[] })
    }

    #[inline]
    pub(in crate::policy) fn id(&self, option: usize) -> &str {
        match self.policy.as_ref().and_then(|policy| policy.listed.get(option)) {
            Some(listed) => &listed.id,
            None => self.view().map_or("", |view| view.text(self.eval.id(option))),
        }
    }

    pub(in crate::policy) fn name(&self, actor: usize) -> &str {
        self.policy.as_ref().map_or("", |policy| &policy.actor(actor).name)
    }

    pub(in crate::policy) fn outputs(&self) -> impl Iterator<Item = (&str, Value)> + Clone {
        let declared = self.policy.iter().flat_map(|policy| &policy.program.extensions.outputs);
        declared.map(|output| output.info.name.as_str()).zip(self.verdict.outputs.iter().copied())
    }

    pub(in crate::policy) fn data(&self, option: usize) -> Data<'_> {
        Data { decision: self, option }
    }

    pub(in crate::policy) fn text<'a>(&'a self, reason: &Reason) -> impl fmt::Display + use<'a> {
        let parts = &self.eval.reason_parts[reason.parts.clone()];
        fmt::from_fn(move |f| {
            self.view()
                .iter()
                .try_for_each(|view| parts.iter().try_for_each(|it| write!(f, "{}", view.show(*it))))
        })
    }
}

/// An option's fields other than its id, as they were listed or offered.
#[derive(Clone, Copy)]
pub(in crate::policy) struct Data<'a> {
    decision: &'a Decision,
    option: usize,
}

// It only reads the decision, so a panic can't leave that half changed.
impl UnwindSafe for Data<'_> {}
impl RefUnwindSafe for Data<'_> {}

impl Data<'_> {
    fn json(self) -> Option<Json> {
        serde_json::to_value(self).ok()
    }
}

impl PartialEq for Data<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

impl fmt::Debug for Data<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.json().unwrap_or_default())
    }
}

impl Serialize for Data<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { decision, option } = *self;
        match (decision.policy.as_ref().and_then(|policy| policy.listed.get(option)), decision.view()) {
            (None, Some(view)) => {
                let data = decision.eval.option(option).map_or(Value::Unit, |option| option.data);
                let fields = view.entries(data).filter(|(key, _)| *key != "id");
                serializer.collect_map(fields.map(|(key, value)| (key, view.show(value))))
            }
            (listed, _) => listed.map(|listed| &listed.data).serialize(serializer),
        }
    }
}
