//! History, outcomes, alerts and rollback.

use outweigh::{Journal, Policy, RequestContext};
use serde_json::{Value, json};

use crate::library::Listener;
use crate::support::{Project, Ran, assert_has, repository};

#[path = "../../examples/rollback.rs"]
#[expect(dead_code, reason = "only the simulation is wanted, not its `main`")]
mod example;

pub const OUTCOME: &str =
    "outcome: {properties: {n: {type: number}, late: {type: boolean, default: false}}, required: [n]}";

impl Project {
    /// Decides into the store `s.db`.
    pub fn store(&self, flags: &str, states: &str) -> Vec<Value> {
        self.run(&format!("decide policy.yaml --store s.db {flags}"), states).succeeded().lines()
    }

    pub fn record(&self, decision: &Value, outcome: Value) -> Ran {
        self.run(
            "record policy.yaml --store s.db",
            json!({"id": decision["id"], "outcome": outcome}).to_string(),
        )
    }

    pub fn log(&self) -> Vec<Value> {
        self.run("log --store s.db", "").succeeded().lines()
    }
}

crate::postgres::also_on_postgres! {
    the_log_keeps_each_decision_with_its_outcome,
    history_has_its_views_and_bounds_in_a_file_and_in_memory,
    two_journals_on_one_file_see_each_others_decisions,
    outcomes_may_come_late_out_of_order_or_twice,
    the_reward_and_the_history_follow_the_option_that_was_used,
    an_alert_is_raised_once_and_cleared_once_by_session_if_it_reads_one,
    a_rollback_outlasts_the_process_and_empties_the_window,
    an_operator_is_told_of_a_rollback_and_can_end_it,
    a_past_decision_is_explained_under_the_policy_and_history_that_made_it,
    a_masked_field_reaches_the_caller_and_nothing_that_is_stored,
    the_journal_keeps_only_the_parts_and_the_time_that_it_is_told_to,
    the_simulated_workload_rolls_back_once_resumes_once_and_replays_unchanged,
}

#[test]
fn the_log_keeps_each_decision_with_its_outcome() {
    let project = Project::new(
        OUTCOME,
        "reward gain { outcome.n } reward price { -decision.option.price } measure late = outcome.late;",
    );
    let decision = project.store("--session one --time 50 --seed 9", "{\n\"count\": 7\n}").remove(0);
    let recorded = project.record(&decision, json!({"n": 3})).succeeded().lines().remove(0);
    assert_eq!(
        (&recorded["reward"], &recorded["terms"]),
        (&json!(2.0), &json!({"gain": 3.0, "price": -1.0}))
    );
    let line = project.log().remove(0);
    let own = json!({"session": "one", "time": 50.0, "seed": 9, "probability": 1.0, "state": {"count": 7}, "outcome": {"n": 3},
        "reward": 2.0, "measures": {"late": false}});
    for (key, value) in decision.as_object().unwrap().iter().chain(own.as_object().unwrap()) {
        assert_eq!(line[key], *value, "{key}");
    }
    let changed = project.store("--set select=first", "{}").remove(0);
    assert!(
        changed["policy"] != decision["policy"] && project.store("", "{}")[0]["policy"] == decision["policy"]
    );
}

#[test]
fn history_has_its_views_and_bounds_in_a_file_and_in_memory() {
    let rules = "fn counts(view) { view.map(|it| it.state.count) }
        output seen = [counts(history.session), counts(history.all), counts(history.tier), history.all.map(|it| it.outcome?.n)];";
    let project =
        Project::new(&format!("{OUTCOME}\nhistory: {{session: 2, all: 3, by: {{tier: /tier}}}}"), rules);
    let steps = [("x", "gold"), ("y", "gold"), ("x", "free"), ("x", "gold"), ("x", "free")];
    let expected = json!([[2, 3], [1, 2, 3], [2], [null, 5.0, null]]);
    let state = |count: usize| json!({"count": count, "tier": steps[count].1});

    let decide = |count: usize| {
        project.store(&format!("--session {}", steps[count].0), &state(count).to_string()).remove(0)
    };
    let decisions: Vec<Value> = (0..4).map(decide).collect();
    project.record(&decisions[2], json!({"n": 5})).succeeded();
    assert_eq!(decide(4)["outputs"]["seen"], expected);

    for policy in project.tiers() {
        let mut journal = Journal::in_memory(&policy).unwrap();
        let ids: Vec<_> = (0..4)
            .map(|count| journal.decide(&state(count), &RequestContext::session(steps[count].0)).unwrap().id)
            .collect();
        journal.record(ids[2].as_deref().unwrap(), &json!({"n": 5}), None).unwrap();
        assert_eq!(
            journal
                .decide(&state(4), &RequestContext::session("x"))
                .unwrap()
                .decision
                .output("seen")
                .unwrap(),
            expected
        );
    }
    assert_eq!(project.decide(json!({}))["outputs"]["seen"], json!([[], [], [], []]));
}

