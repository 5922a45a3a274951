//! How the learner lives with the journal: outcomes, replicas, reloads, freezing, masks, replay and rollback.

use serde_json::{Value, json};

use super::{BY_TIER, Caller, assert_replays, explain, late_mean, leader, learned, learning};
use crate::support::assert_has;

crate::postgres::also_on_postgres! {
    replicas_learn_from_each_other_and_agree_with_a_process_that_has_just_started,
    it_can_be_frozen_exported_and_reset,
}

#[test]
fn a_half_life_in_outcomes_or_in_time_forgets() {
    for (half_life, least, most) in [("null", 400, 400), ("10", 80, 120), ("10s", 80, 120)] {
        let project = learning(&format!("learn: {{half_life: {half_life}}}"), "");
        Caller::new(&project).play_tiers(400);
        let outcomes = learned(&project)["learners"][0]["outcomes"].as_u64().unwrap();
        assert!((least..=most).contains(&outcomes), "{half_life}: {outcomes}");
    }
}

#[test]
fn late_outcomes_attempts_and_amendments_each_count_once_for_the_option_that_ran() {
    let project = learning("learn: {}", r#"rule first { force("a"); }"#);
    let mut caller = Caller::new(&project);
    let ids = Vec::from_iter(
        (0..150).map(|_| caller.decide_in(None, &json!({}))["id"].as_str().unwrap().to_owned()),
    );
    let attempts = || [("a", json!({"value": 0.4})), ("b", json!({"value": 0.9}))];
    for id in ids[..100].iter().rev().chain(&ids[..10]) {
        caller.journal.record_attempts(id, attempts()).unwrap();
    }
    let believed = |id: &str| {
        let options = learned(&project)["learners"][0]["options"].as_array().unwrap().clone();
        let option = options.iter().find(|it| it["id"] == id).unwrap();
        (option["outcomes"].as_u64().unwrap(), (10.0 * option["reward"].as_f64().unwrap()).round())
    };
    assert_eq!([believed("a"), believed("b")], [(100, 4.0), (100, 9.0)]);
    ids[..100].iter().for_each(|id| _ = caller.journal.amend(id, &json!({"value": 0.1})).unwrap());
    project.run("learned policy.yaml --store s.db --unfreeze", "").succeeded();
    assert_eq!([believed("a"), believed("b")], [(100, 4.0), (100, 1.0)]);
}

#[test]
fn a_new_option_starts_from_those_like_it_and_inputs_come_and_go() {
    let options = |more: &str| {
        format!("options: {{a: {{kind: x}}, b: {{kind: x}}, c: {{kind: z}}, d: {{kind: z}}{more}}}")
    };
    let project = learning(&format!("{BY_TIER}\n{}", options("")), "");
    let mut caller = Caller::new(&project);
    for round in 0..600 {
        let (tier, best) = [("free", "ab"), ("gold", "cd")][round % 2];
        caller.play(json!({"tier": tier}), |choice| if best.contains(choice) { 0.9 } else { 0.1 });
    }
    let changed =
        format!("learn: {{from: [state.urgent, state.tier]}}\n{}", options(", e: {kind: z}, f: {kind: x}"));
    project.write("policy.yaml", learning(&changed.replace("a: {kind: x}, ", ""), "").read("policy.yaml"));
    for (tier, better, worse) in [("free", "f", "e"), ("gold", "e", "f")] {
        let ranking = explain(&project, json!({"tier": tier}))["ranking"].as_array().unwrap().clone();
        let score = |id: &str| ranking.iter().find(|it| it["id"] == id).unwrap()["score"].as_f64().unwrap();
        assert!(score(better) > score(worse) + 0.3, "{ranking:?}");
    }
    assert_eq!(leader(&project, json!({"tier": "gold"})).replace(['c', 'd', 'e'], "z"), "z");
}

#[test]
fn replicas_learn_from_each_other_and_agree_with_a_process_that_has_just_started() {
    let project = learning(&format!("{BY_TIER}\njournal: {{keep_days: 0.001}}"), "");
    let (mut first, mut second) = (Caller::new(&project), Caller::new(&project));
    first.play_tiers(250);
    assert!(second.play_tiers(41) > 0.78);
    let scores = |decision: Value| {
        let mut ranking = decision["ranking"].as_array().unwrap().clone();
        ranking.sort_by_key(|it| it["id"].to_string());
        ranking
    };
    let (state, mut third) = (json!({"tier": "gold"}), Caller::new(&project));
    let all = [&mut first, &mut second, &mut third].map(|caller| scores(caller.decide_in(None, &state)));
    assert!(all[0] == all[1] && all[1] == all[2], "{all:?}");
    assert!(project.run("log --store s.db", "").lines().len() < 200, "retention kept every decision");
    assert_eq!(learned(&project)["learners"][0]["outcomes"], 291);
}

#[test]
fn it_can_be_frozen_exported_and_reset() {
    let project = learning(&format!("{BY_TIER}\nprofiles: {{fixed: {{learn: {{model: model.json}}}}}}"), "");
    let (mut caller, gold) = (Caller::new(&project), json!({"tier": "gold"}));
    let run = |flags: &str| project.run(&format!("learned policy.yaml --store s.db {flags}"), "");
    caller.decide_in(None, &gold);
    run("--export model.json").failed_with("nothing has been learned yet");
    caller.play_tiers(200);
    run("--freeze").succeeded();
    let frozen = caller.decide_in(None, &gold);
    assert_eq!((&frozen["choice"], &frozen["probability"]), (&json!("b"), &json!(1.0)));
    (0..200).for_each(|_| _ = caller.play(gold.clone(), |_| 0.0));
    assert_eq!(caller.decide_in(None, &gold)["ranking"], frozen["ranking"]);

    let warmed = project.run("learn policy.yaml --store s.db --journal", "").succeeded();
    assert_has(warmed.err, "frozen");
    assert_eq!(caller.decide_in(None, &gold)["ranking"], frozen["ranking"]);

    run("--export rules.rhai").failed_with("isn't a model");
    run("--export model.json").succeeded();
    let stateless =
        project.run("decide policy.yaml --profile fixed", gold.to_string()).succeeded().lines().remove(0);
    assert_eq!((&stateless["ranking"], &stateless["id"]), (&frozen["ranking"], &Value::Null));

    run("--unfreeze").succeeded();
    assert_ne!(leader(&project, gold.clone()), "b");
    run("--reset").succeeded();
    assert_eq!(caller.decide_in(None, &gold)["ranking"][0]["score"], 0.0);
    assert_replays(&project, 405);
    assert_has(
        project.run("learn policy.yaml --store s.db --journal", "").succeeded().out,
        "Learned from 400 records",
    );
}

#[test]
fn one_outcome_teaches_a_policy_and_the_one_inside_it() {
    let project = learning("options: {a: {policy: inner.yaml}, b: {policy: inner.yaml}}\nlearn: {}", "");
    project.write(
        "inner.yaml",
        "{format: 2, name: inner, state: {type: object}, options: [x, y], learn: {from: [state.tier]}}",
    );
    let (mut caller, mut rewards) = (Caller::new(&project), Vec::new());
    for round in 0..400 {
        let (tier, best) = [("free", "x"), ("gold", "y")][round % 2];
        let decision = caller.decide_in(None, &json!({"tier": tier}));
        rewards.push(
            0.4 * f64::from(decision["choice"] == "b") + 0.6 * f64::from(decision["then"]["choice"] == best),
        );
        caller.record(&decision, rewards[round]);
    }
    assert!(late_mean(rewards) > 0.95);
    assert_replays(&project, 400);
    let before = learned(&project)["learners"].clone();
    assert_eq!(before[0]["outcomes"], 400);
    assert_eq!(
        (&before[2]["within"], &before[2]["inputs"][0]["name"]),
        (&json!(["b"]), &json!("state.tier"))
    );
    assert_has(
        project.run("explain policy.yaml --store s.db --seed 1", r#"{"tier": "gold"}"#).succeeded().out,
        "  Learned from",
    );
    project.run("learned policy.yaml --store s.db --export m.json", "").failed_with("--within 'b'");
    project.run("learned policy.yaml --store s.db --reset", "").succeeded();
    project.run("learn policy.yaml --store s.db --journal", "").succeeded();
    assert_eq!(learned(&project)["learners"][2]["outcomes"], before[2]["outcomes"]);
}

#[test]
fn a_large_catalogue_keeps_the_journal_small_and_replays_exactly() {
    let options = Vec::from_iter((0..400).map(|at| format!("m{at}: {{size: {}}}", at % 10)));
    let settings = format!("top: 2\nlearn: {{}}\noptions: {{{}}}", options.join(", "));
    let project = learning(&settings, "scorer s { 0.001 * option.size } output margin = ranking.margin;");
    let mut caller = Caller::new(&project);
    (0..60).for_each(|_| _ = caller.play(json!({}), |choice| f64::from(choice.ends_with(['8', '9']))));
    let line = project.run("log --store s.db", "").lines().pop().unwrap();
    assert!(line["learned"]["options"].as_array().unwrap().len() <= 68);
    let again = project
        .run(&format!("explain --store s.db --json --id {}", line["id"].as_str().unwrap()), "")
        .succeeded();
    ["choice", "probability", "ranking", "outputs"]
        .iter()
        .for_each(|key| assert_eq!(again.lines()[0][key], line[key]));
    assert_replays(&project, 60);

    project.write("policy.yaml", project.read("policy.yaml") + "explore: {softmax: 0.5}");
    let drawn = Caller::new(&project).decide_in(None, &json!({}));
    let again =
        project.run(&format!("explain --store s.db --json --id {}", drawn["id"].as_str().unwrap()), "");
    assert_eq!(again.succeeded().lines()[0]["probability"], drawn["probability"]);
}

#[test]
fn nothing_masked_reaches_the_store_through_the_learner() {
    let settings =
        "journal: {mask: [/text, /cost]}\nlearn: {from: [features.word, features.amount, features.words]}";
    let rules = "feature word = state.text; feature amount = state.cost; feature words = [state.text];";
    let project = learning(settings, rules);
    let mut caller = Caller::new(&project);
    for round in 0..200 {
        let (text, best) = [("hush-one", "b"), ("hush-two", "c")][round % 2];
        caller.play(json!({"text": text, "cost": 7654.321}), |choice| f64::from(choice == best));
    }
    assert_eq!(leader(&project, json!({"text": "hush-two"})), "c");
    drop(caller);
    let stored = String::from_utf8_lossy(&std::fs::read(project.path("s.db")).unwrap()).into_owned();
    assert!(stored.contains("features.word") && !stored.contains("hush") && !stored.contains("7654.3"));
}

#[test]
fn a_baseline_and_a_test_case_do_not_use_it() {
    let rules = "scorer s { -0.01 * option.price } alert bad when outcome.value < 0.0 { rollback(); }";
    let project = learning(&format!("{BY_TIER}\nrollback: {{to: base.yaml}}\ntests: [tests.yaml]"), rules);
    project.write("base.yaml", learning(BY_TIER, "").read("policy.yaml").replace("rules.rhai", "base.rhai"));
    project.write("base.rhai", "scorer s { -0.01 * option.price }");
    let case = |seed| format!("- {{name: case {seed}, seed: {seed}, state: {{}}, expect: {{choice: a}}}}\n");
    project.write("tests.yaml", String::from_iter((0..400).map(case)));
    project.run("test policy.yaml", "").succeeded();

    let (mut caller, gold) = (Caller::new(&project), json!({"tier": "gold"}));
    caller.play_tiers(500);
    let last = caller.decide_in(None, &gold);
    assert_eq!(last["choice"], "b");
    caller.record(&last, -1.0);
    let after = caller.decide_in(None, &gold);
    assert_eq!(json!([after["rolled_back"], after["choice"], after["probability"]]), json!([true, "a", 1.0]));
}
