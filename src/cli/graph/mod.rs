//! The `graph` command and its subcommands.

mod apply;
mod import;
mod read;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};

use super::args::PolicyArgs;
use super::files;
use super::output::CliResult;
use crate::diagnostic::{Diagnostic, Error, abridge};
use crate::engine::graph::{KnowledgeGraph, stored_graph};
use crate::engine::store;
use crate::graph::Graph;
use crate::graph::formats::Format;

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Run a policy's actions on observations, and show what each did
    Apply(apply::Apply),
    /// Count and measure the graph
    Stats(GraphArgs),
    /// Find the memories that a query leads to
    Walk(read::Walk),
    /// Say whether the graph has settled
    Convergence(read::Convergence),
    /// List the nodes that are alike, or merge them
    Resolve(read::Resolve),
    /// Take in the nodes and edges of a JSON, GraphML or DOT file
    Import(import::Import),
    /// Write the graph, or a part of it, as JSON, GraphML or DOT
    Export(Export),
}

impl Verb {
    pub fn run(self) -> CliResult {
        match self {
            Self::Apply(verb) => verb.run(),
            Self::Stats(graph_args) => read::stats(&graph_args),
            Self::Walk(verb) => verb.run(),
            Self::Convergence(verb) => verb.run(),
            Self::Resolve(verb) => verb.run(),
            Self::Import(verb) => verb.run(),
            Self::Export(verb) => verb.run(),
        }
    }
}

/// The arguments that every `graph` subcommand takes.
#[derive(Args)]
pub(super) struct GraphArgs {
    /// The policy file
    #[arg(index = 1)]
    policy: PathBuf,
    /// The store that holds the graph
    #[arg(long, value_name = "STORE")]
    store: PathBuf,
    #[command(flatten)]
    scope: crate::cli::args::ScopeArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: PolicyArgs,
}

impl GraphArgs {
    fn read(&self) -> Result<Graph, Error> {
        let policy = self.options.load(&self.policy)?;
        let mut store = store::open_existing(&self.store)?;
        Ok(stored_graph(&mut *store, &self.scope.scope(), Some(policy.graph_settings()))?)
    }

    fn open(&self) -> Result<KnowledgeGraph, Error> {
        KnowledgeGraph::open(&self.options.load(&self.policy)?, &self.store, &self.scope.scope())
    }
}

fn format(given: Option<Format>, file: Option<&Path>) -> Format {
    given.or(file.and_then(Format::of_file)).unwrap_or(Format::Json)
}

#[derive(Args)]
pub(super) struct Export {
    /// Write to this file, and not to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// By the extension of --out if left out, and otherwise JSON
    #[arg(long, conflicts_with = "json")]
    format: Option<Format>,
    /// Only the part around the node with this label or id; it may be given again
    #[arg(long, value_name = "NODE")]
    around: Vec<String>,
    /// How many hops from there, either way
    #[arg(long, value_name = "N", default_value_t = 1, requires = "around")]
    depth: usize,
    /// Only over edges of at least this weight
    #[arg(long, value_name = "WEIGHT", default_value_t = 0.0, requires = "around")]
    least_weight: f64,
    #[command(flatten)]
    graph_args: GraphArgs,
}

impl Export {
    fn run(self) -> CliResult {
        let graph = self.graph_args.read()?;
        let find = |name: &String| {
            let unknown =
                || Diagnostic::error("graph", format!("no node has the label or id `{}`", abridge(name)));
            graph.find_by_label(name).or(graph.find_by_id(name)).ok_or_else(unknown)
        };
        let around = self.around.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        let part = if around.is_empty() {
            graph.whole()
        } else {
            graph.subgraph(&around, self.depth, self.least_weight)
        };
        let format =
            format(self.format.or(self.graph_args.json.then_some(Format::Json)), self.out.as_deref());
        let write = |output: &mut dyn Write| {
            let mut output = BufWriter::new(output);
            format.write(&graph.export(&part), &mut output).and_then(|()| output.flush())
        };
        match &self.out {
            None => Ok(write(&mut io::stdout().lock())?),
            Some(path) => files::write_with(path, write),
        }
    }
}
