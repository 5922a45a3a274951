//! The sums of counters in a store, with a cache of those that have been read.

use std::collections::BTreeMap;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

use super::store::{BucketRow, Store, Stored, parse};
use crate::data::document::json::to_text;
use crate::data::period::{Micros, micros};
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::Counter;
use crate::policy::counters::{CounterSource, Key, Sum};

/// Past this many keys and buckets the cache is emptied, and they are read again as they are needed.
const MOST_CACHED: usize = 1_000_000;
/// A key's old buckets leave the cache once there are this many of them.
const MOST_STALE: usize = 16;

/// The value of one key of a counter.
#[derive(Clone, Debug, JsonSchema, Serialize)]
#[non_exhaustive]
pub struct CounterValue {
    /// The counter's name.
    pub name: String,
    /// Null for a counter without `by`. A part that comes from a masked field is `{"sha256": …}`.
    pub key: Json,
    /// The sum over the counter's window.
    pub value: f64,
}

/// Every bucket of one key that starts at `from` or later, in order.
struct Series {
    from: Micros,
    buckets: Vec<(Micros, Sum)>,
}

#[derive(Default)]
pub(super) struct CounterCache {
    /// By the counter's name, and then by the key's id.
    series: HashMap<String, HashMap<String, Series>>,
    size: usize,
    /// What has been added to each counter since this was last taken.
    pub added: BTreeMap<String, f64>,
}

/// The counters of one policy's name, within a transaction.
pub(super) struct Counters<'a> {
    pub store: &'a mut dyn Store,
    pub cache: &'a mut CounterCache,
    pub policy: &'a str,
    /// Whether the time is a clock's, and not one that the request gave.
    pub looks_ahead: bool,
}

fn sum_of(row: &BucketRow) -> Stored<Sum> {
    row.sum.parse().map_err(|_| Diagnostic::error("store", "the store holds a damaged counter"))
}

impl CounterCache {
    /// Must be called whenever the store has changed other than through this cache.
    pub fn clear(&mut self) {
        *self = Self::default();
    }
}

