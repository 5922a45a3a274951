//! The worker for the policies that are written by hand in Rust. Usage: worker-rust CASE [PASSES]
mod arithmetic;
mod catalogue;
mod decision;
mod gateway;
mod history;
mod level;
mod level_json;
mod loops;
mod maps;
mod sweep;
mod text;

use compiler_bench::{Case, Request, state_lines};
use decision::{Decision, Policy};
use serde_json::{Value, json};

struct Prepared<P: Policy> {
    policy: P,
    ids: Vec<String>,
    states: Vec<P::State>,
    decision: Decision,
}

impl<P: Policy> Case for Prepared<P> {
    fn states(&self) -> usize {
        self.states.len()
    }

    fn decide(&mut self, state: usize) {
        self.policy.decide(&self.states[state], &mut self.decision);
        P::prepare_next_pass(&mut self.states[state]);
    }

    fn answer(&self) -> Value {
        let Decision { options, choice, confidence } = &self.decision;
        let choice = choice.map(|it| (self.ids[it].as_str(), options[it].0));
        compiler_bench::answer(choice, *confidence, &json!({}), options.iter().copied())
    }
}

fn run<P: Policy>(request: &Request) {
    let (policy, ids) = P::load(&request.case);
    let states = state_lines(&request.case).iter().map(|line| serde_json::from_str(line).unwrap()).collect();
    let decision = Decision { options: vec![(0.0, false); ids.len()], choice: None, confidence: None };
    request.run(Prepared { policy, ids, states, decision });
}

fn main() {
    let request = Request::parse(std::env::args().skip(1));
    match request.case.as_str() {
        "level" => run::<level::Levels>(&request),
        "arithmetic" => run::<arithmetic::Sizing>(&request),
        "text" => run::<text::Triage>(&request),
        "loops" => run::<loops::Screening>(&request),
        "maps" => run::<maps::Placement>(&request),
        "history" => run::<history::Router>(&request),
        "gateway" => run::<gateway::Gateway>(&request),
        "catalogue" => run::<catalogue::Catalogue>(&request),
        "level-json" => request.run(level_json::JsonToJson::new(state_lines(&request.case))),
        case if case.starts_with("sweep-") => run::<sweep::Sweep>(&request),
        case => panic!("there is no case `{case}`"),
    }
}
