//! Periodic snapshots of a graph, and the test of whether it has converged.

use serde::{Deserialize, Serialize};

use super::Graph;
use super::settings::Bounds;

const CLUSTERING_WINDOW: usize = 10;

/// A graph's size and churn as of the last observation in a period.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Snapshot {
    pub time: f64,
    pub nodes: usize,
    pub edges: usize,
    /// Nodes added or removed since the previous snapshot.
    pub node_churn: u64,
    pub edge_churn: u64,
    pub clustering: f64,
}

/// Whether a graph has stopped changing much.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Convergence {
    /// Whether every figure is under its bound. It is also false if there are too few snapshots.
    pub converged: bool,
    /// `converged`, `not converged` or `not enough history`.
    pub status: &'static str,
    /// The number of snapshots used, including one for the current period.
    pub snapshots: usize,
    #[serde(flatten)]
    pub(crate) figures: Option<Figures>,
    pub(crate) bounds: Bounds,
    pub(crate) series: Vec<Snapshot>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Figures {
    /// The mean churn per period, counting periods without observations.
    pub node_churn: f64,
    pub edge_churn: f64,
    pub spectral_gap: f64,
    pub spectral_gap_converged: bool,
    pub clustering_variance: f64,
    pub nodes_per_hour: f64,
    pub edges_per_hour: f64,
}

impl Convergence {
    /// Returns the name, value and bound of each figure that must be under a bound.
    pub(crate) fn conditions(&self) -> Vec<(&'static str, f64, f64)> {
        let Some(figures) = &self.figures else { return Vec::new() };
        vec![
            ("mean node churn", figures.node_churn, self.bounds.node_churn),
            ("mean edge churn", figures.edge_churn, self.bounds.edge_churn),
            ("spectral gap", figures.spectral_gap, self.bounds.spectral_gap),
        ]
    }
}

impl Graph {
    fn snapshot(&self) -> Option<Snapshot> {
        Some(Snapshot {
            time: self.ledger.time?,
            nodes: self.node_count(),
            edges: self.edge_count(),
            node_churn: self.ledger.node_churn,
            edge_churn: self.ledger.edge_churn,
            clustering: self.clustering(),
        })
    }

    /// Takes a snapshot if `time` lies in a later period than the graph's time. Returns whether it did.
    pub fn close_period(&mut self, time: f64) -> bool {
        let is_over =
            self.ledger.time.is_some_and(|latest| self.settings.period(time) > self.settings.period(latest));
        if is_over {
            self.snapshots.extend(self.snapshot());
            (self.ledger.node_churn, self.ledger.edge_churn) = (0, 0);
        }
        is_over
    }

    /// Tests convergence over the `last` most recent snapshots.
    pub fn convergence(&self, last: usize) -> Convergence {
        let mut series: Vec<Snapshot> = self.snapshots.iter().cloned().chain(self.snapshot()).collect();
        series.drain(..series.len().saturating_sub(last));
        let figures = if let [first, .., last] = series.as_slice() {
            let periods = (self.settings.period(last.time) - self.settings.period(first.time)).max(1.0);
            let churn = |of: fn(&Snapshot) -> u64| series[1..].iter().map(of).sum::<u64>() as f64 / periods;
            let growth = |of: fn(&Snapshot) -> usize| {
                (of(last) as f64 - of(first) as f64) * 3600.0 / (last.time - first.time)
            };
            let recent = &series[series.len().saturating_sub(CLUSTERING_WINDOW)..];
            let mean = |of: &dyn Fn(f64) -> f64| {
                recent.iter().map(|it| of(it.clustering)).sum::<f64>() / recent.len() as f64
            };
            let (mean_clustering, (spectral_gap, spectral_gap_converged)) =
                (mean(&|it| it), self.spectral_gap());
            Some(Figures {
                node_churn: churn(|it| it.node_churn),
                edge_churn: churn(|it| it.edge_churn),
                spectral_gap,
                spectral_gap_converged,
                clustering_variance: mean(&|it| (it - mean_clustering).powi(2)),
                nodes_per_hour: growth(|it| it.nodes),
                edges_per_hour: growth(|it| it.edges),
            })
        } else {
            None
        };
        let (snapshots, bounds) = (series.len(), self.settings.converged_under);
        let mut found = Convergence {
            converged: false,
            status: "not enough history",
            snapshots,
            figures,
            bounds,
            series,
        };
        if found.figures.is_some() {
            found.converged = found.conditions().iter().all(|(_, value, bound)| value < bound);
            found.status = if found.converged { "converged" } else { "not converged" };
        }
        found
    }
}
