//! policies/sweep, by hand.
use crate::decision::{Decision, Policy};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct State {
    budget: f64,
    deadline: f64,
    least_quality: f64,
    risk: f64,
    size: i64,
    tier: i64,
    zone: i64,
    urgent: bool,
}

#[derive(Deserialize)]
struct Supplier {
    price: f64,
    latency: f64,
    quality: f64,
    failure_rate: f64,
    capacity: i64,
    tier: i64,
    zone: i64,
    spot: bool,
}

pub struct Sweep {
    suppliers: Vec<Supplier>,
}

impl Policy for Sweep {
    type State = State;

    fn load(case: &str) -> (Self, Vec<String>) {
        let (suppliers, ids) = crate::decision::read_options(&format!("data/{case}"));
        (Self { suppliers }, ids)
    }

    #[rustfmt::skip]
    fn decide(&mut self, s: &State, decision: &mut Decision) {
        decision.choose(self.suppliers.iter().map(|o| {
            let (mut score, mut vetoed) = (0.0, false);
            if o.price > s.budget { vetoed = true }
            if o.capacity < s.size { vetoed = true }
            if o.tier > s.tier + 2 { vetoed = true }
            if o.price < 0.5 * s.budget { score += 0.2 }
            if o.price > 0.9 * s.budget { score -= 0.1 }
            if o.latency > s.deadline { score -= 0.001 * (o.latency - s.deadline) }
            if s.urgent && o.latency < 200.0 { score += 0.3 }
            if o.quality >= s.least_quality { score += o.quality }
            if o.quality < s.least_quality - 0.2 { score -= 0.4 }
            if o.zone == s.zone { score += 0.25 }
            if o.zone != s.zone && s.urgent { score -= 0.15 }
            if o.tier == s.tier { score += 0.1 }
            if o.tier < s.tier { score -= 0.05 }
            if o.capacity > 4 * s.size { score += 0.05 }
            if o.capacity < s.size + 50 { score -= 0.08 }
            if o.failure_rate > s.risk { score -= 2.0 * o.failure_rate }
            if o.failure_rate < 0.25 * s.risk { score += 0.12 }
            if o.spot && !s.urgent { score += 0.18 }
            if o.spot && s.risk < 0.03 { score *= 0.8 }
            if o.quality * s.budget > 2.0 * o.price { score *= 1.1 }
            (score, vetoed)
        }));
    }
}
