//! The operations that change a graph, and the events that they report.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::elements::DEFAULT_CONFIDENCE;
use super::{Edge, EdgeIndex, Graph, Node, NodeIndex, Undo};
use crate::diagnostic::abridge;

#[derive(Clone, Debug)]
pub(crate) enum Change {
    AddNode(Arc<str>, Option<Box<NodeDetails>>),
    AddEdge(Name, Arc<str>, Name, Option<Box<EdgeDetails>>),
    RemoveNode(Name),
    RemoveEdge(Name, Arc<str>, Name),
    Merge(Name, Name),
    /// Merges each new node into the most similar older node, if the similarity exceeds this threshold.
    MergeAlike(f64),
    SweepOrphans,
}

/// How a change refers to a node.
#[derive(Clone, Debug)]
pub(crate) enum Name {
    Label(Arc<str>),
    Id(Arc<str>),
}

/// Optional fields of `AddNode`. An existing node keeps its type and importance, and gains the other fields.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct NodeDetails {
    #[serde(rename = "type")]
    pub kind: Option<Arc<str>>,
    pub importance: Option<f64>,
    pub properties: Option<Map<String, Json>>,
    pub memories: Option<Vec<Arc<str>>>,
    pub embedding: Option<Vec<f64>>,
}

/// Optional fields of `AddEdge`. `weight` is ignored if the edge already exists.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct EdgeDetails {
    pub weight: Option<f64>,
    pub confidence: Option<f64>,
    pub properties: Option<Map<String, Json>>,
}

/// What a change did. An edge is identified by the labels of its source and target.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "change")]
pub(crate) enum Event {
    NodeAdded {
        id: Arc<str>,
        label: Arc<str>,
    },
    NodeUpdated {
        id: Arc<str>,
        label: Arc<str>,
    },
    NodeRemoved {
        id: Arc<str>,
        label: Arc<str>,
    },
    NodesMerged {
        id: Arc<str>,
        label: Arc<str>,
        merged_id: Arc<str>,
        merged_label: Arc<str>,
    },
    EdgeAdded {
        source: Arc<str>,
        relation: Arc<str>,
        target: Arc<str>,
        weight: f64,
    },
    EdgeReinforced {
        source: Arc<str>,
        relation: Arc<str>,
        target: Arc<str>,
        from: f64,
        weight: f64,
        evidence_count: u64,
    },
    EdgeRemoved {
        source: Arc<str>,
        relation: Arc<str>,
        target: Arc<str>,
    },
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeAdded { id, label } => write!(f, "added {label} ({id})"),
            Self::NodeUpdated { id, label } => write!(f, "updated {label} ({id})"),
            Self::NodeRemoved { id, label } => write!(f, "removed {label} ({id})"),
            Self::NodesMerged { id, label, merged_id, merged_label } => {
                write!(f, "merged {merged_label} ({merged_id}) into {label} ({id})")
            }
            Self::EdgeAdded { source, relation, target, weight } => {
                write!(f, "added {source} -[{relation}]-> {target}, at {weight:.3}")
            }
            Self::EdgeReinforced { source, relation, target, from, weight, .. } => {
                write!(f, "reinforced {source} -[{relation}]-> {target}, from {from:.3} to {weight:.3}")
            }
            Self::EdgeRemoved { source, relation, target } => {
                write!(f, "removed {source} -[{relation}]-> {target}")
            }
        }
    }
}

/// Checks that a number lies between 0 and 1.
pub(super) fn fraction(name: &str, number: f64) -> Result<f64, String> {
    (0.0..=1.0)
        .contains(&number)
        .then_some(number)
        .ok_or_else(|| format!("`{name}` lies between 0 and 1, unlike {number}"))
}

pub(super) fn later(first: Option<f64>, second: Option<f64>) -> Option<f64> {
    first.into_iter().chain(second).reduce(f64::max)
}

fn earlier(first: Option<f64>, second: Option<f64>) -> Option<f64> {
    first.into_iter().chain(second).reduce(f64::min)
}

/// Adds the keys that `properties` lacks.
fn fill_in(properties: &mut Map<String, Json>, others: Map<String, Json>) {
    for (key, value) in others {
        properties.entry(key).or_insert(value);
    }
}

