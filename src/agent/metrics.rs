//! Summary statistics of an agent's steps, in total and over the last thousand.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;
use serde_json::Value as Json;

use super::state::Budget;
use super::task::STOP;

const WINDOW: usize = 1000;

/// The parts of a step that the metrics need.
#[derive(Clone, Debug)]
pub(super) struct Transition {
    pub action: String,
    /// The number of steps before this one in its run.
    pub earlier: usize,
    pub reward: f64,
    pub quality: f64,
    pub cost: Budget,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Figures {
    transitions: usize,
    /// The mean reward of each action.
    reward_by_action: BTreeMap<String, f64>,
    best_action: Option<String>,
    worst_action: Option<String>,
    cumulative_reward: f64,
    /// Each reward is discounted from the start of its own run.
    discounted_reward: f64,
    tokens: u64,
    usd: f64,
    latency_ms: f64,
    /// The mean over all steps except `stop`.
    mean_quality: f64,
    /// Null while the cost in dollars is 0.
    quality_per_dollar: Option<f64>,
    #[serde(skip)]
    counts: BTreeMap<String, f64>,
}

impl Figures {
    pub(super) fn add(&mut self, transition: &Transition, discount: f64) {
        let Transition { action, earlier, reward, quality, cost } = transition;
        let (count, mean) = (
            self.counts.entry(action.clone()).or_default(),
            self.reward_by_action.entry(action.clone()).or_default(),
        );
        *count += 1.0;
        *mean += (reward - *mean) / *count;
        let by_reward = |left: &(&String, &f64), right: &(&String, &f64)| left.1.total_cmp(right.1);
        self.best_action = self.reward_by_action.iter().max_by(by_reward).map(|(action, _)| action.clone());
        self.worst_action = self.reward_by_action.iter().min_by(by_reward).map(|(action, _)| action.clone());
        self.transitions += 1;
        self.cumulative_reward += reward;
        self.discounted_reward += reward * discount.powf(*earlier as f64);
        self.tokens = self.tokens.saturating_add(cost.tokens);
        self.usd += cost.usd;
        self.latency_ms += cost.latency_ms;
        let worked = self.transitions as f64 - self.counts.get(STOP).unwrap_or(&0.0);
        if action != STOP {
            self.mean_quality += (quality - self.mean_quality) / worked;
        }
        self.quality_per_dollar = (self.usd > 0.0).then(|| self.mean_quality * worked / self.usd);
    }
}

/// The policy's `params.discount`.
pub(super) fn discount(params: &Json) -> f64 {
    params["discount"].as_f64().unwrap_or(0.95)
}

/// Accumulates metrics from the lines of a journal.
pub(crate) struct Metrics {
    discount: f64,
    total: Figures,
    recent: VecDeque<Transition>,
    /// The figures of the latest context selection, and of the graph in the latest state.
    latest: [Json; 2],
}

impl Metrics {
    pub fn new(params: &Json) -> Self {
        Self {
            discount: discount(params),
            total: Figures::default(),
            recent: VecDeque::new(),
            latest: Default::default(),
        }
    }

    /// Adds a journal line. Lines without a choice or a reward are ignored.
    pub fn take(&mut self, line: &Json) {
        let (Some(action), Some(reward)) = (line["choice"].as_str(), line["reward"].as_f64()) else { return };
        let transition = Transition {
            action: action.to_owned(),
            earlier: line["state"]["progress"]["tried"].as_array().map_or(0, Vec::len),
            reward,
            quality: line["terms"]["quality"].as_f64().unwrap_or(0.0),
            cost: serde::Deserialize::deserialize(&line["outcome"]).unwrap_or_default(),
        };
        self.total.add(&transition, self.discount);
        self.recent.push_back(transition);
        self.recent.drain(..self.recent.len().saturating_sub(WINDOW));
        for (kept, seen) in self
            .latest
            .iter_mut()
            .zip([&line["outcome"]["selection"], &line["state"]["graph"]])
            .filter(|(_, it)| !it.is_null())
        {
            kept.clone_from(seen);
        }
    }

    pub fn json(&self) -> Json {
        let mut window = Figures::default();
        self.recent.iter().for_each(|transition| window.add(transition, self.discount));
        serde_json::json!({"window": window, "total": self.total, "context": self.latest[0], "graph": self.latest[1]})
    }
}
