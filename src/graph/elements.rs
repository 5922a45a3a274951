//! The nodes and edges of a graph.

use std::collections::BTreeSet;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::data::time::optional_time;

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Node {
    pub id: Arc<str>,
    pub label: Arc<str>,
    #[serde(default = "entity", rename = "type")]
    pub kind: Arc<str>,
    #[serde(default = "default_importance")]
    #[schemars(range(min = 0, max = 1))]
    pub importance: f64,
    #[serde(default)]
    pub properties: Map<String, Json>,
    /// The ids of the memories that it stands for.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub memories: BTreeSet<Arc<str>>,
    /// The labels of the nodes that were merged into it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("default" = []))]
    pub aliases: Vec<Arc<str>>,
    /// Compared in place of the label, when entities are resolved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("default" = []))]
    pub embedding: Vec<f64>,
    #[serde(default, deserialize_with = "optional_time", skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub created_at: Option<f64>,
    #[serde(default, deserialize_with = "optional_time", skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub updated_at: Option<f64>,
}

fn entity() -> Arc<str> {
    static ENTITY: std::sync::LazyLock<Arc<str>> = std::sync::LazyLock::new(|| "entity".into());
    Arc::clone(&ENTITY)
}

fn default_importance() -> f64 {
    0.5
}

impl Node {
    pub fn new(id: Arc<str>, label: Arc<str>) -> Self {
        Self {
            id,
            label,
            kind: entity(),
            importance: default_importance(),
            properties: Map::new(),
            memories: BTreeSet::new(),
            aliases: Vec::new(),
            embedding: Vec::new(),
            created_at: None,
            updated_at: None,
        }
    }

    /// The label, then the aliases.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.label].into_iter().chain(&self.aliases).map(|name| &**name)
    }
}

/// An edge's data. Its source and target are held by the graph.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Edge {
    pub relation: Arc<str>,
    /// The weight at `weighed_at`. Decay is always computed from this value, so rounding errors don't
    /// accumulate.
    pub weight: f64,
    pub weighed_at: Option<f64>,
    pub confidence: f64,
    pub evidence_count: u64,
    /// Boxed, since most edges have none and there are millions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub properties: Option<Box<Map<String, Json>>>,
    pub created_at: Option<f64>,
    pub updated_at: Option<f64>,
}

pub(super) const DEFAULT_WEIGHT: f64 = 0.7;
pub(super) const DEFAULT_CONFIDENCE: f64 = 0.8;

pub(super) fn time_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["number", "string", "null"], "description": "Unix seconds, a date, or a date and time."})
}
