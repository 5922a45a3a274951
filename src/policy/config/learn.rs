//! The `learn` key.

use schemars::JsonSchema;
use serde::Deserialize;

/// Learning from outcomes how each option's reward departs from its score.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::policy) struct Learn {
    /// The inputs, such as `state.task`, `features.has_code` or `counters.failures`. All of the options' data is used
    /// too, unless some of it is named here, as in `option.price`.
    #[schemars(length(max = 64))]
    pub from: Option<Vec<String>>,
    /// When an outcome has lost half its weight: after this many later outcomes, or after a duration such as `7d`.
    pub half_life: Option<HalfLife>,
    /// Credits a decision with its session's later rewards, each multiplied by this once for every decision between.
    #[schemars(range(min = 0, max = 1))]
    pub discount: Option<f64>,
    /// How much it explores, as a factor. 1 if left out, and 0 explores only among ties.
    #[schemars(range(min = 0, max = 100))]
    pub exploration: Option<f64>,
    /// How many of the latest outcomes it remembers. 20,000 if left out.
    #[schemars(range(min = 100, max = 1_000_000))]
    pub window: Option<usize>,
    /// A file from `outweigh learned --export`. The policy then uses that, and neither learns nor explores.
    pub model: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub(in crate::policy) enum HalfLife {
    Outcomes(#[schemars(range(min = 1))] f64),
    Duration(String),
}
