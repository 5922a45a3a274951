//! The trait that each kind of store implements. It knows rows and sequence numbers, and nothing of policies.

use crate::diagnostic::{Diagnostic, Error};

/// Every error has the code `store`.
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

pub(crate) fn parse<'a, T: serde::Deserialize<'a>>(stored: &'a str) -> Stored<T> {
    serde_json::from_str(stored).map_err(damaged)
}

pub(crate) struct NewDecision<'a> {
    pub sequence: u64,
    pub policy: &'a str,
    pub time: f64,
    /// The views of history, other than the policy's whole, that it belongs to.
    pub keys: &'a [String],
    /// A JSON object.
    pub decision: &'a str,
}

pub(crate) struct Row {
    pub sequence: u64,
    /// The decision, with its outcome's keys if it has one: a line of the log.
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

/// Decisions in one view of a policy's history.
pub(crate) struct Range<'a> {
    pub policy: &'a str,
    /// `None` for all of the policy's.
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

pub(crate) struct Retention {
    pub oldest_time: Option<f64>,
    pub most_bytes: Option<u64>,
}

pub(crate) trait Store: Send {
    /// Starts a transaction that no other writer overlaps.
    fn begin(&mut self) -> Stored;
    /// Starts one that sees the store as it is now, and holds up no writer. It ends with `abandon`.
    fn begin_reading(&mut self) -> Stored;
    fn commit(&mut self) -> Stored;
    fn abandon(&mut self);

    /// Small things by name: the sequence, policies' sources, alerts that are raised.
    fn get(&mut self, name: &str) -> Stored<Option<String>>;
    fn put(&mut self, name: &str, value: Option<&str>) -> Stored;

    /// Large things, by numbered parts on numbered shelves: a graph's nodes, say.
    fn put_part(&mut self, name: &str, table: u8, number: u64, part: Option<&str>) -> Stored;
    /// In the order of their numbers.
    fn each_part(&mut self, name: &str, table: u8, take: &mut dyn FnMut(u64, &str) -> Stored) -> Stored;

    fn insert(&mut self, decision: &NewDecision<'_>) -> Stored;
    /// `outcome` is a JSON object.
    fn complete(&mut self, sequence: u64, outcome: &str) -> Stored;
    /// The last `count` in the range, oldest first.
    fn latest(&mut self, range: &Range<'_>, count: usize) -> Stored<Vec<Row>>;
    /// The next `count` after a sequence number, of one policy or of all.
    fn next(&mut self, policy: Option<&str>, after: u64, count: usize) -> Stored<Vec<Row>>;
    /// Deletes a policy's oldest decisions. True if there were any to delete.
    fn prune(&mut self, policy: &str, retention: &Retention) -> Stored<bool>;
}
