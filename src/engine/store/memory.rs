//! The store in a process's memory, which any number of connections in that process may share.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::interface::{
    BucketRow, MOST_EXPIRED, NewDecision, Range, Retention, Row, Store, Stored, TakePart,
};
use crate::data::period::Micros;

/// About what a decision takes up beyond its text, and each of its index keys beyond the key's.
const OVERHEAD_BYTES: usize = 160;
/// Pruning by size goes down to this share of the limit, so that it isn't needed again at once.
const PRUNED_SHARE: f64 = 0.98;

#[derive(Clone)]
pub(super) struct SharedMemory(Arc<Shared>);

struct Shared {
    /// `None` while a connection has the tables in a transaction.
    tables: Mutex<Option<Box<Tables>>>,
    returned: Condvar,
}

#[derive(Default)]
struct Tables {
    facts: HashMap<String, String>,
    parts: HashMap<(String, u8), BTreeMap<u64, String>>,
    decisions: BTreeMap<u64, Decision>,
    /// Sequence numbers in order, by policy and then by key. The empty key lists all of a policy's.
    index: HashMap<String, HashMap<String, VecDeque<u64>>>,
    /// By the counter's name.
    buckets: HashMap<String, Buckets>,
    /// About how much memory the decisions take up.
    bytes: usize,
}

/// A key's id, and the start of one of its buckets.
type BucketId = (String, Micros);

#[derive(Default)]
struct Buckets {
    rows: BTreeMap<BucketId, BucketRow>,
    by_expiry: BTreeSet<(Micros, BucketId)>,
}

struct Decision {
    policy: String,
    time: f64,
    keys: Vec<String>,
    line: String,
    outcome: Option<String>,
}

/// A write, which is also how an earlier write is undone. `None` deletes.
enum Write {
    Fact(String, Option<String>),
    Part((String, u8), u64, Option<String>),
    Decision(u64, Option<Decision>),
    Outcome(u64, Option<String>),
    Bucket(String, BucketId, Option<BucketRow>),
}

impl Decision {
    fn bytes(&self) -> usize {
        let keys: usize = self.keys.iter().map(|key| 2 * key.len() + OVERHEAD_BYTES).sum();
        self.line.len() + self.outcome.as_ref().map_or(0, String::len) + keys + OVERHEAD_BYTES
    }

    fn index_keys(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(String::as_str).chain([""])
    }
}

impl Tables {
    /// Returns the write that undoes this one.
    fn apply(&mut self, write: Write) -> Write {
        match write {
            Write::Fact(name, Some(value)) => Write::Fact(name.clone(), self.facts.insert(name, value)),
            Write::Fact(name, None) => Write::Fact(name.clone(), self.facts.remove(&name)),
            Write::Part(table, number, part) => {
                let parts = self.parts.entry(table.clone()).or_default();
                let old =
                    if let Some(part) = part { parts.insert(number, part) } else { parts.remove(&number) };
                Write::Part(table, number, old)
            }
            Write::Decision(sequence, Some(decision)) => {
                self.add(sequence, decision);
                Write::Decision(sequence, None)
            }
            Write::Decision(sequence, None) => Write::Decision(sequence, self.remove(sequence)),
            Write::Outcome(sequence, mut outcome) => {
                if let Some(decision) = self.decisions.get_mut(&sequence) {
                    self.bytes -= decision.bytes();
                    std::mem::swap(&mut decision.outcome, &mut outcome);
                    self.bytes += decision.bytes();
                }
                Write::Outcome(sequence, outcome)
            }
            Write::Bucket(counter, id, row) => {
                let Buckets { rows, by_expiry } = self.buckets.entry(counter.clone()).or_default();
                let expires = row.as_ref().map(|row| row.expires);
                let old = if let Some(row) = row { rows.insert(id.clone(), row) } else { rows.remove(&id) };
                if expires != old.as_ref().map(|old| old.expires) {
                    old.as_ref().map(|old| by_expiry.remove(&(old.expires, id.clone())));
                    by_expiry.extend(expires.map(|expires| (expires, id.clone())));
                }
                Write::Bucket(counter, id, old)
            }
        }
    }

    fn add(&mut self, sequence: u64, decision: Decision) {
        let index = self.index.entry(decision.policy.clone()).or_default();
        for key in decision.index_keys() {
            let sequences = index.entry(key.to_owned()).or_default();
            sequences.insert(sequences.partition_point(|other| *other < sequence), sequence);
        }
        self.bytes += decision.bytes();
        self.decisions.insert(sequence, decision);
    }

