//! Tools that analyse logs and policies: replay, rewards, comparison, off-policy evaluation, tuning, reports
//! and tests.

mod clustered;
pub(crate) mod compare;
mod evaluate;
mod moments;
pub(crate) mod replay;
pub(crate) mod report;
mod reward_model;
mod rewards;
mod sample;
pub(crate) mod testing;
mod traffic;
mod tune;

use std::collections::HashMap;
use std::hash::BuildHasher;

pub(crate) use moments::{Moments, Pairs};
pub(crate) use rewards::Rewarder;
use serde_json::Value as Json;
pub(crate) use traffic::{Traffic, TrafficReader};

use crate::data::document::Node;
use crate::diagnostic::Diagnostic;
use crate::engine::{HistoryCache, Policies, store};
use crate::policy::history::{Entry, label};

/// Returns the option that ran: the fallback that the caller used, or else the choice.
pub(crate) fn ran(line: &Json) -> Option<String> {
    let last_attempt = || label(&line["attempts"].as_array()?.last()?["option"]);
    label(&line["used"]).or_else(last_attempt).or_else(|| label(&line["choice"]))
}

/// Each attempt of a line, with its option. A line without `attempts` is its own only attempt. Either has the keys
/// `outcome`, `reward`, `terms` and `measures`.
fn attempts(line: &Json) -> Vec<(Option<String>, &Json)> {
    match line["attempts"].as_array().filter(|all| !all.is_empty()) {
        Some(all) => all.iter().map(|attempt| (label(&attempt["option"]), attempt)).collect(),
        None => vec![(ran(line), line)],
    }
}

/// Checks that a record can be counted. A reward that isn't a number is refused, since skipping it would bias the mean.
pub(crate) fn countable(record: &Node) -> Result<&Json, Diagnostic> {
    let line = record.json();
    if line.get("choice").is_none() && line.get("reward").is_none() {
        return Err(record.error("schema", "the record has neither a `choice` nor a `reward`"));
    }
    match &line["reward"] {
        Json::Null | Json::Number(_) => Ok(line),
        other => {
            Err(record.child("reward").error("schema", format!("`reward` must be a number, not {other}")))
        }
    }
}

/// Reads a number, or a boolean as 0 or 1.
pub(crate) fn figure(value: &Json) -> Option<f64> {
    value.as_f64().or(value.as_bool().map(|truth| f64::from(u8::from(truth))))
}

/// Returns the number or boolean at the first of these JSON pointers that has one.
pub(crate) fn first_figure(line: &Json, pointers: &[&str]) -> Option<f64> {
    pointers.iter().find_map(|pointer| figure(line.pointer(pointer)?))
}

/// The option that each session ran last. Sessions are keyed by a hash of their name, to save memory.
#[derive(Default)]
pub(crate) struct Sessions {
    last: HashMap<u64, u32>,
    options: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl Sessions {
    /// Records that `option` ran, and returns the session's previous option. Lines without a session count as
    /// one session.
    pub fn previous(&mut self, line: &Json, option: &str) -> Option<&str> {
        let number = *self.numbers.entry(option.to_owned()).or_insert_with(|| {
            self.options.push(option.to_owned());
            self.options.len() as u32 - 1
        });
        let session = self.numbers.hasher().hash_one(label(&line["session"]));
        self.last.insert(session, number).map(|previous| self.options[previous as usize].as_str())
    }
}

/// Numbers the sessions of a log, in the order in which they first appear.
#[derive(Default)]
struct SessionNumbers(HashMap<u64, usize>);

impl SessionNumbers {
    /// Returns `None` for a line without a session. An empty name, as in a blank CSV cell, is no session.
    fn number(&mut self, line: &Json) -> Option<usize> {
        let name = label(&line["session"]).filter(|name| !name.is_empty())?;
        let (hash, next) = (self.0.hasher().hash_one(name), self.0.len());
        Some(*self.0.entry(hash).or_insert(next))
    }
}

/// The history of a log that is being read. It spills to a temporary file, so memory stays flat.
struct LogHistory {
    cache: HistoryCache,
    is_needed: bool,
    last_sequence: Option<u64>,
}

impl LogHistory {
    fn new(policies: Policies, is_needed: bool) -> Result<Self, Diagnostic> {
        let mut cache = HistoryCache::new(store::temporary()?, policies, "");
        cache.store.begin()?;
        Ok(Self { cache, is_needed, last_sequence: None })
    }

    /// Converts a line to a history entry. If the policy reads history, lines must come in order of `sequence`.
    fn entry(&mut self, line: &Json, number: usize) -> Result<Entry, Diagnostic> {
        let entry = Entry::from_line(line, number);
        if self.is_needed && self.last_sequence.is_some_and(|last| entry.sequence <= last) {
            return Err(Diagnostic::error("schema", "its `sequence` isn't after that of the record before")
                .with_hint("history needs one store's log, in order"));
        }
        self.last_sequence = Some(entry.sequence);
        Ok(entry)
    }

    fn add(&mut self, entry: &Entry) -> Result<(), Diagnostic> {
        if self.is_needed { self.cache.append_entry(entry) } else { Ok(()) }
    }
}
