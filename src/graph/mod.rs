//! A knowledge graph whose edges decay over time. It doesn't depend on policies, stores or a clock.
//!
//! Changes go through [`Graph::set_node`] and [`Graph::set_edge`], which maintain the indexes and the undo
//! log. Removing a node or an edge leaves an empty slot until there are enough to compact, because petgraph
//! takes time linear in the endpoints' degrees to unlink an edge, and nodes of high degree are common.

mod changes;
mod convergence;
mod document;
mod eigen;
mod elements;
#[cfg(feature = "graph")]
pub(crate) mod formats;
mod gaps;
#[cfg(feature = "graph")]
mod import;
mod labels;
mod matrix;
mod queries;
mod resolution;
#[cfg(feature = "graph")]
mod rows;
mod settings;
mod spectrum;
mod statistics;
#[cfg(all(test, feature = "graph"))]
mod tests;
mod value;
mod walk;

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;

use foldhash::HashMap;
use petgraph::graph::DiGraph;
pub(crate) use petgraph::graph::{EdgeIndex, NodeIndex};
use serde::{Deserialize, Serialize};

pub(crate) use self::changes::{Change, Event, Name, NodeDetails};
#[cfg(feature = "graph")]
pub use self::convergence::Convergence;
pub(crate) use self::convergence::Snapshot;
pub(crate) use self::document::{EdgeJson, Export, GraphError, GraphJson};
pub(crate) use self::elements::{Edge, Node};
#[cfg(feature = "graph")]
pub(crate) use self::import::{Imported, TakenIds};
pub(crate) use self::queries::Way;
#[cfg(feature = "graph")]
pub(crate) use self::rows::{GraphLoader, Table};
pub(crate) use self::settings::{Settings, WalkSettings};
#[cfg(feature = "graph")]
pub use self::statistics::Statistics;
#[cfg(feature = "graph")]
pub use self::walk::{ReachedMemory, Walk};

/// This many empty slots are always tolerated before a compaction.
const SPARE_SLOTS: usize = 1024;

#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
    pub settings: Settings,
    pub ledger: GraphMeta,
    /// Nodes and edges in order of creation, which is also the order of their `number`s.
    slots: DiGraph<NodeSlot, EdgeSlot>,
    ids: HashMap<Arc<str>, NodeIndex>,
    /// The hash of each label and alias. Only an imported graph can have a label twice.
    labels: BTreeSet<(u64, NodeIndex)>,
    relations: HashMap<Arc<str>, u32>,
    triples: HashMap<(NodeIndex, u32, NodeIndex), EdgeIndex>,
    orphans: BTreeSet<NodeIndex>,
    /// A queue of the earliest Unix second at which each edge can decay below the pruning threshold.
    expiries: BinaryHeap<Reverse<(i64, EdgeIndex)>>,
    similarity_index: resolution::Index,
    snapshots: Vec<Snapshot>,
    /// The undo log. It is present only during [`Self::atomically`].
    undo: Option<Vec<Undo>>,
    /// What has changed since the last save. It is present only if the graph is backed by a store.
    unsaved: Option<Unsaved>,
}

/// A graph's clock, counters and raised alerts: its stored state apart from nodes, edges and snapshots.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(crate) struct GraphMeta {
    /// The time of the latest observation, to which weights are decayed.
    pub time: Option<f64>,
    pub observations: u64,
    /// The names of the alerts that are currently raised.
    pub raised: BTreeSet<String>,
    /// The last row number that was assigned. Nodes and edges share the sequence, and no number is reused.
    last_number: u64,
    last_id: u64,
    /// Nodes up to this number have been compared for merging.
    resolved: u64,
    /// Additions and removals since the last snapshot.
    node_churn: u64,
    edge_churn: u64,
}

#[derive(Clone, Debug)]
struct NodeSlot {
    number: u64,
    degree: u32,
    node: Option<Node>,
}

#[derive(Clone, Debug)]
struct EdgeSlot {
    number: u64,
    edge: Option<Edge>,
}

/// An entry of the undo log: the value that a node or an edge had before a change.
#[derive(Clone, Debug)]
enum Undo {
    Node(NodeIndex, Option<Box<Node>>),
    Edge(EdgeIndex, Option<Edge>),
    /// A memory was added to the node, which had this `updated_at`. This avoids copying a node with many
    /// memories.
    Memory(NodeIndex, Arc<str>, Option<f64>),
}

