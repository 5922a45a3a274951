//! The spectral gap.
//!
//! A matrix has the eigenvalues of its strongly connected blocks. Taking those one by one leaves out
//! the acyclic parts, whose eigenvalues are all 0 but on which any solver gives noise.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::EdgeReference;
use petgraph::visit::EdgeFiltered;

use super::eigen::{Moduli, dot};
use super::matrix::Matrix;
use super::{EdgeSlot, Graph};

/// The size of the Arnoldi basis for large blocks.
const DIMENSION: usize = 40;
/// Blocks of up to this many rows are solved densely.
const DENSE: usize = 96;
/// Blocks of up to this many rows are solved densely if the iterative solver doesn't converge.
const DENSE_FALLBACK: usize = 600;

impl Graph {
    /// Returns the spectral gap, and whether it is exact rather than an estimate.
    pub fn spectral_gap(&self) -> (f64, bool) {
        let (mut largest, mut solved) = ([0.0_f64; 2], Vec::new());
        for block in self.blocks() {
            let bound = (0..block.size())
                .map(|row| block.row(row).map(|(_, weight)| weight).sum())
                .fold(0.0, f64::max);
            if bound <= largest[1] {
                continue;
            }
            let moduli = block.moduli(bound);
            for value in moduli.values {
                largest = [largest[0].max(value), largest[1].max(largest[0].min(value))];
            }
            solved.push(moduli);
        }
        // An unconverged block doesn't matter if it is far below the second modulus, or supplies both and
        // they are equal.
        let is_sure =
            |it: &Moduli| it.converged || it.values[0] < 0.9 * largest[1] || it.values == [largest[0]; 2];
        (largest[0] - largest[1], solved.iter().all(is_sure))
    }

    /// The strongly connected blocks that have any edge, the largest first.
    fn blocks(&self) -> Vec<Matrix> {
        let has_weight = |link: EdgeReference<'_, EdgeSlot>| {
            link.weight().edge.as_ref().is_some_and(|it| self.weight(it) > 0.0)
        };
        let mut components = kosaraju_scc(&EdgeFiltered::from_fn(&self.slots, has_weight));
        components.iter_mut().for_each(|nodes| nodes.sort_unstable());
        components.sort_unstable_by_key(|nodes| (std::cmp::Reverse(nodes.len()), nodes[0]));
        let mut places = vec![(0, 0); self.slots.node_count()];
        for (component, nodes) in components.iter().enumerate() {
            nodes.iter().zip(0..).for_each(|(node, position)| places[node.index()] = (component, position));
        }
        let mut entries = vec![Vec::new(); components.len()];
        for (source, target, weight) in self.entries() {
            let ((component, row), (other, column)) = (places[source as usize], places[target as usize]);
            entries[component].extend((component == other && weight > 0.0).then_some((row, column, weight)));
        }
        let blocks = components.iter().zip(entries).filter(|(_, entries)| !entries.is_empty());
        blocks.map(|(nodes, entries)| Matrix::new(nodes.len(), entries)).collect()
    }
}

impl Matrix {
    /// Returns the two largest moduli of a strongly connected block. No row may sum to more than `bound`.
    fn moduli(&self, bound: f64) -> Moduli {
        let (classes, size) = (self.cyclic_classes(), self.size());
        let dense = |most: usize| (size <= most).then(|| self.arnoldi(bound, size, 0));
        // If every cycle's length is a multiple of p, then p eigenvalues share the largest modulus.
        if classes.len() > 1 {
            let found = self.perron(&classes);
            let found = if found.converged { found } else { dense(DENSE_FALLBACK).unwrap_or(found) };
            return Moduli { values: [found.values[0]; 2], ..found };
        }
        let found =
            dense(DENSE).unwrap_or_else(|| self.arnoldi(bound, DIMENSION, (1_000_000 / size).clamp(4, 200)));
        let found = if found.converged { found } else { dense(DENSE_FALLBACK).unwrap_or(found) };
        // In an aperiodic block the largest modulus is unique, so the second must be strictly smaller.
        Moduli { values: [found.values[0], found.values[1].min(found.values[0].next_down())], ..found }
    }

    /// Partitions the rows into cyclic classes, such that every edge leads from one class to the next.
    fn cyclic_classes(&self) -> Vec<Vec<usize>> {
        let (mut depths, mut queue, mut period) = (vec![None; self.size()], vec![0], 0);
        depths[0] = Some(0_usize);
        for position in 0..self.size() {
            let next = depths[queue[position]].unwrap_or(0) + 1;
            for (column, _) in self.row(queue[position]) {
                let depth = *depths[column].get_or_insert_with(|| {
                    queue.push(column);
                    next
                });
                period = gcd(period, next - depth);
            }
        }
        let mut classes = vec![Vec::new(); period];
        depths.into_iter().flatten().enumerate().for_each(|(row, depth)| classes[depth % period].push(row));
        classes
    }

    /// Finds the Perron root (the largest modulus) by power iteration, one cyclic class at a time.
    fn perron(&self, classes: &[Vec<usize>]) -> Moduli {
        let (mut vector, mut found) = (vec![1.0; self.size()], Moduli { values: [0.0; 2], converged: false });
        for _ in 0..(20_000_000 / self.size()).clamp(200, 5000) {
            let (mut growth, mut moved) = (0.0, 0.0_f64);
            for class in classes.iter().rev() {
                let next: Vec<f64> = class.iter().map(|row| self.times(*row, &vector)).collect();
                let length = dot(&next, &next).sqrt();
                growth += length.ln();
                for (row, value) in class.iter().zip(next) {
                    moved = moved
                        .max((std::mem::replace(&mut vector[*row], value / length) - value / length).abs());
                }
            }
            found = Moduli { values: [(growth / classes.len() as f64).exp(); 2], converged: moved < 1e-12 };
            if found.converged {
                break;
            }
        }
        found
    }
}

fn gcd(left: usize, right: usize) -> usize {
    if right == 0 { left } else { gcd(right, left % right) }
}
