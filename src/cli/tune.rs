//! `evaluate` and `tune`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::analyse::print;
use super::args::PolicyArgs;
use super::files;
use super::logs::LogArgs;
use super::output::{self, CliResult};
use super::progress::Progress;
use super::weights::WeightArgs;
use crate::analysis::{Traffic, TrafficReader};
use crate::diagnostic::Diagnostic;
use crate::policy::Policy;

#[derive(Args)]
pub(super) struct Evaluate {
    /// The policy file
    policy: PathBuf,
    #[command(flatten)]
    log: LogArgs,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: PolicyArgs,
}

impl Evaluate {
    fn read(&self) -> CliResult<(Policy, Traffic)> {
        let policy = self.options.load(&self.policy)?;
        let mut reader = TrafficReader::new(&policy)?;
        self.log.each_to_try(&policy, |number, record| Ok(reader.take(number, &record?)?))?;
        Ok((policy, reader.traffic))
    }

    pub fn run(self) -> CliResult {
        let (policy, traffic) = self.read()?;
        let evaluation = Progress::during("Evaluating", || traffic.evaluate(&policy))?;
        print(&evaluation, self.json)?;
        warn(&evaluation.warnings);
        Ok(())
    }
}

fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| output::show(&[Diagnostic::warning("support", warning)]));
}

#[derive(Args)]
pub(super) struct Tune {
    /// Where to write the tuned params, for `--params`
    #[arg(long, value_name = "FILE", required_unless_present = "reward")]
    out: Option<PathBuf>,
    /// Also show what each scorer and rule is worth, by leaving it out
    #[arg(long, visible_alias = "ablate", conflicts_with = "reward")]
    worth: bool,
    #[command(flatten)]
    input: Evaluate,
    #[command(flatten)]
    weights: WeightArgs,
}

impl Tune {
    pub fn run(self) -> CliResult {
        let Evaluate { policy: path, log, options, json } = &self.input;
        let out = self.out.as_deref().and_then(|out| out.canonicalize().ok());
        let is_out = |input: &PathBuf| out.is_some() && input.canonicalize().ok() == out;
        if [path].into_iter().chain(&log.log).chain(&log.store).any(is_out) {
            return Err(Diagnostic::error("file", "`--out` names the policy or its log").into());
        }
        if self.weights.pairs.iter().any(is_out) {
            return Err(Diagnostic::error("file", "`--out` names the file of pairs").into());
        }
        match &self.out {
            Some(out) if !self.weights.reward => self.search(out),
            out => self.weights.run(&options.load(path)?, log, out.as_deref(), *json),
        }
    }

    fn search(&self, out: &Path) -> CliResult {
        let ((policy, traffic), progress) = (self.input.read()?, Progress::new("Fitting a model of rewards"));
        let tuning =
            traffic.tune(&policy, self.worth, &|what, done, total| progress.set(what, done, total))?;
        drop(progress);
        warn(&tuning.warnings);
        if tuning.did_worse {
            print(&tuning, self.input.json)?;
            let message = format!(
                "`{}` wasn't written, because the tuned params did worse on the held-out records",
                out.display()
            );
            let hint = "keep the present params, and tune again on a longer log";
            return Err(Diagnostic::error("support", message).with_hint(hint).into());
        }
        // JSON is YAML too, so the file reads under either name.
        files::write(out, format!("{:#}\n", tuning.params))?;
        print(&tuning, self.input.json)
    }
}
