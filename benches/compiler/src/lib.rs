//! What the two Rust workers share. A worker serves one case, by the protocol of the `peers` crate, and announces
//! it with a JSON array of its answers. Paths are relative to this crate's folder, where workers run.
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::hint::black_box;

/// Each pass over the `history` case happens this many seconds after the last. Its counters are empty again by
/// then, so every pass makes the same decisions.
pub const DAY: f64 = 86_400.0;

/// A policy and its prepared states.
pub trait Case {
    fn states(&self) -> usize;

    /// The work that is timed.
    fn decide(&mut self, state: usize);

    /// The latest decision, in the form that the runner compares.
    fn answer(&self) -> Value;
}

/// `choice` is an id and its score. `options` gives each option's score, and whether it is vetoed.
pub fn answer(
    choice: Option<(&str, f64)>,
    confidence: Option<f64>,
    outputs: &Value,
    options: impl Iterator<Item = (f64, bool)>,
) -> Value {
    let (total, vetoed) = options
        .fold((0.0, 0), |(total, count), (score, vetoed)| (total + score, count + usize::from(vetoed)));
    let (choice, score) = choice.unzip();
    json!({"choice": choice, "score": score, "confidence": confidence, "outputs": outputs, "total": total, "vetoed": vetoed})
}

fn read(path: &str) -> String {
    std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{path}: {error}; see README.md"))
}

pub fn read_json<T: DeserializeOwned>(path: &str) -> T {
    serde_json::from_str(&read(path)).unwrap()
}

/// A case's states, each as a line of JSON.
pub fn state_lines(case: &str) -> Vec<String> {
    read(&format!("data/{case}/states.jsonl")).lines().map(String::from).collect()
}

/// The last arguments of a worker: `CASE [PASSES]`.
pub struct Request {
    pub case: String,
    passes: Option<usize>,
}

impl Request {
    pub fn parse(mut arguments: impl Iterator<Item = String>) -> Self {
        let case = arguments.next().expect("name a case");
        Self { case, passes: arguments.next().map(|it| it.parse().expect("PASSES is a whole number")) }
    }

    /// Runs the passes that were asked for, or else serves the runner.
    pub fn run(&self, mut case: impl Case) {
        if let Some(passes) = self.passes {
            return run_passes(&mut case, passes);
        }
        let states = case.states();
        let answers = (0..states).map(|state| {
            case.decide(state);
            case.answer()
        });
        let answers = answers.collect::<Value>().to_string();
        let mut bench = peers::Bench::default();
        bench.register(&self.case, &answers, states, |state| {
            case.decide(black_box(state));
            black_box(&mut case);
        });
        bench.serve();
    }
}

/// This is never inlined, so that a profiler can leave out loading by collecting only inside it.
#[inline(never)]
fn run_passes(case: &mut impl Case, passes: usize) {
    for _ in 0..passes {
        for state in 0..case.states() {
            case.decide(black_box(state));
            black_box(&mut *case);
        }
    }
}
