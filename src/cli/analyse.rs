//! The commands that read logs: `reward`, `replay`, `compare` and `report`.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::Value as Json;

use super::answers::{Answers, Printer};
use super::args::PolicyArgs;
use super::files;
use super::logs::{LogArgs, each_row};
use super::output::{self, CliResult, Failure};
use crate::analysis::compare::{Arm, Comparison, Trials};
use crate::analysis::report::Reporter;
use crate::analysis::report::graph::GraphReport;
use crate::analysis::{Rewarder, countable, replay};
use crate::data::document::overlay;
use crate::diagnostic::{Diagnostic, suggest};
use crate::engine::replay::latest_policy;
use crate::engine::store;
use crate::policy::{Assessment, Policy, to_json};

pub(super) fn print(result: &(impl Serialize + Display), as_json: bool) -> CliResult {
    if as_json { output::print_json(result) } else { output::print(result) }
}

#[derive(Args)]
pub(super) struct Reward {
    /// The policy file
    policy: PathBuf,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    options: PolicyArgs,
}

impl Reward {
    pub fn run(self) -> CliResult {
        let policy = self.options.load(&self.policy)?;
        let (mut rewarder, mut printer) = (Rewarder::new(&policy), Printer::default());
        self.log.each_to_try(&policy, |number, record| {
            let mut answers = Answers::default();
            let attempts = record.and_then(|record| rewarder.assess(&record, number));
            answers.answer(number, attempts.map(|attempts| Assessment::total(&attempts)));
            printer.print(answers, &mut io::stdout())
        })?;
        printer.finish()
    }
}

#[derive(Args)]
pub(super) struct Replay {
    /// The policy file
    policy: PathBuf,
    #[command(flatten)]
    log: LogArgs,
    /// Exit with 0 unless more decisions than this change
    #[arg(long, value_name = "N", default_value_t = 0)]
    allow: usize,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: PolicyArgs,
}

impl Replay {
    pub fn run(self) -> CliResult {
        let policy = self.options.load(&self.policy)?;
        let mut replay = replay::Replay::new(&policy)?;
        self.log.each_to_try(&policy, |number, record| Ok(replay.take(number, record)?))?;
        let changes = replay.finish();
        print(&changes, self.json)?;
        output::show(changes.warning().as_slice());
        if self.allow > 0 && changes.changed > self.allow {
            output::note(format_args!("{} changed, and `--allow` permits {}", changes.changed, self.allow));
        }
        Failure::unless(changes.changed <= self.allow && changes.failed == 0)
    }
}

