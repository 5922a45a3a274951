//! The sums of counters in a store, with a cache of those that have been read.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

use super::store::{BucketRow, Store, Stored, damaged_at, parse};
use crate::data::document::json::to_text;
use crate::data::period::{Bucket, Micros, micros};
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::Counter;
use crate::policy::counters::{CounterSource, Key, Query, Series, Sum};

/// Past this many keys and buckets the cache is emptied, and they are read again as they are needed.
const MOST_CACHED: usize = 1_000_000;
/// Past about this many bytes, the ids of keys are forgotten.
const MOST_ID_BYTES: usize = 32 << 20;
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

/// Every bucket of one key that starts at `from` or later.
struct Cached {
    from: Micros,
    series: Series,
}

impl Cached {
    /// `None` if some of those buckets may be missing.
    fn value(&mut self, starts: &Range<Micros>) -> Option<f64> {
        let value = (self.from <= starts.start).then(|| self.series.value(starts))?;
        if self.series.stale() > MOST_STALE {
            self.series.retain(|bucket| bucket.start >= starts.start);
            self.from = starts.start;
        }
        Some(value)
    }
}

/// The ids of the keys of counters that are read for every option, since hashing them all for each decision is slow.
#[derive(Default)]
struct KeyIds {
    by_bytes: HashMap<Box<[u8]>, String>,
    bytes: usize,
}

impl KeyIds {
    fn insert(&mut self, key: &[u8], id: &str) {
        if self.bytes > MOST_ID_BYTES {
            *self = Self::default();
        }
        self.bytes += key.len() + id.len() + size_of::<(Box<[u8]>, String)>();
        self.by_bytes.insert(key.into(), id.to_owned());
    }

    fn find_or_make(&mut self, key: &[u8], counter: &Counter) -> String {
        self.by_bytes.get(key).cloned().unwrap_or_else(|| {
            let id = Key::from_bytes(key).id();
            if counter.info.is_per_option {
                self.insert(key, &id);
            }
            id
        })
    }
}

#[derive(Default)]
pub(super) struct CounterCache {
    /// By the counter's name, and then by the key's id.
    series: HashMap<String, HashMap<String, Cached>>,
    size: usize,
    ids: KeyIds,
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

fn sum_of(counter: &str, row: &BucketRow) -> Stored<Sum> {
    row.sum.parse().map_err(|_| {
        damaged_at(
            format_args!("the counter `{counter}`"),
            format_args!("a sum of the key {} isn't a number", row.label),
        )
        .with_hint(
            "add up the key's amounts in `outweigh log`, and give the sum to `outweigh counters --set-to`",
        )
    })
}

impl CounterCache {
    /// Must be called whenever the store has changed other than through this cache.
    pub fn clear(&mut self) {
        *self = Self { ids: std::mem::take(&mut self.ids), ..Self::default() };
    }
}

impl Counters<'_> {
    /// A counter is known by its policy's name and its own.
    fn stored_name(&self, counter: &str) -> String {
        to_text(&[self.policy, counter])
    }

    /// Makes sure that the cache holds each key's buckets from a time on, and returns the counter's series.
    fn load(&mut self, name: &str, ids: &[String], from: Micros) -> Stored<&mut HashMap<String, Cached>> {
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
        all.extend(missing.into_iter().map(|id| (id, Cached { from, series: Series::default() })));
        rows.sort_unstable_by_key(|row| row.start);
        for row in rows {
            let (bucket, sum) = (Bucket { start: row.start, expires: row.expires }, sum_of(name, &row)?);
            if let Some(cached) = all.get_mut(&row.key) {
                cached.series.add(bucket, sum);
            }
        }
        Ok(all)
    }

    /// Adds an amount, which may be negative, to the bucket of a time.
    pub fn add(&mut self, counter: &Counter, key: &Key, time: f64, amount: Sum) -> Stored {
        if amount == Sum::default() {
            return Ok(());
        }
        let (name, bucket, id) = (&counter.info.name, counter.period.bucket(micros(time)), key.id());
        let Some(Cached { series, .. }) =
            self.load(name, std::slice::from_ref(&id), bucket.start)?.get_mut(&id)
        else {
            return Ok(());
        };
        let before = series.len();
        let (sum, label) = (series.add(bucket, amount).to_string(), to_text(&key.0));
        self.cache.size += series.len() - before;
        *self.cache.added.entry(name.clone()).or_default() += amount.value();
        let row = BucketRow { key: id, start: bucket.start, expires: bucket.expires, sum, label };
        self.store.put_bucket(&self.stored_name(name), row)
    }

    /// A key's value as of its newest amount, or as of `time` if that is later.
    pub fn latest(&mut self, counter: &Counter, key: &Key, time: f64) -> Stored<f64> {
        let (id, from) = (key.id(), counter.period.bucket(micros(time)).start);
        let (name, ids) = (&counter.info.name, std::slice::from_ref(&id));
        let newest = self.load(name, ids, from)?.get(&id).and_then(|cached| cached.series.newest_start());
        let time = newest.map_or(time, |start| time.max(start as f64 / 1e6));
        let starts = counter.period.starts(micros(time), self.looks_ahead);
        let cached = self.load(name, ids, starts.start)?.get_mut(&id);
        Ok(cached.and_then(|cached| cached.value(&starts)).unwrap_or(0.0))
    }

    /// Makes a key's value at a time exactly `value`, and returns what it was.
    pub fn set(&mut self, counter: &Counter, key: &Key, time: f64, value: Sum) -> Stored<f64> {
        let (name, starts) =
            (self.stored_name(&counter.info.name), counter.period.starts(micros(time), self.looks_ahead));
        let mut before = Sum::default();
        // Each bucket is emptied. One negative amount in their place would outlast them in a sliding window.
        for row in self.store.buckets(&name, Some(&[key.id()]), starts.start)? {
            if starts.contains(&row.start) {
                // Setting a key is also how a damaged sum is mended.
                before = before.plus(row.sum.parse().unwrap_or_default());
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
            let value = Sum::total(
                of_key.iter().map(|row| sum_of(name, row)).collect::<Stored<Vec<_>>>()?.into_iter(),
            )
            .value();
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
    fn read(&mut self, query: Query<'_>, values: &mut Vec<f64>) -> Result<(), Diagnostic> {
        let Query { counter, keys, time, .. } = query;
        let (name, starts) = (&counter.info.name, counter.period.starts(time, self.looks_ahead));
        let (mut all, known) = (self.cache.series.get_mut(name), &mut self.cache.ids);
        let (mut positions, mut ids) = (Vec::new(), Vec::new());
        for key in keys.iter() {
            let cached = known.by_bytes.get(key).and_then(|id| all.as_mut()?.get_mut(id)?.value(&starts));
            if cached.is_none() {
                positions.push(values.len());
                ids.push(known.find_or_make(key, counter));
            }
            values.push(cached.unwrap_or(0.0));
        }
        let all = self.load(name, &ids, starts.start)?;
        for (position, id) in positions.into_iter().zip(&ids) {
            values[position] = all.get_mut(id).and_then(|cached| cached.value(&starts)).unwrap_or(0.0);
        }
        Ok(())
    }
}
