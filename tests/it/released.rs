//! What each release's users may have must go on working. Nothing in `tests/released` is ever edited.

use std::path::PathBuf;

use serde_json::Value;

use crate::postgres::Cluster;
use crate::support::{Project, assert_has, repository};

#[path = "../released/0.1/caller.rs"]
#[rustfmt::skip]
mod caller;
#[path = "../released/format-2/caller.rs"]
#[rustfmt::skip]
mod format_2_caller;

fn copy(release: &str) -> Project {
    let project = Project::empty();
    for file in std::fs::read_dir(repository("tests/released").join(release))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        file.is_file()
            .then(|| std::fs::copy(&file, project.path("").join(file.file_name().unwrap())).unwrap());
    }
    project
}

/// Checks the store's log and explanations, and returns its place for a caller.
fn opens_whole(project: &Project, store: &str) -> PathBuf {
    let run = |command: &str| project.run(&format!("{command} --store {store}"), "").succeeded();
    let (log, written) = (run("log").lines(), project.read("log.jsonl"));
    assert_eq!(log.len(), written.lines().count());
    for (line, written) in
        log.iter().zip(written.lines().map(|it| serde_json::from_str::<Value>(it).unwrap()))
    {
        // Ids differ by store.
        assert!(
            written.as_object().unwrap().iter().all(|(key, value)| key == "id" || line[key] == *value),
            "{line}"
        );
        let explained =
            run(&format!("explain --json --id {}", line["id"].as_str().unwrap())).lines().remove(0);
        assert_eq!((&explained["ranking"], &explained["outputs"]), (&line["ranking"], &line["outputs"]));
    }
    if store.contains(':') { store.into() } else { project.path(store) }
}

fn serves_the_first_caller(project: &Project, store: &str) {
    let store = opens_whole(project, store);
    project.run("init agent --template agent", "").succeeded();
    caller::run(&project.path("policy.yaml"), &store, &project.path("agent/policy.yaml")).unwrap();
}

#[test]
fn the_first_releases_policy_store_and_caller_still_work() {
    let project = copy("0.1");
    assert_has(project.run("test policy.yaml --states 100", "").succeeded().out, "2 passed, 0 failed");
    assert_has(
        project.run("replay policy.yaml log.jsonl --profile exploring", "").succeeded().out,
        "0 changed",
    );
    serves_the_first_caller(&project, "store.db");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn so_does_its_database() {
    let cluster = Cluster::new();
    let (project, url) = (copy("0.1"), cluster.database());
    cluster.sql(&url, &project.read("store.sql"));
    serves_the_first_caller(&project, &url);
}

#[test]
fn the_first_store_with_counters_keeps_its_sums_under_the_same_keys() {
    let project = copy("counters");
    let run =
        |command: &str, input: &str| project.run(&format!("{command} --store store.db"), input).succeeded();
    let time = "--time 2026-01-15T08:00:00Z";
    assert_eq!(run("log", "").out, project.read("log.jsonl"));
    assert_eq!(run(&format!("counters policy.yaml {time}"), "").out, project.read("counters.jsonl"));
    assert_has(run("counters policy.yaml --corrections", "").out, "moved from another system");
    assert_has(run("replay policy.yaml", "").out, "3 records: 0 changed, 0 unreplayable, 0 failed");

    let decided =
        run(&format!("decide policy.yaml {time}"), r#"{"tenant": "acme", "user": 7}"#).lines().remove(0);
    assert_eq!(decided["outputs"]["spent"], 0.13);
    assert_eq!(decided["outputs"]["arm"], run("log", "").lines()[0]["outputs"]["arm"]);
    assert_eq!(
        run(&format!(r#"counters policy.yaml {time} --name calls --key [7,"large"]"#), "").lines()[0]["value"],
        3.0
    );
}

#[test]
fn the_first_store_with_a_learner_and_its_exported_model_decide_as_they_did() {
    let project = copy("learning");
    let run = |command: &str, input: &str| project.run(command, input).succeeded();
    assert_has(
        run("replay policy.yaml --store store.db", "").out,
        "60 records: 0 changed, 0 unreplayable, 0 failed",
    );
    let (state, written) = (r#"{"task": "code", "size": 400}"#, project.read("decision.json"));
    let written: Value = serde_json::from_str(&written).unwrap();
    for flags in ["--set learn.model=model.json", "--store store.db --set learn.exploration=0"] {
        assert_eq!(
            run(&format!("decide policy.yaml {flags}"), state).lines()[0]["ranking"],
            written["ranking"]
        );
    }
    // This fits the model again, from the stored examples.
    run("learned policy.yaml --store store.db --unfreeze", "");
    assert_has(run("learned policy.yaml --store store.db", "").out, "Learned from 60 outcomes");
}

#[test]
fn the_first_bundle_passes_its_tests_and_keeps_its_hash() {
    let project = copy("bundle");
    assert_has(project.run("test policy.bundle.json --states 100", "").succeeded().out, "2 passed, 0 failed");
    let made = project.run("bundle policy.bundle.json --out again.json --states 5", "").succeeded();
    assert_has(made.out, "policy b2427f21c9e5b90562f41d06c1fb6ed1");
}

fn serves_the_format_2_caller(project: &Project, store: &str) {
    let run = |command: &str| project.run(&format!("{command} --store {store}"), "").succeeded().out;
    let place = opens_whole(project, store);
    assert_eq!(run("counters policy.yaml --time 2026-03-31T21:00:00Z"), project.read("counters.jsonl"));
    assert_has(run("replay policy.bundle.json"), "24 records: 0 changed, 0 unreplayable, 0 failed");
    assert_has(run("learned policy.yaml"), "Within bot: Learned from 21 outcomes");

    let first = &project.run(&format!("log --store {store}"), "").lines()[0];
    let flags = "--time 2026-03-31T21:00:00Z --seed 0 --session s0 --idempotency-key k0";
    let repeated =
        project.run(&format!("decide policy.yaml --store {store} {flags}"), first["state"].to_string());
    assert_eq!(repeated.succeeded().lines()[0]["id"], first["id"]);
    format_2_caller::run(&project.path("policy.yaml"), &place).unwrap();
}

#[test]
fn the_first_policy_store_and_caller_with_format_2_still_work() {
    let project = copy("format-2");
    for policy in ["policy.yaml", "policy.bundle.json"] {
        assert_has(
            project.run(&format!("test {policy} --states 100"), "").succeeded().out,
            "3 passed, 0 failed",
        );
    }
    serves_the_format_2_caller(&project, "store.db");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn so_does_the_first_database_with_format_2() {
    let cluster = Cluster::new();
    let (project, url) = (copy("format-2"), cluster.database());
    cluster.sql(&url, &project.read("store.sql"));
    serves_the_format_2_caller(&project, &url);
}

/// Callers may depend on these auto traits, which a private field can remove without any other sign.
const _: fn() = || {
    fn is_plain_data<T: Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}
    is_plain_data::<(outweigh::State, outweigh::Ranked<'_>, outweigh::OutcomeRecord, outweigh::RequestContext)>(
    );
};
