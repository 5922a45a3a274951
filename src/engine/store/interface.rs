//! The trait that each kind of store implements. It knows rows and sequence numbers, and nothing of policies.

use serde::de::DeserializeOwned;

use crate::data::period::Micros;
use crate::diagnostic::{Diagnostic, Error};

/// The result of using a store. Every error has the code `store`.
pub(crate) type Stored<T = ()> = Result<T, Diagnostic>;

pub(crate) fn is_store_failure(error: &Error) -> bool {
    error.diagnostics().iter().any(|found| found.code() == "store")
}

pub(super) fn failure(name: &str, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("store", format!("can't use the store `{name}`: {cause}"))
}

pub(super) fn too_new(name: &str, format: usize, newest: usize) -> Diagnostic {
    failure(
        name,
        format_args!("it has format {format}, from a newer Outweigh; this one reads up to {newest}"),
    )
    .with_hint("upgrade Outweigh")
}

pub(super) fn number(sequence: u64) -> i64 {
    i64::try_from(sequence).unwrap_or(i64::MAX)
}

pub(crate) fn damaged(error: serde_json::Error) -> Diagnostic {
    Diagnostic::error("store", format!("the store holds a damaged record: {error}"))
}

/// `what` names the record, such as "row 3 of `graph`".
pub(crate) fn damaged_at(what: impl std::fmt::Display, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("store", format!("{what} is damaged in the store: {cause}"))
        .with_hint("restore the store from a backup")
}

/// Reads a named value that is JSON, or gives the default if there is none.
pub(crate) fn read_json<T: DeserializeOwned + Default>(store: &mut dyn Store, name: &str) -> Stored<T> {
    let Some(text) = store.get(name)? else { return Ok(T::default()) };
    serde_json::from_str(&text).map_err(|cause| damaged_at(format_args!("the value `{name}`"), cause))
}

pub(crate) fn parse<'a, T: serde::Deserialize<'a>>(stored: &'a str) -> Stored<T> {
    serde_json::from_str(stored).map_err(damaged)
}

pub(crate) struct NewDecision<'a> {
    pub sequence: u64,
    pub policy: &'a str,
    pub time: f64,
    /// The index keys under which the decision can be found, such as its session's.
    pub keys: &'a [String],
    /// The decision's line of the log, as a JSON object.
    pub decision: &'a str,
}

pub(crate) struct Row {
    pub sequence: u64,
    /// A line of the log: the decision's JSON object, with the keys of its outcome if it has one.
    pub line: String,
}

impl Row {
    pub(super) fn new(sequence: i64, mut line: String, outcome: Option<String>) -> Self {
        if let Some(outcome) = outcome.as_deref().and_then(|outcome| outcome.strip_prefix('{')) {
            line.pop();
            line.extend([",", outcome]);
        }
        Self { sequence: sequence as u64, line }
    }
}

/// A policy's decisions under one index key, between two sequence numbers.
pub(crate) struct Range<'a> {
    pub policy: &'a str,
    /// `None` selects all of the policy's decisions.
    pub key: Option<&'a str>,
    pub after: u64,
    pub through: u64,
}

impl<'a> Range<'a> {
    /// All of a policy's decisions.
    pub fn all(policy: &'a str) -> Self {
        Self { policy, key: None, after: 0, through: u64::MAX }
    }
}

/// The sum of the amounts that one key of a counter was given in one stretch of time.
#[derive(Clone)]
pub(crate) struct BucketRow {
    /// The key's id.
    pub key: String,
    pub start: Micros,
    pub expires: Micros,
    pub sum: String,
    /// The key as JSON, for listing.
    pub label: String,
}

pub(crate) struct Retention {
    pub oldest_time: Option<f64>,
    pub most_bytes: Option<u64>,
}

/// What a shared transaction will use, as far as that is known beforehand.
#[cfg_attr(not(feature = "postgres"), allow(dead_code, reason = "no other store has shared transactions"))]
pub(crate) struct Claim<'a> {
    pub policy: &'a str,
    /// Index keys, as in [`NewDecision`].
    pub keys: Vec<String>,
    /// The decisions whose outcomes it will store. Their index keys are claimed too.
    pub decisions: Vec<u64>,
    /// How many sequence numbers it needs.
    pub numbers: u64,
}

