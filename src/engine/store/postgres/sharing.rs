//! Shared transactions, which write at the same time as each other.
//!
//! Such a transaction first locks its index keys, and only then reserves its sequence numbers. So the numbers of two
//! transactions that share a key are in the order in which they ran, which is all that replay needs. The numbers come
//! from the row that every release reads, so a replica of an earlier release sees that it has to empty its caches.

use foldhash::HashSet;
use sha2::{Digest, Sha256};

use super::link::Link;
use super::{Postgres, WRITING, indexable};
use crate::engine::store::interface::{Claim, Stored, failure, number};

/// An advisory lock's first number, which spells "OUTW". Its second is the table, which sets stores apart.
///
/// An exclusive writer waits at this lock, and not at the table's. Waiting there, it would keep a shared transaction
/// that has begun from reserving its numbers.
const WRITERS: &str = "1330992215, 'outweigh_facts'::regclass::oid::int";
/// Only shared transactions hold this one, so that a reader can wait for them alone.
const UNSETTLED: &str = "1330992216, 'outweigh_facts'::regclass::oid::int";
/// The server's table of locks has room for some thousands, for all of its clients.
const MOST_LOCKS: usize = 1024;

/// The locks that a shared transaction holds.
pub(super) struct Held {
    locks: HashSet<i64>,
    pub has_conflict: bool,
}

/// Something that only one shared transaction may use at a time.
#[derive(Clone, Copy)]
pub(super) enum Resource<'a> {
    IndexKey { policy: &'a str, key: &'a str },
    Decision(i64),
    CounterKey { counter: &'a str, key: &'a str },
}

impl Resource<'_> {
    /// Replicas of different releases must agree on this number, so it must never change.
    fn lock(self) -> i64 {
        let name = match self {
            Self::IndexKey { policy, key } => format!("index\0{}\0{}", indexable(policy), indexable(key)),
            Self::Decision(sequence) => format!("decision\0{sequence}"),
            Self::CounterKey { counter, key } => format!("counter\0{counter}\0{key}"),
        };
        Sha256::digest(name)[..8].iter().fold(0, |number, byte| number << 8 | i64::from(*byte))
    }
}

impl Postgres {
    pub(super) fn begin_exclusive(&mut self) -> Stored {
        // This mode lets readers and `pg_dump` go on.
        let locks =
            format!("SELECT pg_advisory_xact_lock({WRITERS}); LOCK TABLE outweigh_facts IN EXCLUSIVE MODE");
        self.run(|link| link.begin(WRITING, &locks))
    }

    pub(super) fn begin_claiming(&mut self, claim: &Claim<'_>) -> Stored<Option<u64>> {
        let mut locks = self.locks_for(claim)?;
        if locks.len() > MOST_LOCKS {
            return Ok(None);
        }
        // A server that is out of connections can still take exclusive transactions.
        let Some(numbering) = self.numbering.take().or_else(|| Link::open(&self.settings).ok()) else {
            return Ok(None);
        };
        // All transactions wait for these locks in one order, and for no later ones, so none can deadlock.
        locks.sort_unstable();
        let list = locks.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
        let first = format!(
            "SELECT pg_advisory_xact_lock_shared({WRITERS}); LOCK TABLE outweigh_facts IN ROW EXCLUSIVE MODE;
            SELECT pg_advisory_xact_lock_shared({UNSETTLED});
            SELECT count(pg_advisory_xact_lock(id)) FROM unnest('{{{list}}}'::bigint[]) id"
        );
        self.held = Some(Held { locks: locks.into_iter().collect(), has_conflict: false });
        self.run(|link| link.begin(WRITING, &first))?;
        let Some(before) = reserve(&numbering, claim.numbers) else {
            self.held = None;
            return self.run(|link| link.script("ROLLBACK")).map(|()| None);
        };
        self.numbering = Some(numbering);
        Ok(Some(before))
    }

