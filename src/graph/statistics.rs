//! Statistics of a whole graph.

use std::collections::BTreeMap;
use std::sync::Arc;

use petgraph::unionfind::UnionFind;
use serde::Serialize;

use super::matrix::Matrix;
use super::{Graph, NodeIndex};

const MOST_CENTRAL: usize = 10;

/// Statistics of a graph, with weights decayed to its latest observation.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// How many observations have been applied.
    pub observations: u64,
    /// The time of the latest observation, in Unix seconds.
    pub time: Option<f64>,
    /// How many nodes there are.
    pub nodes: usize,
    /// How many edges there are.
    pub edges: usize,
    /// The sum of the edges' weights.
    pub total_weight: f64,
    /// The number of weakly connected components.
    pub components: usize,
    /// The number of nodes in the largest component.
    pub largest_component: usize,
    /// The number of nodes without edges.
    pub orphans: usize,
    /// The mean number of incoming and outgoing edges of a node.
    pub mean_degree: f64,
    /// The share of ordered pairs of nodes that have an edge.
    pub density: f64,
    /// The entropy of the degree distribution, in bits.
    pub degree_entropy: f64,
    /// The mean degree centrality: a node's degree divided by the number of other nodes.
    pub mean_centrality: f64,
    /// The mean clustering coefficient, without directions or weights.
    pub clustering: f64,
    /// The difference between the two largest eigenvalue moduli of the weighted adjacency matrix.
    pub spectral_gap: f64,
    /// If false, `spectral_gap` is only an estimate.
    pub spectral_gap_converged: bool,
    pub(crate) centrality: Vec<Central>,
}

/// A node with a high PageRank.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Central {
    pub id: Arc<str>,
    pub label: Arc<str>,
    pub page_rank: f64,
}

fn ratio(part: f64, whole: usize) -> f64 {
    if whole == 0 { 0.0 } else { part / whole as f64 }
}

impl Graph {
    /// Yields each edge as its source's slot, its target's slot and its weight.
    pub(super) fn entries(&self) -> impl Iterator<Item = (u32, u32, f64)> {
        self.edges().map(|(index, edge)| {
            let (source, target) = self.ends(index);
            (source.index() as u32, target.index() as u32, self.weight(edge))
        })
    }

    /// Computes the cheap statistics. Clustering, the spectral gap and PageRank are left at their defaults.
    pub fn counts(&self) -> Statistics {
        let (nodes, edges) = (self.node_count(), self.edge_count());
        let (mut components, mut total_weight, mut pairs) =
            (UnionFind::new(self.slots.node_count()), 0.0, Vec::new());
        for (source, target, weight) in self.entries() {
            components.union(source, target);
            total_weight += weight;
            pairs.extend((source != target).then_some((source, target)));
        }
        pairs.sort_unstable();
        pairs.dedup();
        let (mut sizes, mut degrees) = (vec![0; self.slots.node_count()], BTreeMap::<usize, f64>::new());
        for (index, _) in self.nodes() {
            sizes[components.find_mut(index.index() as u32) as usize] += 1;
            *degrees.entry(self.degree(index)).or_default() += 1.0;
        }
        let (mean_degree, others) = (ratio(2.0 * edges as f64, nodes), nodes.saturating_sub(1));
        let entropy_term = |count: &f64| ratio(*count, nodes) * (nodes as f64 / count).log2();
        Statistics {
            observations: self.ledger.observations,
            time: self.ledger.time,
            nodes,
            edges,
            total_weight,
            components: sizes.iter().filter(|size| **size > 0).count(),
            largest_component: sizes.into_iter().max().unwrap_or(0),
            orphans: self.orphans.len(),
            mean_degree,
            density: ratio(pairs.len() as f64, nodes * others),
            degree_entropy: degrees.values().map(entropy_term).sum::<f64>() + 0.0,
            mean_centrality: ratio(mean_degree, others),
            ..Statistics::default()
        }
    }

    pub fn statistics(&self) -> Statistics {
        let (spectral_gap, spectral_gap_converged) = self.spectral_gap();
        let central = |(index, page_rank): (NodeIndex, f64)| {
            self.node(index).map(|node| Central {
                id: Arc::clone(&node.id),
                label: self.label(index),
                page_rank,
            })
        };
        let centrality = self.by_page_rank().into_iter().take(MOST_CENTRAL).filter_map(central).collect();
        Statistics {
            clustering: self.clustering(),
            spectral_gap,
            spectral_gap_converged,
            centrality,
            ..self.counts()
        }
    }

    /// The mean, over all nodes, of the share of a node's pairs of neighbours that are linked.
    pub fn clustering(&self) -> f64 {
        let size = self.slots.node_count();
        // Each edge is directed to its end of higher degree, which keeps rows short and visits each triangle
        // once.
        let rank = |slot: u32| (self.degree(NodeIndex::new(slot as usize)), slot);
        let links = self.entries().filter(|(source, target, _)| source != target);
        let upward = links.map(
            |(one, other, _)| if rank(one) < rank(other) { (one, other, 0.0) } else { (other, one, 0.0) },
        );
        let upward = Matrix::new(size, upward.collect());
        let (mut neighbours, mut triangles, mut marks) =
            (vec![0_u64; size], vec![0_u64; size], vec![usize::MAX; size]);
        for first in 0..size {
            for (second, _) in upward.row(first) {
                marks[second] = first;
                [first, second].into_iter().for_each(|end| neighbours[end] += 1);
            }
            for (second, _) in upward.row(first) {
                for (third, _) in upward.row(second).filter(|(third, _)| marks[*third] == first) {
                    [first, second, third].into_iter().for_each(|corner| triangles[corner] += 1);
                }
            }
        }
        let closed = neighbours.iter().zip(triangles).filter(|(_, triangles)| *triangles > 0);
        let total: f64 =
            closed.map(|(count, triangles)| 2.0 * triangles as f64 / (count * (count - 1)) as f64).sum();
        ratio(total + 0.0, self.node_count())
    }

    /// Returns every node with its weighted PageRank, highest first. petgraph's implementation takes cubic
    /// time.
    pub fn by_page_rank(&self) -> Vec<(NodeIndex, f64)> {
        const DAMPING: f64 = 0.85;
        const ROUNDS: usize = 100;
        let size = self.slots.node_count();
        let (matrix, share) = (Matrix::new(size, self.entries().collect()), ratio(1.0, self.node_count()));
        let mut ranks: Vec<(NodeIndex, f64)> = self.nodes().map(|(index, _)| (index, share)).collect();
        for _ in 0..ROUNDS {
            let (mut gained, mut passed) = (vec![0.0; size], 0.0);
            for (index, rank) in &ranks {
                let out: f64 = matrix.row(index.index()).map(|(_, weight)| weight).sum();
                if out > 0.0 {
                    matrix
                        .row(index.index())
                        .for_each(|(other, weight)| gained[other] += DAMPING * rank * weight / out);
                    passed += DAMPING * rank;
                }
            }
            let mut moved = 0.0;
            for (index, rank) in &mut ranks {
                let next = gained[index.index()] + (1.0 - passed) * share;
                moved += (std::mem::replace(rank, next) - next).abs();
            }
            if moved < 1e-10 {
                break;
            }
        }
        ranks.sort_by(|left, right| right.1.total_cmp(&left.1));
        ranks
    }
}
