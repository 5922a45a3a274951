//! `graph import`, and its warnings about edges that weren't kept as they were written.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use serde_json::json;

use super::{GraphArgs, format};
use crate::cli::output::{self, CliResult};
use crate::cli::progress::Progress;
use crate::diagnostic::{Diagnostic, count};
use crate::engine::system::read_large;
use crate::graph::formats::{Format, GraphFile};
use crate::graph::{Imported, Settings};

#[derive(Args)]
pub(in crate::cli) struct Import {
    /// The graph to take in; standard input if left out
    #[arg(index = 2)]
    file: Option<PathBuf>,
    /// By the file's extension if left out, and otherwise JSON
    #[arg(long)]
    format: Option<Format>,
    /// Divide every weight by the largest, if that is over 1
    #[arg(long)]
    scale_weights: bool,
    #[command(flatten)]
    graph_args: GraphArgs,
}

impl Import {
    pub fn run(self) -> CliResult {
        let file = self.file.as_deref();
        let source = read_large(file)?;
        let GraphFile { mut document, places, taken_ids, is_undirected } =
            Progress::during("Reading the graph", || format(self.format, file).read(&source))?;
        if self.scale_weights {
            document.scale_weights();
        }
        let (nodes, written) = (document.nodes.len(), document.edges.len());
        let progress = Progress::new("Importing");
        let mut knowledge = self.graph_args.open()?;
        let imported = knowledge.transaction(|knowledge| {
            let imported =
                knowledge.graph.atomically(|graph| Arc::make_mut(graph).import(document, taken_ids));
            imported.map_err(|error| places.annotate(error).with_note("nothing was imported"))
        })?;
        drop(progress);
        output::show(&warnings(&imported, is_undirected, &knowledge.graph.settings));
        let Imported { joined, dropped, expired } = imported;
        let edges = written - joined - dropped;
        if self.graph_args.json {
            return output::print(
                json!({"nodes": nodes, "edges": edges, "joined": joined, "dropped": dropped, "expired": expired}),
            );
        }
        output::print(format_args!("imported {} and {}", count(nodes, "node"), count(edges, "edge")))
    }
}

fn warnings(imported: &Imported, is_undirected: bool, settings: &Settings) -> Vec<Diagnostic> {
    let warning = |message: String| Diagnostic::warning("graph", message);
    let joined = (imported.joined > 0).then(|| {
        let edges = count(imported.joined, "parallel edge");
        warning(format!("joined {edges} to another with the same source, relation and target"))
            .with_note("their weights are added, up to 1, and so is their evidence")
    });
    let dropped = (imported.dropped > 0).then(|| {
        let edges = count(imported.dropped, "edge");
        warning(format!("left out {edges} with a weight under {}, after any decay", settings.prune_below))
            .with_hint("to keep light edges, lower `graph.prune_below` in the policy and import again")
    });
    let expired = (imported.expired > 0).then(|| {
        warning(format!(
            "{} of the graph had decayed away by the file's time",
            count(imported.expired, "edge")
        ))
    });
    let undirected = (is_undirected && !settings.walk.both_ways).then(|| {
        warning("the file has undirected edges, and each is read as leading from its source".to_owned())
            .with_hint("set `graph.walk.both_ways` to have the walk follow edges in either direction")
    });
    [joined, dropped, expired, undirected].into_iter().flatten().collect()
}