impl Graph {
    /// Applies a change that was observed at `time`. The graph must already have advanced at least that far.
    ///
    /// After an error, the graph may be half changed: call it within [`Self::atomically`].
    pub fn apply(
        &mut self,
        change: Change,
        time: Option<f64>,
        events: &mut Vec<Event>,
    ) -> Result<(), String> {
        match change {
            Change::AddNode(label, details) => events.extend(self.add_node(label, details, time)?),
            Change::AddEdge(source, relation, target, details) => {
                let ends = (self.named(&source)?, self.named(&target)?);
                events.extend(self.add_edge(
                    ends,
                    relation,
                    details.map(|it| *it).unwrap_or_default(),
                    time,
                )?);
            }
            Change::RemoveNode(name) => self.remove_node(self.named(&name)?, events),
            Change::RemoveEdge(source, relation, target) => {
                let found = self.find_edge(self.named(&source)?, &relation, self.named(&target)?);
                events.extend(found.and_then(|index| self.remove_edge(index)));
            }
            Change::Merge(first, second) => {
                events.extend(self.merge(self.named(&first)?, self.named(&second)?))
            }
            Change::MergeAlike(least) => self.merge_alike(least, events)?,
            Change::SweepOrphans => {
                while let Some(orphan) = self.orphans.first() {
                    self.remove_node(*orphan, events);
                }
            }
        }
        Ok(())
    }

    fn named(&self, name: &Name) -> Result<NodeIndex, String> {
        match name {
            Name::Id(id) => {
                self.find_by_id(id).ok_or_else(|| format!("no node has the id `{}`", abridge(id)))
            }
            Name::Label(label) => {
                self.find_by_label(label).ok_or_else(|| format!("no node has the label `{}`", abridge(label)))
            }
        }
    }

    pub(super) fn label(&self, index: NodeIndex) -> Arc<str> {
        self.node(index).map(|node| Arc::clone(&node.label)).unwrap_or_default()
    }

    fn add_node(
        &mut self,
        label: Arc<str>,
        details: Option<Box<NodeDetails>>,
        time: Option<f64>,
    ) -> Result<Option<Event>, String> {
        let importance =
            details.as_ref().and_then(|it| it.importance).map(|it| fraction("importance", it)).transpose()?;
        if let Some(index) = self.find_by_label(&label) {
            return Ok(details.and_then(|details| self.update_node(index, *details, time)));
        }
        if label.trim().is_empty() {
            return Err("a node's label can't be blank".to_owned());
        }
        self.ledger.last_id += 1;
        let id: Arc<str> = format!("n{}", self.ledger.last_id).into();
        let (defaults, details) =
            (Node::new(Arc::clone(&id), Arc::clone(&label)), details.unwrap_or_default());
        self.insert_node(Node {
            kind: details.kind.unwrap_or_else(|| Arc::clone(&defaults.kind)),
            importance: importance.unwrap_or(defaults.importance),
            properties: details.properties.unwrap_or_default(),
            memories: details.memories.into_iter().flatten().collect(),
            embedding: details.embedding.unwrap_or_default(),
            created_at: time,
            updated_at: time,
            ..defaults
        });
        Ok(Some(Event::NodeAdded { id, label }))
    }

    fn update_node(&mut self, index: NodeIndex, details: NodeDetails, time: Option<f64>) -> Option<Event> {
        let known = self.node(index)?;
        let event = Event::NodeUpdated { id: Arc::clone(&known.id), label: Arc::clone(&known.label) };
        let (properties, updated_at) =
            (details.properties.unwrap_or_default(), later(known.updated_at, time));
        let embedding = details.embedding.filter(|given| !given.is_empty() && known.embedding.is_empty());
        let mut has_changed = embedding.is_some()
            || properties.iter().any(|(key, value)| known.properties.get(key) != Some(value));
        if has_changed {
            let mut node = Node { updated_at, ..known.clone() };
            node.properties.extend(properties);
            node.embedding.extend(embedding.into_iter().flatten());
            self.set_node(index, Some(node));
        }
        for memory in details.memories.into_iter().flatten() {
            let node = self.slots[index].node.as_mut()?;
            if node.memories.insert(Arc::clone(&memory)) {
                let before = std::mem::replace(&mut node.updated_at, updated_at);
                self.record_node_change(index, Undo::Memory(index, memory, before));
                has_changed = true;
            }
        }
        has_changed.then_some(event)
    }

