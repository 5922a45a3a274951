//! Working out what a decision, or an attempt after it, adds to a policy's counters.

use std::sync::{Arc, MutexGuard, PoisonError};

use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::decision::Decision;
use super::evaluation::{self, Evaluation};
use super::readings;
use super::state::State;
use crate::data::document::Path;
use crate::data::period::micros;
use crate::data::value::{EvalError, Kinds, Value};
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::{Counter, Declared, slot};
use crate::policy::counters::{Counted, CounterSource, Key, MemoryCounters, Sum};
use crate::policy::{Policy, reads_any};

/// An option that ran, which this policy may not have chosen itself.
pub(crate) struct Ran<'a> {
    pub id: &'a str,
    /// Its data, which tells offered options with one id apart.
    pub data: Option<&'a Json>,
    pub confidence: Option<f64>,
    pub outcome: Option<&'a RawValue>,
}

/// What is known of a decision whose state has lost its masked fields.
#[derive(Clone, Copy, Default)]
pub(crate) struct Earlier<'a> {
    pub masks: &'a [Path],
    /// What the decision counted, which stands in for whatever reads a masked field.
    pub counted: &'a [Counted],
}

impl Policy {
    pub(crate) fn counters(&self) -> &[Counter] {
        &self.0.program.extensions.counters
    }

    pub(crate) fn counter(&self, name: &str) -> Option<&Counter> {
        self.counters().iter().find(|counter| counter.info.name == name)
    }

    pub(crate) fn counters_read_history(&self) -> bool {
        let offers = self.0.program.extensions.offers.iter().map(|offer| &offer.info);
        self.counters()
            .iter()
            .flat_map(Counter::formulas)
            .chain(offers)
            .any(|it| it.reads.overlaps(&["history"]))
    }

    /// Decides with the counters' values from `source`, or else from the state. Nothing is counted.
    #[inline]
    pub(crate) fn decide_reading(
        &self,
        state: &State,
        decision: &mut Decision,
        source: Option<&mut dyn CounterSource>,
    ) -> Result<(), Diagnostic> {
        evaluation::decide(&self.0, state, decision, None, source)
    }

    fn memory_counters(&self) -> MutexGuard<'_, MemoryCounters> {
        let mut memory = self.0.memory_counters.lock().unwrap_or_else(PoisonError::into_inner);
        memory.bind(&self.0);
        memory
    }

    /// Decides with the counters in this policy's own memory, and adds to them in the same step.
    #[inline(never)]
    pub(in crate::policy) fn decide_counting(
        &self,
        state: &State,
        decision: &mut Decision,
    ) -> Result<(), Diagnostic> {
        let mut memory = self.memory_counters();
        self.decide_reading(state, decision, Some(&mut *memory))?;
        self.count_in_memory(state, decision, &mut memory).inspect_err(|_| *decision = Decision::default())
    }

    /// Adds nothing unless every amount can be worked out.
    fn count_in_memory(
        &self,
        state: &State,
        decision: &mut Decision,
        memory: &mut MemoryCounters,
    ) -> Result<(), Diagnostic> {
        let Some(choice) = decision.verdict.choice else { return Ok(()) };
        let time = micros(state.time);
        let mut add = |counter: usize, key: &[u8], amount: f64| {
            if amount != 0.0 {
                memory.add(counter, key, amount, time, self.world());
            }
        };
        if decision.verdict.fault.is_some() {
            for Counted { name, key, amount } in self.count(state, decision)? {
                let position = self.counters().iter().position(|counter| counter.info.name == name);
                position.zip(key.to_bytes()).inspect(|(position, key)| add(*position, key, amount));
            }
            return Ok(());
        }

        // A decision without a fault has read each counter once, so its keys are known.
        let mut evaluation = self.after_choice(state, decision);
        for (position, counter) in self.counters().iter().enumerate() {
            let amount = match evaluation.reported(counter, choice)? {
                None => evaluation.amount(&counter.amount, choice)?,
                reported => reported,
            };
            if let Some(reading) = evaluation.verdict.counters.of_counter(position) {
                reading.amount = amount.unwrap_or(0.0);
            }
        }
        for (position, counter) in self.counters().iter().enumerate() {
            if let Some(reading) = decision.verdict.counters.of_counter(position)
                && let Some(key) = reading.keys.get(if counter.info.is_per_option { choice } else { 0 })
            {
                add(position, key, reading.amount);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn after_choice<'a>(&'a self, state: &'a State, decision: &'a mut Decision) -> Evaluation<'a> {
        let mut evaluation = Evaluation::new(&self.0, state, decision, None);
        evaluation.publish_choice();
        evaluation.frame.slots[slot::OUTCOME] = Value::Unit;
        evaluation
    }

    /// The state with the values that it would read from this policy's own memory. `None` if it needs none.
    pub(crate) fn with_memory_counters(&self, state: &State) -> Option<State> {
        if self.counters().is_empty() || state.counters.is_some() {
            return None;
        }
        let (mut state, mut decision) = (state.clone(), Decision::default());
        // After a fault, deciding again with the values so far meets the same fault.
        let _ = self.decide_reading(&state, &mut decision, Some(&mut *self.memory_counters()));
        state.set_counters(Some(decision.counters().clone()));
        Some(state)
    }

    /// What the decision that has just been made adds to each counter.
    pub(crate) fn count(&self, state: &State, decision: &mut Decision) -> Result<Vec<Counted>, Diagnostic> {
        let Some(choice) = decision.verdict.choice.filter(|_| !self.counters().is_empty()) else {
            return Ok(Vec::new());
        };
        let has_fault = decision.verdict.fault.is_some();
        // Only after a fault are features worked out again, and with them the counters that they read.
        let values = has_fault.then(|| decision.counters().clone());
        let mut evaluation = self.after_choice(state, decision);
        evaluation.recorded_counters = values.as_ref();
        let count = |counter| evaluation.count(counter, choice, has_fault, Earlier::default());
        // A decision that `on_error` has answered already reports a fault, and must not fail on the same one here.
        self.counters().iter().map(count).filter(|counted| counted.is_ok() || !has_fault).collect()
    }

    /// What an option that ran adds to those counters that are `wanted`. A counter that reads the option
    /// adds nothing if this policy has no such option.
    pub(crate) fn count_for(
        &self,
        state: &mut State,
        ran: &Ran<'_>,
        earlier: Earlier<'_>,
        wanted: impl Fn(&Counter) -> bool,
    ) -> Result<Vec<Counted>, Diagnostic> {
        let heap = Arc::make_mut(&mut state.heaps[0]);
        let outcome = ran.outcome.map(|outcome| self.0.layout.outcome.read(Some(outcome), heap));
        let unfit =
            || Diagnostic::error("schema", "the outcome doesn't fit the policy that made the decision");
        let outcome = outcome.unwrap_or(Some(Value::Unit)).ok_or_else(unfit)?;
        let id =
            self.0.constants.symbol(ran.id).map_or_else(|| Value::Text(heap.add_text(ran.id)), Value::Symbol);

        let counters = || self.counters().iter().filter(|counter| wanted(counter));
        let mut decision = Decision::default();
        let mut evaluation = Evaluation::new(&self.0, state, &mut decision, None);
        evaluation.begin();
        let option =
            counters().any(Counter::reads_option).then(|| evaluation.find_option(ran)).transpose()?.flatten();
        (evaluation.verdict.choice, evaluation.verdict.confidence) = (option, ran.confidence);
        evaluation.publish_choice();
        evaluation.frame.slots[slot::CHOICE] = id;
        evaluation.frame.slots[slot::OUTCOME] = outcome;
        let counters = counters().filter(|counter| option.is_some() || !counter.reads_option());
        counters.map(|counter| evaluation.count(counter, option.unwrap_or(0), true, earlier)).collect()
    }
}

