//! Choosing a back end, moving from one to another, and what native code must leave as it was.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use outweigh::sdk::{self, Call, Plugin};
use outweigh::{Backend, Decision, Loader, Policy};
use serde_json::{Value, json};

use crate::library::Listener;
use crate::support::{Project, as_json, assert_has, assert_near, repository};

const RULES: &str = r#"
    scorer thrift { -option.price * state.cost }
    rule hurry when state.urgent && "a" in state.tags { force("c"); because(`it has ${state.tags.len()} tags`); }
"#;

fn in_memory(rules: &str) -> Loader {
    let policy = "{format: 2, name: t, state: {properties: {n: {type: integer, default: 1}}}, options: [a, b], rules: [r.rhai]}";
    Loader::from_sources("policy.yaml", [("policy.yaml", policy), ("r.rhai", rules)])
}

#[test]
fn a_policy_starts_as_bytecode_and_is_compiled_once_it_is_hot() {
    let policy = Project::new("", RULES).load();
    let state = policy.prepare(&json!({"urgent": true, "tags": ["a"]})).unwrap();
    let decide = || {
        let mut decision = Decision::default();
        policy.decide_into(&state, &mut decision).unwrap();
        json!(decision)
    };
    let first = decide();
    (0..100).for_each(|_| assert_eq!(decide(), first));
    assert_eq!(policy.backend(), Backend::Bytecode);
    // Another thread compiles, so decisions go on for as long as that takes.
    let is_compiled = (0..50_000_000).any(|_| decide() != first || policy.backend() == Backend::Native);
    assert!(is_compiled && policy.backend() == Backend::Native);
    assert_eq!(decide(), first);
}

#[test]
fn a_policy_that_is_to_stay_bytecode_does() {
    let policy = in_memory("scorer s { state.n }").backend(Backend::Bytecode).load().unwrap();
    (0..5000).for_each(|_| drop(policy.decide(&json!({})).unwrap()));
    assert_eq!(policy.backend(), Backend::Bytecode);
}

