//! `graph apply`, including resuming a run that was interrupted.

use std::io;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::GraphArgs;
use crate::cli::answers::{Answers, Printer};
use crate::cli::output::{self, CliResult};
use crate::cli::records::{Batch, Record, Records};
use crate::data::document::pointer_path;
use crate::data::time::optional_time;
use crate::diagnostic::{Diagnostic, Error, count, hex};
use crate::engine::Database;
use crate::engine::graph::{Bookmark, KnowledgeGraph};
use crate::graph::Graph;
use crate::policy::GraphUpdate;

const MAX_BOOKMARKS: usize = 32;

#[derive(Args)]
pub(in crate::cli) struct Apply {
    /// Observations as JSON, JSON Lines, YAML or CSV; JSON on standard input if left out
    #[arg(index = 2)]
    file: Option<PathBuf>,
    /// Show what would change, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Skip the records of this input that an earlier run got through
    #[arg(long)]
    resume: bool,
    /// Also show each action's condition, with its values
    #[arg(long)]
    explain: bool,
    /// Print only errors and alerts
    #[arg(long)]
    quiet: bool,
    #[command(flatten)]
    graph_args: GraphArgs,
}

#[derive(Serialize)]
struct Line<'a> {
    record: usize,
    #[serde(flatten)]
    applied: &'a GraphUpdate,
}

/// How far this run has read, and how far an earlier run got with the same input.
#[derive(Default)]
struct Progress {
    hasher: Sha256,
    read: Bookmark,
    earlier: Option<Bookmark>,
}

impl Progress {
    fn hash(&self) -> String {
        hex(&self.hasher.clone().finalize()[..16])
    }

    /// Counts and hashes a record. Returns false if an earlier run has applied it and this run resumes that
    /// one.
    fn take(
        &mut self,
        record: &Record<'_>,
        bookmarks: &[Bookmark],
        resumes: bool,
    ) -> Result<bool, Diagnostic> {
        self.hasher.update(record.text(&[]).unwrap_or_default());
        self.hasher.update("\n");
        self.read.records += 1;
        if self.read.records == 1 {
            self.read.first = self.hash();
            self.earlier = bookmarks.iter().find(|it| it.first == self.read.first).cloned();
        }
        match self.earlier.as_ref().filter(|earlier| resumes && self.read.records <= earlier.records) {
            Some(earlier) if self.read.records == earlier.records && self.hash() != earlier.hash => {
                Err(self.mismatch())
            }
            earlier => Ok(earlier.is_none()),
        }
    }

    fn mismatch(&self) -> Diagnostic {
        let records = count(self.earlier.as_ref().map_or(0, |earlier| earlier.records), "record");
        Diagnostic::error(
            "resume",
            format!("this input starts as an earlier one did, but its first {records} aren't the same"),
        )
        .with_hint("nothing was applied; give only the new records, without `--resume`")
    }

    /// Saves this run's position as the newest bookmark.
    fn mark(&mut self, bookmarks: &mut Vec<Bookmark>) {
        self.read.hash = self.hash();
        bookmarks.retain(|it| it.first != self.read.first);
        bookmarks.insert(0, self.read.clone());
        bookmarks.truncate(MAX_BOOKMARKS);
    }
}

/// A new graph has no time to check an observation against, so the next two records of the input stand in for it.
/// Otherwise a mistyped year in the first record would be stored, and all the others refused.
fn check_first_time(graph: &Graph, record: &Record<'_>, batch: &Batch, path: &[String]) -> Result<(), Error> {
    if graph.ledger.time.is_some() {
        return Ok(());
    }
    let time_of = |record: &Record<'_>| {
        optional_time(&mut serde_json::Deserializer::from_str(record.text(path)?)).ok().flatten()
    };
    let Some(time) = time_of(record) else { return Ok(()) };
    let mut following = batch.records().filter(|it| it.number > record.number).filter_map(|it| time_of(&it));
    let check = |time, reference| graph.settings.check_gap(time, reference, "the next record's time");
    match (following.next(), following.next()) {
        (Some(second), Some(third)) if check(third, second).is_ok() && check(time, third).is_err() => {
            check(time, second).or_else(|cause| Err(record.node(path)?.error("schema", cause).into()))
        }
        _ => Ok(()),
    }
}

