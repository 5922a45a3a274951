//! Lookups and traversals. Unless stated otherwise, results come in order of creation.

use std::collections::{BTreeSet, BinaryHeap};

use petgraph::Direction;
use petgraph::visit::EdgeRef;

use super::{Edge, EdgeIndex, Graph, Node, NodeIndex, labels};

/// The direction in which to follow a node's edges.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Way {
    Out,
    In,
    Both,
}

impl Graph {
    pub fn node_count(&self) -> usize {
        self.ids.len()
    }

    pub fn edge_count(&self) -> usize {
        self.triples.len()
    }

    pub fn node(&self, index: NodeIndex) -> Option<&Node> {
        self.slots.node_weight(index)?.node.as_ref()
    }

    pub fn edge(&self, index: EdgeIndex) -> Option<&Edge> {
        self.slots.edge_weight(index)?.edge.as_ref()
    }

    /// The source and the target.
    pub fn ends(&self, index: EdgeIndex) -> (NodeIndex, NodeIndex) {
        self.slots.edge_endpoints(index).unwrap_or_default()
    }

    pub fn nodes(&self) -> impl Iterator<Item = (NodeIndex, &Node)> {
        self.slots.node_indices().filter_map(|index| Some((index, self.node(index)?)))
    }

    pub fn edges(&self) -> impl Iterator<Item = (EdgeIndex, &Edge)> {
        self.slots.edge_indices().filter_map(|index| Some((index, self.edge(index)?)))
    }

    pub fn find_by_id(&self, id: &str) -> Option<NodeIndex> {
        self.ids.get(id).copied()
    }

    /// The oldest node with this label or alias, in any letter case.
    pub fn find_by_label(&self, label: &str) -> Option<NodeIndex> {
        let hash = labels::label_hash(label);
        let has_it = |index: &NodeIndex| {
            self.node(*index).is_some_and(|node| node.names().any(|name| labels::is_same_label(name, label)))
        };
        let from = self.labels.range((hash, NodeIndex::new(0))..);
        from.take_while(|(found, _)| *found == hash).map(|(_, index)| *index).find(has_it)
    }

    pub fn find_edge(&self, source: NodeIndex, relation: &str, target: NodeIndex) -> Option<EdgeIndex> {
        self.triples.get(&(source, *self.relations.get(relation)?, target)).copied()
    }

    /// Counts a node's incoming and outgoing edges. A self-loop counts twice.
    pub fn degree(&self, index: NodeIndex) -> usize {
        self.slots[index].degree as usize
    }

    /// The nodes without edges.
    pub fn orphans(&self) -> impl ExactSizeIterator<Item = NodeIndex> {
        self.orphans.iter().copied()
    }

    /// Yields a node's edges, each with its other end, in no particular order. A self-loop appears once per
    /// direction.
    pub fn links(&self, index: NodeIndex, way: Way) -> impl Iterator<Item = (EdgeIndex, &Edge, NodeIndex)> {
        let directions = match way {
            Way::Out => &[Direction::Outgoing][..],
            Way::In => &[Direction::Incoming],
            Way::Both => &[Direction::Outgoing, Direction::Incoming],
        };
        directions.iter().flat_map(move |direction| self.slots.edges_directed(index, *direction)).filter_map(
            move |link| {
                let other = if link.source() == index { link.target() } else { link.source() };
                Some((link.id(), link.weight().edge.as_ref()?, other))
            },
        )
    }

    pub fn edges_of(&self, index: NodeIndex) -> BTreeSet<EdgeIndex> {
        self.links(index, Way::Both).map(|(edge, ..)| edge).collect()
    }

    /// Returns the nodes within `hops` of `starts`, over edges that weigh at least `least`. A start node is
    /// included only if an edge leads to it.
    pub fn reach(&self, starts: &[NodeIndex], hops: usize, way: Way, least: f64) -> BTreeSet<NodeIndex> {
        let (mut reached, mut frontier) = (BTreeSet::new(), starts.to_vec());
        for _ in 0..hops.min(self.node_count()) {
            let links = frontier.iter().flat_map(|index| self.links(*index, way));
            let ends = links.filter(|(_, edge, _)| least <= 0.0 || self.weight(edge) >= least);
            frontier = ends.map(|(.., other)| other).filter(|other| reached.insert(*other)).collect();
        }
        reached
    }

    /// Returns the nodes within `depth` hops of `around` in either direction, and the edges among them. Edges
    /// lighter than `least` are ignored.
    pub fn subgraph(
        &self,
        around: &[NodeIndex],
        depth: usize,
        least: f64,
    ) -> (Vec<NodeIndex>, Vec<EdgeIndex>) {
        let mut nodes = self.reach(around, depth, Way::Both, least);
        nodes.extend(around);
        let edges = self.edges_among(&nodes, least);
        (nodes.into_iter().collect(), edges)
    }

    fn edges_among(&self, nodes: &BTreeSet<NodeIndex>, least: f64) -> Vec<EdgeIndex> {
        let links = nodes.iter().flat_map(|index| self.links(*index, Way::Out));
        let inner = links.filter(|(_, edge, other)| nodes.contains(other) && self.weight(edge) >= least);
        inner.map(|(edge, ..)| edge).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Greedily picks up to `most` nodes: first the one with the greatest total edge weight, then always the
    /// one most heavily linked to those already picked. Returns them in that order, with the edges among
    /// them.
    pub fn strongest_part(&self, most: usize) -> (Vec<NodeIndex>, Vec<EdgeIndex>) {
        // Non-negative floats sort like their bits. `abs` is needed because an empty sum is -0.0.
        let strength =
            |index| self.links(index, Way::Both).map(|(_, edge, _)| self.weight(edge)).sum::<f64>().abs();
        let mut seeds: BinaryHeap<_> =
            self.nodes().map(|(index, _)| (strength(index).to_bits(), index)).collect();
        let mut order = Vec::new();
        let (mut part, mut ties) = (BTreeSet::new(), foldhash::HashMap::<NodeIndex, f64>::default());
        while part.len() < most {
            let closest = ties.iter().map(|(index, tie)| (tie.to_bits(), *index)).max();
            let Some((_, next)) = closest.or_else(|| seeds.pop()) else { break };
            ties.remove(&next);
            if part.insert(next) {
                order.push(next);
                for (_, edge, other) in
                    self.links(next, Way::Both).filter(|(.., other)| !part.contains(other))
                {
                    *ties.entry(other).or_default() += self.weight(edge);
                }
            }
        }
        (order, self.edges_among(&part, 0.0))
    }
}