/// The row numbers of the nodes and edges to save, and the position of the first new snapshot.
#[derive(Clone, Debug, Default)]
struct Unsaved {
    nodes: BTreeSet<u64>,
    edges: BTreeSet<u64>,
    first_snapshot: usize,
}

impl Graph {
    pub fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// Runs `work`, and rolls the graph back if it fails.
    pub fn atomically<T, E>(
        self: &mut Arc<Self>,
        work: impl FnOnce(&mut Arc<Self>) -> Result<T, E>,
    ) -> Result<T, E> {
        let graph = Arc::make_mut(self);
        let (ledger, snapshots) = (graph.ledger.clone(), graph.snapshots.len());
        let (nodes, edges) = (graph.slots.node_count(), graph.slots.edge_count());
        graph.undo = Some(Vec::with_capacity(4));
        let result = work(self);
        let graph = Arc::make_mut(self);
        let undo = graph.undo.take().unwrap_or_default();
        if result.is_err() {
            undo.into_iter().rev().for_each(|before| graph.restore(before));
            // The new slots are removed because their numbers will be reused. Unlinking the newest first is
            // cheap.
            (edges..graph.slots.edge_count())
                .rev()
                .for_each(|slot| drop(graph.slots.remove_edge(EdgeIndex::new(slot))));
            (nodes..graph.slots.node_count())
                .rev()
                .for_each(|slot| drop(graph.slots.remove_node(NodeIndex::new(slot))));
            graph.ledger = ledger;
            graph.snapshots.truncate(snapshots);
        }
        graph.compact_if_worthwhile();
        result
    }

    fn restore(&mut self, before: Undo) {
        match before {
            Undo::Node(index, node) => self.set_node(index, node.map(|node| *node)),
            Undo::Edge(index, edge) => {
                self.set_edge(index, edge);
                self.queue_expiry(index);
            }
            Undo::Memory(index, memory, updated_at) => {
                if let Some(node) = &mut self.slots[index].node {
                    node.memories.remove(&memory);
                    node.updated_at = updated_at;
                }
            }
        }
    }

    fn next_number(&mut self) -> u64 {
        self.ledger.last_number += 1;
        self.ledger.last_number
    }

    fn insert_node(&mut self, node: Node) -> NodeIndex {
        let number = self.next_number();
        let index = self.slots.add_node(NodeSlot { number, degree: 0, node: None });
        self.set_node(index, Some(node));
        index
    }

    /// Inserts an edge. No edge with the same ends and relation may exist yet.
    fn insert_edge(&mut self, source: NodeIndex, target: NodeIndex, edge: Edge) -> EdgeIndex {
        let number = self.next_number();
        let index = self.slots.add_edge(source, target, EdgeSlot { number, edge: None });
        self.set_edge(index, Some(edge));
        self.queue_expiry(index);
        index
    }

    /// Replaces or removes the node in a slot. A node's edges must be removed before the node is.
    fn set_node(&mut self, index: NodeIndex, node: Option<Node>) {
        let before = self.slots[index].node.take();
        if let Some(old) = &before {
            self.ids.remove(&old.id);
            self.orphans.remove(&index);
            for name in old.names() {
                self.labels.remove(&(labels::label_hash(name), index));
            }
        }
        if let Some(new) = &node {
            self.ids.insert(Arc::clone(&new.id), index);
            self.orphans.extend((self.slots[index].degree == 0).then_some(index));
            self.labels.extend(new.names().map(|name| (labels::label_hash(name), index)));
        }
        let dimensions = |node: &Option<Node>| node.as_ref().map(|node| node.embedding.len());
        if node.is_some() && dimensions(&node) != dimensions(&before) {
            self.similarity_index.invalidate(index);
        }
        self.ledger.node_churn += u64::from(before.is_some() != node.is_some());
        self.slots[index].node = node;
        self.record_node_change(index, Undo::Node(index, before.map(Box::new)));
    }

