//! A plugin's scorer against the same in Rhai, and an interview decision against parsing its JSON.
//!
//! It builds `plugins/example` with `make`. With `OUTWEIGH_INTERVIEW`, it also times the states at `/state` in that file.

#![allow(missing_docs, clippy::unwrap_used, reason = "a benchmark has no interface, and fails by panicking")]

mod timing;

use std::hint::black_box;
use std::process::Command;

use outweigh::{Decision, Policy};
use serde_json::{Value, json};
use timing::{median, seconds};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const ROUNDS: usize = 21;

/// The median seconds of each piece of work, which take turns.
fn in_turn<const N: usize>(mut all: [&mut dyn FnMut(); N]) -> [f64; N] {
    let rounds: Vec<[f64; N]> = (0..ROUNDS).map(|_| all.each_mut().map(seconds)).collect();
    std::array::from_fn(|at| median(rounds.iter().map(|round| round[at]).collect()))
}

/// The time of the same decision without either scorer is taken off both.
fn scorer_calls(count: usize) {
    let decisions = 500_000 / count;
    assert!(
        Command::new("make")
            .args(["-s", "-C", &format!("{ROOT}/plugins/example")])
            .status()
            .unwrap()
            .success()
    );
    let folder = tempfile::tempdir().unwrap();
    let mut policy = std::fs::read_to_string(format!("{ROOT}/plugins/example/policy.yaml")).unwrap();
    policy.truncate(policy.find("options:").unwrap());
    let options: Value = (0..count)
        .map(|at| (if at == 0 { "large".to_owned() } else { format!("o{at}") }, json!({"price": at as f64})))
        .collect();
    policy +=
        &format!("options: {options}\nplugins: ['{ROOT}/plugins/example/example']\nrules: [rules.rhai]\n");
    std::fs::write(folder.path().join("rules.rhai"), "scorer script { -option.price / 50.0 }").unwrap();
    let mut decide = ["{thrift: 0, script: 0}", "{thrift: 0}", "{script: 0}"].map(|weights| {
        std::fs::write(folder.path().join("policy.yaml"), format!("{policy}weights: {weights}")).unwrap();
        let policy = Policy::load(folder.path().join("policy.yaml")).unwrap();
        let (state, mut decision) = (policy.prepare(&json!({"prompt": ""})).unwrap(), Decision::default());
        move || (0..decisions).for_each(|_| policy.decide_into(black_box(&state), &mut decision).unwrap())
    });
    let [neither, script, native] =
        in_turn(decide.each_mut().map(|it| it as _)).map(|time| time * 1e9 / (count * decisions) as f64);
    let (script, native) = (script - neither, native - neither);
    println!(
        "a scorer's call, among {count} options: {script:.1} ns in Rhai, {native:.1} ns in C: {:.2} times",
        native / script
    );
}

/// An interview of 12 turns whose graph is chains of 4 nodes, with every fifth node left out of them.
fn state(nodes: usize) -> Value {
    let types = ["attribute", "functional_consequence", "psychosocial_consequence", "value", "attribute"];
    let properties = |at: usize| json!({"turn": 1 + at * 12 / nodes});
    let node = |at: usize| json!({"id": format!("n{at}"), "label": format!("the creamy taste of sample {at}"), "type": types[at % 5], "properties": properties(at)});
    let edge = |at: usize| json!({"source": format!("n{at}"), "target": format!("n{}", at + 1), "relation": "leads_to", "properties": properties(at)});
    let turn = |at: usize| {
        let response = if at % 4 == 1 {
            "I am not sure about the price. It varies."
        } else {
            "It makes my morning coffee taste much better, and I like that."
        };
        json!({"strategy": "upward_linking", "focus": [format!("n{at}")], "question": "Why does that matter to you?", "response": response})
    };
    let edges: Value = (0..nodes).filter(|at| at % 5 < 3).map(edge).collect();
    json!({"graph": {"nodes": (0..nodes).map(node).collect::<Value>(), "edges": edges}, "turns": (0..12).map(turn).collect::<Value>()})
}

fn against_parsing(policy: &Policy, name: &str, states: &[String], times: usize) {
    let (mut decision, all) = (Decision::default(), || states.iter().cycle().take(times * states.len()));
    let [parsing, deciding] = in_turn([
        &mut || all().for_each(|text| drop(black_box(serde_json::from_str::<Value>(text).unwrap()))),
        &mut || {
            all().for_each(|text| {
                policy.decide_into(&policy.prepare_json(text).unwrap(), &mut decision).unwrap()
            })
        },
    ]);
    println!(
        "{name}: {:.0} µs a decision from JSON, {:.1} times parsing it",
        deciding * 1e6 / all().count() as f64,
        deciding / parsing
    );
}

fn main() {
    // With few options, Rhai's scorer is worked out at load, and its call only fetches a constant.
    [16, 1000].into_iter().for_each(scorer_calls);
    let policy = Policy::load(format!("{ROOT}/config/interview.yaml")).unwrap();
    for nodes in [50, 500, 5000] {
        against_parsing(&policy, &format!("{nodes} nodes"), &[state(nodes).to_string()], 5000 / nodes);
    }
    if let Ok(path) = std::env::var("OUTWEIGH_INTERVIEW") {
        let state = |line: &str| serde_json::from_str::<Value>(line).unwrap()["state"].to_string();
        against_parsing(
            &policy,
            "real states",
            &std::fs::read_to_string(path).unwrap().lines().map(state).collect::<Vec<_>>(),
            5,
        );
    }
}