    fn add_edge(
        &mut self,
        ends: (NodeIndex, NodeIndex),
        relation: Arc<str>,
        details: EdgeDetails,
        time: Option<f64>,
    ) -> Result<Option<Event>, String> {
        let weight = fraction("weight", details.weight.unwrap_or(self.settings.new_weight))?;
        let confidence = details.confidence.map(|it| fraction("confidence", it)).transpose()?;
        let (source, target) = (self.label(ends.0), self.label(ends.1));
        if let Some((index, known)) =
            self.find_edge(ends.0, &relation, ends.1).and_then(|it| Some((it, self.edge(it)?)))
        {
            let weighed_at = later(known.weighed_at, time);
            let mut edge = Edge {
                weight: (self.settings.decayed(known, weighed_at) + self.settings.reinforcement).min(1.0),
                weighed_at,
                confidence: confidence.unwrap_or(known.confidence),
                evidence_count: known.evidence_count.saturating_add(1),
                updated_at: later(known.updated_at, time),
                ..known.clone()
            };
            details
                .properties
                .into_iter()
                .for_each(|given| edge.properties.get_or_insert_default().extend(given));
            let (from, weight, evidence_count) =
                (self.weight(known), self.weight(&edge), edge.evidence_count);
            self.set_edge(index, Some(edge));
            return Ok(Some(Event::EdgeReinforced {
                source,
                relation,
                target,
                from,
                weight,
                evidence_count,
            }));
        }
        if relation.trim().is_empty() {
            return Err("an edge's relation can't be blank".to_owned());
        }
        let edge = Edge {
            relation: Arc::clone(&relation),
            weight,
            weighed_at: time,
            confidence: confidence.unwrap_or(DEFAULT_CONFIDENCE),
            evidence_count: 1,
            properties: details.properties.filter(|given| !given.is_empty()).map(Box::new),
            created_at: time,
            updated_at: time,
        };
        // A late observation adds no edge if the edge would already have decayed away.
        Ok((!self.is_expired(&edge)).then(|| {
            let weight = self.weight(&edge);
            self.insert_edge(ends.0, ends.1, edge);
            Event::EdgeAdded { source, relation, target, weight }
        }))
    }

    fn remove_edge(&mut self, index: EdgeIndex) -> Option<Event> {
        let ((source, target), relation) = (self.ends(index), Arc::clone(&self.edge(index)?.relation));
        self.set_edge(index, None);
        Some(Event::EdgeRemoved { source: self.label(source), relation, target: self.label(target) })
    }

    fn remove_node(&mut self, index: NodeIndex, events: &mut Vec<Event>) {
        events.extend(self.edges_of(index).into_iter().filter_map(|edge| self.remove_edge(edge)));
        events.extend(
            self.node(index)
                .map(|node| Event::NodeRemoved { id: Arc::clone(&node.id), label: self.label(index) }),
        );
        self.set_node(index, None);
    }

    /// Merges `second` into `first`, which takes over its edges, labels and memories. Edges between the two
    /// are dropped.
    pub(super) fn merge(&mut self, first: NodeIndex, second: NodeIndex) -> Option<Event> {
        let (mut kept, merged) =
            (self.node(first).filter(|_| first != second)?.clone(), self.node(second)?.clone());
        for index in self.edges_of(second) {
            let (edge, ends) = (self.edge(index)?.clone(), self.ends(index));
            self.set_edge(index, None);
            if ends != (first, second) && ends != (second, first) {
                let [source, target] = [ends.0, ends.1].map(|end| if end == second { first } else { end });
                self.join_edge(source, target, edge);
            }
        }
        self.set_node(second, None);
        kept.aliases.extend([Arc::clone(&merged.label)].into_iter().chain(merged.aliases));
        kept.memories.extend(merged.memories);
        fill_in(&mut kept.properties, merged.properties);
        if kept.embedding.is_empty() {
            kept.embedding = merged.embedding;
        }
        kept.importance = kept.importance.max(merged.importance);
        kept.created_at = earlier(kept.created_at, merged.created_at);
        kept.updated_at = later(kept.updated_at, self.ledger.time);
        let (id, label) = (Arc::clone(&kept.id), Arc::clone(&kept.label));
        self.set_node(first, Some(kept));
        Some(Event::NodesMerged { id, label, merged_id: merged.id, merged_label: merged.label })
    }

    /// Inserts an edge, or combines it with an existing edge that has the same ends and relation.
    pub(super) fn join_edge(&mut self, source: NodeIndex, target: NodeIndex, edge: Edge) {
        let Some((index, known)) =
            self.find_edge(source, &edge.relation, target).and_then(|it| Some((it, self.edge(it)?)))
        else {
            self.insert_edge(source, target, edge);
            return;
        };
        self.set_edge(index, Some(self.joined(known, edge)));
    }

    /// Returns one edge with the weight, evidence and properties of both.
    pub(super) fn joined(&self, known: &Edge, edge: Edge) -> Edge {
        let mut joined = Edge {
            weight: (self.weight(known) + self.weight(&edge)).min(1.0),
            weighed_at: self.ledger.time,
            confidence: known.confidence.max(edge.confidence),
            evidence_count: known.evidence_count.saturating_add(edge.evidence_count),
            created_at: earlier(known.created_at, edge.created_at),
            updated_at: self.ledger.time,
            ..known.clone()
        };
        edge.properties
            .into_iter()
            .for_each(|others| fill_in(joined.properties.get_or_insert_default(), *others));
        joined
    }
}
