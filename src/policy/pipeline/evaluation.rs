//! One decision: features, options, scorers, rules, ranking, confidence, reviews, exploration, outputs.

use std::ops::Range;
use std::sync::Arc;

use super::decision::{Decision, Verdict};
use super::ranking;
use crate::data::value::{EvalError, Heaps, Kinds, Value};
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::{Counter, Declared, Force, Formula, Frame, Rule, ScoredOption, slot};
use crate::policy::config::file::{Combine, Select};
use crate::policy::counters::{CounterSource, CounterValues};
use crate::policy::{Loaded, State};

const MOST_OPTIONS: usize = 100_000;

type Step<T = ()> = Result<T, Diagnostic>;

/// The result of evaluating one rule's condition.
pub(in crate::policy) struct ConditionTrace {
    pub actor: usize,
    pub option: Option<usize>,
    pub held: bool,
    /// The condition with its values, or the clause of it that failed. `None` without a `when`.
    pub clause: Option<String>,
}

/// Makes a decision. If `traces` is given, each rule's condition is recorded there as it runs. Without a
/// `counter_source`, counters have the values that the state holds.
pub(in crate::policy) fn decide(
    policy: &Arc<Loaded>,
    state: &State,
    decision: &mut Decision,
    traces: Option<&mut Vec<ConditionTrace>>,
    counter_source: Option<&mut dyn CounterSource>,
) -> Step {
    let span = tracing::info_span!(
        "decide",
        policy = policy.name,
        choice = tracing::field::Empty,
        error = tracing::field::Empty
    );
    let _entered = span.enter();
    let mut evaluation = Evaluation::new(policy, state, decision, traces);
    evaluation.counter_source = counter_source.map(|source| source as _);
    let result = if state.fingerprint == Some(policy.state_fingerprint) {
        evaluation.all().or_else(|fault| evaluation.fall_back(fault))
    } else {
        Err(Diagnostic::error("schema", "this state was prepared for a policy with another state schema"))
    };
    if result.is_err() {
        evaluation.begin();
    }
    if !span.is_disabled() {
        span.record("choice", decision.choice());
        // Only the code is recorded, because a message can quote a masked field.
        span.record("error", result.as_ref().err().or(decision.error()).map(Diagnostic::code));
    }
    result
}

/// One run of a policy's declarations on a state.
pub(in crate::policy) struct Evaluation<'a> {
    pub policy: &'a Loaded,
    pub(super) state: &'a State,
    pub frame: Frame<'a>,
    pub verdict: &'a mut Verdict,
    traces: Option<&'a mut Vec<ConditionTrace>>,
    pub(super) counter_source: Option<&'a mut dyn CounterSource>,
    /// The values that counters have where there is no source.
    pub(super) recorded_counters: Option<&'a CounterValues>,
    /// Whether it is looking for the `on_error` choice, and so works features out only as they are needed.
    pub(super) is_recovering: bool,
}

impl<'a> Evaluation<'a> {
    #[inline(always)]
    pub fn new(
        policy: &'a Arc<Loaded>,
        state: &'a State,
        decision: &'a mut Decision,
        traces: Option<&'a mut Vec<ConditionTrace>>,
    ) -> Self {
        decision.bind(policy);
        let Decision { arena, slots, eval, verdict, .. } = decision;
        let heaps = Heaps { constants: &policy.constants, borrowed: &state.heaps, arena };
        let (frame, recorded_counters) = (Frame::new(heaps, slots, eval), state.counters.as_deref());
        Self {
            policy,
            state,
            frame,
            verdict,
            traces,
            counter_source: None,
            recorded_counters,
            is_recovering: false,
        }
    }

