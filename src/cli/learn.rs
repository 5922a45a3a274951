//! `learn` and `learned`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::analyse::print;
use super::args::PolicyArgs;
use super::files;
use super::logs::LogArgs;
use super::output::{self, CliResult};
use super::progress::Progress;
use crate::analysis::WarmUp;
use crate::analysis::report::learning::Learning;
use crate::data::document::json::to_text;
use crate::diagnostic::{Diagnostic, abridge, count, list};
use crate::engine::store::{self, Stored};
use crate::engine::{Database, Engine, StoredLearner};
use crate::policy::Policy;
use crate::policy::learning::{FitSettings, Model, ModelFile};

/// The ids of the options that lead to each learner's policy, with its settings.
type Learners = Vec<(Vec<String>, FitSettings)>;

#[derive(Args)]
struct LearnerArgs {
    /// Only the learner of the policy that this option asks; `a/b` for one that is deeper
    #[arg(long, value_name = "OPTION")]
    within: Option<String>,
    #[command(flatten)]
    options: PolicyArgs,
}

impl LearnerArgs {
    fn load(&self, path: &Path) -> CliResult<(Policy, Learners)> {
        let policy = self.options.load(path)?;
        let mut learners = policy.learners();
        if learners.is_empty() {
            let hint = "give it a `learn` key, or a `--profile` that has one. `--set learn.model=null` sets a model's file aside";
            let message = format!("`{}` doesn't learn", path.display());
            return Err(Diagnostic::error("no-learner", message).with_hint(hint).into());
        }
        if let Some(within) = &self.within {
            let hint = choices(&learners);
            learners.retain(|(path, _)| path.join("/") == *within);
            if learners.is_empty() {
                let message = format!("no policy within `{}` learns", abridge(within));
                return Err(Diagnostic::error("unknown-option", message).with_hint(hint).into());
            }
        }
        Ok((policy, learners))
    }
}

fn choices(learners: &Learners) -> String {
    let flag = |(path, _): &(Vec<String>, FitSettings)| format!("--within '{}'", path.join("/"));
    format!("choose with {}", list(learners.iter().map(flag), "or"))
}

/// The learner whose model is to be written to a file.
fn only(learners: &Learners) -> CliResult<&(Vec<String>, FitSettings)> {
    let [learner] = &learners[..] else {
        let message = format!("a file holds one model, and {} policies learn here", learners.len());
        return Err(Diagnostic::error("usage", message).with_hint(choices(learners)).into());
    };
    Ok(learner)
}

