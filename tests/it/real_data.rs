//! Checks on data that isn't part of the project. Each is ignored unless its folder is named:
//! `OUTWEIGH_DATA` for real logs, and `OUTWEIGH_CASES` for an independent implementation's answers.

use std::path::PathBuf;

use outweigh::Loader;
use serde_json::{Value, json};

use crate::support::{Project, as_json, assert_near, repository};

/// A file in the folder that a variable names. A test that calls this must be marked as ignored without it.
pub fn outside(variable: &str, file: &str) -> PathBuf {
    PathBuf::from(std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} isn't set"))).join(file)
}

pub fn records(path: &PathBuf) -> Vec<Value> {
    serde_json::Deserializer::from_slice(&std::fs::read(path).unwrap())
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

#[test]
#[cfg_attr(not(all(has_cases, has_data)), ignore = "needs OUTWEIGH_CASES and OUTWEIGH_DATA")]
fn both_versions_match_the_independent_cases_in_both_tiers() {
    let cases = records(&outside("OUTWEIGH_CASES", "math-level.jsonl"));
    let settings = outside("OUTWEIGH_DATA", "controller/settings-v2.yaml");
    let mut compared = 0;
    for (version, key) in [("math-level", "expect"), ("math-level-v1", "expect_v1")] {
        for profile in ["research", "production", "cheap"] {
            let loader = || Loader::new(repository(&format!("config/{version}.yaml"))).profile(profile);
            let loaders =
                [loader(), loader().interpret(true)].into_iter().chain([loader().params_file(&settings)]);
            for policy in loaders.map(|loader| loader.load().unwrap()) {
                for case in cases.iter().filter(|case| case["profile"] == profile) {
                    let (decision, expected) = (as_json(policy.decide(&case["state"])), &case[key]);
                    assert_eq!(
                        [&decision["choice"], &decision["outputs"]["strategy"]],
                        [&expected["choice"], &expected["strategy"]],
                        "{case}"
                    );
                    assert_near(&decision["confidence"], expected["confidence"].as_f64().unwrap());
                    for option in decision["ranking"].as_array().unwrap().iter().filter(|_| key == "expect") {
                        assert_near(
                            &option["score"],
                            expected["scores"][option["id"].as_str().unwrap()].as_f64().unwrap(),
                        );
                    }
                    assert_ne!(decision["reasons"][0], Value::Null, "{case}");
                    compared += 1;
                }
            }
        }
    }
    assert!(compared >= 4 * cases.len() && !cases.is_empty());
}

#[test]
#[cfg_attr(not(all(has_cases, has_data)), ignore = "needs OUTWEIGH_CASES and OUTWEIGH_DATA")]
fn the_controllers_first_settings_file_takes_effect_in_each_of_its_profiles() {
    let settings = outside("OUTWEIGH_DATA", "controller/settings-v1.yaml");
    let cases = records(&outside("OUTWEIGH_CASES", "math-level.jsonl"));
    // The file's thresholds, where they differ from the shipped ones, under the shipped names.
    let equivalents = [
        ("math-level", json!({"level_selection": {"memory_thresholds": {"l2_min": 50, "l3_min": 500}}})),
        ("math-level-v1", json!({"v1": {"l2": {"memories_over": 50}}})),
    ];
    for (version, equivalent) in equivalents {
        for profile in ["research", "production", "cheap"] {
            let loader = || Loader::new(repository(&format!("config/{version}.yaml")));
            let expected = loader().profile(profile).params(&equivalent).load().unwrap();
            let by_flag = loader().profile(profile).params_file(&settings);
            let by_file = loader().params_file(&settings).params(&json!({"profile": profile}));
            for policy in [by_flag, by_file].map(|loader| loader.load().unwrap()) {
                for case in cases.iter().filter(|case| case["profile"] == profile) {
                    let [actual, expected] =
                        [&policy, &expected].map(|it| as_json(it.decide(&case["state"])));
                    for pointer in ["/choice", "/confidence", "/ranking", "/outputs/strategy"] {
                        assert_eq!(
                            actual.pointer(pointer).unwrap(),
                            expected.pointer(pointer).unwrap(),
                            "{case}"
                        );
                    }
                }
            }
        }
    }
}

#[test]
#[cfg_attr(not(has_data), ignore = "needs OUTWEIGH_DATA")]
fn version_1_repeats_a_real_controllers_log() {
    let log = outside("OUTWEIGH_DATA", "controller/decisions.jsonl");
    let decide = |version: &str, profile: &str| {
        let mut command =
            Project::empty().command(&format!("decide --pointer /features --profile {profile}"));
        let output = command
            .current_dir(repository(""))
            .arg(format!("config/{version}.yaml"))
            .arg(&log)
            .output()
            .unwrap();
        assert!(output.status.success());
        serde_json::Deserializer::from_slice(&output.stdout)
            .into_iter()
            .map(Result::unwrap)
            .collect::<Vec<Value>>()
    };
    let (logged, research, production) =
        (records(&log), decide("math-level-v1", "research"), decide("math-level-v1", "production"));
    assert_eq!([logged.len(), research.len(), decide("math-level", "research").len()], [1315; 3]);
    let mut matched = 0;
    for (at, record) in
        logged.iter().enumerate().filter(|(_, it)| !it["explanation"].as_str().unwrap().starts_with("Bandit"))
    {
        let decision = if record["telemetry_tags"]["math.profile"] == "production" {
            &production[at]
        } else {
            &research[at]
        };
        let levels = ["deterministic_heuristic", "information_theoretic", "adaptive_hybrid"];
        let level =
            format!("L{}", 1 + levels.iter().position(|level| record["selected_level"] == *level).unwrap());
        assert_eq!(
            [&decision["choice"], &decision["outputs"]["strategy"]],
            [&level.into(), &record["strategy_id"]],
            "{record}"
        );
        assert_near(&decision["confidence"], record["confidence"].as_f64().unwrap());
        matched += 1;
    }
    assert_eq!(matched, 1233);
}