#[derive(Args)]
pub(super) struct Compare {
    /// The log to compare against
    #[arg(required_unless_present = "store")]
    log_a: Option<PathBuf>,
    /// The log whose difference from it is wanted
    #[arg(required_unless_present = "store")]
    log_b: Option<PathBuf>,
    /// In place of logs, take the arms of the latest trial in this store: A is the control, and B the candidate
    #[arg(long, value_name = "STORE", conflicts_with = "log_a")]
    store: Option<PathBuf>,
    /// Take the trial, or the decisions in the logs, of the policy with this name
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Compare {
    pub fn run(self) -> CliResult {
        if let Some(store) = &self.store {
            let mut trials = Trials::default();
            each_row(store, self.name.as_deref(), |line| {
                Ok(store::parse(&line).map(|line| trials.take(&line))?)
            })?;
            return print(&trials.latest()?, self.json);
        }
        let read = |log: &Option<PathBuf>| {
            let mut arm = Arm::default();
            let log = LogArgs { log: log.clone(), store: None, name: self.name.clone() };
            log.each_of_one_policy(|_, record| Ok(countable(&record?).map(|line| arm.take(line))?))
                .map(|()| arm)
        };
        print(&Comparison::new(&read(&self.log_a)?, &read(&self.log_b)?), self.json)
    }
}

#[derive(Args)]
pub(super) struct Report {
    /// The policy file, for its targets, and for rewards that the log lacks. It may be left out
    policy: Option<PathBuf>,
    #[command(flatten)]
    log: LogArgs,
    /// Show the choices by this field of the state, such as `/task_type`
    #[arg(long, value_name = "POINTER")]
    by: Vec<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report, with charts, as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    scope: crate::cli::args::ScopeArgs,
    #[command(flatten)]
    options: PolicyArgs,
}

impl Report {
    pub fn run(mut self) -> CliResult {
        let is_log = |path: &mut PathBuf| path.extension().is_none_or(|it| it != "yaml" && it != "yml");
        if self.log.log.is_none() && self.log.store.is_none() {
            self.log.log = self.policy.take_if(is_log);
        }
        let policy = match (&self.policy, &self.log.store) {
            (Some(path), _) => Some(self.options.load(path)?),
            (None, Some(store)) => latest_policy(&mut *store::open_existing(store)?)?
                .filter(|first| self.log.name.as_deref().is_none_or(|name| name == first.name())),
            (None, None) => None,
        };
        let name = self.log.name.as_deref().or(policy.as_ref().map(Policy::name));
        let mut reporter =
            Reporter::new(name, policy.as_ref().map_or(&[], |policy| &policy.journal_config().targets));
        let mut rewarder = policy.as_ref().filter(|policy| policy.has_rewards()).map(Rewarder::new);
        // A policy that was taken from the store isn't passed on, so that the user is told of any others there.
        self.log.each(policy.as_ref().filter(|_| self.policy.is_some()), |number, record| {
            let record = record?;
            countable(&record)?;
            // A journal's lines have their rewards; another system's may have only outcomes.
            let Some(rewarder) = rewarder.as_mut().filter(|_| record.line.get("sequence").is_none()) else {
                reporter.take_borrowed(record.line);
                return Ok(());
            };
            let assessments = rewarder.assess(&record, number)?;
            let mut line = with_assessment(record.json(), &Assessment::total(&assessments))?;
            let attempts = line.get_mut("attempts").and_then(Json::as_array_mut).into_iter().flatten();
            for (attempt, assessment) in attempts.zip(&assessments) {
                *attempt = with_assessment(attempt, assessment)?;
            }
            reporter.take(&line);
            Ok(())
        })?;
        let mut report = reporter.finish();
        output::show(&report.warnings());
        let fields: Vec<String> =
            self.by.iter().map(|field| format!("/{}", field.trim_start_matches('/'))).collect();
        if let Some(unknown) = fields.iter().find(|field| report.fields().all(|known| known != *field)) {
            let mistake =
                Diagnostic::error("unknown-field", format!("no state in the log has a value at `{unknown}`"));
            return Err(mistake.with_optional_hint(suggest(unknown, report.fields())).into());
        }
        if let Some((policy, store)) = policy.as_ref().filter(|it| it.learns()).zip(self.log.store.as_deref())
        {
            report.learning.read(&mut *store::open_existing(store)?, policy.name(), policy.learners())?;
        }
        report.graph = self.graph(policy.as_ref(), report.has_decisions())?;
        if let Some(path) = &self.html {
            files::write(path, report.html(&fields))?;
        }
        if self.json { output::print_json(&report) } else { output::print(report.text(&fields)) }
    }

    /// Reads the store's graph, unless the report is about a policy that isn't known to keep one.
    fn graph(&self, policy: Option<&Policy>, has_decisions: bool) -> CliResult<Option<GraphReport>> {
        let Some(store) = &self.log.store else { return Ok(None) };
        let (mut store, scope) = (store::open_existing(store)?, self.scope.scope());
        let is_about_store = !has_decisions && self.log.name.is_none();
        if policy.map_or(is_about_store, |policy| policy.observation().is_ok()) {
            return Ok(GraphReport::read(&mut *store, &scope, policy)?);
        }
        if self.html.is_some() && self.policy.is_none() && store.get(&scope.name("graph"))?.is_some() {
            let note =
                Diagnostic::note("other-policy", "the store also has a graph, which this report leaves out");
            output::show(&[note.with_hint("to draw it, name the policy file that takes its observations")]);
        }
        Ok(None)
    }
}

/// A record or an attempt, with those figures of an assessment that it doesn't have already.
fn with_assessment(written: &Json, assessment: &Assessment) -> Result<Json, Diagnostic> {
    let mut json = to_json(assessment)?;
    overlay(&mut json, written);
    Ok(json)
}
