//! The `schema` command, which prints the JSON Schema of one of Outweigh's formats.

use clap::{Args, ValueEnum};
use schemars::generate::SchemaSettings;

use super::output::{self, CliResult};
use crate::analysis::testing::Cases;
use crate::graph::GraphJson;
use crate::policy::{DecisionJson, ExplanationJson, PolicyFile};

#[derive(Args)]
pub(super) struct Schema {
    name: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// A policy file
    Policy,
    /// A file of test cases
    Tests,
    /// A line of `decide`
    Decision,
    /// A line of `explain --json`
    Explanation,
    /// A knowledge graph
    Graph,
    /// What an agent's policy decides on
    #[value(name = "agent.state")]
    AgentState,
}

impl Schema {
    pub fn run(self) -> CliResult {
        let read = SchemaSettings::draft2020_12().into_generator();
        let written = SchemaSettings::draft2020_12().for_serialize().into_generator();
        let schema = match self.name {
            Format::Policy => read.into_root_schema_for::<PolicyFile>(),
            Format::Tests => read.into_root_schema_for::<Cases>(),
            Format::Decision => written.into_root_schema_for::<DecisionJson<'_>>(),
            Format::Explanation => written.into_root_schema_for::<ExplanationJson<'_>>(),
            Format::AgentState => written.into_root_schema_for::<crate::agent::AgentState>(),
            Format::Graph => return output::print(format_args!("{:#}", GraphJson::schema())),
        };
        output::print(format_args!("{:#}", schema.as_value()))
    }
}
