//! Reading a log from a file, a pipe or a store, with progress on a long one.

use std::path::{Path, PathBuf};

use clap::Args;

use super::output::{self, CliResult};
use super::parallel::read_ahead;
use super::progress::Progress;
use super::records::{Records, Rows};
use crate::analysis::LogRecord;
use crate::data::document::{Document, JsonRef, Node, Parsed};
use crate::data::schema::Type;
use crate::diagnostic::{Diagnostic, Error, abridge, count};
use crate::engine::store;
use crate::policy::Policy;
use crate::policy::history::time_of;

/// The keys of a log's record that a table's header may name.
const FIELDS: &str = "id session time state choice used option probability confidence outcome attempts amend reward terms measures";

#[derive(Args)]
pub(super) struct LogArgs {
    /// A log as JSON Lines, JSON, YAML or CSV; JSON on standard input if left out
    pub log: Option<PathBuf>,
    /// Read the journal in this store, in place of a log
    #[arg(long, value_name = "STORE", conflicts_with = "log")]
    pub store: Option<PathBuf>,
    /// Read only the decisions of the policy with this name
    #[arg(long, value_name = "NAME")]
    pub name: Option<String>,
}

/// Opens a log. The policy's schemas give the types of the CSV cells in states and outcomes.
pub(super) fn open(path: Option<&Path>, policy: Option<&Policy>) -> Result<Records, Error> {
    let [state, outcome] = [policy.map(Policy::state_type), policy.and_then(Policy::outcome_type)]
        .map(|ty| ty.cloned().unwrap_or(Type::Dynamic));
    let mut fields: Vec<_> = FIELDS.split(' ').map(|name| vec![name.to_owned()]).collect();
    fields.extend(state.columns(&["state".to_owned()]));
    fields.extend(outcome.columns(&["outcome".to_owned()]));
    if policy.is_none() {
        fields.extend(["cost", "success", "correct"].map(|name| vec!["outcome".to_owned(), name.to_owned()]));
        fields.extend(["cost", "price"].map(|name| vec!["option".to_owned(), name.to_owned()]));
    }
    let cells = move |column: &[String], cell: &str| match (column[0].as_str(), &column[1..]) {
        ("state", inner) => state.read_cell(inner, cell),
        ("outcome", inner) => outcome.read_cell(inner, cell),
        ("id" | "choice" | "used" | "session", []) => Type::Text.read_cell(&[], cell.trim()),
        ("amend", []) => Type::Bool.read_cell(&[], cell),
        ("probability" | "confidence" | "reward", []) => Type::Float.read_cell(&[], cell),
        _ => Type::Dynamic.read_cell(&[], cell),
    };
    Ok(Records::open(path, Box::new(cells))?.expecting(fields).with_time_at(vec!["time".to_owned()]))
}

fn checked(record: LogRecord<'_>) -> Result<LogRecord<'_>, Error> {
    if !record.line.is_object() {
        return Err(record.node().error("schema", "a log's record is a map").into());
    }
    if !record.line.at("time").is_number() {
        time_of(record.line).map_err(|cause| record.node().child("time").error("schema", cause))?;
    }
    Ok(record)
}

/// Calls `take` with a record. `parse` is called only if it isn't `parsed` already, or to word an error.
fn with_record<T>(
    parsed: Option<Parsed<'_>>,
    parse: impl Fn() -> Result<Node, Diagnostic>,
    take: impl FnOnce(Result<LogRecord<'_>, Error>) -> T,
) -> T {
    if let Some(parsed) = &parsed {
        parsed.prefetch();
        let line = JsonRef::from(parsed);
        let node = || parse().unwrap_or_else(|_| Document::from_json("the log", line.to_json()).into());
        return take(Ok(LogRecord::new(line, &node)));
    }
    match parse() {
        Ok(node) => take(Ok(LogRecord::new(node.json().into(), &|| node.clone()))),
        Err(error) => take(Err(error.into())),
    }
}

/// Calls `take` with each line of a store's journal, optionally only those of one policy.
pub(super) fn each_row(
    store: &Path,
    policy: Option<&str>,
    mut take: impl FnMut(String) -> CliResult,
) -> CliResult {
    Rows::open(store, policy)?.try_for_each(|line| take(line?))
}

/// Returns the name of the policy that made a decision, if the line comes from a journal.
///
/// Another system's log may use `name` for anything, so the line must also have a journal's other keys.
fn policy_name(line: JsonRef<'_>) -> Option<&str> {
    let is_from_journal = || line.at("sequence").as_u64().is_some() && line.at("policy").as_str().is_some();
    line.at("name").as_str().filter(|_| is_from_journal())
}

/// Keeps the decisions of one policy from a journal that may hold those of several.
#[derive(Default)]
struct PolicyFilter<'a> {
    /// The policy whose decisions are kept. If it isn't given, it is the first in the journal.
    name: Option<String>,
    /// The name of the policy being evaluated, which may differ from the one that made the decisions.
    tried: Option<&'a str>,
    /// Whether a second policy in the journal makes it unclear which was meant.
    must_be_alone: bool,
    kept: usize,
    skipped: usize,
    first_skipped: Option<String>,
}

impl PolicyFilter<'_> {
    fn keeps(&mut self, record: &LogRecord<'_>) -> Result<bool, Diagnostic> {
        let Some(found) = policy_name(record.line) else { return Ok(true) };
        let name = self.name.get_or_insert_with(|| found.to_owned());
        if name == found {
            self.kept += 1;
            return Ok(true);
        }
        if self.must_be_alone && self.tried != Some(name) {
            let message =
                format!("the log has decisions of both `{}` and `{}`", abridge(name), abridge(found));
            return Err(record.node().error("schema", message).with_hint("choose one with `--name NAME`"));
        }
        self.skipped += 1;
        self.first_skipped.get_or_insert_with(|| abridge(found));
        Ok(false)
    }

    /// Says whose decisions were read, where the user might assume otherwise.
    fn remark(&self) -> Option<Diagnostic> {
        let name = self.name.as_deref()?;
        let remark = match (&self.first_skipped, self.tried) {
            (Some(other), _) => Diagnostic::warning(
                "other-policy",
                format!(
                    "only the decisions of `{}` were read, leaving out {} of other policies, such as `{other}`",
                    abridge(name),
                    count(self.skipped, "decision")
                ),
            ),
            (None, Some(tried)) if tried != name && self.kept > 0 => {
                let message =
                    format!("`{}` was tried on the decisions of `{}`", abridge(tried), abridge(name));
                return Some(Diagnostic::note("other-policy", message));
            }
            _ => return None,
        };
        Some(remark.with_hint("`--name NAME` chooses whose decisions to read"))
    }
}