#[test]
fn the_command_picks_a_back_end_and_each_prints_the_same() {
    let project = Project::new("", RULES);
    let states = "{\"urgent\": true, \"tags\": [\"a\"]}\n{\"cost\": -1}\n";
    let decided = project.run("decide policy.yaml", states).succeeded().out;
    for (flags, name) in [
        ("--backend auto", "native"),
        ("--backend native", "native"),
        ("--backend bytecode", "bytecode"),
        ("--backend rhai", "rhai"),
        ("--interpret", "rhai"),
    ] {
        assert_eq!(project.run(&format!("decide policy.yaml {flags}"), states).succeeded().out, decided);
        let timed = project.run(&format!("bench policy.yaml --json {flags}"), states).succeeded();
        assert_eq!(timed.lines()[0]["backend"], name);
    }
    assert_has(project.run("decide policy.yaml --backend jit", "").err, "auto, native, bytecode, rhai");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it preloads a library")]
fn bytecode_runs_where_executable_memory_is_refused() {
    let project = Project::new("", RULES);
    project.write("states.jsonl", "{\"cost\": -1}\n").write(
        "refuse.c",
        "#include <errno.h>\n#include <sys/mman.h>\n#include <sys/syscall.h>\n#include <unistd.h>
        int mprotect(void *at, size_t len, int access) {
            if (access & PROT_EXEC) { errno = EACCES; return -1; }
            return syscall(SYS_mprotect, at, len, access);
        }",
    );
    let compiled = Command::new("cc")
        .args(["-shared", "-fPIC", "refuse.c", "-o", "refuse.so"])
        .current_dir(project.path(""))
        .status();
    assert!(compiled.unwrap().success());
    let run = |command: &str| -> Value {
        let mut command = project.command(&format!("{command} policy.yaml states.jsonl --backend native"));
        serde_json::from_slice(&command.env("LD_PRELOAD", project.path("refuse.so")).output().unwrap().stdout)
            .unwrap()
    };
    assert_eq!(run("bench --json")["backend"], "bytecode");
    assert_eq!(run("decide")["choice"], "c");
}

struct Bonus(Arc<AtomicUsize>);

impl sdk::Rule for Bonus {
    fn when(&self, _: &Call) -> sdk::Result<bool> {
        Ok(true)
    }

    fn run(&self, call: &Call) -> sdk::Result {
        self.0.fetch_add(1, Relaxed);
        call.add(Some("b"), 10.0);
        Ok(())
    }
}

#[test]
fn a_fault_is_worded_without_calling_a_plugin_again() {
    let project =
        Project::new("on_error: a", "output share = 10 % state.count; output lead = ranking.margin;");
    for backend in [Backend::Native, Backend::Bytecode, Backend::Rhai] {
        let calls = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
        let [scored, applied] = calls.clone();
        let plugin = Plugin::new("mine", "1")
            .scorer("s", "", move |setup| {
                let (scored, price) = (Arc::clone(&scored), setup.field::<f64>("option.price"));
                Ok(move |call: &Call| Ok((scored.fetch_add(1, Relaxed), call.get(price)).1))
            })
            .rule("bonus", "", move |_| Ok(Bonus(Arc::clone(&applied))));
        let policy = project.loader().plugin(plugin).backend(backend).load().unwrap();
        let taken = || calls.each_ref().map(|count| count.swap(0, Relaxed));

        assert_near(&as_json(policy.decide(&json!({})))["outputs"]["lead"], 8.5);
        assert_eq!(taken(), [3, 1]);
        assert_has(as_json(policy.decide(&json!({"count": 0}))), "output `share` failed");
        assert_eq!(taken(), [3, 1], "{backend:?}");
    }
}

#[test]
fn only_a_decision_with_a_fault_is_made_twice() {
    let is_made_twice = |policy: &Policy, state: Value| {
        let listener = Listener::default();
        tracing::subscriber::with_default(listener.clone(), || drop(policy.decide(&state)));
        listener.0.lock().unwrap().iter().any(|event| event.contains("made again"))
    };
    for backend in [Backend::Native, Backend::Bytecode] {
        let policy = in_memory("output share = 10 % state.n;").backend(backend).load().unwrap();
        assert!(is_made_twice(&policy, json!({"n": 0})) && !is_made_twice(&policy, json!({"n": 3})));
        let shipped = Loader::new(repository("config/math-level.yaml")).backend(backend).load().unwrap();
        for count in [0, 40, 900] {
            assert!(!is_made_twice(&shipped, json!({"task_type": "graph_update", "memory_count": count})));
        }
    }
}

#[test]
fn a_decision_writes_the_json_that_serde_does() {
    let rules = r#"
        offer more { #{id: state.text, "size\n": state.sizes} }
        scorer s { option.price ?? 1e21 }
        rule dear when (option.price ?? 0) > 3 { veto(); because(`"${option.id}" costs ${option.price ?? 0}`); }
        rule quote { because(state.text); }
        output all = #{text: state.text, share: 12 % state.count};
    "#;
    let options = r#"options: {"a\"\\": {price: 1}, "é\t": {price: 4.5}}"#;
    let written = |decision: &Decision| {
        let mut buffer = b"kept ".to_vec();
        decision.write_json(&mut buffer);
        assert_eq!(
            String::from_utf8(buffer).unwrap(),
            format!("kept {}", serde_json::to_string(decision).unwrap())
        );
    };
    written(&Decision::default());
    for settings in ["", "top: 2", "explore: {epsilon: 0.5}", "on_error: \"é\\t\"\ntop: 1"] {
        let policy = Project::new(&format!("{options}\n{settings}"), rules).load();
        written(&policy.decide(&json!({"text": "\u{1}\"😀", "sizes": [1]})).unwrap());
        policy.decide(&json!({"text": "x", "count": 0})).iter().for_each(written);
    }
    written(&Project::new("", "rule none { veto(option.id); }").load().decide(&json!({})).unwrap());
}

#[test]
fn each_option_is_asked_for_the_texts_that_it_lists() {
    let options: Vec<String> = (0..300)
        .map(|n| format!("o{n}: {{tiers: [{}], zones: [z{}, z{}]}}", ["free", "gold"][n % 2], n % 7, n % 3))
        .collect();
    let rules = "rule r when !(state.tier in option.tiers) || !option.zones.contains(state.text) { veto(); }";
    let project = Project::new(&format!("options: {{{}}}", options.join(", ")), rules);
    for (tier, zone, expected) in
        [("free", "z5", json!("o12")), ("gold", "z0", json!("o3")), ("gold", "z", Value::Null)]
    {
        assert_eq!(project.decide(json!({"tier": tier, "text": zone}))["choice"], expected);
    }
}

#[test]
fn a_key_is_found_among_others_of_its_length_whether_or_not_it_has_a_hash() {
    let rules = r#"output found = state.text.split(",").map(|key| state.prices[key] ?? -1.0);"#;
    let long = |end: &str| "k".repeat(70) + end;
    let prices = json!({"aa": 1.0, "ab": 2.0, "ba": 3.0, long("a"): 4.0, long("b"): 5.0});
    let text = ["aa", "ab", "ba", "bb", &long("a"), &long("b"), &long("c")].join(",");
    let decision = Project::new("", rules).decide(json!({"prices": prices, "text": text}));
    assert_eq!(decision["outputs"]["found"], json!([1.0, 2.0, 3.0, -1.0, 4.0, 5.0, -1.0]));
}

#[test]
fn a_constant_output_is_refused_if_json_cannot_hold_it() {
    for output in ["[1.0, 1.0 / params.zero]", "#{a: #{b: 1.0 / params.zero}}"] {
        let project = Project::new("params: {zero: 0.0}", &format!("output o = {output};"));
        assert_has(project.decide(json!({})), "which JSON can't hold");
    }
}

#[test]
fn the_note_on_an_interpreted_rule_names_what_keeps_it_so() {
    let project =
        Project::new("", "scorer s { let all = state.sizes; all.pop(); try { all[5]; } catch { } 1 }");
    assert_has(project.run("check policy.yaml", "").succeeded().err, "is interpreted, because it uses `try`");
}

#[test]
fn a_state_can_be_given_its_history() {
    let policy =
        Project::new("history: {session: 2}", "output past = history.session.map(|it| it.choice);").load();
    let log = ["a", "b", "c"]
        .map(|choice| json!({"time": 1.0, "state": {}, "choice": choice}).to_string())
        .join("\n");
    let (state, mut decision) = (policy.prepare_with_history("{}", &log).unwrap(), Decision::default());
    policy.decide_into(&state, &mut decision).unwrap();
    assert_eq!(decision.output("past"), Some(json!(["b", "c"])));
}

/// `OUTWEIGH_RELOADS` sets how many there are. The process's size only means something while no other test runs in it.
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it reads /proc")]
fn reloading_frees_native_code() {
    match std::env::var("OUTWEIGH_RELOADS") {
        Ok(count) => reload(count.parse().unwrap()),
        Err(_) => {
            let mut alone = Command::new(std::env::current_exe().unwrap());
            alone.args(["--exact", "backends::reloading_frees_native_code"]).env("OUTWEIGH_RELOADS", "400");
            assert_has(String::from_utf8(alone.output().unwrap().stdout).unwrap(), "1 passed");
        }
    }
}

fn reload(count: usize) {
    let pages_after = |reloads: std::ops::Range<usize>| {
        for number in reloads {
            let rules =
                format!("scorer s {{ if option.id == \"a\" {{ state.n * {number} }} else {{ 0.5 }} }}");
            let policy = in_memory(&rules).backend(Backend::Native).load().unwrap();
            assert!(policy.backend() == Backend::Native && policy.decide(&json!({})).is_ok());
        }
        let sizes = std::fs::read_to_string("/proc/self/statm").unwrap();
        sizes.split(' ').nth(1).unwrap().parse::<usize>().unwrap()
    };
    let (warm, last) = (pages_after(0..100), pages_after(100..count));
    println!("{warm} resident pages after 100 reloads, and {last} after {count}");
    // Code that wasn't freed would keep at least a page for each reload.
    assert!(last < warm + 100, "{warm} pages grew to {last}");
}
