//! The subcommands that inspect a graph: `stats`, `walk`, `convergence` and `resolve`.

use std::sync::Arc;

use clap::Args;
use serde_json::json;

use super::GraphArgs;
use crate::analysis::report::graph as figures;
use crate::cli::output::{self, CliResult};
use crate::diagnostic::Diagnostic;
use crate::diagnostic::table::{brief, plain_table};
use crate::graph::{Change, Graph, Name, ReachedMemory};

pub(super) fn stats(graph_args: &GraphArgs) -> CliResult {
    let statistics = graph_args.read()?.statistics();
    if graph_args.json {
        return output::print_json(&statistics);
    }
    output::print(plain_table(&figures::statistics(&statistics), 2))?;
    if statistics.centrality.is_empty() {
        return Ok(());
    }
    output::print(format_args!(
        "\nMost central, by PageRank\n{}",
        plain_table(&figures::central(&statistics), 2)
    ))
}

#[derive(Args)]
pub(in crate::cli) struct Walk {
    /// What to find memories for
    #[arg(index = 2, required_unless_present = "query", conflicts_with = "query")]
    text: Option<String>,
    /// The same, as a flag
    #[arg(long, value_name = "TEXT")]
    query: Option<String>,
    #[command(flatten)]
    graph_args: GraphArgs,
}

impl Walk {
    pub fn run(self) -> CliResult {
        let graph = self.graph_args.read()?;
        let walk = graph.walk(&self.text.or(self.query).unwrap_or_default(), graph.settings.walk);
        if self.graph_args.json {
            return output::print_json(&walk);
        }
        if walk.nodes.is_empty() {
            return output::print("The query names no node.");
        }
        let list = |all: &[ReachedMemory]| {
            let row = |it: &ReachedMemory| {
                vec![it.id.to_string(), format!("{:.3}", it.score), it.path.join(" -> ")]
            };
            if all.is_empty() {
                "  none".to_owned()
            } else {
                plain_table(&all.iter().map(row).collect::<Vec<_>>(), 3)
            }
        };
        output::print(format_args!("Memories\n{}\n\nNodes\n{}", list(&walk.memories), list(&walk.nodes)))
    }
}

#[derive(Args)]
pub(in crate::cli) struct Convergence {
    /// Look only at the last N snapshots
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    #[command(flatten)]
    graph_args: GraphArgs,
}

impl Convergence {
    pub fn run(self) -> CliResult {
        let convergence = self.graph_args.read()?.convergence(self.last.unwrap_or(usize::MAX));
        if self.graph_args.json {
            return output::print_json(&convergence);
        }
        let text = format!(
            "{}\n{}",
            figures::verdict(&convergence),
            plain_table(&figures::convergence(&convergence), 4)
        );
        output::print(text.trim_end())
    }
}

#[derive(Args)]
pub(in crate::cli) struct Resolve {
    /// Nodes that are over this alike, from 0.8 to 1
    #[arg(long, value_name = "X", default_value_t = 0.9)]
    likeness: f64,
    /// Merge each into the older one
    #[arg(long)]
    merge: bool,
    #[command(flatten)]
    graph_args: GraphArgs,
}

impl Resolve {
    pub fn run(self) -> CliResult {
        let lines = if self.merge {
            self.graph_args.open()?.transaction(|knowledge| {
                let (lines, merges) = self.proposals(&knowledge.graph)?;
                let graph = Arc::make_mut(&mut knowledge.graph);
                // Merging newest first lets a node absorb its own duplicates before it is itself merged away.
                let merged =
                    merges.into_iter().rev().try_for_each(|it| graph.apply(it, None, &mut Vec::new()));
                merged.map(|()| lines).map_err(|cause| Diagnostic::error("graph", cause))
            })?
        } else {
            self.proposals(&self.graph_args.read()?)?.0
        };
        lines.iter().try_for_each(output::print)
    }

    fn proposals(&self, graph: &Graph) -> Result<(Vec<String>, Vec<Change>), Diagnostic> {
        let pairs = graph.alike_pairs(self.likeness).map_err(|cause| Diagnostic::error("graph", cause))?;
        let proposal = |(older, newer, likeness)| {
            let (kept, merged) = (graph.node(older)?, graph.node(newer)?);
            let line = if self.graph_args.json {
                let names = json!({"id": kept.id, "label": kept.label, "merged_id": merged.id, "merged_label": merged.label, "likeness": likeness});
                names.to_string()
            } else {
                crate::diagnostic::table::printable(&format!(
                    "{}  {} <- {}",
                    brief(likeness),
                    kept.label,
                    merged.label
                ))
            };
            Some((line, Change::Merge(Name::Id(Arc::clone(&kept.id)), Name::Id(Arc::clone(&merged.id)))))
        };
        Ok(pairs.into_iter().filter_map(proposal).unzip())
    }
}
