//! The policy file's keys. Policies are deserialized into these types, and `schemas/policy.schema.json` is
//! generated from them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value as Json};

use super::explore::Explore;
use super::journal::JournalConfig;
use super::learn::Learn;
use super::tunable::Range;
use crate::data::document::{Embedded, Node};

/// An Outweigh policy. Every path in it is relative to this file.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(title = "Outweigh policy", deny_unknown_fields)]
#[schemars(extend("if" = {"required": ["observation"]}, "else" = {"required": ["state"]}))]
pub(crate) struct PolicyFile {
    /// Where an editor finds this schema. Outweigh ignores it.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    /// The version of this file format. Some mistakes that are warnings under 1 are errors under 2.
    #[schemars(extend("enum" = [1, 2]))]
    #[serde(deserialize_with = "whole_number")]
    pub(in crate::policy) format: u32,
    #[schemars(length(min = 1))]
    pub(in crate::policy) name: String,
    /// The JSON Schema of the state that a decision is made for. It is required unless `observation` is given.
    pub(in crate::policy) state: Option<InlineOrFile>,
    /// The JSON Schema of what actions run for.
    pub(in crate::policy) observation: Option<InlineOrFile>,
    /// The JSON Schema of what is reported after a decision.
    pub(in crate::policy) outcome: Option<InlineOrFile>,
    /// The JSON Schema of the params. Without one, each param has the type of its value here.
    pub(in crate::policy) params_schema: Option<InlineOrFile>,
    /// Native libraries, which are trusted code.
    pub(in crate::policy) plugins: Option<Vec<crate::plugin::Listed>>,
    /// Files of test cases, or folders of them.
    pub tests: Option<Vec<String>>,
    /// The params that `outweigh tune` may change, by path. A path to a map stands for each number in it.
    #[serde(default, deserialize_with = "in_order")]
    #[schemars(with = "Option<BTreeMap<String, Range>>")]
    pub(in crate::policy) tune: Vec<(String, Range)>,
    /// Overlays, of which `--profile` picks one. Maps merge and lists replace, but `rules` are appended.
    #[serde(default, deserialize_with = "in_order")]
    #[schemars(with = "Option<BTreeMap<String, Option<Profile>>>")]
    pub(in crate::policy) profiles: Vec<(String, Embedded<Option<Profile>>)>,
    /// The profile that applies when none is asked for.
    pub(in crate::policy) default_profile: Option<String>,
    #[serde(flatten)]
    pub(in crate::policy) settings: Settings,
    #[serde(flatten)]
    pub(in crate::policy) journal_config: JournalConfig,
}

/// What a profile can change.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(in crate::policy) struct Profile {
    #[serde(flatten)]
    pub settings: Settings,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::policy) struct Settings {
    /// What this is for.
    pub description: Option<String>,
    /// A list of ids, ids with data, or a YAML, JSON or CSV file of them. The order breaks ties. An option whose
    /// data has `policy: FILE` asks that policy when it is chosen.
    pub options: Option<Options>,
    /// How many options `ranking` lists, each with its data. It changes no choice. All, without data, if left out.
    #[schemars(range(min = 1))]
    pub top: Option<usize>,
    /// Rhai files, or folders of them.
    pub rules: Option<Vec<String>>,
    /// The values that rules read as `params`. Several are laid over each other in order.
    pub params: Option<OneOrMore>,
    /// How scorers' values make a score.
    pub combine: Option<Combine>,
    /// By scorer: a number, or the path of a param. 1 if left out; 0 turns the scorer off.
    pub weights: Option<BTreeMap<String, Weight>>,
    /// Which eligible option is chosen.
    pub select: Option<Select>,
    /// The option to choose when a declaration faults, if no rule vetoes it.
    pub on_error: Option<String>,
    pub explore: Option<Explore>,
    pub learn: Option<Learn>,
    pub graph: Option<crate::graph::Settings>,
}

/// A map, or the path of a JSON or YAML file that holds one.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(in crate::policy) enum InlineOrFile {
    File(String),
    Inline(#[serde(deserialize_with = "Embedded::deserialize_map")] Embedded<Map<String, Json>>),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub(in crate::policy) enum OneOrMore {
    One(InlineOrFile),
    More(Vec<InlineOrFile>),
}

impl OneOrMore {
    /// Returns each item with its position, given the position of the whole value.
    pub fn items(&self, written: Node) -> Vec<(&InlineOrFile, Node)> {
        match self {
            Self::One(only) => vec![(only, written)],
            Self::More(all) => all.iter().enumerate().map(|(index, it)| (it, written.child(index))).collect(),
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(in crate::policy) enum Options {
    File(String),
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

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(in crate::policy) enum Weight {
    Number(f64),
    Param(String),
}

/// JSON Schema counts `2.0` as an integer, which serde doesn't.
fn whole_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    f64::deserialize(deserializer).map(|number| number as u32)
}

/// Reads the entries of a map in the order in which they are written. Null has no entries.
fn in_order<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Vec<(String, T)>, D::Error> {
    let entries = Option::<Map<String, Json>>::deserialize(deserializer)?.unwrap_or_default();
    entries
        .into_iter()
        .map(|(key, value)| Ok((key, T::deserialize(value).map_err(D::Error::custom)?)))
        .collect()
}
