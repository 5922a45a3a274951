//! policies/loops, by hand.
use crate::decision::{Decision, Policy};
use serde::Deserialize;

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum Country {
    Us,
    Gb,
    De,
    Fr,
    Br,
    Jp,
}

#[derive(Deserialize)]
struct Payment {
    amount: f64,
    minutes_ago: i64,
    country: Country,
    declined: bool,
}

#[derive(Deserialize)]
pub struct State {
    amount: f64,
    country: Country,
    payments: Vec<Payment>,
    device_risks: Vec<f64>,
}

pub struct Screening;

impl Policy for Screening {
    type State = State;

    fn load(_: &str) -> (Self, Vec<String>) {
        (Self, ["approve", "challenge", "review", "decline"].map(String::from).into())
    }

    fn decide(&mut self, s: &State, decision: &mut Decision) {
        let settled = || s.payments.iter().filter(|it| !it.declined);
        let count = settled().count().max(1) as f64;
        let usual = settled().map(|it| it.amount).sum::<f64>() / count;
        let spread = (settled().map(|it| (it.amount - usual).powi(2)).sum::<f64>() / count).sqrt();
        let surprise = (s.amount - usual) / (spread + 1.0);
        let spent_today: f64 = settled().filter(|it| it.minutes_ago < 1440).map(|it| it.amount).sum();
        let recent_declines = s.payments.iter().filter(|it| it.declined && it.minutes_ago < 720).count();
        let is_hop = |pair: &&[Payment]| {
            pair[0].country != pair[1].country && pair[0].minutes_ago - pair[1].minutes_ago < 120
        };
        let hops = s.payments.windows(2).filter(is_hop).count();
        let device_risk = s.device_risks.iter().fold(0.0, |smoothed, risk| 0.8 * smoothed + 0.2 * risk);

        let (mut approve, mut challenge) = (1.0 - device_risk, 0.3 + device_risk);
        let (mut review, mut decline) = (0.1 * surprise.clamp(0.0, 8.0), 0.25 * recent_declines as f64);
        if !settled().any(|it| it.country == s.country) {
            challenge += 0.3;
            approve -= 0.2;
        }
        if hops >= 2 {
            review += 0.15 * hops as f64;
        }
        if s.payments.iter().filter(|it| it.amount < 2.0).count() >= 4 {
            decline += 0.5;
        }
        let over_limit = spent_today + s.amount > 1500.0;
        let is_clean = s.device_risks.iter().all(|risk| *risk < 0.4);
        let margin = decision.choose([
            (approve, over_limit),
            (challenge, false),
            (review, false),
            (decline, is_clean),
        ]);
        decision.confidence = margin.map(|margin| (0.5 + margin).min(1.0));
    }
}
