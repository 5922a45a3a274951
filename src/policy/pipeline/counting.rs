//! Running a policy's counters: reading them during a decision, and working out what to add after it.

use std::ops::Range;
use std::sync::{Arc, MutexGuard, PoisonError};

use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::decision::Decision;
use super::evaluation::{self, Evaluation};
use super::state::State;
use crate::data::document::Path;
use crate::data::value::{EvalError, Kinds, Value};
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::{Counter, DeclarationInfo, Declared, KEY_KINDS, slot};
use crate::policy::counters::{Counted, CounterSource, CounterValues, Key, MemoryCounters, Sum};
use crate::policy::{Policy, reads_any};

/// A key's text is limited because it is stored with every decision.
const LONGEST_KEY: usize = 4096;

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
        self.0.memory_counters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Decides with the counters in this policy's own memory, and adds to them in the same step.
    #[cold]
    pub(in crate::policy) fn decide_counting(
        &self,
        state: &State,
        decision: &mut Decision,
    ) -> Result<(), Diagnostic> {
        let mut memory = self.memory_counters();
        self.decide_reading(state, decision, Some(&mut *memory))?;
        let all = self.count(state, decision).inspect_err(|_| *decision = Decision::default())?;
        for counted in all.iter().filter(|counted| counted.amount != 0.0) {
            let counter = self.counter(&counted.name);
            counter.inspect(|counter| memory.add(counter, counted, state.time, self.world().now()));
        }
        Ok(())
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
        let (values, has_fault) = (decision.counters().clone(), decision.verdict.fault.is_some());
        let mut evaluation = Evaluation::new(&self.0, state, decision, None);
        evaluation.publish_choice();
        evaluation.frame.slots[slot::OUTCOME] = Value::Unit;
        evaluation.recorded_counters = Some(&values);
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
        let option = counters().any(reads_option).then(|| evaluation.find_option(ran)).transpose()?.flatten();
        (evaluation.verdict.choice, evaluation.verdict.confidence) = (option, ran.confidence);
        evaluation.publish_choice();
        evaluation.frame.slots[slot::CHOICE] = id;
        evaluation.frame.slots[slot::OUTCOME] = outcome;
        let counters = counters().filter(|counter| option.is_some() || !reads_option(counter));
        counters.map(|counter| evaluation.count(counter, option.unwrap_or(0), true, earlier)).collect()
    }

    /// Refuses a baseline or a candidate that would share a counter with this policy, but keep its sums otherwise.
    pub(crate) fn check_shared_counters(&self, other: &Self) -> Result<(), Diagnostic> {
        for (own, theirs) in other.counters().iter().filter_map(|it| Some((self.counter(&it.info.name)?, it)))
        {
            let part = if own.period != theirs.period {
                "window"
            } else if own.key_parts.len() != theirs.key_parts.len()
                || own.info.is_per_option != theirs.info.is_per_option
            {
                "kind of key"
            } else {
                continue;
            };
            let message = format!("the {} has another {part} in `{}`", theirs.info.title(), own.info.span);
            let hint = "a policy shares counters with its baseline and its candidate by name, so rename one";
            return Err(Diagnostic::error("counter", message).at(&theirs.info.span).with_hint(hint));
        }
        Ok(())
    }

    /// Refuses a counter whose amount for an outcome couldn't be worked out without the masked fields.
    pub(crate) fn check_counters(&self, masks: &[Path]) -> Result<(), Diagnostic> {
        let is_masked = |info: &DeclarationInfo| reads_any(&info.reads, masks);
        let has_masked_offer = self.0.program.extensions.offers.iter().any(|offer| is_masked(&offer.info));
        for counter in self.counters() {
            let Counter { key_parts, reported, amount, info, .. } = counter;
            let hint = if key_parts.iter().any(|part| is_masked(&part.info) && part.info.is_per_option) {
                "write its key as an array, with the masked field and the option in separate items"
            } else if reported
                .iter()
                .chain([amount])
                .any(|it| is_masked(&it.info) && it.info.reads.overlaps(&["outcome"]))
            {
                "an amount may read one only after its last `??`, as in `outcome?.cost ?? features.estimate`"
            } else if has_masked_offer && reads_option(counter) {
                "it reads `option`, and an offer reads the masked field"
            } else {
                continue;
            };
            let message = format!("{} needs a masked field when an outcome comes", info.title());
            return Err(Diagnostic::error("masked", message).at(&info.span).with_hint(hint));
        }
        Ok(())
    }
}