#[test]
fn two_journals_on_one_file_see_each_others_decisions() {
    let project = Project::new("", "output seen = history.session.len();");
    let mut journals = [0, 1].map(|_| Journal::open(&project.load(), project.path("s.db")).unwrap());
    for turn in 0..6 {
        let decided = journals[turn / 2 % 2].decide(&json!({}), &RequestContext::session("s")).unwrap();
        assert_eq!(decided.decision.output("seen"), Some(json!(turn)));
    }
}

#[test]
fn outcomes_may_come_late_out_of_order_or_twice() {
    let project = Project::new(
        &format!("{OUTCOME}\nhistory: {{session: 2}}"),
        "reward upto { history.session.map(|it| it.state.count).sum() }",
    );
    let decisions =
        project.store("--session s", "{\"count\": 1} {\"count\": 10} {\"count\": 100} {\"count\": 1000}");
    let report =
        |at: usize, n: Value| format!("{}\n", json!({"id": decisions[at]["id"], "outcome": {"n": n}}));
    let reports =
        [report(3, json!(1)), report(1, json!(1)), report(1, json!(1.0)), report(0, json!(1))].concat();
    let recorded = project.run("record policy.yaml --store s.db", reports).succeeded().lines();
    assert_eq!(
        recorded.iter().map(|it| it["reward"].clone()).collect::<Value>(),
        json!([1100.0, 11.0, 11.0, 1.0])
    );
    assert_eq!(recorded[2]["duplicate"], true);

    let before = project.log();
    project.record(&decisions[1], json!({"n": 2})).failed_with("already has a different outcome");
    project.record(&decisions[2], json!({"n": "x"})).failed_with("`n` must be a number");
    project.record(&json!({"id": "nope-1"}), json!({"n": 1})).failed_with("no decision with the id `nope-1`");
    assert_eq!(project.log(), before);
}

#[test]
fn the_reward_and_the_history_follow_the_option_that_was_used() {
    let project = Project::new(
        OUTCOME,
        "rule r { veto(\"c\"); } reward price { decision.option.price } output last = history.all.last()?.choice;",
    );
    let id = project.store("", "{}").remove(0)["id"].clone();
    let record = |used: &str| {
        project.run(
            "record policy.yaml --store s.db",
            json!({"id": id, "outcome": {"n": 1}, "used": used}).to_string(),
        )
    };
    record("c").failed_with("wasn't an eligible option");
    assert_eq!(record("b").succeeded().lines()[0]["reward"], 2.5);
    assert_eq!(project.store("", "{}")[0]["outputs"]["last"], "b");
    assert_eq!(project.run("reward policy.yaml --store s.db", "").succeeded().lines()[0]["reward"], 2.5);
}

#[test]
fn an_alert_is_raised_once_and_cleared_once_by_session_if_it_reads_one() {
    let rules =
        "alert low when outcome.n < 0 { severity(\"high\"); because(`n is ${outcome.n}`); advise(\"look\"); }
        alert own when history.session.last()?.outcome?.n == -1 { }";
    let (project, listener) = (Project::new(OUTCOME, rules), Listener::default());
    let mut journal = Journal::open(&project.load(), project.path("s.db")).unwrap();
    let mut events = |session: &str, n: i32| {
        let id = journal.decide(&json!({}), &RequestContext::session(session)).unwrap().id.unwrap();
        let recorded = tracing::subscriber::with_default(listener.clone(), || {
            journal.record(&id, &json!({"n": n}), None).unwrap()
        });
        recorded
            .alerts
            .iter()
            .map(|it| format!("{} {} {}", it.event, it.name, it.session.as_deref().unwrap_or("-")))
            .collect::<Vec<_>>()
    };
    assert_eq!(events("x", -1), ["raised low -", "raised own x"]);
    assert_eq!(events("x", -1), [""; 0]);
    assert_eq!(events("y", -1), ["raised own y"]);
    assert_eq!(events("y", 1), ["cleared low -", "cleared own y"]);
    assert_has(
        listener.0.lock().unwrap().join("\n"),
        "severity: \"high\", reason: \"n is -1.0\", advice: \"look\"",
    );
}

