//! The `types` command, which writes a policy's types for a caller's type checker.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::args::PolicyArgs;
use super::files;
use super::output::{self, CliResult};
use crate::analysis::types::{self, MARKER, python, typescript};
use crate::diagnostic::{Diagnostic, abridge};
use crate::engine::system::{self, read_source};
use crate::policy::Definition;

#[derive(Args)]
pub(super) struct Types {
    /// The policy file. Without --profile, the types cover all of its profiles
    policy: PathBuf,
    /// The language to write
    #[arg(long, value_enum)]
    lang: Language,
    /// The file to write, in place of standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write nothing, and fail unless --out is up to date
    #[arg(long, requires = "out")]
    check: bool,
    #[command(flatten)]
    options: PolicyArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    #[value(alias = "ts")]
    Typescript,
    #[value(alias = "py")]
    Python,
}

impl Types {
    pub fn run(self) -> CliResult {
        let mut definition = Definition::open(&system::host(), &self.policy)?;
        let (mut policies, _) = definition.check(&self.options.overrides()?)?;
        // After a rollback, the caller gets the baseline's choices and outputs.
        for policy in policies.clone() {
            policies.extend(policy.baseline()?);
        }
        let declarations = types::of(&policies);
        let text = match self.lang {
            Language::Typescript => typescript::print(&declarations),
            Language::Python => python::print(&declarations),
        };
        match &self.out {
            None => output::print(text.trim_end()),
            Some(out) if self.check => Ok(check_current(out, &text)?),
            Some(out) => {
                check_replaceable(out)?;
                files::write(out, &text)
            }
        }
    }
}

fn check_replaceable(path: &Path) -> Result<(), Diagnostic> {
    if !path.is_file() {
        return Ok(());
    }
    let source = read_source(path)?;
    if source.text.trim().is_empty() || source.text.contains(MARKER) {
        return Ok(());
    }
    let message = format!("`{}` wasn't written by `outweigh types`", source.name);
    Err(Diagnostic::error("file", message).with_hint("remove it, or give `--out` another name"))
}

/// Fails at the first line of the file that isn't as expected.
fn check_current(path: &Path, expected: &str) -> Result<(), Diagnostic> {
    let source = read_source(path)?;
    let (found, expected) = (source.text.trim_end(), expected.trim_end());
    if found == expected {
        return Ok(());
    }
    let same = found.split_inclusive('\n').zip(expected.split_inclusive('\n')).take_while(|(a, b)| a == b);
    let start: usize = same.map(|(line, _)| line.len()).sum();
    let [found, expected] = [found, expected].map(|text| text[start..].lines().next().unwrap_or_default());
    Err(Diagnostic::error("drift", format!("`{}` doesn't match the policy", source.name))
        .at(&source.span(start..start + found.len()))
        .with_note(format!("the policy gives `{}` here", abridge(expected.trim())))
        .with_hint("run the command again without `--check`"))
}
