//! `test`.

use std::path::PathBuf;

use clap::Args;

use super::args::PolicyArgs;
use super::output::{self, BAD, Done, Failure, GOOD};
use crate::policy::Definition;
use crate::policy::table::{Cell, printable, table};
use crate::testing::{self, Outcome, Report};

#[derive(Args)]
pub(super) struct Test {
    /// Policy files, whose `tests` name the cases
    #[arg(required = true, value_name = "POLICY")]
    policies: Vec<PathBuf>,
    #[command(flatten)]
    options: PolicyArgs,
}

impl Test {
    pub fn run(self) -> Done {
        let adjustments = self.options.adjustments()?;
        let mut all_pass = true;
        for path in &self.policies {
            match Definition::open(path)
                .and_then(|mut definition| testing::run(&mut definition, &adjustments))
            {
                Ok(report) => all_pass &= print(&path.display().to_string(), &report)?,
                Err(error) => {
                    all_pass = false;
                    output::show(error.diagnostics());
                }
            }
        }
        Failure::unless(all_pass)
    }
}

/// Whether every case passed.
fn print(policy: &str, report: &Report) -> Done<bool> {
    let mut failed = 0;
    for case in &report.cases {
        let (style, verdict, details) = match &case.result {
            Outcome::Passed => (GOOD, "ok", &[][..]),
            Outcome::Differed(differences) => (BAD, "FAILED", differences.as_slice()),
            Outcome::Broke(error) => (BAD, "ERROR", error.diagnostics()),
        };
        output::print(format_args!("{style}{verdict:6}{style:#} {}", printable(&case.name)))?;
        if !details.is_empty() {
            failed += 1;
            output::print(format_args!("\n{}\n", output::render(details).trim_end()))?;
        }
    }
    if !report.unfired.is_empty() {
        let row = |(name, span): &(String, _)| vec![Cell::plain(name), Cell::plain(format!("{span}"))];
        let rows: Vec<Vec<Cell>> = report.unfired.iter().map(row).collect();
        output::print(format_args!("\nNo case fired\n{}", table(&rows, 2, false).trim_end()))?;
    }
    match report.cases.len() {
        0 => output::print(format_args!("\n{policy}: no cases; name files of them under `tests`"))?,
        total => output::print(format_args!("\n{policy}: {} passed, {failed} failed", total - failed))?,
    }
    Ok(failed == 0)
}
