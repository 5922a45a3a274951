//! What `explain`, `learned`, `learn` and `evaluate` make of a learner and its log.

use serde_json::json;

use super::{BY_TIER, Caller, assert_replays, explain, leader, learned, learning};
use crate::support::assert_has;

#[test]
fn it_starts_as_written_learns_by_context_and_says_what_it_learned() {
    let project =
        learning("learn: {from: [state.tier, state.count]}", "scorer cheap { -0.01 * option.price }");
    let first = json!(project.load().decide(&json!({})).unwrap());
    assert_eq!(
        first["ranking"].as_array().unwrap().iter().find(|it| it["id"] == "b").unwrap()["score"],
        -0.025
    );
    assert!(Caller::new(&project).play_tiers(600) > 0.8);

    let explanation = explain(&project, json!({"tier": "gold"}));
    let (steps, mut scores) = (explanation["steps"].as_array().unwrap(), [0.0; 3]);
    for step in steps {
        let score = &mut scores[step["option"].as_u64().unwrap() as usize];
        *score += step["value"].as_f64().unwrap() * step["weight"].as_f64().unwrap_or(1.0);
        assert_eq!(step["score"], *score);
    }
    let step = steps.iter().find(|step| step["name"] == "learned" && step["option"] == 0).unwrap();
    assert_eq!((&explanation["choice"], &step["evidence"]["all_outcomes"]), (&json!("b"), &json!(600)));
    assert_eq!(step["evidence"]["mattered"][0][0], "state.tier");
    let text = project
        .run("explain policy.yaml --store s.db --seed 1 --why-not a", r#"{"tier": "gold"}"#)
        .succeeded()
        .out;
    for part in ["Learned from 600 outcomes", "state.tier +0.", "the step `learned` favours b"] {
        assert_has(&text, part);
    }

    let shown = learned(&project);
    let (learner, gain) = (&shown["learners"][0], &shown["gain"]);
    assert_eq!(
        (&learner["inputs"][0]["name"], &learner["ignored"]),
        (&json!("state.tier"), &json!(["state.count"]))
    );
    let gold =
        learner["inputs"][0]["values"].as_array().unwrap().iter().find(|it| it["value"] == "gold").unwrap();
    let b = gold["options"].as_array().unwrap().iter().find(|it| it["id"] == "b").unwrap();
    assert!(
        gold["best"] == "b" && b["low"].as_f64() < Some(0.85) && b["high"].as_f64() > Some(0.85),
        "{gold}"
    );
    // As written, it earns 0.55.
    assert!((0.15..0.35).contains(&gain["value"].as_f64().unwrap()), "{gain}");
    assert_has(project.run("report --store s.db --html r.html", "").succeeded().out, "Reward by state.tier");
    assert_has(project.read("r.html"), "without learning, estimated");
    assert_replays(&project, 600);
}

#[test]
fn it_is_warmed_up_from_another_systems_log_and_reading_that_twice_counts_once() {
    let project = learning(BY_TIER, "");
    let row = |at: usize| {
        let (tier, choice) = (["free", "gold"][at % 2], ["a", "b", "c"][at % 3]);
        format!("{tier},{choice},{}\n", u8::from(choice == ["c", "a"][at % 2]))
    };
    project.write(
        "log.csv",
        format!("state.tier,choice,outcome.value\n{}gold,a,\n", String::from_iter((0..120).map(row))),
    );
    for _ in 0..2 {
        let ran = project.run("learn policy.yaml log.csv --store s.db --out model.json", "").succeeded();
        assert_has(ran.out, "Learned from 120 records");
        assert_has(ran.err, "1 record without a reward");
    }
    assert_eq!(learned(&project)["learners"][0]["outcomes"], 120);
    assert_eq!(
        [leader(&project, json!({"tier": "free"})), leader(&project, json!({"tier": "gold"}))],
        ["c", "a"]
    );

    let rewards_only = r#"{"state": {}, "choice": "b", "reward": 1}"#;
    assert_has(project.run("learn policy.yaml --store s.db", rewards_only).succeeded().out, "1 record");
    project.write("bad.csv", "state.tier,choice,reward\nfree,a,1\nsilver,a,1\n");
    project.run("learn policy.yaml bad.csv --store s.db", "").failed_with("bad.csv:3");
    assert_eq!(learned(&project)["learners"][0]["outcomes"], 121);
}

#[test]
fn logged_probabilities_match_the_frequencies() {
    let project = learning(BY_TIER, "");
    Caller::new(&project).play_tiers(14);
    let decisions =
        project.run("decide policy.yaml --store s.db --seed 1", "{}\n".repeat(3000)).succeeded().lines();
    let mut kinds = 0;
    for id in ["a", "b", "c"] {
        let own = Vec::from_iter(decisions.iter().filter(|it| it["choice"] == id));
        let Some(probability) = own.first().map(|it| it["probability"].as_f64().unwrap()) else { continue };
        let margin = 4.0 * (probability * (1.0 - probability) / 3000.0).sqrt();
        assert!(
            (own.len() as f64 / 3000.0 - probability).abs() < margin,
            "{id}: {} at {probability}",
            own.len()
        );
        kinds += 1;
    }
    assert!(kinds > 1);
}

#[test]
fn evaluate_is_no_surer_of_an_option_than_a_learner_has_tried_it() {
    let project = learning("learn: {}", "scorer cheap { -option.price }");
    let mut caller = Caller::new(&project);
    (0..400).for_each(|_| _ = caller.play(json!({}), |choice| if choice == "a" { 0.9 } else { 0.5 }));
    project.write("other.yaml", learning("", "").read("policy.yaml").replace("rules.rhai", "other.rhai"));
    project.write("other.rhai", r#"rule only { force("b"); }"#);
    let result = project.run("evaluate other.yaml --store s.db --json", "").succeeded().lines().remove(0);
    for estimate in ["ips", "snips", "dr"] {
        let [low, high] = ["low", "high"].map(|end| result[estimate][end].as_f64().unwrap());
        assert!(low < 0.5 && 0.5 < high && high - low > 0.5, "{result}");
    }
}