/// Only an earlier model may be overwritten, so that a slip can't cost a policy, a log or a store.
fn export(path: &Path, policy: &Policy, within: &[String], model: &Model) -> CliResult {
    if model.is_blank() {
        return Err(Diagnostic::error(
            "empty",
            "nothing has been learned yet, so there is no model to write",
        )
        .into());
    }
    if std::fs::read(path).is_ok_and(|old| !old.is_empty() && !old.starts_with(br#"{"model_format""#)) {
        return Err(
            Diagnostic::error("file", format!("`{}` exists, and isn't a model", path.display())).into()
        );
    }
    let policy = within.iter().fold(policy, |outer, id| outer.inner(id).unwrap_or(outer));
    files::write(path, to_text(&ModelFile::new(policy.name(), model)) + "\n")
}

/// Changes each learner, in one transaction.
fn change(
    engine: &Engine,
    learners: &Learners,
    mut change: impl FnMut(&[String], &mut StoredLearner<'_>, FitSettings) -> Stored,
) -> CliResult {
    let completed = engine.transaction_with_warnings(|batch| {
        learners.iter().try_for_each(|(path, settings)| {
            batch.change_learner(path, *settings, |it| change(path, it, *settings))
        })
    })?;
    output::show(&completed.warnings);
    Ok(completed.value?)
}

#[derive(Args)]
pub(super) struct Learn {
    /// The policy file
    policy: PathBuf,
    /// A log as JSON Lines, JSON, YAML or CSV; JSON on standard input if left out
    log: Option<PathBuf>,
    /// The store whose learner is to be warmed up
    #[arg(long, value_name = "STORE", required_unless_present = "out")]
    store: Option<PathBuf>,
    /// Write a model of this log alone to a file, for `learn.model`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Learn from the store's own journal, in place of a log
    #[arg(long, requires = "store", conflicts_with = "log")]
    journal: bool,
    /// Read only the decisions of the policy with this name
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    #[command(flatten)]
    learner: LearnerArgs,
}

impl Learn {
    pub fn run(self) -> CliResult {
        let (policy, learners) = self.learner.load(&self.policy)?;
        let exported =
            self.out.as_deref().map(|out| only(&learners).map(|learner| (out, learner))).transpose()?;
        let log =
            LogArgs { log: self.log, store: self.store.clone().filter(|_| self.journal), name: self.name };
        let mut warm_up = WarmUp::new(&policy);
        log.each_to_try(&policy, |number, record| Ok(warm_up.take(number, &record?)?))?;
        output::show(&warm_up.warnings());
        if warm_up.used == 0 {
            return Err(Diagnostic::error("empty", "the log has no record to learn from").into());
        }
        let progress = Progress::new("Fitting the model");
        if let Some((out, (path, settings))) = exported {
            export(out, &policy, path, &Model::fit(warm_up.examples(path), *settings))?;
        }
        if let Some(store) = &self.store {
            let engine = Engine::for_policy(&policy, Database::new(store), false)?;
            change(&engine, &learners, |path, learner, settings| {
                let message = "the learner is frozen, so it takes these records in when it is unfrozen";
                output::show(learner.is_frozen().then(|| Diagnostic::warning("frozen", message)).as_slice());
                learner.warm_up(warm_up.examples(path), settings)
            })?;
        }
        drop(progress);
        output::print(format_args!("Learned from {}", count(warm_up.used, "record")))
    }
}

#[derive(Args)]
pub(super) struct Learned {
    /// The policy file
    policy: PathBuf,
    /// The store that holds what it has learned
    #[arg(long, value_name = "STORE")]
    store: PathBuf,
    /// Print the result as JSON
    #[arg(long, group = "action")]
    json: bool,
    /// Write the model to a file, for `learn.model`
    #[arg(long, value_name = "FILE", group = "action")]
    export: Option<PathBuf>,
    /// Keep the model as it is, and stop exploring
    #[arg(long, group = "action")]
    freeze: bool,
    /// Learn again, also from the outcomes that came while it was frozen
    #[arg(long, group = "action")]
    unfreeze: bool,
    /// Forget all that was learned. The journal stays as it is
    #[arg(long, group = "action")]
    reset: bool,
    #[command(flatten)]
    learner: LearnerArgs,
}

impl Learned {
    pub fn run(self) -> CliResult {
        let (policy, learners) = self.learner.load(&self.policy)?;
        let engine = Engine::on_existing_store(&policy, &self.store)?;
        if self.freeze {
            change(&engine, &learners, |_, learner, _| learner.freeze())?;
            return output::print("Frozen");
        }
        if self.unfreeze {
            change(&engine, &learners, |_, learner, settings| learner.unfreeze(settings))?;
            return output::print("Learning again");
        }
        if self.reset {
            change(&engine, &learners, |_, learner, settings| learner.reset(settings))?;
            return output::print("Reset");
        }
        let mut store = store::open_existing(&self.store)?;
        for (path, settings) in &learners {
            output::show(&StoredLearner::damage(&mut *store, policy.name(), path, *settings)?);
        }
        if let Some(file) = &self.export {
            let (path, settings) = only(&learners)?;
            return export(
                file,
                &policy,
                path,
                &StoredLearner::read(&mut *store, policy.name(), path, *settings)?.0,
            );
        }
        let mut learning = Learning::default();
        learning.read(&mut *store, policy.name(), learners)?;
        if self.learner.within.is_none() && !store.next(Some(policy.name()), 0, 1)?.is_empty() {
            let log = LogArgs { log: None, store: Some(self.store), name: None };
            log.each(Some(&policy), |_, record| Ok(record.map(|record| learning.take(record.line))?))?;
        }
        print(&learning, self.json)
    }
}