    fn remove(&mut self, sequence: u64) -> Option<Decision> {
        let decision = self.decisions.remove(&sequence)?;
        let index = self.index.get_mut(&decision.policy)?;
        for key in decision.index_keys() {
            let Some(sequences) = index.get_mut(key) else { continue };
            sequences.remove(sequences.partition_point(|other| *other < sequence));
            if sequences.is_empty() {
                index.remove(key);
            }
        }
        self.bytes -= decision.bytes();
        Some(decision)
    }

    /// The sequence numbers in a range, in order.
    fn sequences(&self, range: &Range<'_>) -> impl DoubleEndedIterator<Item = u64> {
        let all = self.index.get(range.policy).and_then(|index| index.get(range.key.unwrap_or_default()));
        all.into_iter().flat_map(|all| {
            let [start, end] = [range.after, range.through].map(|last| all.partition_point(|it| *it <= last));
            all.range(start..end.max(start)).copied()
        })
    }

    fn rows(&self, sequences: impl Iterator<Item = u64>) -> Vec<Row> {
        let row = |sequence: u64| {
            let decision = self.decisions.get(&sequence)?;
            Some(Row::new(sequence.cast_signed(), decision.line.clone(), decision.outcome.clone()))
        };
        sequences.filter_map(row).collect()
    }
}

impl Default for SharedMemory {
    fn default() -> Self {
        Self(Arc::new(Shared { tables: Mutex::new(Some(Box::default())), returned: Condvar::new() }))
    }
}

impl SharedMemory {
    pub fn connect(&self) -> MemoryStore {
        MemoryStore { shared: Arc::clone(&self.0), tables: None, undo: Vec::new() }
    }
}

/// A connection. It has the tables to itself for the length of a transaction, or of a call outside one.
pub(super) struct MemoryStore {
    shared: Arc<Shared>,
    tables: Option<Box<Tables>>,
    /// The writes that would undo the transaction, in the order in which they were noted.
    undo: Vec<Write>,
}

impl MemoryStore {
    fn acquire(&mut self) -> &mut Tables {
        self.tables.get_or_insert_with(|| {
            let slot = self.shared.tables.lock().unwrap_or_else(PoisonError::into_inner);
            let slot = self.shared.returned.wait_while(slot, |tables| tables.is_none());
            slot.unwrap_or_else(PoisonError::into_inner).take().unwrap_or_default()
        })
    }

    fn release(&mut self) {
        self.undo.clear();
        if let Some(tables) = self.tables.take() {
            *self.shared.tables.lock().unwrap_or_else(PoisonError::into_inner) = Some(tables);
            self.shared.returned.notify_one();
        }
    }

    fn with_tables<T>(&mut self, work: impl FnOnce(&mut Tables) -> T) -> T {
        let is_in_transaction = self.tables.is_some();
        let result = work(self.acquire());
        if !is_in_transaction {
            self.release();
        }
        result
    }

    fn write(&mut self, write: Write) -> Stored {
        let undo = self.with_tables(|tables| tables.apply(write));
        self.undo.extend(self.tables.is_some().then_some(undo));
        Ok(())
    }
}

impl Drop for MemoryStore {
    fn drop(&mut self) {
        self.abandon();
    }
}

impl Store for MemoryStore {
    fn begin(&mut self) -> Stored {
        self.acquire();
        Ok(())
    }

    fn begin_reading(&mut self) -> Stored {
        self.begin()
    }

    fn commit(&mut self) -> Stored {
        self.release();
        Ok(())
    }

    fn abandon(&mut self) {
        while let Some(write) = self.undo.pop() {
            self.acquire().apply(write);
        }
        self.release();
    }

    fn get(&mut self, name: &str) -> Stored<Option<String>> {
        Ok(self.with_tables(|tables| tables.facts.get(name).cloned()))
    }

    fn put(&mut self, name: &str, value: Option<&str>) -> Stored {
        self.write(Write::Fact(name.to_owned(), value.map(str::to_owned)))
    }

    fn put_part(&mut self, name: &str, table: u8, number: u64, part: Option<&str>) -> Stored {
        self.write(Write::Part((name.to_owned(), table), number, part.map(str::to_owned)))
    }

