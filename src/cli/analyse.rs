//! The commands that read logs: `reward`, `replay`, `compare` and `report`.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::args::PolicyArgs;
use super::decide::{Answers, Tally};
use super::logs::{LogArgs, each_row};
use super::output::{self, Done, Failure};
use crate::analysis::compare::{Arm, Comparison, Trials};
use crate::analysis::{Rewarder, countable, replay};
use crate::diagnostic::{Diagnostic, suggest};
use crate::document::overlay;
use crate::feedback;
use crate::knowledge::stored_graph;
use crate::policy::to_json;
use crate::report::Reporter;
use crate::store::{self, Place};

pub(super) fn print(result: &(impl Serialize + Display), as_json: bool) -> Done {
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
    pub fn run(self) -> Done {
        let policy = self.options.load(&self.policy)?;
        let (mut rewarder, mut tally) = (Rewarder::new(&policy)?, Tally::default());
        self.log.each(Some(&policy), |number, record| {
            let mut answers = Answers::default();
            let result =
                record.and_then(|record| rewarder.assess(&record, number)).map(|worth| answers.add(&worth));
            answers.close(number, result);
            tally.print(answers, &mut io::stdout())
        })?;
        tally.finish()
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
    pub fn run(self) -> Done {
        let policy = self.options.load(&self.policy)?;
        let mut replay = replay::Replay::new(&policy)?;
        self.log.each(Some(&policy), |number, record| Ok(replay.take(number, record)?))?;
        let changes = replay.finish();
        print(&changes, self.json)?;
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
    /// Take the trial of the policy with this name
    #[arg(long, value_name = "NAME", requires = "store")]
    name: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Compare {
    pub fn run(self) -> Done {
        if let Some(store) = &self.store {
            let mut trials = Trials::default();
            each_row(store, self.name.as_deref(), |line| {
                Ok(store::parse(&line).map(|line| trials.take(&line))?)
            })?;
            return print(&trials.latest()?, self.json);
        }
        let read = |log: &Option<PathBuf>| {
            let mut arm = Arm::default();
            let log = LogArgs { log: log.clone(), store: None };
            log.each(None, |_, record| Ok(countable(&record?).map(|line| arm.take(line))?)).map(|()| arm)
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
    pub fn run(mut self) -> Done {
        let is_log = |path: &mut PathBuf| path.extension().is_none_or(|it| it != "yaml" && it != "yml");
        if self.log.log.is_none() && self.log.store.is_none() {
            self.log.log = self.policy.take_if(is_log);
        }
        let policy = match (&self.policy, &self.log.store) {
            (Some(path), _) => Some(self.options.load(path)?),
            (None, Some(store)) => feedback::latest_policy(&mut *store::open(Place::Existing(store))?)?,
            (None, None) => None,
        };
        let name = policy.as_ref().map(|policy| policy.name());
        let mut reporter =
            Reporter::new(name, policy.as_ref().map_or(&[], |policy| &policy.remembering().targets));
        let mut rewarder =
            policy.as_ref().filter(|policy| policy.has_rewards()).map(Rewarder::new).transpose()?;
        self.log.each(policy.as_ref(), |number, record| {
            let record = record?;
            countable(&record)?;
            // A journal's lines have their rewards; another system's may have only outcomes.
            let Some(rewarder) = rewarder.as_mut().filter(|_| record.json().get("sequence").is_none()) else {
                reporter.take(record.json());
                return Ok(());
            };
            let mut line = to_json(&rewarder.assess(&record, number)?)?;
            overlay(&mut line, record.json());
            reporter.take(&line);
            Ok(())
        })?;
        let report = reporter.finish();
        output::show(&report.warnings());
        let fields: Vec<String> =
            self.by.iter().map(|field| format!("/{}", field.trim_start_matches('/'))).collect();
        if let Some(unknown) = fields.iter().find(|field| report.fields().all(|known| known != *field)) {
            let mistake =
                Diagnostic::error("unknown-field", format!("no state in the log has a value at `{unknown}`"));
            return Err(mistake.with_optional_hint(suggest(unknown, report.fields())).into());
        }
        if let Some(path) = &self.html {
            let settings =
                policy.as_ref().filter(|_| self.policy.is_some()).map(|policy| policy.graph_settings());
            let read = |store| {
                stored_graph(&mut *store::open(Place::Existing(store))?, &self.scope.scope(), settings)
            };
            let graph =
                self.log.store.as_deref().map(read).transpose()?.filter(|graph| graph.node_count() > 0);
            output::write_file(path, &report.html(&fields, graph.as_ref()))?;
        }
        if self.json { output::print_json(&report) } else { output::print(report.text(&fields)) }
    }
}
