//! A policy's `graph` settings: reinforcement, decay, walks and convergence.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::elements::{DEFAULT_WEIGHT, Edge};
use crate::data::time::SECONDS_A_DAY;

/// How a graph's edges grow and fade, and how it is read.
#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "GraphSettings")]
pub(crate) struct Settings {
    /// The days in which a weight falls to 1/e of itself. 30 if left out.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub mean_life_days: Option<f64>,
    /// In place of `mean_life_days`: the days in which a weight halves.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub half_life_days: Option<f64>,
    /// An edge is gone once its weight is under this.
    #[schemars(range(min = 0, max = 1))]
    pub prune_below: f64,
    /// The weight of a new edge.
    #[schemars(range(min = 0, max = 1))]
    pub new_weight: f64,
    /// What an edge gains when it is added again.
    #[schemars(range(min = 0, max = 1))]
    pub reinforcement: f64,
    /// A time that is more days than this from the graph's latest is refused as mistyped. If left out, it is
    /// 300, or the mean life if that is longer.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub max_gap_days: Option<f64>,
    /// The length of the periods that snapshots close.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub snapshot_hours: f64,
    /// A JSON pointer to an observation's time.
    #[schemars(pattern("^/"))]
    pub time: String,
    pub walk: WalkSettings,
    pub converged_under: Bounds,
}

/// A graph has converged when each of these figures is under its bound.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "ConvergenceBounds")]
pub(crate) struct Bounds {
    pub node_churn: f64,
    pub edge_churn: f64,
    pub spectral_gap: f64,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { node_churn: 5.0, edge_churn: 10.0, spectral_gap: 0.5 }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            mean_life_days: None,
            half_life_days: None,
            prune_below: 0.1,
            new_weight: DEFAULT_WEIGHT,
            reinforcement: 0.1,
            max_gap_days: None,
            snapshot_hours: 24.0,
            time: "/time".to_owned(),
            walk: WalkSettings::default(),
            converged_under: Bounds::default(),
        }
    }
}

impl Settings {
    pub(super) fn mean_life_days(&self) -> f64 {
        self.half_life_days.map(|days| days / std::f64::consts::LN_2).or(self.mean_life_days).unwrap_or(30.0)
    }

    /// Returns an edge's weight at a time. For a time before `weighed_at`, it is the stored weight.
    pub(super) fn decayed(&self, edge: &Edge, time: Option<f64>) -> f64 {
        match time.zip(edge.weighed_at).map(|(time, weighed)| (time - weighed) / SECONDS_A_DAY) {
            Some(days) if days > 0.0 => edge.weight * (-days / self.mean_life_days()).exp(),
            _ => edge.weight,
        }
    }

    /// Returns when an edge will fall below `prune_below` unless it is reinforced, or `None` if it never
    /// will.
    pub(super) fn expiry(&self, edge: &Edge) -> Option<f64> {
        let lives = (edge.weight / self.prune_below).ln();
        Some(edge.weighed_at? + lives * self.mean_life_days() * SECONDS_A_DAY)
            .filter(|_| self.prune_below > 0.0)
    }

    /// The number of the period that a time lies in, counted from 1970 in UTC.
    pub(super) fn period(&self, time: f64) -> f64 {
        (time / (self.snapshot_hours * 3600.0)).floor()
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WalkSettings {
    /// The walk starts from nodes whose label's similarity to a term of the query exceeds this.
    #[schemars(range(min = 0, max = 1))]
    pub likeness: f64,
    /// A step from depth d multiplies the score by the edge's weight, and by this to the power d.
    #[schemars(range(min = 0, max = 1))]
    pub damping: f64,
    pub depth: u8,
    /// The most nodes to visit.
    pub nodes: usize,
    /// The most memories to return.
    pub memories: usize,
    /// Whether to follow edges backwards too.
    pub both_ways: bool,
}

impl Default for WalkSettings {
    fn default() -> Self {
        Self { likeness: 0.8, damping: 0.9, depth: 3, nodes: 20, memories: 20, both_ways: false }
    }
}
