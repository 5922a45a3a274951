//! The policy file's keys. `schemas/policy.schema.json` is generated from these types.

#![allow(
    dead_code,
    reason = "some fields are here for the schema, and are read with their positions instead"
)]

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

/// An Outweigh policy. Every path in it is relative to this file.
#[derive(JsonSchema)]
#[schemars(title = "Outweigh policy", deny_unknown_fields)]
#[schemars(extend("if" = {"required": ["observation"]}, "else" = {"required": ["state"]}))]
pub(crate) struct PolicyFile {
    /// Where an editor finds this schema. Outweigh ignores it.
    #[schemars(rename = "$schema")]
    schema: Option<String>,
    /// The version of this file format. Some mistakes that are warnings under 1 are errors under 2.
    #[schemars(extend("enum" = [1, 2]))]
    format: u32,
    #[schemars(length(min = 1))]
    name: String,
    /// The JSON Schema of the state that a decision is made for. It is required unless `observation` is given.
    state: Option<InlineOrFile>,
    /// The JSON Schema of what actions run for.
    observation: Option<InlineOrFile>,
    /// The JSON Schema of what is reported after a decision.
    outcome: Option<InlineOrFile>,
    /// The JSON Schema of the params. Without one, each param has the type of its value here.
    params_schema: Option<InlineOrFile>,
    /// Native libraries, which are trusted code.
    plugins: Option<Vec<crate::plugin::Listed>>,
    /// Files of test cases, or folders of them.
    tests: Option<Vec<String>>,
    /// The params that `outweigh tune` may change, by path. A path to a map stands for each number in it.
    tune: Option<BTreeMap<String, super::tunable::Range>>,
    /// Overlays, of which `--profile` picks one. Maps merge and lists replace, but `rules` are appended.
    profiles: Option<BTreeMap<String, Option<Profile>>>,
    /// The profile that applies when none is asked for.
    default_profile: Option<String>,
    #[schemars(flatten)]
    settings: Settings,
    #[schemars(flatten)]
    journal_config: super::journal::JournalConfig,
}

/// What a profile can change.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(in crate::policy) struct Profile {
    #[schemars(flatten)]
    settings: Settings,
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::policy) struct Settings {
    /// What this is for.
    description: Option<String>,
    /// A list of ids, or ids with data. The order breaks ties.
    pub options: Option<Options>,
    /// Rhai files, or folders of them.
    rules: Option<Vec<String>>,
    /// The values that rules read as `params`. Several are laid over each other in order.
    params: Option<OneOrMore>,
    /// How scorers' values make a score.
    pub combine: Option<Combine>,
    /// By scorer: a number, or the path of a param. 1 if left out; 0 turns the scorer off.
    pub weights: Option<BTreeMap<String, Weight>>,
    /// Which eligible option is chosen.
    pub select: Option<Select>,
    /// The option to choose when a declaration faults, if no rule vetoes it.
    pub on_error: Option<String>,
    explore: Option<crate::policy::config::explore::Explore>,
    graph: Option<crate::graph::Settings>,
}

/// A map, or the path of a JSON or YAML file that holds one.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum InlineOrFile {
    File(String),
    Inline(Map<String, Json>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum OneOrMore {
    One(InlineOrFile),
    More(Vec<InlineOrFile>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub(in crate::policy) enum Options {
    Ids(Vec<String>),
    WithData(#[schemars(with = "BTreeMap<String, Option<Map<String, Json>>>")] Map<String, Json>),
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::policy) enum Combine {
    /// From 0, plus weight × value.
    #[default]
    Sum,
    /// From 1, times value ^ weight.
    Product,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(in crate::policy) enum Select {
    /// The one with the highest score.
    #[default]
    Best,
    /// The first in order.
    First,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub(in crate::policy) enum Weight {
    Number(f64),
    Param(String),
}
