//! What one decision read from the learner, and the chances that it gives each option.
//!
//! The journal keeps this with the decision. Replay then needs no model, and an outcome can be learned from even if
//! the state was masked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Map;

use super::example::{Inputs, Scores};
use crate::data::document::JsonRef;
use crate::diagnostic::Diagnostic;

/// At most this many options, the likeliest, can be drawn in one decision.
const MOST_DRAWN: usize = 64;
/// The share of a belief's variance that exploring acts on. With all of it, the learner earns less.
const VARIANCE_USED: f64 = 0.14;
/// An option's chance falls as this power of its squared distance behind the leader. A normal tail would give up on
/// an option too soon where the model is wrong.
const TAIL: f64 = 4.0;

/// This is a stored format. It uses `f32` to keep the journal small, and decisions use the same rounded numbers.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Beliefs {
    /// How many outcomes the model rested on.
    pub outcomes: u64,
    /// `None` if it didn't explore.
    pub exploration: Option<Exploration>,
    pub inputs: Inputs,
    pub scores: Scores,
    /// What would have been chosen without learning.
    pub unlearned: Option<String>,
    /// The rewards that the model expected of the choice, and of `unlearned`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<[f32; 2]>,
    /// The choice comes first. With `top`, options that are neither listed nor could be drawn are left out.
    pub options: Vec<Belief>,
    /// The lowest amount of those that were left out, which keeps them behind the others in a replay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rest: Option<f32>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Belief {
    pub id: String,
    /// Its position among the decision's options, which tells those with one id apart.
    pub position: usize,
    /// What the scorers gave it.
    pub score: f64,
    /// What the learner added to that.
    pub amount: f32,
    /// The standard deviation of the amount.
    pub spread: f32,
    pub probability: f32,
    /// The inputs that differ by option, apart from a listed option's data.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub inputs: Inputs,
    #[serde(flatten)]
    pub evidence: Evidence,
}

/// What a `learned` step rests on.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
pub(crate) struct Evidence {
    /// How many outcomes of this option the learner had.
    pub outcomes: u64,
    /// The inputs that mattered most, each with what it added. `option` stands for the option whatever the inputs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mattered: Vec<(String, f32)>,
}

/// This is a stored format.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) struct Exploration {
    /// One standard deviation of the reward, in points of score. It is 0 before the first reward.
    pub deviation: f32,
    /// About the share of decisions that goes to options that are surely behind.
    pub spare: f32,
    /// The policy's `learn.exploration`.
    pub factor: f32,
}

impl Exploration {
    pub(super) const AT_FIRST: Self = Self { deviation: 0.0, spare: 0.01, factor: 1.0 };

    pub(super) fn new(deviation: f64, spare: f64) -> Self {
        Self { deviation: Self::round(deviation), spare: spare as f32, factor: 1.0 }
    }

    /// Rounds to a finite `f32` that reads back from JSON as the same number.
    pub fn round(number: f64) -> f32 {
        if number.abs() >= 1e-20 { (number as f32).clamp(f32::MIN, f32::MAX) } else { 0.0 }
    }

    /// Takes each eligible option's final score and spread, and returns numbers in proportion to their chances.
    ///
    /// An option's chance is about that of its being the best, as in Thompson sampling, but it has a closed form. Stored
    /// decisions are replayed through this, so it must never change, and it uses only arithmetic that is exact on every
    /// platform.
    pub fn weights(self, options: &[(f64, f32)]) -> Vec<f64> {
        let best = options.iter().map(|(score, _)| *score).fold(f64::NEG_INFINITY, f64::max);
        let (deviation, factor) = (f64::from(self.deviation), f64::from(self.factor));
        let spare = factor * f64::from(self.spare) / (options.len().clamp(2, MOST_DRAWN) - 1) as f64;
        let weight = |&(score, spread): &(f64, f32)| {
            let (behind, spread) = (best - score, factor * f64::from(spread));
            if behind == 0.0 {
                return 1.0;
            }
            let base = 1.0 + behind * behind / (2.0 * TAIL * VARIANCE_USED * spread * spread);
            let cost = if deviation > 0.0 { (behind / deviation).max(0.5) } else { 1.0 };
            (1.0 / (base * base * (base * base))).max(0.0) + (spare / cost).min(1.0)
        };
        let mut weights: Vec<f64> = options.iter().map(weight).collect();
        if weights.len() > MOST_DRAWN {
            let mut order = Vec::from_iter(0..weights.len());
            let by_weight = |left: &usize, right: &usize| {
                weights[*right].total_cmp(&weights[*left]).then(left.cmp(right))
            };
            order.select_nth_unstable_by(MOST_DRAWN, by_weight);
            order[MOST_DRAWN..].iter().for_each(|option| weights[*option] = 0.0);
        }
        weights
    }
}

impl Beliefs {
    /// Finds the belief about each of these ids. An option keeps its belief if a change to the policy has moved it.
    pub fn about<'a>(&self, ids: impl Iterator<Item = &'a str>) -> Vec<Option<&Belief>> {
        let by_position: foldhash::HashMap<_, _> = self.options.iter().map(|it| (it.position, it)).collect();
        let by_id: foldhash::HashMap<_, _> = self.options.iter().rev().map(|it| (&*it.id, it)).collect();
        let find = |(position, id): (usize, &str)| {
            let in_place = by_position.get(&position).filter(|belief| belief.id == id);
            in_place.or_else(|| by_id.get(id).filter(|_| self.rest.is_none())).copied()
        };
        ids.enumerate().map(find).collect()
    }
}

/// The beliefs in a line of the log: those of its decision, and then those of each decision under `then`.
pub(crate) fn beliefs_of(line: JsonRef<'_>) -> Result<Vec<Option<Beliefs>>, Diagnostic> {
    let read = |written: JsonRef<'_>| {
        serde_json::from_str(&written.to_text())
            .map_err(|error| Diagnostic::error("schema", format!("its `learned` can't be read: {error}")))
    };
    [line.at("learned")].into_iter().chain(line.at("then_learned").items()).map(read).collect()
}
