//! The math-level policy with settings files from other programs.

use outweigh::Loader;
use serde_json::{Value, json};

use crate::support::{Project, as_json, assert_has, assert_near, repository};

const VERSIONS: [&str; 2] = ["math-level", "math-level-v1"];

/// A settings file in the layout of the controller's first version.
const SETTINGS: &str = "
profile: research
default_level: deterministic_heuristic
allowed_levels: [deterministic_heuristic, information_theoretic, adaptive_hybrid]
thresholds:
  {l2_memory_threshold: 40, l2_entropy_threshold: 0.4, l3_memory_threshold: 300, l3_session_threshold: 4, gcs_low: 2}
strategies:
  deterministic_heuristic: [default, importance_scoring]
  information_theoretic: [mutual_information]
  adaptive_hybrid: [weighted_combination]
strategy_params: {default: {depth: 3}}
logging: {level: INFO}
safety: {error_rate_threshold: 0.3, max_exploration_rate: 0.1}
profiles:
  research: {default_level: adaptive_hybrid, logging: {level: DEBUG}}
  production: {allowed_levels: [deterministic_heuristic], safety: {max_exploration_rate: 0}}
  cheap: {default_level: deterministic_heuristic}
";

fn settings() -> Project {
    let project = Project::empty();
    project.write("settings.yaml", SETTINGS);
    project
}

/// Decides with the settings file and then `changes` laid over the params, once both tiers agree.
#[track_caller]
fn decide(version: &str, profile: &str, changes: Value, state: &Value) -> Value {
    let project = settings();
    let [compiled, interpreted] = [false, true].map(|interpret| {
        let loader = Loader::new(repository(&format!("config/{version}.yaml"))).interpret(interpret);
        let loader = loader.profile(profile).params_file(project.path("settings.yaml")).params(&changes);
        as_json(loader.load().unwrap().decide(state))
    });
    assert_eq!(compiled, interpreted);
    compiled
}

fn state(task: &str, memories: u32, session: u32, entropy: f64) -> Value {
    json!({"task_type": task, "memory_count": memories, "session_length": session, "memory_entropy": entropy})
}

/// A state for which both versions choose L3, if it is allowed.
fn deep() -> Value {
    let mut state = state("reflection_deep", 1000, 21, 0.0);
    state["recent_mrr"] = json!(0.29);
    (state["previous_level"], state["previous_level_success"]) = (json!("L1"), json!(true));
    state
}

#[test]
fn version_1_follows_the_files_thresholds_and_strategies() {
    for (state, level, strategy) in [
        (state("memory_retrieve", 41, 0, 0.4), "L1", "default"),
        (state("memory_store", 40, 0, 0.5), "L1", "importance_scoring"),
        (state("memory_store", 41, 0, 0.5), "L2", "mutual_information"),
        (state("reflection_deep", 300, 4, 0.9), "L2", "mutual_information"),
        (state("reflection_deep", 301, 4, 0.0), "L3", "weighted_combination"),
        (state("reflection_deep", 300, 5, 0.0), "L3", "weighted_combination"),
    ] {
        let decision = decide("math-level-v1", "research", json!({}), &state);
        assert_eq!([&decision["choice"], &decision["outputs"]["strategy"]], [level, strategy], "{state}");
    }
}

#[test]
fn version_2_follows_the_files_thresholds_and_strategies() {
    let fires = |rule: &str, changes: Value, state: Value| {
        decide("math-level", "research", changes, &state)["fired"].as_array().unwrap().contains(&json!(rule))
    };
    let retrieval = |memories, session, entropy| state("memory_retrieve", memories, session, entropy);
    let failing =
        |rate: f64| json!({"task_type": "memory_store", "memory_count": 1, "error_rate_recent": rate});
    for (rule, over, under) in [
        ("small_memory", retrieval(39, 9, 0.0), retrieval(40, 9, 0.0)),
        ("medium_memory", retrieval(299, 9, 0.0), retrieval(300, 9, 0.0)),
        ("medium_session", retrieval(1, 3, 0.0), retrieval(1, 4, 0.0)),
        ("entropy_suits_l2", retrieval(1, 9, 0.5), retrieval(1, 9, 0.4)),
        ("error_recovery", failing(0.31), failing(0.3)),
    ] {
        let triggers = || json!({"level_selection": {"triggers": true}});
        assert!(fires(rule, triggers(), over) && !fires(rule, triggers(), under), "{rule}");
    }
    let outputs = &decide("math-level", "research", json!({}), &retrieval(5, 1, 0.0))["outputs"];
    assert_eq!(
        (&outputs["strategy"], &outputs["strategy_params"]),
        (&json!("default"), &json!({"depth": 3}))
    );
}