fn reads_option(counter: &Counter) -> bool {
    counter.formulas().any(|info| info.is_per_option || info.reads.overlaps(&["decision", "option"]))
}

impl Evaluation<'_> {
    /// Returns a counter's value for each of some options, or its one value if its key doesn't read `option`.
    #[cold]
    pub fn read_counter(&mut self, key: &Declared, options: Range<usize>) -> Result<Vec<f64>, Diagnostic> {
        let (info, counters) = (&key.info, &self.policy.program.extensions.counters);
        let mut values = Vec::new();
        if let Some(counter) =
            counters.iter().find(|it| it.info.name == info.name && self.counter_source.is_some())
        {
            // After a fault, the features that the key reads may not have been worked out yet.
            if self.is_recovering {
                self.features_for(&info.reads, options.clone())?;
            }
            let key = |option| {
                Ok(if counter.key_parts.is_empty() { Key::default() } else { Key(self.key(key, option)?) })
            };
            let (keys, time) =
                (options.clone().map(key).collect::<Result<Vec<_>, Diagnostic>>()?, self.state.time);
            values =
                self.counter_source.as_mut().map_or(Ok(Vec::new()), |it| it.values(counter, &keys, time))?;
        }
        let (view, all) = (self.frame.heaps.view(), &*self.frame.eval);
        let id = |option: usize| info.is_per_option.then(|| (view.text(all.id(option)), option));
        if self.counter_source.is_none() {
            let recorded = self.recorded_counters;
            values.extend(
                options.clone().map(|option| recorded.map_or(0.0, |it| it.get(&info.name, id(option)))),
            );
        }
        if info.is_per_option {
            let by_option =
                options.filter_map(id).zip(&values).map(|((id, position), value)| (id, position, *value));
            self.verdict.counters.set_for_options(&info.name, by_option);
        } else {
            self.verdict.counters.0.insert(info.name.clone(), values.first().copied().into());
        }
        Ok(values)
    }

    fn key(&mut self, formula: &Declared, option: usize) -> Result<Json, Diagnostic> {
        self.frame.option = option;
        let value = self.evaluate(formula)?;
        let view = self.frame.heaps.view();
        let parts =
            if let Value::Array(_) = value { view.items(value) } else { std::slice::from_ref(&value) };
        let cause = match parts.iter().find(|part| !part.kind().overlaps(KEY_KINDS)) {
            Some(part) if part.is_absent() => "its key is missing".to_owned(),
            Some(part) => format!("its key holds {}, not {KEY_KINDS}", part.kind()),
            None if parts.iter().map(|part| view.text(*part).len() + 1).sum::<usize>() > LONGEST_KEY => {
                format!("its key is longer than the limit of {LONGEST_KEY} bytes")
            }
            None => return crate::policy::to_json(&view.show(value)),
        };
        Err(formula.info.annotate(EvalError::other(cause).into()))
    }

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
                self.key(part, option)?
            });
        }
        let key = Key(if counter.key_is_list { parts.into() } else { parts.pop().unwrap_or_default() });

        let reported =
            counter.reported.as_ref().map(|formula| self.amount(formula, option)).transpose()?.flatten();
        let amount = match reported {
            None if is_masked(&counter.amount) => before.map(|counted| counted.amount),
            None => self.amount(&counter.amount, option)?,
            reported => reported,
        };
        Ok(Counted { name: counter.info.name.clone(), key, amount: amount.unwrap_or(0.0) })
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

impl Decision {
    /// The values that it read from counters.
    pub(crate) fn counters(&self) -> &CounterValues {
        &self.verdict.counters
    }
}
