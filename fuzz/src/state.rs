//! A state that the one-pass reader accepts as text is accepted, and read alike, once it is parsed.
#![no_main]

use std::sync::LazyLock;

use outweigh::{Decision, Policy, State};
use outweigh_fuzz::{load, load_files};
use serde_json::{Value, json};

const ECHO: &str = "output all = state;";
const SHIPPED: [&str; 4] = [
    include_str!("../../config/gateway.yaml"),
    include_str!("../../config/guardrail.yaml"),
    include_str!("../../config/interview.yaml"),
    include_str!("../../config/math-level.yaml"),
];

/// A policy that gives back its state, and has the same schema as `shipped`.
fn with_schema_of(shipped: &str) -> Policy {
    let (_, rest) = shipped.split_once("\nstate:").unwrap();
    let schema: Vec<&str> = rest.lines().take_while(|line| !line.starts_with(char::is_alphabetic)).collect();
    let policy =
        format!("format: 2\nname: echo\noptions: [a]\nrules: [echo.rhai]\nstate:{}", schema.join("\n"));
    let files = [
        ("config/policy.yaml", policy.as_str()),
        ("config/echo.rhai", ECHO),
        ("schemas/interview.state.schema.json", include_str!("../../schemas/interview.state.schema.json")),
        ("schemas/math-level.state.schema.yaml", include_str!("../../schemas/math-level.state.schema.yaml")),
    ];
    load_files(&files, false).unwrap()
}

static POLICIES: LazyLock<Vec<Policy>> =
    LazyLock::new(|| SHIPPED.map(with_schema_of).into_iter().chain([load(ECHO, false).unwrap()]).collect());

fn check(policy: &Policy, text: &str) {
    let echo = |state: State| {
        let mut decision = Decision::default();
        policy.decide_into(&state, &mut decision).ok().map(|()| json!(decision))
    };
    match (policy.prepare_json(text), serde_json::from_str::<Value>(text)) {
        (Ok(state), Ok(parsed)) => assert_eq!(echo(state), echo(policy.prepare(&parsed).unwrap())),
        (Ok(_), Err(error)) => panic!("it isn't JSON: {error}"),
        (Err(error), parsed) => {
            let is_ours = ["syntax", "too-large"].contains(&error.diagnostics()[0].code());
            assert!(is_ours || policy.prepare(&parsed.unwrap()).is_err(), "{error}");
            drop(error.to_string());
        }
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| POLICIES.iter().for_each(|policy| check(policy, text)));
