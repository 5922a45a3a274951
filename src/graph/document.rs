//! The JSON document format in which graphs are imported and exported.

use std::sync::Arc;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::changes::later;
use super::elements::{DEFAULT_CONFIDENCE, DEFAULT_WEIGHT, time_schema};
use super::{Edge, EdgeIndex, EdgeSlot, Graph, Node, NodeIndex, Settings};
use crate::data::time::optional_time;
use crate::diagnostic::abridge;

/// A knowledge graph.
#[derive(Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Outweigh graph", extend("format" = "graph"))]
pub(crate) struct GraphJson {
    /// When the weights were as given. Without it, each is as it was at its edge's `updated_at`.
    #[serde(default, deserialize_with = "optional_time", skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub time: Option<f64>,
    /// The number in the last id that was given out, so that none is given again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_id: Option<u64>,
    #[serde(default)]
    pub nodes: Vec<Node>,
    #[serde(default)]
    pub edges: Vec<EdgeJson>,
}

/// Its source, relation and target identify it.
#[derive(Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EdgeJson {
    /// A node's id.
    pub source: Arc<str>,
    /// A node's id.
    pub target: Arc<str>,
    pub relation: Arc<str>,
    #[serde(default = "default_weight")]
    #[schemars(range(min = 0, max = 1))]
    pub weight: f64,
    #[serde(default = "default_confidence")]
    #[schemars(range(min = 0, max = 1))]
    pub confidence: f64,
    #[serde(default = "one")]
    pub evidence_count: u64,
    #[serde(default)]
    pub properties: Map<String, Json>,
    #[serde(default, deserialize_with = "optional_time", skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub created_at: Option<f64>,
    #[serde(default, deserialize_with = "optional_time", skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub updated_at: Option<f64>,
}

fn default_weight() -> f64 {
    DEFAULT_WEIGHT
}

fn default_confidence() -> f64 {
    DEFAULT_CONFIDENCE
}

fn one() -> u64 {
    1
}

impl EdgeJson {
    pub fn new(source: Arc<str>, relation: Arc<str>, target: Arc<str>) -> Self {
        let (weight, confidence, properties) = (DEFAULT_WEIGHT, DEFAULT_CONFIDENCE, Map::new());
        Self {
            source,
            target,
            relation,
            weight,
            confidence,
            evidence_count: 1,
            properties,
            created_at: None,
            updated_at: None,
        }
    }

    pub(super) fn into_edge(self, weighed_at: Option<f64>) -> Edge {
        let Self { relation, weight, confidence, evidence_count, properties, created_at, updated_at, .. } =
            self;
        let properties = Some(properties).filter(|all| !all.is_empty()).map(Box::new);
        Edge { relation, weight, weighed_at, confidence, evidence_count, properties, created_at, updated_at }
    }
}

impl GraphJson {
    /// Returns the format's JSON Schema, with subschemas inlined so that it can be embedded in another
    /// schema.
    pub fn schema() -> Json {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        settings.into_generator().into_root_schema_for::<Self>().to_value()
    }

    pub(super) fn latest_time(&self) -> Option<f64> {
        let of_edges = self.edges.iter().map(|edge| edge.updated_at.or(edge.created_at));
        self.time.or_else(|| of_edges.chain(self.nodes.iter().map(|node| node.updated_at)).fold(None, later))
    }
}

/// An error in a graph document, with the path of the offending value.
#[derive(Debug)]
pub(crate) struct GraphError {
    pub path: Vec<String>,
    pub message: String,
}

impl GraphError {
    pub fn at(list: &str, position: usize, key: &str, message: String) -> Self {
        Self { path: vec![list.to_owned(), position.to_string(), key.to_owned()], message }
    }

    pub(super) fn repeated_id(position: usize, id: &str) -> Self {
        Self::at("nodes", position, "id", format!("another node has the id `{}`", abridge(id)))
    }
}

/// Resolves an edge's source and target. `find` looks up a node by id.
pub(super) fn ends(
    position: usize,
    edge: &EdgeJson,
    find: impl Fn(&str) -> Option<NodeIndex>,
) -> Result<(NodeIndex, NodeIndex), GraphError> {
    let end = |key: &str, id: &str| {
        find(id).ok_or_else(|| {
            GraphError::at("edges", position, key, format!("no node has the id `{}`", abridge(id)))
        })
    };
    Ok((end("source", &edge.source)?, end("target", &edge.target)?))
}

impl Graph {
    /// Builds a graph for querying, whose node and edge indices equal their positions in the document.
    /// Duplicate edges are combined, as in a merge.
    pub fn of(document: GraphJson, settings: Settings) -> Result<Self, GraphError> {
        let mut graph = Self::new(settings);
        graph.ledger.time = document.latest_time();
        for (position, node) in document.nodes.into_iter().enumerate() {
            if graph.find_by_id(&node.id).is_some() {
                return Err(GraphError::repeated_id(position, &node.id));
            }
            graph.insert_node(node);
        }
        for (position, written) in document.edges.into_iter().enumerate() {
            let (source, target) = ends(position, &written, |id| graph.find_by_id(id))?;
            let weighed_at = document.time.or(written.updated_at).or(written.created_at);
            let edge = written.into_edge(weighed_at);
            if !graph.is_expired(&edge) {
                graph.join_edge(source, target, edge);
            }
            if graph.slots.edge_count() == position {
                graph.slots.add_edge(source, target, EdgeSlot { number: 0, edge: None });
            }
        }
        Ok(graph)
    }

    /// Returns an edge in the document format, with its weight decayed to the graph's time.
    pub fn edge_json(&self, index: EdgeIndex) -> Option<EdgeJson> {
        let (edge, (source, target)) = (self.edge(index)?, self.ends(index));
        Some(EdgeJson {
            source: Arc::clone(&self.node(source)?.id),
            target: Arc::clone(&self.node(target)?.id),
            relation: Arc::clone(&edge.relation),
            weight: self.weight(edge),
            confidence: edge.confidence,
            evidence_count: edge.evidence_count,
            properties: edge.properties.as_deref().cloned().unwrap_or_default(),
            created_at: edge.created_at,
            updated_at: edge.updated_at,
        })
    }

    /// Every node and edge.
    pub fn whole(&self) -> (Vec<NodeIndex>, Vec<EdgeIndex>) {
        (self.nodes().map(|(index, _)| index).collect(), self.edges().map(|(index, _)| index).collect())
    }

    /// Returns a view of these nodes and edges, which can be written in the [`GraphJson`] format without
    /// copying them all.
    pub fn export<'a>(&'a self, (nodes, edges): &'a (Vec<NodeIndex>, Vec<EdgeIndex>)) -> Export<'a> {
        Export { graph: self, nodes, edges }
    }
}

pub(crate) struct Export<'a> {
    graph: &'a Graph,
    nodes: &'a [NodeIndex],
    edges: &'a [EdgeIndex],
}

impl Export<'_> {
    /// The document's top-level fields, other than `nodes` and `edges`.
    pub fn head(&self) -> Map<String, Json> {
        let time = self.graph.ledger.time.map(|time| ("time".to_owned(), time.into()));
        time.into_iter().chain([("last_id".to_owned(), self.graph.ledger.last_id.into())]).collect()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter_map(|index| self.graph.node(*index))
    }

    pub fn edges(&self) -> impl Iterator<Item = EdgeJson> {
        self.edges.iter().filter_map(|index| self.graph.edge_json(*index))
    }
}