impl Counters<'_> {
    /// A counter is known by its policy's name and its own.
    fn stored_name(&self, counter: &str) -> String {
        to_text(&[self.policy, counter])
    }

    /// Makes sure that the cache holds each key's buckets from a time on, and returns the counter's series.
    fn load(&mut self, name: &str, ids: &[String], from: Micros) -> Stored<&mut HashMap<String, Series>> {
        if self.cache.size > MOST_CACHED {
            (self.cache.series, self.cache.size) = Default::default();
        }
        let is_cached = |id: &String| {
            self.cache.series.get(name).and_then(|all| all.get(id)).is_some_and(|it| it.from <= from)
        };
        let mut missing: Vec<String> = ids.iter().filter(|id| !is_cached(id)).cloned().collect();
        missing.sort_unstable();
        missing.dedup();
        let mut rows = match missing.is_empty() {
            true => Vec::new(),
            false => self.store.buckets(&self.stored_name(name), Some(&missing), from)?,
        };
        self.cache.size += missing.len() + rows.len();
        let all = self.cache.series.entry(name.to_owned()).or_default();
        all.extend(missing.into_iter().map(|id| (id, Series { from, buckets: Vec::new() })));
        rows.sort_unstable_by_key(|row| row.start);
        for row in rows {
            let sum = sum_of(&row)?;
            all.entry(row.key).and_modify(|series| series.buckets.push((row.start, sum)));
        }
        Ok(all)
    }

    /// Adds an amount, which may be negative, to the bucket of a time.
    pub fn add(&mut self, counter: &Counter, key: &Key, time: f64, amount: Sum) -> Stored {
        if amount == Sum::default() {
            return Ok(());
        }
        let (name, bucket, id) = (&counter.info.name, counter.period.bucket(micros(time)), key.id());
        let Some(series) = self.load(name, std::slice::from_ref(&id), bucket.start)?.get_mut(&id) else {
            return Ok(());
        };
        let position = series.buckets.binary_search_by_key(&bucket.start, |(start, _)| *start);
        let at = position.unwrap_or_else(|at| {
            series.buckets.insert(at, (bucket.start, Sum::default()));
            at
        });
        series.buckets[at].1 = series.buckets[at].1.plus(amount);
        let (sum, label) = (series.buckets[at].1.to_string(), to_text(&key.0));
        self.cache.size += usize::from(position.is_err());
        *self.cache.added.entry(name.clone()).or_default() += amount.value();
        let row = BucketRow { key: id, start: bucket.start, expires: bucket.expires, sum, label };
        self.store.put_bucket(&self.stored_name(name), row)
    }

    /// A key's value as of its newest amount, or as of `time` if that is later.
    pub fn latest(&mut self, counter: &Counter, key: &Key, time: f64) -> Stored<f64> {
        let (id, from) = (key.id(), counter.period.bucket(micros(time)).start);
        let series = self.load(&counter.info.name, std::slice::from_ref(&id), from)?.get(&id);
        let newest =
            series.and_then(|series| series.buckets.last()).map_or(time, |(start, _)| *start as f64 / 1e6);
        Ok(self.values(counter, std::slice::from_ref(key), time.max(newest))?.pop().unwrap_or(0.0))
    }

    /// Makes a key's value at a time exactly `value`, and returns what it was.
    pub fn set(&mut self, counter: &Counter, key: &Key, time: f64, value: Sum) -> Stored<f64> {
        let (name, starts) =
            (self.stored_name(&counter.info.name), counter.period.starts(micros(time), self.looks_ahead));
        let mut before = Sum::default();
        // Each bucket is emptied. One negative amount in their place would outlast them in a sliding window.
        for row in self.store.buckets(&name, Some(&[key.id()]), starts.start)? {
            if starts.contains(&row.start) {
                before = before.plus(sum_of(&row)?);
                self.store.put_bucket(&name, BucketRow { sum: Sum::default().to_string(), ..row })?;
            }
        }
        self.cache.series.remove(&counter.info.name);
        self.add(counter, key, time, value).map(|()| before.value())
    }

    /// The keys whose value at a time isn't 0, the largest first.
    pub fn list(&mut self, counter: &Counter, key: Option<&Key>, time: f64) -> Stored<Vec<CounterValue>> {
        let (name, starts) = (&counter.info.name, counter.period.starts(micros(time), self.looks_ahead));
        let mut rows = self.store.buckets(
            &self.stored_name(name),
            key.map(|key| [key.id()]).as_ref().map(|it| &it[..]),
            starts.start,
        )?;
        rows.retain(|row| starts.contains(&row.start));
        rows.sort_unstable_by(|left, right| (&left.key, right.start).cmp(&(&right.key, left.start)));
        let mut values = Vec::new();
        for of_key in rows.chunk_by(|left, right| left.key == right.key) {
            let value =
                Sum::total(of_key.iter().map(sum_of).collect::<Stored<Vec<_>>>()?.into_iter()).value();
            values.push(CounterValue { name: name.clone(), key: parse(&of_key[0].label)?, value });
        }
        values.retain(|it| it.value != 0.0);
        values.sort_by(|left, right| right.value.total_cmp(&left.value));
        Ok(values)
    }

    pub fn expire(&mut self, counters: &[&Counter], time: f64) -> Stored {
        let names: Vec<String> =
            counters.iter().map(|counter| self.stored_name(&counter.info.name)).collect();
        if names.is_empty() { Ok(()) } else { self.store.expire_buckets(&names, micros(time)) }
    }
}

impl CounterSource for Counters<'_> {
    fn values(&mut self, counter: &Counter, keys: &[Key], time: f64) -> Result<Vec<f64>, Diagnostic> {
        let starts = counter.period.starts(micros(time), self.looks_ahead);
        let ids: Vec<String> = keys.iter().map(Key::id).collect();
        let all = self.load(&counter.info.name, &ids, starts.start)?;
        let value = |id: &String| {
            let Some(series) = all.get_mut(id) else { return 0.0 };
            let [first, end] =
                [starts.start, starts.end].map(|time| series.buckets.partition_point(|it| it.0 < time));
            let value = Sum::total(series.buckets[first..end].iter().map(|(_, sum)| *sum)).value();
            if first > MOST_STALE {
                series.buckets.drain(..first);
                series.from = starts.start;
            }
            value
        };
        Ok(ids.iter().map(value).collect())
    }
}
