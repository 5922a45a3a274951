//! `reward`, `replay`, `compare` and `report` on logs.

use serde_json::{Value, json};

use crate::journal::OUTCOME;
use crate::real_data::{outside, records};
use crate::support::{Project, assert_has, assert_near};

fn lines(all: impl IntoIterator<Item = Value>) -> String {
    all.into_iter().map(|line| format!("{line}\n")).collect()
}

#[test]
#[cfg_attr(not(has_cases), ignore = "needs OUTWEIGH_CASES")]
fn rewards_match_the_independent_cases_in_both_versions_and_tiers() {
    let path = outside("OUTWEIGH_CASES", "math-level-reward.jsonl");
    let (project, cases) = (Project::empty(), records(&path));
    project.run("init . --template math-level", "").succeeded();
    for call in ["policy.yaml", "policy.yaml --interpret", "math-level-v1.yaml"] {
        let rewards =
            project.run(&format!("reward {call}"), std::fs::read(&path).unwrap()).succeeded().lines();
        assert!(rewards.len() == cases.len() && !cases.is_empty());
        rewards
            .iter()
            .zip(&cases)
            .for_each(|(worth, case)| assert_near(&worth["reward"], case["reward"].as_f64().unwrap()));
    }
}

#[test]
fn reward_needs_only_the_keys_that_it_uses() {
    let project = Project::new(OUTCOME, "reward n { outcome.n + (history.session.first()?.reward ?? 0) }");
    let log = [
        json!({"choice": "a", "outcome": {"n": 2}, "session": 7, "id": [], "x": 1}),
        json!({"choice": "a"}),
        json!({"choice": "z", "outcome": {"n": 1}}),
        json!({"choice": "b", "outcome": {"n": 1}, "session": 7}),
    ];
    let ran = project.run("reward policy.yaml", lines(log)).failed_with("`z` is no option of this policy");
    assert_eq!(
        ran.lines().iter().map(|it| it["reward"].clone()).collect::<Value>(),
        json!([2.0, null, null, 3.0])
    );
}

#[test]
fn replay_groups_changes_by_the_rule_responsible() {
    let rules = "scorer s { -option.price } rule many when state.count > params.many { add(\"b\", 5); }
        rule dear when state.cost > params.dear { veto(\"a\"); add(\"c\", 2); }";
    let project = Project::new("params: {many: 5, dear: 9.0}", rules);
    project.store(
        "",
        &lines(
            [(1, 0), (4, 0), (5, 0), (6, 0), (1, 2)]
                .map(|(count, cost)| json!({"count": count, "cost": cost})),
        ),
    );
    let replay = |flags: &str| {
        let ran = project.run(&format!("replay policy.yaml --store s.db --json {flags}"), "");
        let groups = ran.lines()[0]["groups"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["from"], it["to"], it["rule"], it["count"]]))
            .collect::<Value>();
        (ran.code, ran.lines()[0]["changed"].clone(), groups)
    };
    assert_eq!(replay(""), (Some(0), json!(0), json!([])));
    assert_eq!(
        replay("--set params.many=3 --set params.dear=1"),
        (Some(1), json!(3), json!([["a", "b", "many", 2], ["a", "c", "dear", 1]]))
    );
    assert_eq!(replay("--set params.many=9 --allow 1"), (Some(0), json!(1), json!([["b", "a", "many", 1]])));
    project.write("other.yaml", "{format: 1, name: other, state: {}, options: [c]}");
    assert_has(project.run("replay other.yaml --store s.db", "").out, "5 records: 5 changed");
    let foreign = project.run(
        "replay policy.yaml",
        "{\"state\": {}, \"choice\": \"a\"} {\"state\": {\"count\": \"x\"}, \"choice\": \"a\"}",
    );
    assert_has(foreign.out, "2 records: 0 changed, 0 unreplayable, 1 failed");
}

#[test]
fn compare_gives_what_scipys_ttest_ind_does() {
    let project = Project::empty();
    let log = |rewards: &[f64]| {
        lines(rewards.iter().enumerate().map(
            |(at, it)| json!({"choice": if at < 3 { "x" } else { "y" }, "reward": it, "terms": {"t": it}}),
        ))
    };
    project
        .write("a.jsonl", log(&[0.1, 0.5, 0.4, 0.9, 0.3]))
        .write("b.jsonl", log(&[0.7, 1.4, 0.2, 1.9, 1.1, 0.8, 1.6]));
    let compared = project.run("compare a.jsonl b.jsonl --json", "").succeeded().lines().remove(0);
    for (key, expected) in [
        ("difference", 0.66),
        ("p_value", 0.029642986715018044),
        ("low", 0.08096957858635478),
        ("high", 1.239030421413645),
    ] {
        assert_near(&compared["reward"][key], expected);
        assert_near(&compared["terms"]["t"][key], expected);
    }
    assert_near(&compared["churn"]["difference"], 1.0 / 6.0 - 0.25);
    assert_near(&compared["options"]["y"]["reward"]["difference"], 1.35 - 0.6);
    project
        .write("c.csv", "choice;reward\nx;half")
        .run("compare a.jsonl c.csv", "")
        .failed_with("`reward` must be a number");
    project
        .write("c.csv", "id,session\nx,1")
        .run("report c.csv", "")
        .failed_with("neither a `choice` nor a `reward`");
    assert_has(
        project.write("b.jsonl", "").run("compare a.jsonl b.jsonl", "").succeeded().out,
        "too few rewards",
    );
}

#[test]
fn a_report_judges_the_policys_targets_and_keeps_text_as_text() {
    let targets = "targets:
  - {name: good, figure: {mean: reward}, over: 1}
  - {name: rare, figure: share, option: b, under: 0.1}
  - {name: sure, figure: {correlation: [confidence, outcome.n]}, over: 0.99}
  - {name: unknown, figure: {mean: outcome.none}, over: 0}";
    let project = Project::new(&format!("{OUTCOME}\n{targets}"), "reward n { outcome.n }");
    let line = |n: u32| {
        let (choice, text) = if n.is_multiple_of(4) { ("b", "<script>") } else { ("a", "plain") };
        json!({"state": {"text": text}, "choice": choice, "confidence": f64::from(n) / 400.0, "outcome": {"n": n}})
    };
    project.write("log.jsonl", lines((0..400).map(line)));
    let report =
        project.run("report policy.yaml log.jsonl --json --html r.html", "").succeeded().lines().remove(0);
    assert_eq!(
        report["targets"].as_array().unwrap().iter().map(|it| it["met"].clone()).collect::<Value>(),
        json!([true, false, true, null])
    );
    assert_near(&report["reward"], 199.5);
    assert_near(&report["options"]["b"]["reward"], 198.0);
    assert_eq!(
        (&report["transitions"]["b"], &report["by"]["/text"]["plain"]),
        (&json!({"a": 100}), &json!({"a": 300}))
    );
    assert_eq!(
        report["timeline"].as_array().unwrap().iter().map(|it| it["count"].as_u64().unwrap()).sum::<u64>(),
        400
    );
    let page = project.read("r.html");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("http"));
    project.run("report log.jsonl --by txt", "").failed_with("did you mean `/text`?");
    assert_has(project.run("report policy.yaml --html r.html", "").succeeded().out, "0 decisions");
}
