//! Outcomes in parts: attempts down the ranking, and amendments.

use outweigh::{Journal, RequestContext};
use serde_json::{Value, json};

use crate::support::{Project, Ran, assert_has};

crate::postgres::also_on_postgres! {
    each_attempt_counts_for_its_own_option,
    an_amendment_replaces_the_reward_and_replay_sees_what_was_known,
}

const OUTCOME: &str =
    "outcome: {properties: {failed: {type: boolean}, cost: {type: number}, rating: {type: integer}}}";
const RULES: &str = r#"
    rule dear when option.id == "c" && state.urgent { veto(); }
    reward worked { if outcome.failed ?? false { -1.0 } else { 1.0 } }
    reward price { -decision.option.price }
    reward rated { outcome.rating ?? 0 }
    alert down when outcome.failed ?? false { because(`${decision.choice} failed`); }
    output past = history.all.map(|it| [it.choice, it.reward]);"#;

fn decide(project: &Project, state: Value) -> Value {
    project.run("decide policy.yaml --store s.db", state.to_string()).succeeded().lines().remove(0)
}

fn record(project: &Project, report: Value) -> Ran {
    project.run("record policy.yaml --store s.db", report.to_string())
}

fn walk(id: &Value, steps: &[(&str, bool)]) -> Value {
    let attempt =
        |(option, failed): &(&str, bool)| json!({"option": option, "outcome": {"failed": failed, "cost": 1}});
    json!({"id": id, "attempts": steps.iter().map(attempt).collect::<Value>()})
}

#[test]
fn each_attempt_counts_for_its_own_option() {
    let project = Project::new(OUTCOME, RULES);
    let report = walk(&decide(&project, json!({}))["id"], &[("a", true), ("b", false)]);
    let recorded = record(&project, report.clone()).succeeded().lines().remove(0);
    assert_eq!((&recorded["reward"], &recorded["terms"]["price"]), (&json!(-3.5), &json!(-3.5)));
    assert_eq!(
        (&recorded["alerts"][0]["reason"], &recorded["alerts"][1]["event"]),
        (&json!("a failed"), &json!("cleared"))
    );
    assert_eq!(record(&project, report).succeeded().lines()[0]["duplicate"], true);
    assert_eq!(decide(&project, json!({}))["outputs"]["past"], json!([["a", -2.0], ["b", -1.5]]));

    project.write("log.jsonl", project.run("log --store s.db", "").succeeded().out);
    assert_eq!(project.run("reward policy.yaml log.jsonl", "").succeeded().lines()[0]["reward"], -3.5);
}

#[test]
fn an_amendment_replaces_the_reward_and_replay_sees_what_was_known() {
    let rules =
        format!("{RULES} rule liked when (history.all.first()?.reward ?? 0.0) > 1.0 {{ force(\"b\"); }}");
    let project = Project::new(OUTCOME, &rules);
    let id = decide(&project, json!({}))["id"].take();
    let amendment = json!({"id": id, "amend": true, "outcome": {"rating": 5}});
    assert_has(record(&project, amendment.clone()).out, "has no outcome to amend yet");
    record(&project, json!({"id": id, "outcome": {"failed": false}})).succeeded();
    assert_eq!(decide(&project, json!({}))["choice"], "a");
    assert_eq!(record(&project, amendment.clone()).succeeded().lines()[0]["reward"], 5.0);
    assert_eq!(record(&project, amendment).succeeded().lines()[0]["duplicate"], true);
    assert_eq!(decide(&project, json!({}))["outputs"]["past"], json!([["a", 5.0], ["a", null]]));

    assert_has(
        record(&project, json!({"id": id, "outcome": {"rating": 1}})).out,
        "already has a different outcome",
    );
    assert_has(
        record(&project, json!({"id": id, "amend": true, "outcome": {"rating": "good"}})).out,
        "`rating`",
    );
    let log = project.run("log --store s.db", "").succeeded().lines();
    assert_eq!(
        (&log[0]["outcome"], &log[2]["choice"]),
        (&json!({"failed": false, "rating": 5}), &json!("b"))
    );
    assert_has(project.run("replay policy.yaml --store s.db", "").succeeded().out, "3 records: 0 changed");
}