    fn all(&mut self) -> Step {
        let extensions = &self.policy.program.extensions;
        self.begin();
        if !self.verdict.counters.is_empty() {
            self.verdict.counters.0.clear();
        }
        extensions.plain_features.iter().try_for_each(|all| all.evaluate(&mut self.frame).map(drop))?;
        for (slot, feature) in
            extensions.other_features.iter().map(|position| &extensions.features[*position])
        {
            self.feature(*slot, feature)?;
        }
        extensions.offers.iter().try_for_each(|offer| self.offer(offer))?;
        for (row, feature) in &extensions.option_features {
            self.option_feature(*row, feature, 0..self.frame.eval.options.len())?;
        }
        self.score()?;
        self.apply_all(&self.policy.rules, &extensions.rules, extensions.scorers.len())?;
        self.rank();
        if self.verdict.choice.is_some() {
            self.review()?;
            if let (Some(explore), None) = (&self.policy.explore, self.verdict.forced_by) {
                self.explore(explore, self.state.draw);
            }
        }
        if !extensions.outputs.is_empty() {
            self.publish_choice();
        }
        if let Some(rank @ 1..) =
            self.verdict.order.iter().position(|option| Some(*option) == self.verdict.choice)
        {
            (0..rank).rev().for_each(|rank| self.verdict.order.swap(rank, rank + 1));
        }
        for output in &extensions.outputs {
            let value = self.output(output)?;
            self.verdict.outputs.push(value);
        }
        if extensions.offers.is_empty() { Ok(()) } else { Ok(self.keep_offered()?) }
    }

    /// Resets the decision, and puts the state in its slots.
    #[inline(always)]
    pub fn begin(&mut self) {
        let (frame, state) = (&mut self.frame, self.state);
        frame.heaps.arena.reset();
        frame.eval.reset(self.policy.combine.start());
        self.verdict.reset();
        self.traces.iter_mut().for_each(|traces| traces.clear());
        frame.option = 0;
        frame.set(slot::STATE, state.root);
        frame.set(slot::NOW, Value::Float(state.time));
        if let Some(slots) = frame.slots.get_mut(slot::FIELDS..slot::FIELDS + state.fields.len()) {
            slots.copy_from_slice(&state.fields);
            frame.eval.registers.load(slot::FIELDS, &state.registers);
        }
    }

    #[inline(always)]
    pub fn evaluate(&mut self, formula: &Declared<dyn Formula>) -> Step<Value> {
        formula.code.evaluate(&mut self.frame).map_err(|fault| formula.info.annotate(fault))
    }

    #[inline(always)]
    pub fn feature(&mut self, slot: usize, feature: &Declared<dyn Formula>) -> Step {
        if feature.info.keyword == Counter::KEYWORD {
            let values = self.read_counter(feature, 0..1)?;
            values.into_iter().for_each(|value| self.frame.set(slot, Value::Float(value)));
            return Ok(());
        }
        feature.code.fill(&mut self.frame, slot).map_err(|fault| feature.info.annotate(fault))
    }

    pub fn option_feature(
        &mut self,
        row: usize,
        feature: &Declared<dyn Formula>,
        options: Range<usize>,
    ) -> Step {
        let (rows, columns) =
            (self.policy.program.extensions.option_features.len(), self.frame.eval.options.len());
        self.frame.eval.features.resize(rows * columns, Value::Unit);
        if feature.info.keyword == Counter::KEYWORD {
            for (option, value) in options.clone().zip(self.read_counter(feature, options)?) {
                self.frame.eval.features[row * columns + option] = Value::Float(value);
            }
            return Ok(());
        }
        for option in options {
            self.frame.option = option;
            self.frame.eval.features[row * columns + option] = self.evaluate(feature)?;
        }
        Ok(())
    }

