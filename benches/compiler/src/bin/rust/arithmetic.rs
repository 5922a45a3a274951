//! policies/arithmetic, by hand.
use crate::decision::{Decision, Policy, read_options};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct State {
    requests_per_second: f64,
    work_ms: f64,
    work_spread: f64,
    queue_depth: i64,
    payload_kb: u32,
    base_memory_mb: i64,
    deadline_ms: i64,
    hourly_budget: f64,
    hour: u32,
    retries: u32,
}

#[derive(Deserialize)]
struct Machine {
    cores: i64,
    speed: f64,
    memory_mb: i64,
    price: f64,
    cold_start_ms: f64,
    failure_rate: f64,
}

pub struct Sizing {
    machines: [Machine; 6],
}

impl Policy for Sizing {
    type State = State;

    fn load(_: &str) -> (Self, Vec<String>) {
        let (machines, ids) = read_options("policies/arithmetic");
        (Self { machines }, ids)
    }

    fn decide(&mut self, s: &State, decision: &mut Decision) {
        let demand = s.requests_per_second * s.work_ms / 1000.0;
        let memory_mb =
            s.base_memory_mb + i64::from(s.payload_kb.next_multiple_of(64)) * (s.queue_depth + 1) / 1024;
        let backoff_ms = f64::from((10 * s.retries * s.retries).min(120));
        let surcharge = if (s.hour + 16) % 24 < 10 { 1.25 } else { 1.0 };
        let variability = (1.0 + s.work_spread * s.work_spread) / 2.0;
        let coldness = (-s.requests_per_second / 20.0).exp();
        let exposure = ((1 + s.queue_depth) as f64).sqrt();
        let deadline = s.deadline_ms as f64;

        let margin = decision.choose(self.machines.iter().map(|m| {
            let utilisation = demand / (m.cores as f64 * m.speed);
            let service = s.work_ms / m.speed;
            let busy = utilisation.min(0.99);
            let wait = variability * service * busy / (1.0 - busy) / m.cores as f64;
            let latency = service + wait + m.cold_start_ms * coldness + backoff_ms;
            let mut score = 1.0 / (1.0 + ((latency - deadline) / (0.25 * deadline)).exp())
                - 0.6 * (1.0 + m.price * surcharge / s.hourly_budget).ln()
                - m.failure_rate * exposure
                + 0.2 * ((m.memory_mb - memory_mb) as f64 / m.memory_mb as f64).clamp(0.0, 0.5);
            if utilisation < 0.1 {
                score += utilisation - 0.1;
            }
            if s.queue_depth > 20 * m.cores {
                score -= 0.002 * (s.queue_depth - 20 * m.cores) as f64;
            }
            (score, memory_mb > m.memory_mb || utilisation > 0.95)
        }));
        decision.confidence = margin.map(|margin| 1.0 - (-4.0 * margin).exp());
    }
}
