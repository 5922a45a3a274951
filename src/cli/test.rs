//! The `test` command, which runs a policy's test cases and checks its invariants.

use std::path::PathBuf;

use clap::Args;

use super::args::PolicyArgs;
use super::output::{self, CliResult, Failure};
use crate::analysis::testing;
use crate::analysis::testing::SearchOptions;
use crate::engine::system;
use crate::policy::Definition;

#[derive(Args)]
pub(super) struct Test {
    /// Policy files, whose `tests` name the cases
    #[arg(required = true, value_name = "POLICY")]
    policies: Vec<PathBuf>,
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
        let overrides = self.options.overrides()?;
        let mut all_pass = true;
        for path in &self.policies {
            match Definition::open(&system::host(), path).and_then(|mut definition| {
                testing::run(
                    &mut definition,
                    &overrides,
                    SearchOptions { states: self.states, seed: self.seed },
                )
            }) {
                Ok(report) => {
                    all_pass &= report.passes();
                    output::print(report.render(&path.display().to_string()))?;
                }
                Err(error) => {
                    all_pass = false;
                    output::show(error.diagnostics());
                }
            }
        }
        Failure::unless(all_pass)
    }
}
