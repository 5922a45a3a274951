//! Converts a graph to and from numbered rows of JSON, so that a store only has to write what changed.

use std::sync::Arc;

use petgraph::graph::DiGraph;
use serde::Serialize;

use super::{Edge, EdgeIndex, EdgeSlot, Graph, GraphMeta, NodeIndex, NodeSlot, Settings, Unsaved};

/// The kind of a row. The numbers are stored, so they never change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Table {
    Nodes = 0,
    Edges = 1,
    Snapshots = 2,
}

/// Builds a graph from stored rows. Nodes must come before edges, and each table's rows in ascending order.
#[derive(Default)]
pub(crate) struct GraphLoader {
    slots: DiGraph<NodeSlot, EdgeSlot>,
    graph: Graph,
    relations: foldhash::HashSet<Arc<str>>,
}

impl GraphLoader {
    pub fn take(&mut self, table: Table, number: u64, row: &str) -> serde_json::Result<()> {
        match table {
            Table::Nodes => drop(self.slots.add_node(NodeSlot {
                number,
                degree: 0,
                node: Some(serde_json::from_str(row)?),
            })),
            Table::Snapshots => self.graph.snapshots.push(serde_json::from_str(row)?),
            Table::Edges => {
                let (source, target, mut edge): (u64, u64, Edge) = serde_json::from_str(row)?;
                let slot =
                    |number| self.slots.raw_nodes().binary_search_by_key(&number, |it| it.weight.number).ok();
                let ends = slot(source).zip(slot(target));
                let (source, target) = ends.ok_or_else(|| {
                    <serde_json::Error as serde::de::Error>::custom("an edge has lost an end")
                })?;
                match self.relations.get(&edge.relation) {
                    Some(shared) => edge.relation = Arc::clone(shared),
                    None => drop(self.relations.insert(Arc::clone(&edge.relation))),
                }
                self.slots.add_edge(
                    NodeIndex::new(source),
                    NodeIndex::new(target),
                    EdgeSlot { number, edge: Some(edge) },
                );
            }
        }
        Ok(())
    }

    pub fn finish(self, ledger: GraphMeta, settings: Settings) -> Graph {
        let unsaved = Some(Unsaved { first_snapshot: self.graph.snapshots.len(), ..Unsaved::default() });
        let mut graph = Graph { settings, ledger, unsaved, ..self.graph };
        graph.reindex(self.slots);
        // If the settings have changed since the graph was stored, some edges may have expired already.
        if let Some(time) = graph.ledger.time {
            graph.advance(time);
        }
        graph
    }
}

impl Graph {
    /// Calls `write` with each row that has changed since the last save, or with `None` for a deleted row.
    pub fn save<E>(
        &mut self,
        mut write: impl FnMut(Table, u64, Option<&str>) -> Result<(), E>,
    ) -> Result<(), E> {
        // Serialization can fail only on a map key that isn't a string, and a graph has none.
        fn json(part: impl Serialize) -> Option<String> {
            serde_json::to_string(&part).ok()
        }
        let afresh = Unsaved { first_snapshot: self.snapshots.len(), ..Unsaved::default() };
        let Some(unsaved) = self.unsaved.as_mut().map(|unsaved| std::mem::replace(unsaved, afresh)) else {
            return Ok(());
        };
        for number in unsaved.nodes {
            let slot = self.slots.raw_nodes().binary_search_by_key(&number, |it| it.weight.number).ok();
            write(
                Table::Nodes,
                number,
                slot.and_then(|slot| json(self.node(NodeIndex::new(slot))?)).as_deref(),
            )?;
        }
        for number in unsaved.edges {
            let slot = self.slots.raw_edges().binary_search_by_key(&number, |it| it.weight.number).ok();
            let row = slot.map(EdgeIndex::new).and_then(|index| {
                let (source, target) = self.ends(index);
                json((self.slots[source].number, self.slots[target].number, self.edge(index)?))
            });
            write(Table::Edges, number, row.as_deref())?;
        }
        let mut snapshots = self.snapshots.iter().zip(0..).skip(unsaved.first_snapshot);
        snapshots
            .try_for_each(|(snapshot, number)| write(Table::Snapshots, number, json(snapshot).as_deref()))
    }
}