impl LogArgs {
    /// Calls `take` with each record and its number, leaving out the decisions of other policies.
    ///
    /// Without a policy or `--name`, it reads the decisions of the first policy in the log.
    pub fn each(
        &self,
        policy: Option<&Policy>,
        take: impl FnMut(usize, Result<LogRecord<'_>, Error>) -> CliResult,
    ) -> CliResult {
        let name = self.name.clone().or_else(|| policy.map(|it| it.name().to_owned()));
        self.read(policy, PolicyFilter { name, ..PolicyFilter::default() }, take)
    }

    /// Like `each`, for a command that tries a policy on logged decisions.
    ///
    /// A candidate has made no decisions yet, so a log that holds just one other policy's is read too.
    pub fn each_to_try(
        &self,
        policy: &Policy,
        take: impl FnMut(usize, Result<LogRecord<'_>, Error>) -> CliResult,
    ) -> CliResult {
        let (mut name, tried) = (self.name.clone(), Some(policy.name()));
        if let (None, Some(store)) = (&name, &self.store) {
            let has_own = !store::open_existing(store)?.next(tried, 0, 1)?.is_empty();
            name = has_own.then(|| policy.name().to_owned());
        }
        let filter = PolicyFilter { must_be_alone: name.is_none(), name, tried, ..PolicyFilter::default() };
        self.read(Some(policy), filter, take)
    }

    /// Like `each`, but a log with several policies' decisions is refused unless `--name` chooses one.
    pub fn each_of_one_policy(
        &self,
        take: impl FnMut(usize, Result<LogRecord<'_>, Error>) -> CliResult,
    ) -> CliResult {
        let (name, must_be_alone) = (self.name.clone(), self.name.is_none());
        self.read(None, PolicyFilter { name, must_be_alone, ..PolicyFilter::default() }, take)
    }

    fn read(
        &self,
        policy: Option<&Policy>,
        mut filter: PolicyFilter<'_>,
        mut take: impl FnMut(usize, Result<LogRecord<'_>, Error>) -> CliResult,
    ) -> CliResult {
        let (name, mut number) = (filter.name.clone(), 0);
        let mut counted = |record: Result<LogRecord<'_>, Error>| {
            number += 1;
            match record.and_then(checked) {
                Ok(record) if !filter.keeps(&record)? => Ok(()),
                record => take(number, record),
            }
        };
        if let Some(store) = &self.store {
            let (progress, mut read) = (Progress::new("Reading the journal"), 0);
            read_ahead(Rows::open(store, name.as_deref())?.parsed_batches(), false, |rows| {
                progress.set_records(read);
                rows.lines().try_for_each(|line| {
                    let (text, parsed) = line?;
                    read += 1;
                    let parse = || {
                        Ok(Document::from_parsed("the journal", store::parse(text)?, text.to_owned()).into())
                    };
                    // A line that can't be parsed is a failure of the store, and not a bad record.
                    with_record(parsed, parse, |record| counted(Ok(record?)))
                })
            })?;
        } else {
            let batches = open(self.log.as_deref(), policy)?.parsing();
            let (is_live, _progress) = (batches.is_live(), batches.show_progress("Reading the log"));
            read_ahead(batches, is_live, |batch| {
                let mut records = batch.as_ref().map_err(Diagnostic::clone)?.records();
                records.try_for_each(|it| with_record(it.parsed(), || it.node(&[]), &mut counted))
            })?;
        }
        match (number, &self.store, name) {
            (0, None, _) => output::show(&[Diagnostic::warning("empty", "the log has no records")]),
            // A policy that only keeps a graph makes no decisions.
            (0, Some(_), Some(name)) if policy.is_none_or(Policy::has_options) => {
                let message = format!("the store has no decisions of `{}`", abridge(&name));
                output::show(&[Diagnostic::warning("empty", message)]);
            }
            _ => output::show(filter.remark().as_slice()),
        }
        Ok(())
    }
}
