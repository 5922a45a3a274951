//! One decision, declaration by declaration: features, options, scorers, the learned step, rules, ranking,
//! confidence, reviews, exploration, outputs.
//!
//! This is how a decision is explained, and how its faults are worded. Otherwise `compiled.rs` makes it, with the
//! same steps for everything that isn't a declaration.

use std::ops::Range;
use std::sync::Arc;

use super::decision::{Decision, Verdict};
use super::readings::Origin;
use super::recording::{ConditionTrace, Recording};
use super::{Step, ranking};
use crate::data::value::{EvalError, Heaps, Kinds, Value};
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::{Change, Counter, Declared, Frame, Registers, slot};
use crate::policy::config::file::Select;
use crate::policy::counters::{CounterSource, CounterValues};
use crate::policy::{Loaded, State};

const MOST_OPTIONS: usize = 100_000;

/// Makes a decision. If `recording` is given, each declaration is recorded there as it runs. Without a
/// `counter_source`, counters have the values that the state holds.
#[inline]
pub(in crate::policy) fn decide(
    policy: &Arc<Loaded>,
    state: &State,
    decision: &mut Decision,
    recording: Option<&mut Recording>,
    counter_source: Option<&mut dyn CounterSource>,
) -> Step {
    // Even a span that is disabled takes a good part of a small decision's time.
    if tracing::level_filters::LevelFilter::current() < tracing::Level::INFO {
        return decide_untraced(policy, state, decision, recording, counter_source);
    }
    let span = tracing::info_span!(
        "decide",
        policy = policy.name,
        choice = tracing::field::Empty,
        error = tracing::field::Empty
    );
    let result = span.in_scope(|| decide_untraced(policy, state, decision, recording, counter_source));
    if !span.is_disabled() {
        span.record("choice", decision.choice());
        // Only the code is recorded, because a message can quote a masked field.
        span.record("error", result.as_ref().err().or(decision.error()).map(Diagnostic::code));
    }
    result
}

fn decide_untraced(
    policy: &Arc<Loaded>,
    state: &State,
    decision: &mut Decision,
    recording: Option<&mut Recording>,
    counter_source: Option<&mut dyn CounterSource>,
) -> Step {
    let mut evaluation = Evaluation::new(policy, state, decision, recording);
    evaluation.counter_source = counter_source.map(|source| source as _);
    evaluation.verdict.counters.clear();
    let result = match &policy.program.pipeline {
        _ if state.fingerprint != Some(policy.state_fingerprint) => {
            evaluation.begin();
            return Err(Diagnostic::error(
                "schema",
                "this state was prepared for a policy with another state schema",
            ));
        }
        Some(pipeline) if evaluation.frame.eval.steps.is_none() => evaluation.compiled(pipeline),
        _ => evaluation
            .all()
            .inspect_err(|fault| evaluation.recording.iter_mut().for_each(|it| it.note(fault))),
    };
    if !policy.inner.is_empty() {
        return evaluation.finish_nesting(result);
    }
    result.or_else(|fault| evaluation.fall_back(fault).inspect_err(|_| evaluation.begin()))
}

