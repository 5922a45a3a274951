//! `context select`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use serde::{Deserialize, Serialize};

use super::memories::{EndpointArgs, QueryArgs, read_memories};
use super::output::CliResult;
use crate::context::{Method, Query, Selection, Settings};
use crate::data::document::{Document, Node};
use crate::diagnostic::Diagnostic;
use crate::engine::system::read_source;

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Choose the memories that say most about each query, and print one JSON line for each
    Select(Select),
}

#[derive(Args)]
pub(super) struct Select {
    /// Memories as JSON, JSON Lines, YAML or CSV, the oldest first
    memories: PathBuf,
    #[command(flatten)]
    queries: QueryArgs,
    /// The most tokens to select
    #[arg(long, value_name = "N", default_value_t = 4000)]
    budget: u64,
    /// What size counts for against relevance
    #[arg(long, value_name = "X", default_value_t = 1.0)]
    beta: f64,
    #[arg(long, default_value = "bottleneck", value_parser = PossibleValuesParser::new(["bottleneck", "ranked"]).try_map(|name| Method::deserialize(serde_json::Value::from(name))))]
    method: Method,
    /// Say why each memory got in
    #[arg(long)]
    explain: bool,
    /// A YAML or JSON file that changes the methods' constants
    #[arg(long, value_name = "FILE")]
    params: Option<PathBuf>,
    #[command(flatten)]
    endpoints: EndpointArgs,
}

#[derive(Serialize)]
struct Line<'a> {
    query: &'a str,
    #[serde(flatten)]
    selection: Selection,
}

impl Verb {
    pub fn run(self) -> CliResult {
        let Self::Select(select) = self;
        let read = |path: &PathBuf| -> Result<Settings, Diagnostic> {
            let written = Node::from(Document::parse(&read_source(path)?)?);
            Settings::deserialize(written.json()).map_err(|error| written.error("schema", error.to_string()))
        };
        let settings = select.params.as_ref().map(read).transpose()?.unwrap_or_default();
        let memories = read_memories(&select.memories, &select.endpoints)?;
        select.queries.each(&select.endpoints, memories.dimensions().is_some(), |query, _, answers| {
            let query = Query {
                budget: select.budget,
                beta: select.beta,
                method: select.method,
                settings: settings.clone(),
                ..query
            };
            let mut selection = memories.select(&query)?;
            selection.why.retain(|_| select.explain);
            answers.add(&Line { query: &query.text, selection });
            Ok(())
        })
    }
}