#[test]
fn a_rollback_outlasts_the_process_and_empties_the_window() {
    let rules = "alert bad when outcome.n < 0 { rollback(); } alert good when rolled_back && history.all.len() >= 2 { resume(); }";
    let project = Project::new(&format!("{OUTCOME}\nrollback: {{to: old/base.yaml}}"), rules);
    project.write("old/base.yaml", "{format: 1, name: base, state: {}, options: [c]}");
    let step = |n: i32| {
        let decision = project.store("", "{}").remove(0);
        project.record(&decision, json!({"n": n})).succeeded();
        format!("{} {}", decision["choice"].as_str().unwrap(), decision["rolled_back"] == true)
    };
    assert_eq!([1, -1, 1, 1, 1].map(step), ["a false", "a false", "c true", "c true", "a false"]);
    let log = project.log();
    assert_eq!(log[1]["alerts"][1]["event"], "rollback");
    assert_has(project.run("replay policy.yaml --store s.db", "").succeeded().out, "5 records: 0 changed");
    let id = log[2]["id"].as_str().unwrap();
    assert_has(
        project.run(&format!("explain --store s.db --id {id}"), "").succeeded().out,
        "its baseline decided.\nChose c",
    );
}

#[test]
fn an_operator_is_told_of_a_rollback_and_can_end_it() {
    let rules = "alert bad when outcome.n < 0 { rollback(); } output seen = history.all.len();";
    let project = Project::new(&format!("{OUTCOME}\nrollback: {{to: base.yaml}}"), rules);
    project.write("base.yaml", "{format: 1, name: base, state: {}, options: [c]}");
    project.record(&project.store("", "{}")[0], json!({"n": -1})).succeeded();
    let server = project.serve("--store s.db");
    assert_has(server.log.lock().unwrap().clone(), "it is rolled back");
    assert_eq!(server.post("decide", json!({"state": {}}))["choice"], "c");

    let resume = || project.run("resume policy.yaml --store s.db", "").succeeded().out;
    assert_has(resume(), "decides again");
    assert_has(resume(), "isn't rolled back");
    let decision = server.post("decide", json!({"state": {}}));
    assert_eq!((&decision["choice"], &decision["outputs"]["seen"]), (&json!("a"), &json!(0)));
    assert_has(project.run("replay policy.yaml --store s.db", "").succeeded().out, "3 records: 0 changed");
}

#[test]
fn a_past_decision_is_explained_under_the_policy_and_history_that_made_it() {
    let project = Project::new(
        &format!("{OUTCOME}\nparams: {{n: 5}}"),
        "rule r when history.session.count(|it| it.outcome == ()) == params.n { force(\"b\"); }",
    );
    let decisions = project.store("--session s --set params.n=1", "{} {} {}");
    project.record(&decisions[0], json!({"n": 1})).succeeded();
    project.write("rules.rhai", "broken");
    let id = decisions[1]["id"].as_str().unwrap();
    let explained =
        project.run(&format!("explain --store s.db --id {id} --json"), "").succeeded().lines().remove(0);
    assert_eq!((&explained["choice"], &explained["forced_by"]), (&json!("b"), &json!("r")));
}

