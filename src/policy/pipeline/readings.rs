//! Reading counters during a decision.

use std::ops::Range;
use std::sync::OnceLock;

use super::Step;
use crate::data::period::micros;
use crate::data::value::{EvalError, Value};
use crate::lang::runtime::{Counter, Declared, Frame, KEY_KINDS};
use crate::policy::Loaded;
use crate::policy::counters::{CounterSource, CounterValues, Keys, Query};

/// A key's text is limited because it is stored with every decision.
const LONGEST_KEY: usize = 4096;

/// What a decision has read from counters, in order. After a fault, a counter may be read more than once.
#[derive(Default)]
pub(in crate::policy) struct Readings {
    /// Those from `len` on are left from an earlier decision of the same policy, and their buffers are reused.
    all: Vec<Reading>,
    len: usize,
    /// It is worked out when it is first asked for.
    by_name: OnceLock<CounterValues>,
}

/// One counter's values for some options, or its one value if its key doesn't read `option`.
#[derive(Default)]
pub(super) struct Reading {
    /// The counter's position in the policy.
    counter: usize,
    options: Range<usize>,
    /// One for each option, if the values were looked up and not given.
    pub keys: Keys,
    /// Whether every decision has the same keys for this counter and these options.
    has_fixed_keys: bool,
    values: Vec<f64>,
    /// The ids of the offered ones among the options, joined. A fault discards the options, but not the reading.
    offered_ids: String,
    offered_id_ends: Vec<usize>,
    /// What the decision adds to the counter, once that is known.
    pub amount: f64,
}

/// Where the values of counters come from.
pub(super) enum Origin<'a> {
    Source {
        source: &'a mut dyn CounterSource,
        time: f64,
    },
    /// A counter without a recorded value is 0.
    Recorded(Option<&'a CounterValues>),
}

impl Readings {
    #[inline]
    pub fn clear(&mut self) {
        if self.len > 0 {
            self.set_len(0);
        }
    }

    #[inline]
    pub(super) fn of_counter(&mut self, counter: usize) -> Option<&mut Reading> {
        self.all[..self.len].iter_mut().find(|reading| reading.counter == counter)
    }

    /// The values of the latest reading.
    #[inline]
    pub(super) fn latest(&self) -> &[f64] {
        self.all[..self.len].last().map_or(&[], |reading| &reading.values)
    }

    pub(super) fn by_name(&self, policy: Option<&Loaded>) -> &CounterValues {
        self.by_name.get_or_init(|| {
            let mut values = CounterValues::default();
            if let Some(policy) = policy {
                self.all[..self.len].iter().for_each(|reading| reading.write(policy, &mut values));
            }
            values
        })
    }

    /// Returns the place of the next reading, which counts only once it is finished.
    #[inline]
    fn start(&mut self, counter: usize, options: &Range<usize>) -> &mut Reading {
        if self.len == self.all.len() {
            self.all.push(Reading::default());
        }
        let reading = &mut self.all[self.len];
        reading.has_fixed_keys &= reading.counter == counter && reading.options == *options;
        (reading.counter, reading.options) = (counter, options.clone());
        reading.values.clear();
        reading.offered_ids.clear();
        reading.offered_id_ends.clear();
        reading
    }

    /// Reads the counter at this position, whose key `formula` gives. [`Self::latest`] then has a value for each option.
    #[inline]
    pub(super) fn read(
        &mut self,
        (position, counter): (usize, &Counter),
        formula: &Declared,
        options: Range<usize>,
        frame: &mut Frame<'_>,
        origin: Origin<'_>,
    ) -> Step {
        let (info, reading) = (&formula.info, self.start(position, &options));
        match origin {
            Origin::Source { source, time } => {
                if !reading.has_fixed_keys {
                    reading.find_keys(counter, formula, frame)?;
                }
                let query = Query { counter, position, keys: &reading.keys, time: micros(time) };
                source.read(query, &mut reading.values)?;
            }
            Origin::Recorded(recorded) => {
                let id = |option| {
                    info.is_per_option.then(|| (frame.heaps.view().text(frame.eval.id(option)), option))
                };
                let value = |option| recorded.map_or(0.0, |it| it.get(&info.name, id(option)));
                reading.values.extend(options.clone().map(value));
            }
        }
        for option in options.start.max(frame.eval.option_table.listed.len())..options.end {
            reading.offered_ids.push_str(frame.heaps.view().text(frame.eval.id(option)));
            reading.offered_id_ends.push(reading.offered_ids.len());
        }
        self.set_len(self.len + 1);
        Ok(())
    }

    #[inline]
    fn set_len(&mut self, len: usize) {
        self.len = len;
        if self.by_name.get().is_some() {
            self.by_name.take();
        }
    }
}

impl Reading {
    #[inline]
    fn find_keys(&mut self, counter: &Counter, formula: &Declared, frame: &mut Frame<'_>) -> Step {
        let operations = frame.heaps.arena.operations();
        self.keys.clear();
        for option in self.options.clone() {
            let key = if counter.key_parts.is_empty() { Value::Unit } else { key(formula, option, frame)? };
            self.keys.push(frame.heaps.view(), key);
        }
        // A formula that counts against the limit on operations must do so in every decision.
        self.has_fixed_keys = formula.info.is_per_option
            && self.options.end <= frame.eval.option_table.listed.len()
            && frame.heaps.arena.operations() == operations
            && formula.info.reads.paths.iter().all(|path| path.first().is_some_and(|root| root == "option"));
        Ok(())
    }

    fn write(&self, policy: &Loaded, values: &mut CounterValues) {
        let info = &policy.program.extensions.counters[self.counter].info;
        if !info.is_per_option {
            values.0.insert(info.name.clone(), self.values.first().copied().into());
            return;
        }
        let (view, listed, mut start) = (policy.constants.view(), &policy.program.option_table.listed, 0);
        let listed = self.options.clone().map_while(|option| Some(view.text(listed.get(option)?.id)));
        let offered = self
            .offered_id_ends
            .iter()
            .map(|&end| &self.offered_ids[std::mem::replace(&mut start, end)..end]);
        let all = listed.chain(offered).zip(self.options.clone()).zip(&self.values);
        // A 0 matters only where options can share an id, which listed ones can't.
        let all = all.filter(|(_, value)| **value != 0.0 || !self.offered_id_ends.is_empty());
        values.set_for_options(&info.name, all.map(|((id, option), value)| (id, option, *value)));
    }
}

/// Evaluates a counter's key, or a part of it, and checks that it can be one.
#[inline]
pub(super) fn key(formula: &Declared, option: usize, frame: &mut Frame<'_>) -> Step<Value> {
    frame.option = option;
    let value = formula.code.run(frame).map_err(|fault| formula.info.annotate(fault))?;
    if matches!(value, Value::Text(text) if text.len() < LONGEST_KEY) {
        return Ok(value);
    }
    let view = frame.heaps.view();
    let parts = if let Value::Array(_) = value { view.items(value) } else { std::slice::from_ref(&value) };
    let cause = match parts.iter().find(|part| !part.kind().overlaps(KEY_KINDS)) {
        Some(part) if part.is_absent() => "its key is missing".to_owned(),
        Some(part) => format!("its key holds {}, not {KEY_KINDS}", part.kind()),
        None if parts.iter().map(|part| view.text(*part).len() + 1).sum::<usize>() > LONGEST_KEY => {
            format!("its key is longer than the limit of {LONGEST_KEY} bytes")
        }
        None => return Ok(value),
    };
    Err(formula.info.annotate(EvalError::other(cause).into()))
}