impl Evaluation<'_> {
    /// `needs_features` says that the features haven't been worked out in this evaluation.
    fn count(
        &mut self,
        counter: &Counter,
        option: usize,
        needs_features: bool,
        earlier: Earlier<'_>,
    ) -> Result<Counted, Diagnostic> {
        let before = earlier.counted.iter().find(|counted| counted.name == counter.info.name);
        let is_masked = |formula: &Declared| reads_any(&formula.info.reads, earlier.masks);
        for formula in
            counter.formulas().filter(|info| needs_features && !reads_any(&info.reads, earlier.masks))
        {
            self.features_for(&formula.reads, option..option + usize::from(formula.is_per_option))?;
        }

        let mut parts = Vec::new();
        for (position, part) in counter.key_parts.iter().enumerate() {
            let stored =
                |it: &Counted| if counter.key_is_list { &it.key.0[position] } else { &it.key.0 }.clone();
            parts.push(if is_masked(part) {
                before.map(stored).unwrap_or_default()
            } else {
                let value = readings::key(part, option, &mut self.frame)?;
                crate::policy::to_json(&self.frame.heaps.view().show(value))?
            });
        }
        let key = Key(if counter.key_is_list { parts.into() } else { parts.pop().unwrap_or_default() });

        let amount = match self.reported(counter, option)? {
            None if is_masked(&counter.amount) => before.map(|counted| counted.amount),
            None => self.amount(&counter.amount, option)?,
            reported => reported,
        };
        Ok(Counted { name: counter.info.name.clone(), key, amount: amount.unwrap_or(0.0) })
    }

    /// The amount that the outcome gives, if the counter reads one.
    #[inline]
    fn reported(&mut self, counter: &Counter, option: usize) -> Result<Option<f64>, Diagnostic> {
        counter.reported.as_ref().map_or(Ok(None), |formula| self.amount(formula, option))
    }

    /// `None` if the counter's condition doesn't hold, or the outcome lacks what the formula reads.
    fn amount(&mut self, formula: &Declared, option: usize) -> Result<Option<f64>, Diagnostic> {
        self.frame.option = option;
        let value = self.evaluate(formula)?;
        let error = match value.number() {
            Some(amount) if amount.abs() <= Sum::LARGEST_AMOUNT => return Ok(Some(amount)),
            Some(amount) => EvalError::other(format!(
                "its amount is {amount:e}, and must lie within ±{:e}",
                Sum::LARGEST_AMOUNT
            )),
            None if value == Value::Unit
                || value.is_absent() && formula.info.reads.overlaps(&["outcome"]) =>
            {
                return Ok(None);
            }
            None => EvalError::operand(0, Kinds::NUMBER, value),
        };
        Err(formula.info.annotate(error.into()))
    }

    /// Runs the offers, and returns the position of the option that ran.
    fn find_option(&mut self, ran: &Ran<'_>) -> Result<Option<usize>, Diagnostic> {
        for offer in &self.policy.program.extensions.offers {
            self.features_for(&offer.info.reads, 0..0)?;
            self.offer(offer)?;
        }
        let (view, eval) = (self.frame.heaps.view(), &*self.frame.eval);
        let has_data = |position: &usize| {
            let data = eval.option(*position).map(|option| view.show(option.data));
            let mut data = crate::policy::to_json(&data).unwrap_or_default();
            data.as_object_mut().map(|fields| fields.shift_remove("id"));
            Some(&data) == ran.data
        };
        let mut named = (0..eval.standings.len()).filter(|position| view.text(eval.id(*position)) == ran.id);
        Ok(named.clone().find(has_data).or(named.next()))
    }
}
