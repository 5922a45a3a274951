//! The counters of a policy that decides without an engine, which live as long as the policy does.

use std::collections::{BTreeMap, HashMap};

use super::key::Key;
use super::sum::Sum;
use super::values::{Counted, CounterSource};
use crate::data::period::{Micros, micros};
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::Counter;

/// Expired buckets are looked for after at least this many additions.
const LEAST_BETWEEN_SWEEPS: usize = 1024;

#[derive(Default)]
pub(in crate::policy) struct MemoryCounters {
    /// By the counter's name and the key's id, and then by the bucket's start: when it expires, and its sum.
    buckets: HashMap<(String, String), BTreeMap<Micros, (Micros, Sum)>>,
    additions_until_sweep: usize,
}

impl MemoryCounters {
    /// `now` is the clock's time, which bounds how far a wrong `time` can expire buckets.
    pub fn add(&mut self, counter: &Counter, counted: &Counted, time: f64, now: f64) {
        let bucket = counter.period.bucket(micros(time));
        let buckets = self.buckets.entry((counted.name.clone(), counted.key.id())).or_default();
        let (_, sum) = buckets.entry(bucket.start).or_insert((bucket.expires, Sum::default()));
        *sum = sum.plus(Sum::of(counted.amount));
        self.additions_until_sweep = self.additions_until_sweep.checked_sub(1).unwrap_or_else(|| {
            self.buckets.retain(|_, buckets| {
                buckets.retain(|_, (expires, _)| *expires > micros(time.min(now)));
                !buckets.is_empty()
            });
            // Waiting for as many additions as there are buckets keeps the cost of each constant.
            self.buckets.values().map(BTreeMap::len).sum::<usize>().max(LEAST_BETWEEN_SWEEPS)
        });
    }
}

impl CounterSource for MemoryCounters {
    fn values(&mut self, counter: &Counter, keys: &[Key], time: f64) -> Result<Vec<f64>, Diagnostic> {
        let starts = counter.period.starts(micros(time), false);
        let value = |key: &Key| {
            let buckets = self.buckets.get(&(counter.info.name.clone(), key.id()));
            Sum::total(buckets.into_iter().flat_map(|it| it.range(starts.clone())).map(|(_, (_, sum))| *sum))
                .value()
        };
        Ok(keys.iter().map(value).collect())
    }
}