#[test]
fn a_level_must_be_allowed_by_the_file_and_by_both_profiles() {
    for version in VERSIONS {
        let choice = |profile, changes| decide(version, profile, changes, &deep())["choice"].clone();
        assert_eq!(choice("research", json!({})), "L3");
        assert_eq!(choice("research", json!({"allowed_levels": ["information_theoretic"]})), "L2");
        assert_eq!(choice("research", json!({"profiles": {"research": {"allowed_levels": ["L1"]}}})), "L1");
        assert_eq!(choice("research", json!({"profile": "production"})), "L1");
        assert_eq!(choice("production", json!({})), "L1");
        assert_eq!(choice("cheap", json!({"profiles": {"cheap": {"allowed_levels": ["L1", "L3"]}}})), "L1");
        assert_eq!(choice("research", json!({"allowed_levels": []})), Value::Null);
    }
}

#[test]
fn the_default_level_serves_when_nothing_else_does() {
    let choice =
        |changes, state: &Value| decide("math-level-v1", "research", changes, state)["choice"].clone();
    let (routine, structured) = (state("memory_store", 5, 1, 0.0), state("graph_update", 5, 1, 0.0));
    assert_eq!(choice(json!({}), &routine), "L1");
    assert_eq!(choice(json!({"default_level": "information_theoretic"}), &routine), "L2");
    assert_eq!(choice(json!({"default_level": "L2", "profile": "cheap"}), &routine), "L1");
    // The profile's default level, L3, takes the place of a level that isn't allowed.
    assert_eq!(choice(json!({"allowed_levels": ["L1", "L3"]}), &structured), "L3");
    assert_eq!(choice(json!({"allowed_levels": ["L2", "L3"]}), &routine), "L3");

    let mut narrow = state("context_select", 500, 15, 1.2);
    narrow["recent_mrr"] = json!(0.25);
    for level in ["L1", "L2"] {
        let decision = decide("math-level", "research", json!({"default_level": level}), &narrow);
        assert_eq!(decision["choice"], level);
        assert_near(&decision["confidence"], 0.7);
    }
    // Error recovery vetoes L3, which leaves L1.
    narrow["error_rate_recent"] = json!(0.5);
    let changes = json!({"default_level": "L3", "rules": {"error_recovery": {"L2": 1.0}}});
    assert_eq!(decide("math-level", "research", changes, &narrow)["choice"], "L1");
}

#[test]
fn a_profile_overrides_thresholds_and_an_empty_section_leaves_the_shipped_ones() {
    let state = state("reflection_deep", 400, 1, 0.0);
    let choice = |changes| decide("math-level-v1", "research", changes, &state)["choice"].clone();
    let raised = json!({"thresholds": {"l3_memory_threshold": 400}});
    assert_eq!(choice(json!({"profiles": {"research": raised}})), "L2");
    assert_eq!(choice(json!({"profiles": {"cheap": raised}})), "L3");
    assert_eq!(choice(json!({"thresholds": null, "profiles": null, "allowed_levels": null})), "L2");
}

#[test]
fn each_template_warns_of_keys_without_meaning_and_refuses_misspelled_ones() {
    for version in VERSIONS {
        let project = settings();
        project.run(&format!("init . --template {version}"), "").succeeded();
        let warnings = project.run("check policy.yaml --params settings.yaml", "").succeeded().err;
        for key in
            ["thresholds.gcs_low", "logging", "safety.max_exploration_rate", "profiles.research.logging"]
        {
            assert_has(&warnings, &format!("warning[deprecated-param]: `params.{key}`"));
        }
        for key in ["thresholds.l", "thresholds`", "default_level", "allowed_levels", "strategies"] {
            assert!(!warnings.contains(&format!("`params.{key}")), "{warnings}");
        }
        for (right, wrong) in
            [("l2_memory_threshold", "l2_memory_treshold"), ("adaptive_hybrid]", "adaptive]")]
        {
            project.write("wrong.yaml", SETTINGS.replace(right, wrong));
            project.run("check policy.yaml --params wrong.yaml", "").failed_with("wrong.yaml:");
        }
    }
}
