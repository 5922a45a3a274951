//! `check` and `validate`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::args::PolicyArgs;
use super::output::{self, CliResult, Failure};
use super::records::Records;
use crate::analysis::test_files::check_test_files;
use crate::data::document::{Document, Files, Node};
use crate::data::schema::{Dialect, Nullable, Validator, bundle, type_of};
use crate::diagnostic::{BAD, Diagnostic, Error, GOOD, count};
use crate::engine::system::{self, read_source};
use crate::graph::GraphJson;
use crate::policy::{Definition, Policy};

#[derive(Args)]
pub(super) struct Check {
    /// Policy files
    #[arg(required = true, value_name = "POLICY")]
    policies: Vec<PathBuf>,
    /// Print what the compiler makes of a whole decision. The text may change in any release
    #[arg(long, value_enum, value_name = "STAGE")]
    emit: Option<Emit>,
    #[command(flatten)]
    options: PolicyArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Emit {
    /// The typed tree, after optimisation
    Ir,
    /// The instructions that are interpreted, or compiled to native code
    Bytecode,
}

impl Check {
    pub fn run(self) -> CliResult {
        let overrides = self.options.overrides()?;
        if let Some(stage) = self.emit {
            return self.policies.iter().try_for_each(|path| emit(&self.options.load(path)?, stage));
        }
        each_file(&self.policies, |path| {
            let mut definition = Definition::open(&system::host(), path)?;
            let (policies, mut diagnostics) = definition.check(&overrides)?;
            diagnostics.extend(check_test_files(&mut definition, &overrides)?);
            output::show(&diagnostics);
            let profiles: Vec<&str> = policies.iter().filter_map(Policy::profile).collect();
            let with = |code: &str| diagnostics.iter().filter(|diagnostic| diagnostic.code() == code).count();
            let mut facts = vec![match with("interpreted") {
                0 => "all declarations compile".to_owned(),
                some => format!("{} left to the interpreter", count(some, "declaration")),
            }];
            facts.extend((!profiles.is_empty()).then(|| format!("profiles {}", profiles.join(", "))));
            facts.extend(
                Some(diagnostics.len() - with("interpreted"))
                    .filter(|it| *it > 0)
                    .map(|it| count(it, "warning")),
            );
            Ok(format!(" ({})", facts.join("; ")))
        })
    }
}

fn emit(policy: &Policy, stage: Emit) -> CliResult {
    let text = match stage {
        Emit::Ir => policy.print_ir(),
        Emit::Bytecode => policy.print_bytecode(),
    };
    let text =
        text.ok_or_else(|| Diagnostic::error("usage", "nothing is compiled for Rhai's interpreter"))?;
    output::print(text.trim_end())
}

#[derive(Args)]
pub(super) struct Validate {
    /// YAML or JSON files; each record of a JSON Lines or CSV file is checked on its own
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A JSON Schema, in JSON or YAML
    #[arg(long)]
    schema: PathBuf,
}

impl Validate {
    pub fn run(self) -> CliResult {
        let (mut files, path) = Files::for_file(system::host().world, &self.schema);
        let written = files.document(&path)?;
        let schema = bundle(
            &written,
            Path::new(""),
            &mut files,
            Dialect { nullable: Nullable::AllowsNull, graph: GraphJson::schema },
        )?;
        let validator = Validator::new(schema.clone(), &written)?;
        each_file(&self.files, |path| {
            let mut errors = Vec::new();
            let mut check = |node: Result<Node, _>| {
                let checked =
                    node.map_err(Error::from).and_then(|node| validator.check("the document", &node));
                errors.extend(
                    checked.err().into_iter().flatten().take(MOST_REPORTED.saturating_sub(errors.len())),
                );
            };
            if path.extension().is_some_and(|it| {
                ["jsonl", "ndjson", "csv", "tsv"].iter().any(|known| it.eq_ignore_ascii_case(known))
            }) {
                let ty = type_of(&schema);
                let fields = ty.columns(&[]);
                for batch in
                    Records::open(Some(path), Box::new(move |column, cell| ty.read_cell(column, cell)))?
                        .expecting(fields)
                {
                    batch?.records().for_each(|record| check(record.node(&[])));
                }
            } else {
                Document::parse_all(&read_source(path)?)?
                    .into_iter()
                    .for_each(|document| check(Ok(document.into())));
            }
            Error::unless_empty(errors).map(|()| String::new())
        })
    }
}

const MOST_REPORTED: usize = 100;

/// Checks every file, even after a failure, and prints a line for each. `check` returns the text to follow
/// "ok".
fn each_file(paths: &[PathBuf], mut check: impl FnMut(&Path) -> Result<String, Error>) -> CliResult {
    let mut all_pass = true;
    for path in paths {
        match check(path) {
            Ok(details) => output::print(format_args!("{}: {GOOD}ok{GOOD:#}{details}", path.display()))?,
            Err(error) => {
                all_pass = false;
                output::show(error.diagnostics());
                output::note(format_args!(
                    "{}: {BAD}{}{BAD:#}",
                    path.display(),
                    count(error.diagnostics().len(), "error")
                ));
            }
        }
    }
    Failure::unless(all_pass)
}