    fn each_part_from(&mut self, name: &str, table: u8, first: u64, take: &mut TakePart<'_>) -> Stored {
        self.with_tables(|tables| {
            let parts = tables.parts.get(&(name.to_owned(), table));
            parts
                .into_iter()
                .flat_map(|parts| parts.range(first..))
                .try_for_each(|(number, part)| take(*number, part))
        })
    }

    fn insert(&mut self, new: &NewDecision<'_>) -> Stored {
        let (policy, keys, line) = (new.policy.to_owned(), new.keys.to_vec(), new.decision.to_owned());
        self.write(Write::Decision(
            new.sequence,
            Some(Decision { policy, time: new.time, keys, line, outcome: None }),
        ))
    }

    fn complete(&mut self, sequence: u64, outcome: &str) -> Stored {
        self.write(Write::Outcome(sequence, Some(outcome.to_owned())))
    }

    fn latest(&mut self, range: &Range<'_>, count: usize) -> Stored<Vec<Row>> {
        let mut rows = self.with_tables(|tables| tables.rows(tables.sequences(range).rev().take(count)));
        rows.reverse();
        Ok(rows)
    }

    fn next(&mut self, policy: Option<&str>, after: u64, count: usize) -> Stored<Vec<Row>> {
        Ok(self.with_tables(|tables| match policy {
            Some(policy) => tables.rows(tables.sequences(&Range { after, ..Range::all(policy) }).take(count)),
            None => {
                tables.rows(tables.decisions.range(after.saturating_add(1)..).map(|it| *it.0).take(count))
            }
        }))
    }

    fn latest_time(&mut self, policy: &str) -> Stored<Option<f64>> {
        Ok(self.with_tables(|tables| {
            tables.sequences(&Range::all(policy)).next_back().map(|last| tables.decisions[&last].time)
        }))
    }

    fn prune(&mut self, policy: &str, retention: &Retention) -> Stored<bool> {
        let expired: Vec<u64> = self.with_tables(|tables| {
            let limit = retention.most_bytes.filter(|most| tables.bytes as u64 > *most);
            let mut excess = limit.map_or(0.0, |most| tables.bytes as f64 - most as f64 * PRUNED_SHARE);
            let range = Range::all(policy);
            let newest = tables.sequences(&range).next_back();
            let is_expired = |sequence: &u64| {
                let decision = &tables.decisions[sequence];
                // The newest is kept whatever the size, because the space may be another policy's.
                let is_over_size = excess > 0.0 && Some(*sequence) != newest;
                excess -= decision.bytes() as f64;
                is_over_size || retention.oldest_time.is_some_and(|oldest| decision.time < oldest)
            };
            tables.sequences(&range).take_while(is_expired).collect()
        });
        expired.iter().try_for_each(|sequence| self.write(Write::Decision(*sequence, None)))?;
        Ok(!expired.is_empty())
    }

    fn buckets(&mut self, counter: &str, keys: Option<&[String]>, from: Micros) -> Stored<Vec<BucketRow>> {
        Ok(self.with_tables(|tables| {
            let Some(Buckets { rows, .. }) = tables.buckets.get(counter) else { return Vec::new() };
            let Some(keys) = keys else {
                return rows.values().filter(|row| row.start >= from).cloned().collect();
            };
            let of_key = |key: &String| rows.range((key.clone(), from)..=(key.clone(), Micros::MAX));
            keys.iter().flat_map(of_key).map(|(_, row)| row.clone()).collect()
        }))
    }

    fn put_bucket(&mut self, counter: &str, bucket: BucketRow) -> Stored {
        self.write(Write::Bucket(counter.to_owned(), (bucket.key.clone(), bucket.start), Some(bucket)))
    }

    fn expire_buckets(&mut self, counters: &[String], time: Micros) -> Stored {
        for counter in counters {
            let expired: Vec<BucketId> = self.with_tables(|tables| {
                let oldest =
                    tables.buckets.get(counter).into_iter().flat_map(|it| &it.by_expiry).take(MOST_EXPIRED);
                oldest.take_while(|(expires, _)| *expires < time).map(|(_, id)| id.clone()).collect()
            });
            expired.into_iter().try_for_each(|id| self.write(Write::Bucket(counter.to_owned(), id, None)))?;
        }
        Ok(())
    }
}
