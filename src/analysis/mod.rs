//! Tools that analyse logs and policies: replay, rewards, comparison, off-policy evaluation, tuning, reward
//! weights, reports, tests and generated types.

mod clustered;
pub(crate) mod compare;
mod evaluate;
mod history;
mod moments;
mod record;
pub(crate) mod replay;
pub(crate) mod report;
mod reward_model;
mod rewards;
mod sample;
mod states;
pub(crate) mod test_files;
pub(crate) mod testing;
mod traffic;
mod tune;
pub(crate) mod types;
mod warm_up;
pub(crate) mod weights;

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::HashMap;
pub(crate) use moments::{Moments, Pairs};
pub(crate) use record::LogRecord;
pub(crate) use rewards::Rewarder;
pub(crate) use traffic::{Traffic, TrafficReader};
pub(crate) use warm_up::WarmUp;

use crate::data::document::JsonRef;
use crate::diagnostic::Diagnostic;

/// Is told what long work is doing, how many of its steps are done, and how many there are.
pub(crate) type OnProgress<'a> = &'a dyn Fn(&str, usize, usize);

/// Returns the option that ran: the fallback that the caller used, or else the choice.
fn ran(line: JsonRef<'_>) -> Option<Cow<'_, str>> {
    let last_attempt = || line.at("attempts").items().last()?.at("option").label();
    line.at("used").label().or_else(last_attempt).or_else(|| line.at("choice").label())
}

/// Each attempt of a line, with its option. A line without `attempts` is its own only attempt. Either has the keys
/// `outcome`, `reward`, `terms` and `measures`.
fn attempts(line: JsonRef<'_>) -> impl Iterator<Item = (Option<Cow<'_, str>>, JsonRef<'_>)> {
    let written = line.at("attempts");
    let own = written.items().next().is_none().then(|| (ran(line), line));
    written.items().map(|attempt| (attempt.at("option").label(), attempt)).chain(own)
}

/// Joins a choice and those inside it, as in `L1 > relevance`. `None` if nothing was chosen at all.
fn choice_path(choices: impl IntoIterator<Item = Option<impl AsRef<str>>>) -> Option<String> {
    let mut choices = choices.into_iter();
    let first = choices.next()??.as_ref().to_owned();
    Some(choices.fold(first, |path, id| format!("{path} > {}", id.as_ref().map_or("nothing", AsRef::as_ref))))
}

/// Checks that a record can be counted. A reward that isn't a number is refused, since skipping it would bias the mean.
pub(crate) fn countable<'a>(record: &LogRecord<'a>) -> Result<JsonRef<'a>, Diagnostic> {
    let line = record.line;
    match line.get("reward") {
        None if line.get("choice").is_none() => {
            Err(record.node().error("schema", "the record has neither a `choice` nor a `reward`"))
        }
        Some(other) if !other.is_null() && !other.is_number() => {
            let message = format!("`reward` must be a number, not {}", other.to_json());
            Err(record.node().child("reward").error("schema", message))
        }
        _ => Ok(line),
    }
}

/// Reads a number, or a boolean as 0 or 1.
fn figure(value: JsonRef<'_>) -> Option<f64> {
    value.as_f64().or(value.as_bool().map(|truth| f64::from(u8::from(truth))))
}

/// Returns the number or boolean at the first of these paths that has one.
#[inline]
fn first_figure(line: JsonRef<'_>, paths: &[[&str; 2]]) -> Option<f64> {
    paths.iter().find_map(|[holder, key]| figure(line.get(holder)?.get(key)?))
}

/// A map by the hash of a session's name, which takes less memory than the name.
type BySession<V> = std::collections::HashMap<u64, V, foldhash::quality::RandomState>;

/// The option that each session ran last.
#[derive(Default)]
struct Sessions {
    last: BySession<u32>,
    options: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl Sessions {
    /// Records that `option` ran, and returns the session's previous option. Lines without a session count as
    /// one session.
    fn previous(&mut self, line: JsonRef<'_>, option: &str) -> Option<&str> {
        let number = self.numbers.get(option).copied().unwrap_or_else(|| {
            let number = self.options.len() as u32;
            self.options.push(option.to_owned());
            self.numbers.insert(option.to_owned(), number);
            number
        });
        let session = self.last.hasher().hash_one(line.at("session").label());
        self.last.insert(session, number).map(|previous| self.options[previous as usize].as_str())
    }
}

/// Numbers the sessions of a log, in the order in which they first appear.
#[derive(Default)]
struct SessionNumbers(BySession<usize>);

impl SessionNumbers {
    /// Returns `None` for a line without a session. An empty name, as in a blank CSV cell, is no session.
    fn number(&mut self, line: JsonRef<'_>) -> Option<usize> {
        let name = line.at("session").label().filter(|name| !name.is_empty())?;
        let (hash, next) = (self.0.hasher().hash_one(name), self.0.len());
        Some(*self.0.entry(hash).or_insert(next))
    }
}
