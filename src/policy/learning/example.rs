//! What the learner learns from.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use sha2::{Digest, Sha256};

use crate::diagnostic::hex;

/// Numbers, booleans and texts, by names such as `state.user.tier`.
pub(crate) type Inputs = Map<String, Json>;

/// One option that ran. This is a stored format.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Example {
    /// The decision's id. A later example with the same `id` and `attempt` replaces this one.
    pub id: String,
    pub attempt: usize,
    /// With `time`, this orders the decisions.
    pub sequence: u64,
    pub time: f64,
    /// A digest of the session's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    pub option: String,
    /// The inputs that are the same for every option.
    pub inputs: Inputs,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub option_inputs: Inputs,
    /// What the scorers gave this option.
    pub score: f64,
    pub scores: Scores,
    /// `None` for a decision that has no outcome yet, but may be credited with its session's later rewards.
    pub reward: Option<f64>,
    /// For an amendment, the reward from before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<f64>,
}

/// How the policy's author scored all the options of a decision.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Scores {
    /// The mean of what the scorers gave.
    pub mean: f64,
    /// How far the best of those is ahead of the mean of the others.
    pub lead: f64,
    /// Whether the scorers and the rules together told any two eligible options apart.
    pub differ: bool,
}

/// Stands for a text that is too long to keep, or that must not be kept.
pub(crate) fn digest(text: &str) -> String {
    hex(&Sha256::digest(text)[..8])
}

/// Takes examples in the order in which they were stored, each with its number. Returns the latest `window` of those
/// that haven't been replaced, in the order of their decisions, and the numbers of the others.
pub(crate) fn latest_examples(stored: Vec<(u64, Example)>, window: usize) -> (Vec<Example>, Vec<u64>) {
    let mut seen = HashSet::default();
    let (mut kept, mut dropped): (Vec<_>, Vec<_>) =
        stored.into_iter().rev().partition(|(_, it)| seen.insert((it.id.clone(), it.attempt)));
    kept.reverse();
    kept.sort_by(|(_, left), (_, right)| {
        left.time
            .total_cmp(&right.time)
            .then((left.sequence, left.attempt).cmp(&(right.sequence, right.attempt)))
    });
    dropped.extend(kept.drain(..kept.len().saturating_sub(window)));
    (kept.into_iter().map(|it| it.1).collect(), dropped.into_iter().map(|it| it.0).collect())
}
