//! The `learn` key. This file has the simulated caller and the helpers that its tests share.

mod commands;
mod journal;
mod loading;
mod simulations;

use outweigh::{Journal, Policy, RequestContext};
use serde_json::{Value, json};

use crate::support::{Project, assert_has};

const OUTCOME: &str = "outcome: {type: object, properties: {value: {type: number}}, required: [value]}";
const REWARD: &str = "reward value { outcome.value }";

fn learning(settings: &str, rules: &str) -> Project {
    Project::new(&format!("{OUTCOME}\n{settings}"), &format!("{REWARD}\n{rules}"))
}

/// A simulated caller, with a clock and random numbers of its own.
struct Caller {
    journal: Journal,
    random: fastrand::Rng,
    time: f64,
}

impl Caller {
    fn new(project: &Project) -> Self {
        Self::of(Journal::open(&project.load(), project.path("s.db")).unwrap(), 1)
    }

    fn in_memory(policy: &Policy, seed: u64) -> Self {
        Self::of(Journal::in_memory(policy).unwrap(), seed)
    }

    fn of(journal: Journal, seed: u64) -> Self {
        Self { journal, random: fastrand::Rng::with_seed(seed), time: 1.7e9 }
    }

    fn decide_in(&mut self, session: Option<&str>, state: &Value) -> Value {
        self.time += 1.0;
        let context = session.map(RequestContext::session).unwrap_or_default();
        let context = context.at(self.time).seeded(self.random.u64(..1 << 50));
        serde_json::to_value(self.journal.decide(state, &context).unwrap()).unwrap()
    }

    fn record(&mut self, decision: &Value, value: f64) {
        self.journal.record(decision["id"].as_str().unwrap(), &json!({"value": value}), None).unwrap();
    }

    /// Decides, and records a success or a failure with the chance that `mean` gives the choice. Returns that chance.
    fn play(&mut self, state: Value, mean: impl Fn(&str) -> f64) -> f64 {
        let decision = self.decide_in(None, &state);
        let (mean, draw) = (mean(decision["choice"].as_str().unwrap()), self.random.f64());
        self.record(&decision, f64::from(draw < mean));
        mean
    }

    /// Plays with `a` best for the free tier and `b` for gold. Returns the mean reward of the second half.
    fn play_tiers(&mut self, count: usize) -> f64 {
        let mut play = |_| {
            let (tier, best) = [("free", "a"), ("gold", "b")][self.random.usize(..2)];
            self.play(json!({"tier": tier}), |choice| if choice == best { 0.85 } else { 0.25 })
        };
        late_mean((0..count).map(&mut play).collect())
    }
}

fn late_mean(rewards: Vec<f64>) -> f64 {
    rewards[rewards.len() / 2..].iter().sum::<f64>() / (rewards.len() - rewards.len() / 2) as f64
}

fn explain(project: &Project, state: Value) -> Value {
    project
        .run("explain policy.yaml --store s.db --seed 1 --json", state.to_string())
        .succeeded()
        .lines()
        .remove(0)
}

/// The option with the best score.
fn leader(project: &Project, state: Value) -> String {
    let ranking = explain(project, state)["ranking"].as_array().unwrap().clone();
    let score = |it: &&Value| it["score"].as_f64().unwrap();
    ranking.iter().max_by(|left, right| score(left).total_cmp(&score(right))).unwrap()["id"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn learned(project: &Project) -> Value {
    project.run("learned policy.yaml --store s.db --json", "").succeeded().lines().remove(0)
}

fn assert_replays(project: &Project, records: usize) {
    for backend in ["native", "bytecode", "rhai"] {
        let replayed =
            project.run(&format!("replay policy.yaml --store s.db --backend {backend}"), "").succeeded();
        assert_has(replayed.out, &format!("{records} records: 0 changed, 0 unreplayable, 0 failed"));
    }
}

const BY_TIER: &str = "learn: {from: [state.tier]}";
