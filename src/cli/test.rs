//! The `test` command, which runs a policy's test cases and checks its invariants.

use std::path::{Path, PathBuf};

use clap::Args;

use super::args::PolicyArgs;
use super::files;
use super::output::{self, CliResult, Failure};
use super::progress::Progress;
use crate::analysis::testing::junit::{self, Suite};
use crate::analysis::testing::{self, Report, SearchOptions};
use crate::diagnostic::{Diagnostic, Error, abridge, closest};
use crate::engine::system::{self, WatchedFiles};
use crate::policy::{Definition, Host, Overrides};

#[derive(Args)]
pub(super) struct Test {
    /// Policy files, whose `tests` name the cases
    #[arg(required = true, value_name = "POLICY")]
    policies: Vec<PathBuf>,
    /// Run only the cases whose names contain this text, and generate no states
    #[arg(long, short = 'k', alias = "name", value_name = "TEXT")]
    filter: Option<String>,
    /// Run again whenever one of the policy's files changes
    #[arg(long)]
    watch: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// How many states to generate for each profile [default: 10,000 with invariants, and 1,000 without]
    #[arg(long, value_name = "N")]
    states: Option<usize>,
    /// What the generated states are drawn from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    options: PolicyArgs,
}

impl Test {
    pub fn run(self) -> CliResult {
        self.junit.as_deref().map(check_is_report).transpose()?;
        if !self.watch {
            return self.run_once(&system::host());
        }
        loop {
            let mut files = WatchedFiles::default();
            match self.run_once(&files.host()) {
                Err(Failure::Invalid(error)) => output::show(error.diagnostics()),
                Err(failure @ Failure::Output(_)) => return Err(failure),
                Ok(()) | Err(Failure::Reported) => {}
            }
            output::note("\nWatching for changes; Ctrl-C stops");
            while !files.poll() {
                std::thread::sleep(WatchedFiles::POLL_INTERVAL);
            }
            output::note("");
        }
    }

    fn run_once(&self, host: &Host) -> CliResult {
        let overrides = self.options.overrides_in(&*host.world)?;
        let (mut suites, mut results) = (Vec::new(), Vec::new());
        for path in &self.policies {
            let (name, result) = (path.display().to_string(), self.run_policy(host, path, &overrides));
            match &result {
                Ok(report)
                    if self.filter.is_some() && report.cases.is_empty() && report.searches.is_empty() => {}
                Ok(report) => output::print(report.render(&name))?,
                Err(error) => output::show(error.diagnostics()),
            }
            suites.extend(self.junit.as_ref().map(|_| Suite::new(&name, &result)));
            results.push(result);
        }
        if let Some(file) = &self.junit {
            files::write(file, junit::document(&suites))?;
        }
        let Ok(reports) = results.into_iter().collect::<Result<Vec<_>, _>>() else {
            return Err(Failure::Reported);
        };
        match &self.filter {
            Some(filter) if reports.iter().all(|it| it.cases.is_empty()) => {
                Err(no_match(filter, &reports).into())
            }
            _ => Failure::unless(reports.iter().all(Report::passes)),
        }
    }

    fn run_policy(&self, host: &Host, path: &Path, overrides: &Overrides) -> Result<Report, Error> {
        let (search, progress) =
            (SearchOptions { states: self.states, seed: self.seed }, Progress::new("Loading"));
        let on_progress = |what: &str, done, total| progress.set(what, done, total);
        testing::run_matching(
            &mut Definition::open(host, path)?,
            overrides,
            search,
            self.filter.as_deref(),
            &on_progress,
        )
    }
}

fn no_match(filter: &str, reports: &[Report]) -> Diagnostic {
    let names = || reports.iter().flat_map(|report| &report.filtered_out).map(String::as_str);
    let hint = closest(filter, names().chain(names().flat_map(str::split_whitespace)));
    Diagnostic::error("test", format!("no case has `{}` in its name", abridge(filter)))
        .with_optional_hint(hint.map(|close| format!("did you mean `{close}`?")))
}

/// Only an earlier report may be overwritten, so that a slip in the arguments can't cost a policy or its cases.
fn check_is_report(path: &Path) -> Result<(), Diagnostic> {
    let old = path.is_file().then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
    if old.is_empty() || old.starts_with(b"<") || path.extension().is_some_and(|it| it == "xml") {
        return Ok(());
    }
    Err(Diagnostic::error(
        "file",
        format!("`--junit` names `{}`, which exists and isn't XML", path.display()),
    ))
}