#[test]
fn a_masked_field_reaches_the_caller_and_nothing_that_is_stored() {
    let rules = "feature who = state.user?.name ?? \"\"; rule greet { because(`hello ${features.who}`); } rule plain { because(\"fine\"); }
        output name = features.who; output count = state.count; scorer s { if state.urgent { throw features.who; } 1 }";
    let project = Project::new("journal: {mask: [/user/name]}\non_error: a", rules);
    let decisions = project.store(
        "--session s",
        r#"{"user": {"name": "SECRET", "age": 4}} {"user": {"name": "SECRET"}, "urgent": true}"#,
    );
    assert_eq!(decisions[0]["reasons"][0]["text"], "hello SECRET");
    let line = project.log().remove(0);
    assert_eq!(
        (&line["state"], &line["outputs"]),
        (&json!({"user": {"age": 4}}), &json!({"name": "[masked]", "count": 3}))
    );
    assert_eq!(line["reasons"][1]["text"], "fine");
    assert!(!json!(project.log()).to_string().contains("SECRET"));
    for file in std::fs::read_dir(project.path("")).unwrap() {
        assert!(!std::fs::read(file.unwrap().path()).unwrap().windows(6).any(|bytes| bytes == b"SECRET"));
    }
    let replayed = |rules: &str| {
        project
            .write("rules.rhai", rules)
            .run("replay policy.yaml --store s.db --json", "")
            .succeeded()
            .lines()
            .remove(0)
    };
    assert_eq!(
        [&replayed(rules)["unreplayable"], &replayed("scorer s { state.user?.age ?? 0 }")["unreplayable"]],
        [2, 0]
    );
    assert_has(
        project.write("rules.rhai", "reward r { state.user?.name?.len() ?? 0 }").refusal(),
        "reads a masked field",
    );
    assert_has(Project::new("journal: {mask: [/usr]}", "").refusal(), "the state has no field here");
}

#[test]
fn the_journal_keeps_only_the_parts_and_the_time_that_it_is_told_to() {
    let project = Project::new("journal: {include: [state], keep_days: 1}", "output n = history.all.len();");
    for time in [0, 80_000, 100_000] {
        project.store(&format!("--time {time}"), "{}");
    }
    let log = project.log();
    assert_eq!(log.iter().map(|line| line["time"].clone()).collect::<Value>(), json!([80_000.0, 100_000.0]));
    assert!(log[0]["state"].is_object() && log[0].get("ranking").is_none());
    assert_eq!(project.run("replay policy.yaml --store s.db --json", "").lines()[0]["unreplayable"], 2);

    let project = Project::new("journal: {keep_mb: 1}", "");
    let decisions = project.store("", &format!("{{\"text\": \"{}\"}}\n", "x".repeat(500)).repeat(4000));
    let log = project.log();
    assert!(
        (500..1200).contains(&log.len()) && log.last().unwrap()["id"] == decisions[3999]["id"],
        "{}",
        log.len()
    );
    project.record(&decisions[0], json!({})).failed_with("it may have expired");
}

#[test]
fn the_simulated_workload_rolls_back_once_resumes_once_and_replays_unchanged() {
    let (project, path) = (Project::empty(), repository("config/math-level.yaml"));
    let events =
        example::simulate(&mut Journal::open(&Policy::load(&path).unwrap(), project.path("s.db")).unwrap())
            .unwrap();
    let when = |event: &str, name: &str| {
        events
            .iter()
            .filter(|(_, it)| it.event == event && it.name == name)
            .map(|it| it.0)
            .collect::<Vec<_>>()
    };
    let (alerted, rolled_back, resumed) = (
        when("raised", "quality_degradation"),
        when("rollback", "l2_underperforms"),
        when("resume", "recovered"),
    );
    assert_eq!(
        events.iter().filter(|(_, it)| it.event == "rollback" || it.event == "resume").count(),
        2,
        "{events:?}"
    );
    assert!(
        example::DEGRADED.start < alerted[0]
            && alerted[0] < rolled_back[0]
            && rolled_back[0] < example::DEGRADED.end
    );
    assert!((example::DEGRADED.end..example::DEGRADED.end + 25).contains(&resumed[0]));

    project.run("init p --template math-level", "").succeeded();
    project.write("log.jsonl", project.run("log --store s.db", "").out);
    assert_has(
        project.run("replay p/policy.yaml log.jsonl", "").succeeded().out,
        "1200 records: 0 changed, 0 unreplayable, 0 failed",
    );
    let rewards = project.run("reward p/policy.yaml log.jsonl", "").succeeded().lines();
    assert!(rewards.iter().map(|it| &it["reward"]).eq(project.log().iter().map(|it| &it["reward"])));
}
