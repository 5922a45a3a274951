//! `outweigh record`, `outweigh resume` and `outweigh log`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;

use super::answers::{Answers, Printer};
use super::args::PolicyArgs;
use super::logs::{self, each_row};
use super::output::{self, CliResult};
use crate::diagnostic::table::printable;
use crate::engine::Engine;

#[derive(Args)]
pub(super) struct Record {
    /// The policy file
    policy: PathBuf,
    /// Records of `id` and either `outcome` or `attempts`; JSON on standard input if left out
    file: Option<PathBuf>,
    /// The store that holds the decisions
    #[arg(long, value_name = "STORE")]
    store: PathBuf,
    #[command(flatten)]
    options: PolicyArgs,
}

impl Record {
    pub fn run(self) -> CliResult {
        let policy = self.options.load(&self.policy)?;
        let engine = Engine::on_existing_store(&policy, &self.store)?;
        let mut printer = Printer::default();
        for records in logs::open(self.file.as_deref(), Some(&policy))? {
            let (records, mut answers) = (records?, Answers::default());
            let completed = engine.transaction_with_warnings(|batch| {
                for record in records.records() {
                    let report = record.node(&[]).map_err(Into::into);
                    answers.answer(record.number, report.and_then(|report| batch.record(&report)));
                }
            })?;
            output::show(&completed.warnings);
            printer.print(answers, &mut io::stdout())?;
        }
        printer.finish()
    }
}

#[derive(Args)]
pub(super) struct Resume {
    /// The policy file
    policy: PathBuf,
    /// The store in which the policy is rolled back
    #[arg(long, value_name = "STORE")]
    store: PathBuf,
    #[command(flatten)]
    options: PolicyArgs,
}

impl Resume {
    pub fn run(self) -> CliResult {
        let policy = self.options.load(&self.policy)?;
        let engine = Engine::on_existing_store(&policy, &self.store)?;
        let has_resumed = engine.transaction(|batch| batch.resume())??;
        let result = if has_resumed { "decides again in place of its baseline" } else { "isn't rolled back" };
        output::print(format_args!("`{}` {result}", printable(policy.name())))
    }
}

#[derive(Args)]
pub(super) struct Log {
    /// The store to list
    #[arg(long, value_name = "STORE")]
    store: PathBuf,
    /// List only the decisions of the policy with this name
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
}

impl Log {
    pub fn run(self) -> CliResult {
        let mut output = io::BufWriter::new(io::stdout().lock());
        each_row(&self.store, self.name.as_deref(), |line| Ok(writeln!(output, "{line}")?))?;
        Ok(output.flush()?)
    }
}
