//! Outweigh's worker. Usage: worker-outweigh ENGINE CASE [PASSES]
use compiler_bench::{Case, DAY, Request, state_lines};
use outweigh::{Backend, Decision, Loader, Policy, State};
use serde::Deserialize;
use serde_json::Value;
use std::hint::black_box;

fn load(engine: &str, path: &str) -> Policy {
    let backend = if engine == "bytecode" { Backend::Bytecode } else { Backend::Native };
    let policy = Loader::new(path).backend(backend).load().unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(policy.backend(), backend);
    policy
}

fn policy_path(case: &str) -> String {
    match case {
        "level" | "level-json" => "../peers/policies/outweigh/policy.yaml".into(),
        "math-level" => "../../config/math-level.yaml".into(),
        _ if case.starts_with("sweep-") => format!("data/{case}/policy.yaml"),
        _ => format!("policies/{case}/policy.yaml"),
    }
}

fn decide(policy: &Policy, state: &State, decision: &mut Decision) {
    policy.decide_into(state, decision).unwrap();
    black_box((decision.choice(), decision.confidence()));
}

fn answer(decision: &Decision) -> Value {
    let choice = decision.choice().zip(decision.ranking().next().map(|first| first.score));
    let outputs = &serde_json::to_value(decision).unwrap()["outputs"];
    let options = decision.ranking().map(|it| (it.score, it.vetoed_by.is_some()));
    compiler_bench::answer(choice, decision.confidence(), outputs, options)
}

struct Prepared {
    policy: Policy,
    states: Vec<State>,
    decision: Decision,
}

impl Case for Prepared {
    fn states(&self) -> usize {
        self.states.len()
    }

    fn decide(&mut self, state: usize) {
        decide(&self.policy, &self.states[state], &mut self.decision);
    }

    fn answer(&self) -> Value {
        answer(&self.decision)
    }
}

struct WithHistory {
    policy: Policy,
    /// Each state and its next time. `State::at` takes the state by value, hence the `Option`.
    states: Vec<(Option<State>, f64)>,
    decision: Decision,
}

fn prepare_with_history(policy: &Policy, line: &str) -> (Option<State>, f64) {
    #[derive(Deserialize)]
    struct Line {
        time: f64,
        state: Value,
        history: Vec<Value>,
    }
    let Line { time, state, history } = serde_json::from_str(line).unwrap();
    let log = history.iter().map(Value::to_string).collect::<Vec<_>>().join("\n");
    (Some(policy.prepare_with_history(&state.to_string(), &log).unwrap()), time)
}

impl Case for WithHistory {
    fn states(&self) -> usize {
        self.states.len()
    }

    fn decide(&mut self, state: usize) {
        let (slot, time) = &mut self.states[state];
        let state = slot.take().unwrap().at(*time);
        decide(&self.policy, slot.insert(state), &mut self.decision);
        *time += DAY;
    }

    fn answer(&self) -> Value {
        answer(&self.decision)
    }
}

struct JsonToJson {
    policy: Policy,
    lines: Vec<String>,
    decision: Decision,
    buffer: Vec<u8>,
}

impl Case for JsonToJson {
    fn states(&self) -> usize {
        self.lines.len()
    }

    fn decide(&mut self, state: usize) {
        let state = self.policy.prepare_json(&self.lines[state]).unwrap();
        self.policy.decide_into(&state, &mut self.decision).unwrap();
        self.buffer.clear();
        self.decision.write_json(&mut self.buffer);
    }

    fn answer(&self) -> Value {
        serde_json::from_slice(&self.buffer).unwrap()
    }
}

fn main() {
    let mut arguments = std::env::args().skip(1);
    let engine = arguments.next().expect("name an engine");
    let request = Request::parse(arguments);
    let policy = load(&engine, &policy_path(&request.case));
    let (lines, decision) = (state_lines(&request.case), Decision::default());
    match request.case.as_str() {
        "level-json" => request.run(JsonToJson { policy, lines, decision, buffer: Vec::new() }),
        "history" => {
            let states = lines.iter().map(|line| prepare_with_history(&policy, line)).collect();
            request.run(WithHistory { policy, states, decision });
        }
        _ => {
            let states = lines.iter().map(|line| policy.prepare_json(line).unwrap()).collect();
            request.run(Prepared { policy, states, decision });
        }
    }
}