    fn locks_for(&mut self, Claim { policy, keys, decisions, .. }: &Claim<'_>) -> Stored<Vec<i64>> {
        let index_lock = |key: &String| Resource::IndexKey { policy, key }.lock();
        let mut locks: HashSet<i64> = keys.iter().map(index_lock).collect();
        if !decisions.is_empty() {
            // The stored keys are used, because the decision may come from a version with other views of history.
            let query = "SELECT sequence, keys FROM outweigh_decisions WHERE sequence = ANY ($1)";
            let sequences: Vec<i64> = decisions.iter().copied().map(number).collect();
            self.run(|link| {
                for row in link.query(query, &[&sequences])? {
                    locks.insert(Resource::Decision(row.try_get(0)?).lock());
                    locks.extend(row.try_get::<_, Vec<String>>(1)?.iter().map(index_lock));
                }
                Ok(())
            })?;
        }
        Ok(locks.into_iter().collect())
    }

    /// Fails in a shared transaction.
    pub(super) fn require_exclusive(&mut self) -> Stored {
        let Some(held) = &mut self.held else { return Ok(()) };
        held.has_conflict = true;
        Err(failure(&self.settings.name, "a shared transaction needs more than it has locked"))
    }

    /// Fails in a shared transaction that hasn't locked the resource.
    pub(super) fn require(&mut self, resource: Resource<'_>) -> Stored {
        let is_allowed = self.held.as_ref().is_none_or(|held| held.locks.contains(&resource.lock()));
        if is_allowed { Ok(()) } else { self.require_exclusive() }
    }

    /// Locks keys of a counter, which are known only once a decision is under way. Their order among sequence numbers
    /// doesn't matter, because a decision is stored with the values that it read.
    ///
    /// The statement is queued, so that it shares a round trip with the read. Its count of rows is the number of locks
    /// that were refused. Returns false if there is nothing to lock.
    pub(super) fn queue_counter_locks(&mut self, counter: &str, keys: &[String]) -> Stored<bool> {
        let Some(held) = &mut self.held else { return Ok(false) };
        let locks = keys.iter().map(|key| Resource::CounterKey { counter, key }.lock());
        let new: Vec<i64> = locks.filter(|lock| held.locks.insert(*lock)).collect();
        if held.locks.len() > MOST_LOCKS {
            self.require_exclusive()?;
        }
        if new.is_empty() {
            return Ok(false);
        }
        let statement = "SELECT id FROM unnest($1::bigint[]) id WHERE NOT pg_try_advisory_xact_lock(id)";
        self.unsent.push((statement, vec![Box::new(new)]));
        Ok(true)
    }

    /// A lower number than the last decision's can only be that of a shared transaction which is under way already.
    pub(super) fn wait_for_shared(&mut self) -> Stored<u64> {
        let query = "SELECT sequence FROM outweigh_decisions ORDER BY sequence DESC LIMIT 1";
        let last: Option<i64> = self.value(query, &[])?;
        self.run(|link| link.begin(WRITING, &format!("SELECT pg_advisory_xact_lock({UNSETTLED}); COMMIT")))?;
        Ok(last.unwrap_or(0) as u64)
    }
}

/// Moves the last sequence number on, and returns what it was. This takes a connection of its own, since the row
/// would otherwise stay locked until the shared transaction ends.
///
/// It doesn't wait for the disk, because the commit that uses the numbers flushes the log up to itself. It doesn't wait
/// for the table either: an earlier release's writer may be ahead in that queue, waiting for the shared transaction.
fn reserve(link: &Link, count: u64) -> Option<u64> {
    let script = format!(
        "BEGIN {WRITING}; SET LOCAL synchronous_commit = off; LOCK TABLE outweigh_facts IN ROW EXCLUSIVE MODE NOWAIT;
        UPDATE outweigh_facts SET value = value::bigint + {count} WHERE name = 'sequence' RETURNING value::bigint - {count};
        COMMIT"
    );
    link.script_value(&script).ok()??.parse().ok()
}
