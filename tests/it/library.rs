//! The Rust API.

use std::sync::{Arc, Mutex};

use outweigh::{Decision, Policy};
use serde_json::json;
use tracing::span::{Attributes, Id, Record};

use crate::support::{Project, assert_has, repository};

#[test]
fn a_warm_decision_allocates_nothing() {
    let rules = r#"
        offer ask { state.tags.filter(|tag| tag != "").map(|tag| #{topic: tag.to_lower(), price: 1.0}) }
        feature counts = { let seen = #{}; for tag in state.tags { seen[tag] = (seen[tag] ?? 0) + 1; } seen };
        scorer s { state.sizes.sorted_by(|n| -n).first(2).sum() * option.price + features.counts.len() }
        rule r when state.text.matches("^\\w+") { force("ask"); because(`${state.text} and ${state.sizes}`); }
        output o = #{topic: decision.option.topic, words: state.text.words()};
    "#;
    let busy = (
        Project::new("", rules).load(),
        json!({"tags": ["A", "b", "A"], "sizes": [1, 3, 2], "text": "some words"}),
    );
    let shipped = Policy::load(repository("config/math-level.yaml")).unwrap();
    for (policy, state) in
        [busy, (shipped, json!({"task_type": "graph_update", "memory_count": 90, "recent_mrr": 0.1}))]
    {
        let (state, mut decision) = (policy.prepare(&state).unwrap(), Decision::default());
        let mut decide =
            || allocation_counter::measure(|| policy.decide_into(&state, &mut decision).unwrap()).count_total;
        let counts: Vec<u64> = (0..8).map(|_| decide()).collect();
        assert!(counts[0] > 0 && counts[4..] == [0; 4], "{counts:?}");
    }
}

#[test]
fn a_decision_outlives_its_state_and_its_policy() {
    let rules = "offer o { #{id: state.text, tags: state.tags} } rule r { force(state.text); because(state.text); } output all = state.user;";
    let decision = Project::new("", rules)
        .load()
        .decide(&json!({"text": "mine", "tags": ["t"], "user": {"name": "n"}}))
        .unwrap();
    assert_eq!((decision.choice(), decision.option()), (Some("mine"), Some(json!({"tags": ["t"]}))));
    assert_eq!(decision.reasons().collect::<Vec<_>>(), [("r", "mine".to_owned())]);
    assert_eq!(decision.output("all"), Some(json!({"age": null, "name": "n"})));
}

#[test]
fn other_params_need_no_files_and_suit_the_same_states() {
    let project = Project::new(
        "params: {best: a}\nrules: [.]",
        "rule r when state.tier == \"gold\" { force(params.best); }",
    );
    let policy = project.load();
    drop(project);
    let (state, mut decision) = (policy.prepare(&json!({"tier": "gold"})).unwrap(), Decision::default());
    policy.with_params(&json!({"best": "c"})).unwrap().decide_into(&state, &mut decision).unwrap();
    assert_eq!(decision.choice(), Some("c"));

    let other = Policy::load(repository("config/starter.yaml")).unwrap();
    assert_has(other.decide_into(&state, &mut decision).unwrap_err(), "another state schema");
    assert_eq!((decision.choice(), decision.ranking().count()), (None, 0));
}

#[test]
fn threads_share_a_policy_in_both_tiers() {
    for policy in Project::new("", "output twice = state.sizes.map(|n| n * 2);").tiers() {
        std::thread::scope(|scope| {
            for thread in 0..4 {
                let twice = |n: i64| policy.decide(&json!({"sizes": [n]})).unwrap().output("twice");
                scope.spawn(move || {
                    (0..200).for_each(|n| assert_eq!(twice(n + thread), Some(json!([2 * (n + thread)]))))
                });
            }
        });
    }
}

/// Writes down every span and event with its fields.
#[derive(Clone, Default)]
pub struct Listener(pub Arc<Mutex<Vec<String>>>);

impl Listener {
    fn note(&self, text: String) {
        self.0.lock().unwrap().push(text);
    }
}

impl tracing::Subscriber for Listener {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        self.note(format!("{} {}", span.metadata().name(), span.values()));
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, values: &Record<'_>) {
        self.note(format!("{values:?}"));
    }

    fn event(&self, event: &tracing::Event<'_>) {
        self.note(format!("{event:?}"));
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

#[test]
fn each_decision_is_a_span() {
    let (policy, listener) = (Project::new("", "rule r { force(\"b\"); }").load(), Listener::default());
    tracing::subscriber::with_default(listener.clone(), || policy.decide(&json!({})).unwrap());
    let heard = listener.0.lock().unwrap().join("\n");
    assert_has(&heard, "decide {policy: \"test\"");
    assert_has(&heard, "choice: \"b\"");
}

/// A world with two files, a clock that stands still and a seed that never changes.
struct Fixed;

impl outweigh::World for Fixed {
    fn read(&self, path: &std::path::Path) -> std::io::Result<String> {
        let text = match path.to_str() {
            Some("here/policy.yaml") => {
                "{format: 2, name: t, state: {}, options: [a, b, c], rules: [rules], explore: {epsilon: 1}}"
            }
            Some("here/rules/time.rhai") => "output time = now;",
            _ => return Err(std::io::ErrorKind::NotFound.into()),
        };
        Ok(text.to_owned())
    }

    fn list(&self, path: &std::path::Path) -> std::io::Result<Option<Vec<std::ffi::OsString>>> {
        Ok(path.ends_with("rules").then(|| vec!["time.rhai".into()]))
    }

    fn now(&self) -> f64 {
        1234.5
    }

    fn random_seed(&self) -> u64 {
        7 << 20
    }
}

#[test]
fn a_policy_gets_its_files_its_clock_and_its_randomness_from_its_world() {
    let policy = outweigh::Loader::with_world("here/policy.yaml", Fixed).load().unwrap();
    let decisions: Vec<_> = (0..20).map(|_| json!(policy.decide(&json!({})).unwrap())).collect();
    assert!(decisions.iter().all(|it| *it == decisions[0] && it["outputs"]["time"] == 1234.5));
    let mut journal = outweigh::Journal::in_memory(&policy).unwrap();
    assert_eq!(json!(journal.decide(&json!({}), &Default::default()).unwrap().decision), decisions[0]);
}

#[test]
fn a_policy_loads_from_sources_in_memory_with_its_folders_schemas_and_positions() {
    let load = |rules: &str, more: &str| {
        let policy = format!("format: 2\nname: t\nstate: ../s.json\noptions: [a, b]\nrules: [rules]\n{more}");
        let schema = r#"{"properties": {"n": {"type": "integer"}}, "required": ["n"]}"#;
        let sources = [("p/policy.yaml", &*policy), ("s.json", schema), ("p/rules/deep/1.rhai", rules)];
        outweigh::Loader::from_sources("p", sources).load()
    };
    let policy = load("\u{feff}rule big when state.n > 1 {\r\n veto(\"a\"); }", "").unwrap();
    assert_eq!(policy.decide(&json!({"n": 2})).unwrap().choice(), Some("b"));
    let error = load("\noutput x = state.m;", "").unwrap_err();
    assert_eq!(error.diagnostics()[0].location(), Some(("p/rules/deep/1.rhai", 2, 18)));
    crate::support::assert_has(load("", "plugins: [mine]").unwrap_err(), "has no file system");
}