#[test]
fn a_report_with_a_bad_attempt_is_refused_whole() {
    let project = Project::new(OUTCOME, RULES);
    let id = &decide(&project, json!({"urgent": true}))["id"];
    for (report, cause) in [
        (walk(id, &[("a", true), ("c", false)]), "wasn't an eligible option"),
        (walk(id, &[("a", true), ("z", false)]), "wasn't an eligible option"),
        (
            json!({"id": id, "used": "b", "attempts": [{"option": "a", "outcome": {}}]}),
            "`used` isn't the option",
        ),
        (walk(id, &[]), "from 1 to 100 attempts"),
        (json!({"id": id, "attempts": [{"option": "a", "outcome": {"failed": 1}}]}), "`failed`"),
        (json!({"id": id, "attempts": [{"option": "a"}]}), "missing field `outcome`"),
    ] {
        assert_has(record(&project, report).out, cause);
    }
    assert!(project.run("log --store s.db", "").succeeded().lines()[0]["outcome"].is_null());
}

#[test]
fn an_attempt_may_lie_beyond_the_top_of_the_ranking() {
    let policy = Project::new(&format!("{OUTCOME}\ntop: 1"), RULES).load();
    let mut journal = Journal::in_memory(&policy).unwrap();
    let id = journal.decide(&json!({}), &RequestContext::default()).unwrap().id.unwrap();
    assert!(journal.record_attempts(&id, [("z", json!({}))]).is_err());
    let recorded = journal.record_attempts(&id, [("a", json!({"failed": true})), ("c", json!({}))]).unwrap();
    assert_eq!(recorded.attempts.iter().map(|it| it.reward).collect::<Vec<_>>(), [Some(-2.0), Some(-3.0)]);
}

#[test]
fn the_server_takes_attempts_and_counts_an_amended_outcome_once() {
    let project = Project::new(OUTCOME, RULES);
    let served = project.serve("--store s.db");
    let id = served.post("decide", json!({"state": {}}))["id"].take();
    served
        .post_with("outcomes", &[], json!({"id": id, "atempts": []}))
        .refused(400, "unknown field `atempts`");
    served.post("outcomes", walk(&id, &[("a", true), ("b", false)]));
    assert_eq!(
        served.post("outcomes", json!({"id": id, "amend": true, "outcome": {"rating": 4}}))["reward"],
        0.5
    );
    let metrics = served.get("/metrics").text;
    assert_has(&metrics, r#"outweigh_outcomes_total{policy="test"} 1"#);
    assert_has(&metrics, r#"outweigh_reward{policy="test"} 0.5"#);
}

#[test]
fn the_report_and_the_comparison_blame_the_option_that_failed() {
    let project = Project::new(OUTCOME, RULES);
    let mut lines = [
        &[("a", false)][..],
        &[("a", true), ("b", false)],
        &[("a", true), ("b", true), ("c", true)],
    ]
    .map(|steps| json!({"choice": "a", "state": {}, "attempts": walk(&Value::Null, steps)["attempts"]}))
    .to_vec();
    lines.push(json!({"choice": "a", "state": {}, "used": "c", "outcome": {"cost": 1}}));
    project.write("log.jsonl", lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    let report = project.run("report policy.yaml log.jsonl --json", "").succeeded().lines().remove(0);
    let attempts = &report["attempts"];
    assert_eq!((&attempts["first_failed"], &attempts["saved"]), (&json!(3), &json!(2)));
    assert_eq!(
        ["a", "b", "c"].map(|id| attempts["options"][id]["failure_rate"].as_f64()),
        [0.75, 0.5, 0.5].map(Some)
    );
    assert_eq!(report["options"]["b"]["reward"], -2.5);
    assert_has(
        project.run("report policy.yaml log.jsonl", "").succeeded().out,
        "a fallback saved 2 of the 3 requests",
    );
    let compared = project.run("compare log.jsonl log.jsonl", "").succeeded().out;
    assert_has(compared.lines().find(|line| line.contains("cost")).unwrap(), "1.75");
}