impl Apply {
    pub fn run(self) -> CliResult {
        let policy = self.graph_args.options.load(&self.graph_args.policy)?;
        let ty = policy.observation_type()?.clone();
        let time_path = pointer_path(&policy.graph_settings().time);
        let records = {
            let columns = ty.columns(&[]);
            Records::open(self.file.as_deref(), Box::new(move |column, cell| ty.read_cell(column, cell)))?
                .expecting(columns)
                .with_time_at(time_path.clone())
        };
        let open = || KnowledgeGraph::open(&policy, &self.graph_args.store, &self.graph_args.scope.scope());
        let may_exist = Database::new(&self.graph_args.store).may_exist();
        let mut knowledge = match (self.dry_run, may_exist) {
            (true, false) => KnowledgeGraph::in_memory(&policy),
            (true, true) => open()?.unstored(),
            (false, _) => open()?,
        };
        knowledge.observer.gives_conditions = self.explain;
        let (mut progress, mut printer, before) =
            (Progress::default(), Printer::default(), knowledge.graph.ledger.observations);
        let bar = records.show_progress("Applying");
        for batch in records {
            let batch = batch?;
            // A batch and its bookmark are committed together, before any of its results is printed.
            let answers = knowledge.transaction(|knowledge| {
                let (mut answers, mut has_progressed) = (Answers::default(), false);
                for record in batch.records() {
                    let mut result = Ok(());
                    if progress.take(&record, &knowledge.bookmarks, self.resume)? {
                        let KnowledgeGraph { observer, graph, .. } = knowledge;
                        let applied = check_first_time(graph, &record, &batch, &time_path)
                            .and_then(|()| observer.apply(graph, record.text(&[]), || record.node(&[])));
                        (result, has_progressed) =
                            (applied.map(|it| self.show(record.number, &it, &mut answers)), true);
                    }
                    answers.close(record.number, result);
                }
                has_progressed.then(|| progress.mark(&mut knowledge.bookmarks));
                Ok(answers)
            })?;
            printer.print(answers, &mut io::stdout())?;
        }
        drop(bar);
        if self.resume
            && progress.earlier.as_ref().is_some_and(|earlier| earlier.records > progress.read.records)
        {
            return Err(progress.mismatch().into());
        }

        let alerts = knowledge.transaction(|knowledge| knowledge.observer.alerts(&mut knowledge.graph))?;
        if !alerts.is_empty() {
            let (mut answers, time) = (Answers::default(), knowledge.graph.ledger.time);
            self.show(
                progress.read.records,
                &GraphUpdate { time, alerts, ..GraphUpdate::default() },
                &mut answers,
            );
            printer.print(answers, &mut io::stdout())?;
        }
        self.print_summary(&knowledge, knowledge.graph.ledger.observations.saturating_sub(before), &progress);
        printer.finish()
    }

    fn show(&self, record: usize, applied: &GraphUpdate, answers: &mut Answers) {
        match applied.alerts.is_empty() {
            true if self.quiet => {}
            _ if self.graph_args.json => answers.add(&Line { record, applied }),
            _ => {
                let text = Some(applied.to_string()).filter(|text| !text.is_empty());
                answers.add_line(&format!(
                    "record {record}\n{}",
                    text.as_deref().unwrap_or("  nothing changed").trim_end()
                ));
            }
        }
    }

    fn print_summary(&self, knowledge: &KnowledgeGraph, applied: u64, progress: &Progress) {
        let (verb, has) = if self.dry_run { ("would apply", "would have") } else { ("applied", "has") };
        let (nodes, edges) =
            (count(knowledge.graph.node_count(), "node"), count(knowledge.graph.edge_count(), "edge"));
        output::note(format_args!(
            "{verb} {}; the graph {has} {nodes} and {edges}",
            count(applied as usize, "observation")
        ));
        match progress.earlier.as_ref().map(|earlier| count(earlier.records, "record")) {
            Some(records) if self.resume => {
                output::note(format_args!("skipped {records} that an earlier run got through"))
            }
            Some(_) => output::note(
                "an earlier input started with the same record; `--resume` would have skipped what it held",
            ),
            None => {}
        }
    }
}
