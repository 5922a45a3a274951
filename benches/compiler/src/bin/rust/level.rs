//! The `level` policy, which is written by hand in the `peers` crate.
use crate::decision::{Decision, Policy};

pub const IDS: [&str; 3] = ["L1", "L2", "L3"];

pub struct Levels;

impl Policy for Levels {
    type State = peers::State;

    fn load(_: &str) -> (Self, Vec<String>) {
        (Self, IDS.map(String::from).into())
    }

    fn decide(&mut self, state: &peers::State, decision: &mut Decision) {
        let verdict = peers::level::evaluate(state, |_| {});
        let [l1, l2, l3] = verdict.scores;
        decision.options.copy_from_slice(&[(l1, false), (l2, false), (l3, verdict.l3_vetoed_by.is_some())]);
        decision.choice = Some(verdict.choice as usize);
        decision.confidence = Some(verdict.confidence);
    }
}
