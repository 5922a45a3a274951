//! policies/history, by hand. Its counters are for one thread, and for times that never go back.
use crate::decision::{Decision, Policy, read_options};
use compiler_bench::DAY;
use foldhash::HashMap;
use serde::Deserialize;

const BUCKET_MS: f64 = 600.0;
/// The 100 buckets of a minute, and the one that is being filled.
const SLOTS: usize = 101;

struct SlidingWindow {
    counts: [u32; SLOTS],
    latest: usize,
    total: u32,
}

impl SlidingWindow {
    fn advance(&mut self, time: f64) {
        let bucket = (time * 1000.0 / BUCKET_MS) as usize;
        for expired in self.latest + 1..=bucket.min(self.latest + SLOTS) {
            self.total -= std::mem::take(&mut self.counts[expired % SLOTS]);
        }
        self.latest = bucket;
    }

    fn add_one(&mut self) {
        self.counts[self.latest % SLOTS] += 1;
        self.total += 1;
    }
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Id {
    Tiny,
    Small,
    Medium,
    Large,
}

#[derive(Deserialize)]
struct Request {
    tenant: String,
    tokens: i64,
    difficulty: f64,
}

#[derive(Deserialize)]
struct Outcome {
    ok: bool,
    latency_ms: f64,
}

#[derive(Deserialize)]
struct Earlier {
    choice: Id,
    outcome: Option<Outcome>,
    reward: Option<f64>,
}

#[derive(Deserialize)]
pub struct State {
    time: f64,
    state: Request,
    history: Vec<Earlier>,
}

#[derive(Deserialize)]
struct Model {
    id: Id,
    skill: f64,
    price: i64,
    latency_ms: f64,
    daily_budget: i64,
}

pub struct Router {
    models: [Model; 4],
    requests: HashMap<String, SlidingWindow>,
    day: i64,
    spent: [i64; 4],
}

fn mean(numbers: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = numbers.fold((0.0, 0), |(sum, count), number| (sum + number, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

impl Policy for Router {
    type State = State;

    fn load(_: &str) -> (Self, Vec<String>) {
        let (models, ids) = read_options("policies/history");
        (Self { models, requests: HashMap::default(), day: 0, spent: [0; 4] }, ids)
    }

    fn decide(&mut self, State { time, state: s, history }: &State, decision: &mut Decision) {
        let requests = match self.requests.get_mut(&s.tenant) {
            Some(window) => window,
            None => self.requests.entry(s.tenant.clone()).or_insert(SlidingWindow {
                counts: [0; SLOTS],
                latest: 0,
                total: 0,
            }),
        };
        requests.advance(*time);
        let day = (time / DAY) as i64;
        if day != self.day {
            (self.day, self.spent) = (day, [0; 4]);
        }

        let previous = history.last().map(|it| it.choice);
        let switches = history.windows(2).filter(|pair| pair[0].choice != pair[1].choice).count();
        let failures_in_a_row =
            history.iter().rev().filter_map(|it| it.outcome.as_ref()).take_while(|it| !it.ok).count();
        let recent = &history[history.len().saturating_sub(5)..];
        let recent_reward = mean(recent.iter().filter_map(|it| it.reward)).unwrap_or(0.5);

        decision.choose(self.models.iter().zip(self.spent).map(|(model, spent)| {
            let (mut tries, mut successes, mut total_ms) = (0.0, 0.0, 0.0);
            for outcome in
                history.iter().filter(|it| it.choice == model.id).filter_map(|it| it.outcome.as_ref())
            {
                tries += 1.0;
                successes += f64::from(outcome.ok);
                total_ms += outcome.latency_ms;
            }
            let latency = if tries > 0.0 { total_ms / tries } else { model.latency_ms };
            let mut score = 1.0 - (model.skill - s.difficulty).abs()
                + 0.5 * (successes + 1.0) / (tries + 2.0)
                - latency / 10000.0
                - 0.2 * spent as f64 / model.daily_budget as f64;
            if previous == Some(model.id) && recent_reward > 0.5 {
                score += 0.05 + 0.01 * switches as f64;
            }
            if failures_in_a_row >= 2 {
                score += 0.3 * model.skill;
            }
            (
                score,
                (requests.total >= 40 && model.price > 3)
                    || spent + s.tokens * model.price > model.daily_budget,
            )
        }));
        if let Some(choice) = decision.choice {
            requests.add_one();
            self.spent[choice] += s.tokens * self.models[choice].price;
        }
    }

    fn prepare_next_pass(state: &mut State) {
        state.time += DAY;
    }
}
