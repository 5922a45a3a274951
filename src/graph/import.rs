//! Adds the nodes and edges of a document to a graph that may have some already.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;

use super::changes::fraction;
use super::document::ends;
use super::{Graph, GraphError, GraphJson, Node, NodeIndex, labels};
use crate::diagnostic::abridge;

/// What to do with a node whose id the graph uses for a node with another label.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TakenIds {
    Refuse,
    /// The ids mean nothing outside the file, as with the `n0`, `n1` and so on that drawing programs write.
    Renumber,
}

/// Counts of the edges that an import didn't keep as they were.
#[derive(Debug, Default)]
pub(crate) struct Imported {
    /// Edges of the document that were joined to an earlier one with the same ends and relation.
    pub joined: usize,
    /// Edges of the document that were left out because they weigh less than `prune_below`.
    pub dropped: usize,
    /// Edges of the graph that had decayed away by the document's time.
    pub expired: usize,
}

impl GraphJson {
    /// Divides every weight by the largest, if that is over 1.
    pub fn scale_weights(&mut self) {
        let largest = self.edges.iter().map(|edge| edge.weight).fold(1.0, f64::max);
        self.edges.iter_mut().for_each(|edge| edge.weight /= largest);
    }
}

impl Graph {
    /// Adds a document's nodes and edges, replacing those that the graph already has.
    ///
    /// After an error, the graph may be half changed: call it within [`Self::atomically`].
    pub fn import(&mut self, document: GraphJson, taken_ids: TakenIds) -> Result<Imported, GraphError> {
        self.check_times_of(&document)?;
        let expired = document.latest_time().map_or(0, |time| self.advance(time));
        let mut imported = Imported { expired, ..Imported::default() };

        let numbers = document.nodes.iter().filter_map(|node| node.id.strip_prefix('n')?.parse::<u64>().ok());
        let numbers = numbers.chain(document.last_id).map(|number| number.min(u64::MAX / 2));
        self.ledger.last_id = numbers.fold(self.ledger.last_id, u64::max);
        let (first_new, mut places) = (NodeIndex::new(self.slots.node_count()), HashMap::default());
        for (position, node) in document.nodes.into_iter().enumerate() {
            let id = Arc::clone(&node.id);
            if places.contains_key(&id) {
                return Err(GraphError::repeated_id(position, &id));
            }
            let index = self
                .import_node(node, first_new, taken_ids)
                .map_err(|(key, why)| GraphError::at("nodes", position, key, why))?;
            places.insert(id, index);
        }

        let (mut edges, mut positions) = (Vec::new(), HashMap::default());
        for (position, written) in document.edges.into_iter().enumerate() {
            let error = |key: &'static str| move |message| GraphError::at("edges", position, key, message);
            let (source, target) =
                ends(position, &written, |id| places.get(id).copied().or(self.find_by_id(id)))?;
            let advice =
                if written.weight > 1.0 { "; `--scale-weights` divides each by the largest" } else { "" };
            fraction("weight", written.weight).map_err(|cause| cause + advice).map_err(error("weight"))?;
            fraction("confidence", written.confidence).map_err(error("confidence"))?;
            let weighed_at = document.time.or(written.updated_at).or(written.created_at).or(self.ledger.time);
            let edge = written.into_edge(weighed_at);
            match positions.entry((source, target, Arc::clone(&edge.relation))) {
                Entry::Vacant(entry) => {
                    entry.insert(edges.len());
                    edges.push((source, target, edge));
                }
                Entry::Occupied(entry) => {
                    let first = &mut edges[*entry.get()].2;
                    *first = self.joined(first, edge);
                    imported.joined += 1;
                }
            }
        }
        for (source, target, edge) in edges {
            let known = self.find_edge(source, &edge.relation, target);
            let kept = Some(edge).filter(|edge| !self.is_expired(edge));
            imported.dropped += usize::from(kept.is_none());
            if let Some(index) = known {
                self.set_edge(index, kept);
                self.queue_expiry(index);
            } else if let Some(edge) = kept {
                self.insert_edge(source, target, edge);
            }
        }
        Ok(imported)
    }

    fn import_node(
        &mut self,
        mut node: Node,
        first_new: NodeIndex,
        taken_ids: TakenIds,
    ) -> Result<NodeIndex, (&'static str, String)> {
        fraction("importance", node.importance).map_err(|message| ("importance", message))?;
        if let Some(index) = self.find_by_id(&node.id) {
            let known = self.label(index);
            if node.names().any(|name| labels::is_same_label(name, &known)) {
                self.set_node(index, Some(node));
                return Ok(index);
            }
            if taken_ids == TakenIds::Refuse {
                let (id, known) = (abridge(&node.id), abridge(&known));
                return Err(("id", format!("in this graph, `{id}` is the id of `{known}`")));
            }
            self.ledger.last_id += 1;
            node.id = format!("n{}", self.ledger.last_id).into();
        }
        let namesake = self.find_by_label(&node.label).filter(|index| *index < first_new);
        let index = self.insert_node(node);
        Ok(namesake.inspect(|namesake| drop(self.merge(*namesake, index))).unwrap_or(index))
    }
}