pub(crate) type TakePart<'a> = dyn FnMut(u64, &str) -> Stored + 'a;

pub(crate) trait Store: Send {
    /// Starts a transaction that no other writer overlaps.
    fn begin(&mut self) -> Stored;
    /// Whether [`Self::begin_shared`] is worth trying.
    fn has_shared_transactions(&self) -> bool {
        false
    }
    /// Starts a transaction that may overlap others of its kind, and reserves its sequence numbers. Returns the
    /// number before those, or `None` if no transaction was started.
    ///
    /// It may read any value or part, and use counters and what it has claimed. Anything else is a conflict, and so is
    /// a key of a counter that another transaction has used.
    fn begin_shared(&mut self, _: &Claim<'_>) -> Stored<Option<u64>> {
        Ok(None)
    }
    /// Whether the shared transaction has failed for a conflict. It has then stored nothing.
    fn has_conflict(&self) -> bool {
        false
    }
    /// Returns a sequence number that covers every decision so far, once no decision up to it can still appear.
    fn settled_sequence(&mut self) -> Stored<u64> {
        Ok(u64::MAX)
    }
    /// Starts a read-only transaction on a snapshot of the store. The caller ends it with `abandon`.
    fn begin_reading(&mut self) -> Stored;
    fn commit(&mut self) -> Stored;
    fn abandon(&mut self);

    /// Reads a named value, such as the last sequence number, a policy's sources or an alert's state.
    fn get(&mut self, name: &str) -> Stored<Option<String>>;
    fn put(&mut self, name: &str, value: Option<&str>) -> Stored;

    /// Writes or deletes one numbered row of something large, such as a node in a graph's table of nodes.
    fn put_part(&mut self, name: &str, table: u8, number: u64, part: Option<&str>) -> Stored;
    /// Visits the rows of one table in the order of their numbers.
    fn each_part(&mut self, name: &str, table: u8, take: &mut TakePart<'_>) -> Stored {
        self.each_part_from(name, table, 0, take)
    }
    /// The same, from the row with the number `first` on.
    fn each_part_from(&mut self, name: &str, table: u8, first: u64, take: &mut TakePart<'_>) -> Stored;

    fn insert(&mut self, decision: &NewDecision<'_>) -> Stored;
    /// Stores a decision's outcome, which is a JSON object, in place of any earlier one.
    fn complete(&mut self, sequence: u64, outcome: &str) -> Stored;
    /// Returns the last `count` decisions in the range, oldest first.
    fn latest(&mut self, range: &Range<'_>, count: usize) -> Stored<Vec<Row>>;
    /// Returns the next `count` decisions after a sequence number, of one policy or of all.
    fn next(&mut self, policy: Option<&str>, after: u64, count: usize) -> Stored<Vec<Row>>;
    /// The time that a policy's last decision was inserted with.
    fn latest_time(&mut self, policy: &str) -> Stored<Option<f64>>;
    /// The `count` that suits [`Self::next`] for reading a whole journal.
    fn rows_at_once(&self) -> usize {
        1000
    }
    /// Deletes a policy's oldest decisions. True if there were any to delete.
    fn prune(&mut self, policy: &str, retention: &Retention) -> Stored<bool>;

    /// Returns a counter's buckets that start at `from` or later, for some keys' ids or else for all.
    fn buckets(&mut self, counter: &str, keys: Option<&[String]>, from: Micros) -> Stored<Vec<BucketRow>>;
    /// Adds a bucket, or replaces the one with the same key and start.
    fn put_bucket(&mut self, counter: &str, bucket: BucketRow) -> Stored;
    /// Deletes up to [`MOST_EXPIRED`] of these counters' buckets that expired before a time.
    fn expire_buckets(&mut self, counters: &[String], time: Micros) -> Stored;
}

/// A long backlog of expired buckets is deleted a part at a time, so that no transaction is held up.
pub(super) const MOST_EXPIRED: usize = 20_000;