/// One run of a policy's declarations on a state.
pub(in crate::policy) struct Evaluation<'a> {
    pub policy: &'a Loaded,
    pub(super) state: &'a State,
    pub frame: Frame<'a>,
    pub verdict: &'a mut Verdict,
    /// Those of the compiled pipeline, until it takes them.
    pub(super) registers: Option<&'a mut Registers>,
    recording: Option<&'a mut Recording>,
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
        recording: Option<&'a mut Recording>,
    ) -> Self {
        decision.bind(policy);
        let Decision { arena, slots, eval, verdict, registers, .. } = decision;
        let heaps = Heaps { constants: &policy.constants, borrowed: &state.heaps, arena };
        Self {
            policy,
            state,
            frame: Frame { heaps, state: &state.fields, slots, eval, option: 0 },
            verdict,
            registers: Some(registers),
            recording,
            counter_source: None,
            recorded_counters: state.counters.as_deref(),
            is_recovering: false,
        }
    }

    #[inline(never)]
    pub(super) fn all(&mut self) -> Step {
        let extensions = &self.policy.program.extensions;
        self.begin();
        extensions.features.iter().try_for_each(|(slot, feature)| self.feature(*slot, feature))?;
        extensions.offers.iter().try_for_each(|offer| self.offer(offer))?;
        for (row, feature) in &extensions.option_features {
            self.option_feature(*row, feature, 0..self.frame.eval.standings.len())?;
        }
        self.score()?;
        self.add_learned()?;
        self.apply_all(&extensions.rules, extensions.scorers.len())?;
        self.rank();
        if self.verdict.choice.is_some() {
            self.review()?;
        }
        self.conclude();
        for output in &extensions.outputs {
            let value = self.output(output)?;
            self.verdict.outputs.push(value);
        }
        self.recording.iter_mut().for_each(|recording| recording.choice = self.verdict.choice);
        Ok(self.keep_offered()?)
    }

    /// Resets the decision, and puts the state in its slots.
    #[inline(always)]
    pub fn begin(&mut self) {
        let (frame, state) = (&mut self.frame, self.state);
        if frame.eval.calls.has_results_to_replay() {
            frame.heaps.reset_operations();
        } else {
            frame.heaps.arena.reset();
        }
        frame.eval.reset();
        self.verdict.reset();
        self.recording.iter_mut().for_each(|recording| recording.conditions.clear());
        frame.option = 0;
        frame.slots[slot::NOW] = Value::Float(state.time);
        frame.slots[slot::STATE] = state.root;
    }

    pub fn evaluate(&mut self, formula: &Declared) -> Step<Value> {
        self.run(formula, formula.info.is_per_option).map_err(|fault| formula.info.annotate(fault))
    }

    #[inline]
    fn run(&mut self, declared: &Declared, is_per_option: bool) -> Step<Value> {
        match &mut self.recording {
            // Only an explanation has steps. What runs again after a fault has been recorded or was never reached.
            Some(recording) if self.frame.eval.steps.is_some() && !self.is_recovering => {
                recording.run(declared, is_per_option.then_some(self.frame.option), &mut self.frame)
            }
            _ => declared.code.run(&mut self.frame),
        }
    }

    pub fn feature(&mut self, slot: usize, feature: &Declared) -> Step {
        self.frame.slots[slot] = match feature.info.keyword {
            Counter::KEYWORD => {
                self.read_counter(feature, 0..1)?;
                Value::Float(self.verdict.counters.latest()[0])
            }
            _ => self.evaluate(feature)?,
        };
        Ok(())
    }

    pub fn option_feature(&mut self, row: usize, feature: &Declared, options: Range<usize>) -> Step {
        if feature.info.keyword == Counter::KEYWORD {
            self.read_counter(feature, options.clone())?;
            for (option, value) in options.zip(self.verdict.counters.latest()) {
                let position = self.frame.eval.feature_at(row, option);
                self.frame.eval.features[position] = Value::Float(*value);
            }
            return Ok(());
        }
        for option in options {
            self.frame.option = option;
            let value = self.evaluate(feature)?;
            let position = self.frame.eval.feature_at(row, option);
            self.frame.eval.features[position] = value;
        }
        Ok(())
    }

    /// Reads the counter whose key this formula gives.
    #[inline(never)]
    fn read_counter(&mut self, formula: &Declared, options: Range<usize>) -> Step {
        let (info, counters) = (&formula.info, &self.policy.program.extensions.counters);
        let Some(counter) = counters.iter().enumerate().find(|(_, it)| it.info.name == info.name) else {
            return Err(info.annotate(EvalError::other("it isn't declared").into()));
        };
        // After a fault, the features that the key reads may not have been worked out yet.
        if self.is_recovering && self.counter_source.is_some() {
            self.features_for(&info.reads, options.clone())?;
        }
        let origin = match &mut self.counter_source {
            Some(source) => Origin::Source { source: &mut **source, time: self.state.time },
            None => Origin::Recorded(self.recorded_counters),
        };
        self.verdict.counters.read(counter, formula, options, &mut self.frame, origin)
    }

    pub fn offer(&mut self, offer: &Declared) -> Step {
        let offered = self.evaluate(offer)?;
        self.add_offered(offer, offered)
    }

    /// Adds the options that an offer has given.
    pub(super) fn add_offered(&mut self, offer: &Declared, offered: Value) -> Step {
        let Frame { heaps, eval, .. } = &mut self.frame;
        let name = heaps.constants.symbol(&offer.info.name).map_or(Value::Unit, Value::Symbol);
        let mut add = |heaps: &mut Heaps<'_>, map: Value| match map {
            Value::Unit => Ok(()),
            Value::Missing => Err(EvalError::operand(0, Kinds::MAP, map)),
            _ if eval.standings.len() >= MOST_OPTIONS => {
                Err(EvalError::other(format!("there are over {MOST_OPTIONS} options")))
            }
            _ => eval.option_table.candidate(heaps, name, map).map(|option| eval.offer(option)),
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
            for option in 0..self.frame.eval.standings.len() {
                self.frame.option = option;
                let scored = self.run(scorer, true).and_then(|value| {
                    let change = Change::Scored { value: value.number().unwrap_or(f64::NAN), weight };
                    Ok(self.frame.eval.change(option, change)?)
                });
                scored.map_err(|fault| scorer.info.annotate(self.for_option(fault)))?;
            }
        }
        Ok(())
    }

    /// Adds the current option's id to a fault's message.
    #[cold]
    pub fn for_option(&self, fault: Diagnostic) -> Diagnostic {
        let id = self.frame.eval.id(self.frame.option);
        fault.within(format_args!("for `{}`", self.frame.heaps.view().text(id)))
    }

    /// Runs rules that are numbered as actors from `first`.
    fn apply_all(&mut self, rules: &[Declared], first: usize) -> Step {
        (first..).zip(rules).try_for_each(|(actor, rule)| {
            self.apply(
                actor,
                rule,
                0..if rule.info.is_per_option { self.frame.eval.standings.len() } else { 1 },
            )
        })
    }

    #[cold]
    fn record_condition(&mut self, rule: &Declared, held: bool) {
        let (actor, option) = (self.frame.eval.actor, rule.info.is_per_option.then_some(self.frame.option));
        let clause = rule.code.trace(&mut self.frame);
        if let Some(recording) = &mut self.recording {
            recording.conditions.push(ConditionTrace { actor, option, held, clause });
        }
    }

    pub fn apply(&mut self, actor: usize, rule: &Declared, options: Range<usize>) -> Step {
        let is_per_option = rule.info.is_per_option;
        (self.frame.eval.actor, self.frame.eval.actor_is_per_option) = (actor, is_per_option);
        for option in options {
            self.frame.option = option;
            let held = self.run(rule, is_per_option).map(|value| value == Value::Bool(true));
            let held = held.map_err(|fault| {
                rule.info.annotate(if is_per_option { self.for_option(fault) } else { fault })
            })?;
            if self.recording.is_some() {
                self.record_condition(rule, held);
            }
            self.frame.eval.fired[actor] |= held;
        }
        Ok(())
    }

    /// Chooses the target of the first force that is eligible, or else the leader. Returns whether all scores are finite.
    #[inline(always)]
    pub(super) fn rank(&mut self) -> bool {
        let standings = &self.frame.eval.standings;
        let lead = match self.policy.select {
            Select::Best => ranking::best(standings),
            Select::First => ranking::first(standings),
        };
        (self.verdict.leader, self.verdict.choice, self.verdict.is_ranked) = (lead.leader, lead.leader, true);
        self.obey_forces();
        self.frame.slots[slot::FORCED] = Value::Bool(self.verdict.forced_by.is_some());
        self.frame.slots[slot::MARGIN] = Value::Float(lead.margin);
        self.frame.slots[slot::BEST] =
            *lead.leader.and_then(|it| self.frame.eval.option(it)).map_or(&Value::Unit, |it| &it.id);
        self.publish_choice();
        lead.is_finite
    }

    /// Chooses the target of the first new force that names an eligible option.
    #[inline(always)]
    fn obey_forces(&mut self) {
        let forces = &self.frame.eval.forces;
        if forces.is_empty() {
            return;
        }
        for force in forces {
            if let Some(option) = ranking::best_target(&self.frame, force.target) {
                (self.verdict.choice, self.verdict.forced_by) = (Some(option), Some(force.actor));
                self.verdict.confidence = force.confidence.or(self.verdict.confidence);
                break;
            }
        }
        self.frame.eval.forces.clear();
    }

    /// Computes the confidence and runs the reviews, once there is a choice.
    fn review(&mut self) -> Step {
        let extensions = &self.policy.program.extensions;
        if let (Some(formula), None) = (&extensions.confidence, self.verdict.confidence) {
            let value = self.evaluate(formula)?;
            let value = self.frame.heaps.view().as_number(value);
            let confidence = value.number().filter(|confidence| (0.0..=1.0).contains(confidence));
            self.verdict.confidence = Some(confidence.ok_or_else(|| {
                let shown =
                    value.number().map_or_else(|| value.kind().to_string(), |number| number.to_string());
                let error = EvalError::other(format!("it gives {shown}, and must give a number from 0 to 1"));
                formula.info.annotate(
                    Diagnostic::from(error).with_hint("`clamp(x, 0.0, 1.0)` keeps it within bounds"),
                )
            })?);
            self.publish_choice();
        }
        if self.verdict.forced_by.is_none() {
            self.apply_all(&extensions.reviews, extensions.scorers.len() + extensions.rules.len())?;
        }
        Ok(())
    }

    /// Settles the choice, after the reviews.
    #[inline(always)]
    pub(super) fn conclude(&mut self) {
        let may_explore = self.policy.explore.is_some() || !self.verdict.estimates.options.is_empty();
        if self.frame.eval.forces.is_empty() && !may_explore {
            return;
        }
        self.obey_forces();
        if may_explore && self.verdict.choice.is_some() && self.verdict.forced_by.is_none() {
            self.explore(self.state.draw);
        }
        self.publish_choice();
    }

    /// Fills the slots that scripts read as `decision`.
    #[inline(always)]
    pub fn publish_choice(&mut self) {
        let Verdict { choice, confidence, .. } = &*self.verdict;
        let chosen = choice.and_then(|choice| self.frame.eval.option(choice));
        let (id, record) = chosen.map_or((&Value::Unit, &Value::Unit), |chosen| (&chosen.id, &chosen.record));
        match confidence {
            Some(confidence) => self.frame.slots[slot::CONFIDENCE] = Value::Float(*confidence),
            None => self.frame.slots[slot::CONFIDENCE] = Value::Unit,
        }
        self.frame.slots[slot::CHOSEN] = *record;
        self.frame.slots[slot::CHOICE] = *id;
    }

    pub fn output(&mut self, output: &Declared) -> Step<Value> {
        let value = self.evaluate(output)?;
        exportable(&mut self.frame.heaps, value).map_err(|error| output.info.annotate(error.into()))
    }

    /// Copies offered options out of the state's heap, because the decision outlives the state.
    pub fn keep_offered(&mut self) -> Result<(), EvalError> {
        let Frame { heaps, eval, .. } = &mut self.frame;
        for (position, option) in (eval.option_table.listed.len()..).zip(&mut eval.offered) {
            option.id = heaps.keep(option.id)?;
            if self.verdict.choice == Some(position) || eval.steps.is_some() || self.policy.top.is_some() {
                option.data = heaps.keep(option.data)?;
            }
        }
        Ok(())
    }
}

/// Checks that JSON can hold the value, and copies it out of borrowed heaps.
pub(super) fn exportable(heaps: &mut Heaps<'_>, value: Value) -> Result<Value, EvalError> {
    if heaps.constants.is_exportable(&value) {
        return Ok(value);
    }
    EvalError::unless(0, Kinds::ANY, value)?;
    heaps.check_json(value)?;
    heaps.keep(value)
}