    fn record_node_change(&mut self, index: NodeIndex, before: Undo) {
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.nodes.insert(self.slots[index].number);
        }
        if let Some(undo) = &mut self.undo {
            undo.push(before);
        }
    }

    /// Replaces or removes the edge in a slot. A replacement must have the same relation, and if it expires
    /// sooner, the caller must queue its expiry again.
    fn set_edge(&mut self, index: EdgeIndex, mut edge: Option<Edge>) {
        let (before, (source, target)) = (self.slots[index].edge.take(), self.ends(index));
        match (&before, &mut edge) {
            (None, Some(new)) => {
                let relation = self.intern_relation(&mut new.relation);
                self.triples.insert((source, relation, target), index);
                [source, target].into_iter().for_each(|end| self.change_degree(end, 1));
            }
            (Some(old), None) => {
                let relation = self.relations.get(&old.relation).copied().unwrap_or_default();
                self.triples.remove(&(source, relation, target));
                [source, target].into_iter().for_each(|end| self.change_degree(end, -1));
            }
            _ => {}
        }
        self.ledger.edge_churn += u64::from(before.is_some() != edge.is_some());
        self.slots[index].edge = edge;
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.edges.insert(self.slots[index].number);
        }
        if let Some(undo) = &mut self.undo {
            undo.push(Undo::Edge(index, before));
        }
    }

    /// Interns a relation's name, and returns its number.
    fn intern_relation(&mut self, name: &mut Arc<str>) -> u32 {
        if let Some((shared, number)) = self.relations.get_key_value(name) {
            *name = Arc::clone(shared);
            return *number;
        }
        let number = self.relations.len() as u32;
        self.relations.insert(Arc::clone(name), number);
        number
    }

    fn change_degree(&mut self, index: NodeIndex, by: i32) {
        let degree = &mut self.slots[index].degree;
        if *degree == 0 {
            self.orphans.remove(&index);
        }
        *degree = degree.saturating_add_signed(by);
        if *degree == 0 {
            self.orphans.insert(index);
        }
    }

    fn queue_expiry(&mut self, index: EdgeIndex) {
        let expiry = self.edge(index).and_then(|edge| self.settings.expiry(edge));
        // The expiry is queued a second early, so that rounding can't make it late.
        self.expiries.extend(expiry.map(|expiry| Reverse(((expiry - 1.0) as i64, index))));
    }

    /// Advances the graph's time, which never moves back, and prunes the edges that have expired. Returns how
    /// many were pruned.
    pub fn advance(&mut self, time: f64) -> usize {
        if self.ledger.time.is_none() {
            self.start_decay(time);
        }
        let now = self.ledger.time.map_or(time, |latest| latest.max(time));
        self.ledger.time = Some(now);
        let (mut gone, mut spared) = (0, Vec::new());
        while let Some(&Reverse((_, index))) = self.expiries.peek().filter(|next| next.0.0 as f64 <= now) {
            self.expiries.pop();
            match self.edge(index) {
                Some(edge) if self.is_expired(edge) => {
                    self.set_edge(index, None);
                    gone += 1;
                }
                Some(_) => spared.push(index),
                None => {}
            }
        }
        spared.into_iter().for_each(|index| self.queue_expiry(index));
        gone
    }

    /// Starts the decay of edges that have no time, once the graph gets its first.
    fn start_decay(&mut self, time: f64) {
        for index in self.slots.edge_indices() {
            if let Some(edge) = self.edge(index).filter(|edge| edge.weighed_at.is_none()) {
                self.set_edge(index, Some(Edge { weighed_at: Some(time), ..edge.clone() }));
                self.queue_expiry(index);
            }
        }
    }

    fn is_expired(&self, edge: &Edge) -> bool {
        self.weight(edge) < self.settings.prune_below
    }

    /// Returns an edge's weight, decayed to the time of the latest observation.
    pub fn weight(&self, edge: &Edge) -> f64 {
        self.settings.decayed(edge, self.ledger.time)
    }

    fn compact_if_worthwhile(&mut self) {
        let used = self.node_count() + self.edge_count();
        if self.slots.node_count() + self.slots.edge_count() <= used + used / 2 + SPARE_SLOTS {
            return;
        }
        let slots = std::mem::take(&mut self.slots).filter_map_owned(
            |_, slot| slot.node.is_some().then_some(NodeSlot { degree: 0, ..slot }),
            |_, slot| slot.edge.is_some().then_some(slot),
        );
        self.reindex(slots);
    }

    /// Replaces the graph's slots and rebuilds its indexes. No slot may be empty, and every degree must be 0.
    fn reindex(&mut self, slots: DiGraph<NodeSlot, EdgeSlot>) {
        let Self { settings, ledger, snapshots, unsaved, .. } = std::mem::take(self);
        *self = Self { settings, snapshots, slots, ..Self::default() };
        for index in self.slots.node_indices() {
            let node = self.slots[index].node.take();
            self.set_node(index, node);
        }
        for index in self.slots.edge_indices() {
            let edge = self.slots[index].edge.take();
            self.set_edge(index, edge);
            self.queue_expiry(index);
        }
        (self.ledger, self.unsaved) = (ledger, unsaved);
    }
}