    pub fn offer(&mut self, offer: &Declared<dyn Formula>) -> Step {
        let offered = self.evaluate(offer)?;
        let Frame { heaps, eval, .. } = &mut self.frame;
        let name = heaps.constants.symbol(&offer.info.name).map_or(Value::Unit, Value::Symbol);
        let mut add = |heaps: &mut Heaps<'_>, map: Value| match map {
            Value::Unit => Ok(()),
            Value::Missing => Err(EvalError::operand(0, Kinds::MAP, map)),
            _ if eval.options.len() >= MOST_OPTIONS => {
                Err(EvalError::other(format!("there are over {MOST_OPTIONS} options")))
            }
            _ => {
                let option = eval.option_table.candidate(heaps, name, map)?;
                eval.options.push(ScoredOption { score: self.policy.combine.start(), ..option });
                Ok(())
            }
        };
        let added = match offered {
            Value::Array(items) => {
                (0..items.len()).try_for_each(|position| add(heaps, heaps.item(offered, position)))
            }
            _ => add(heaps, offered),
        };
        added.map_err(|error| offer.info.annotate(error.into()))
    }

    fn score(&mut self) -> Step {
        let scorers = self.policy.program.extensions.scorers.iter().zip(&self.policy.weights);
        for (actor, (scorer, &weight)) in scorers.enumerate().filter(|(_, (_, weight))| **weight != 0.0) {
            self.frame.eval.actor = actor;
            let scored = scorer.code.score_all(&mut self.frame, weight);
            scored.map_err(|fault| scorer.info.annotate(self.for_option(fault)))?;
        }
        Ok(())
    }

    /// Adds the current option's id to a fault's message.
    #[cold]
    pub fn for_option(&self, fault: Diagnostic) -> Diagnostic {
        let id = self.frame.eval.options[self.frame.option].id;
        fault.within(format_args!("for `{}`", self.frame.heaps.view().text(id)))
    }

    #[inline(never)]
    pub fn apply_to_all(&mut self, actor: usize, rule: &Declared<dyn Rule>) -> Step {
        self.apply(actor, rule, 0..if rule.info.is_per_option { self.frame.eval.options.len() } else { 1 })
    }

    #[cold]
    fn record_condition(&mut self, rule: &Declared<dyn Rule>, held: bool) {
        let (actor, option) = (self.frame.eval.actor, rule.info.is_per_option.then_some(self.frame.option));
        let clause = rule.code.trace(&mut self.frame);
        self.traces
            .iter_mut()
            .for_each(|traces| traces.push(ConditionTrace { actor, option, held, clause: clause.clone() }));
    }

    #[inline(always)]
    pub fn apply(&mut self, actor: usize, rule: &Declared<dyn Rule>, options: Range<usize>) -> Step {
        let is_per_option = rule.info.is_per_option;
        (self.frame.eval.actor, self.frame.eval.actor_is_per_option) = (actor, is_per_option);
        let mut fired = false;
        for option in options {
            self.frame.option = option;
            let held = rule.code.apply(&mut self.frame);
            let held = held.map_err(|fault| {
                rule.info.annotate(if is_per_option { self.for_option(fault) } else { fault })
            })?;
            if self.traces.is_some() {
                self.record_condition(rule, held);
            }
            fired |= held;
        }
        if fired {
            self.verdict.fired.push(actor);
        }
        Ok(())
    }

    /// Orders the options, and chooses: the first eligible force, or else the leader.
    fn rank(&mut self) {
        let (options, order) = (&self.frame.eval.options, &mut self.verdict.order);
        let is_eligible = |option: &usize| options[*option].vetoed_by.is_none();
        ranking::order(options, order);
        let leader = match self.policy.select {
            Select::Best => order.first().copied().filter(is_eligible),
            Select::First => (0..options.len()).find(is_eligible),
        };
        let runner_up = order.get(usize::from(order.first() == leader.as_ref())).copied().filter(is_eligible);
        let margin = leader
            .zip(runner_up)
            .map_or(f64::INFINITY, |(first, next)| options[first].score - options[next].score);
        let best = leader.map_or(Value::Unit, |leader| options[leader].id);
        self.frame.set(slot::BEST, best);
        self.frame.set(slot::MARGIN, Value::Float(margin));
        (self.verdict.leader, self.verdict.choice) = (leader, leader);
        self.obey_forces(0);
        self.frame.set(slot::FORCED, Value::Bool(self.verdict.forced_by.is_some()));
    }

    /// Chooses the target of the first force, from index `first` on, that names an eligible option.
    #[inline(always)]
    fn obey_forces(&mut self, first: usize) {
        let eval = &*self.frame.eval;
        let eligible =
            self.verdict.order.iter().copied().take_while(|it| eval.options[*it].vetoed_by.is_none());
        let obeyed = |force: &Force| {
            Some((*force, eligible.clone().find(|it| self.frame.reaches(force.target, *it))?))
        };
        if let Some((force, option)) = eval.forces[first..].iter().find_map(obeyed) {
            (self.verdict.choice, self.verdict.forced_by) = (Some(option), Some(force.actor));
            self.verdict.confidence = force.confidence.or(self.verdict.confidence);
        }
    }

    /// Computes the confidence and runs the reviews, once there is a choice.
    #[inline(always)]
    fn review(&mut self) -> Step {
        let extensions = &self.policy.program.extensions;
        if let (Some(formula), None) = (&extensions.confidence, self.verdict.confidence) {
            let value = self.evaluate(formula)?;
            let confidence = value.number().filter(|confidence| (0.0..=1.0).contains(confidence));
            self.verdict.confidence = Some(confidence.ok_or_else(|| {
                let shown =
                    value.number().map_or_else(|| value.kind().to_string(), |number| number.to_string());
                let error = EvalError::other(format!("it gives {shown}, and must give a number from 0 to 1"));
                formula.info.annotate(
                    Diagnostic::from(error).with_hint("`clamp(x, 0.0, 1.0)` keeps it within bounds"),
                )
            })?);
        }
        if self.verdict.forced_by.is_none() && !extensions.reviews.is_empty() {
            self.publish_choice();
            let first_force = self.frame.eval.forces.len();
            let first_review = extensions.scorers.len() + extensions.rules.len();
            self.apply_all(&self.policy.reviews, &extensions.reviews, first_review)?;
            self.obey_forces(first_force);
        }
        Ok(())
    }

    /// Fills the slots that scripts read as `decision`.
    #[inline(always)]
    pub fn publish_choice(&mut self) {
        let Verdict { choice, confidence, .. } = &*self.verdict;
        let chosen = choice.map(|choice| self.frame.eval.options[choice]);
        self.frame.set(slot::CHOICE, chosen.map_or(Value::Unit, |chosen| chosen.id));
        self.frame.slots[slot::CHOSEN] = chosen.map_or(Value::Unit, |chosen| chosen.record);
        self.frame.set(slot::CONFIDENCE, confidence.map_or(Value::Unit, Value::Float));
    }

    pub fn output(&mut self, output: &Declared<dyn Formula>) -> Step<Value> {
        let value = self.evaluate(output)?;
        exportable(&mut self.frame.heaps, value).map_err(|error| output.info.annotate(error.into()))
    }

    /// Copies offered options out of the state's heap, because the decision outlives the state.
    pub fn keep_offered(&mut self) -> Result<(), EvalError> {
        let Frame { heaps, eval, .. } = &mut self.frame;
        for (position, option) in eval.options.iter_mut().enumerate().skip(eval.option_table.listed.len()) {
            option.id = heaps.keep(option.id)?;
            if self.verdict.choice == Some(position) || eval.steps.is_some() {
                option.data = heaps.keep(option.data)?;
            }
        }
        Ok(())
    }
}

/// Checks that JSON can hold the value, and copies it out of borrowed heaps.
#[inline]
fn exportable(heaps: &mut Heaps<'_>, value: Value) -> Result<Value, EvalError> {
    EvalError::unless(0, Kinds::ANY, value)?;
    heaps.check_json(value)?;
    heaps.keep(value)
}

impl Combine {
    /// The score that every option starts with.
    pub fn start(self) -> f64 {
        if self == Self::Product { 1.0 } else { 0.0 }
    }
}
