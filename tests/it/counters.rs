//! What counters mean: their keys, windows and lifetimes, and where their values show.

use outweigh::{Decision, Journal, RequestContext};
use serde_json::{Value, json};

use crate::support::{Project, assert_has};

crate::postgres::also_on_postgres! {
    a_counter_outlives_a_restart_a_removed_option_and_retention,
    a_correction_sets_one_key_and_is_journalled,
    only_real_decisions_count,
    idle_keys_are_deleted_once_their_sums_have_expired,
}

const OUTCOME: &str = "outcome: {properties: {cost: {type: number}, failed: {type: boolean}}}";
const SPENT: &str = r#"counter spent by state.text per "month" = outcome?.cost ?? option.price;
    scorer dear { option.price }
    output spent = counters.spent;"#;

fn values(project: &Project, flags: &str) -> Value {
    let lines = project.run(&format!("counters policy.yaml --store s.db {flags}"), "").succeeded().lines();
    lines.iter().map(|line| json!([line["name"], line["key"], line["value"]])).collect()
}

fn decide(project: &Project, state: Value, flags: &str) -> Value {
    project
        .run(&format!("decide policy.yaml --store s.db {flags}"), state.to_string())
        .succeeded()
        .lines()
        .remove(0)
}

#[test]
fn a_policy_counts_in_its_own_memory_on_both_back_ends() {
    let rules = r#"counter calls by [state.tier, option.id] over "1h" = 1;
        counter cents per "day" when decision.choice != "c" = 0.01;
        rule limit when counters.calls >= 50 { veto(); }
        output cents = counters.cents;"#;
    for policy in Project::new("", rules).tiers() {
        let decide = |tier: &str| policy.decide(&json!({"tier": tier})).unwrap();
        let choices: String = (0..151).map(|_| decide("free").choice().unwrap_or("-").to_owned()).collect();
        assert_eq!(choices, ["a".repeat(50), "b".repeat(50), "c".repeat(50), "-".into()].concat());
        let explained = policy.explain(&policy.prepare(&json!({"tier": "gold"})).unwrap()).unwrap();
        assert_eq!(json!(explained)["counters"], json!({"cents": 1.0, "calls": {}}));
        assert_eq!((decide("gold").output("cents"), decide("gold").choice()), (Some(json!(1.0)), Some("a")));
    }
}

#[test]
fn a_reused_decision_counts_under_the_keys_of_each_state() {
    let rules = r#"counter by_id by option.id per "day" = 1;
        counter by_text by [option.id, state.text] per "day" = 1;
        counter by_time by if now < 2.0 { option.id } else { "late" } per "day" = 1;
        scorer s { counters.by_id + 10.0 * counters.by_text + 100.0 * counters.by_time }"#;
    let offer = r#"offer o { state.tags.map(|tag| #{id: tag, price: 0.0}) } rule r when state.urgent { force(state.tags[0]); }"#;
    let (listed, offered) = (Project::new("", rules), Project::new("", &format!("{rules} {offer}")));
    // One decision serves every policy, so nothing that it keeps from one may show in the next.
    let mut decision = Decision::default();
    let mut score = |policy: &outweigh::Policy, state: Value, time: f64| {
        policy.decide_into(&policy.prepare(&state).unwrap().at(time), &mut decision).unwrap();
        decision.ranking().next().unwrap().score
    };
    for (listed, offered) in listed.tiers().iter().zip(&offered.tiers()) {
        let texts = [("x", 0.0), ("x", 0.0), ("y", 1.0), ("y", 2.0)];
        assert_eq!(
            texts.map(|(text, time)| score(listed, json!({"text": text}), time)),
            [0.0, 111.0, 202.0, 13.0]
        );
        let scores = ["x", "y", "x"].map(|tag| score(offered, json!({"tags": [tag], "urgent": true}), 0.0));
        assert_eq!(scores, [0.0, 0.0, 111.0]);
    }
}

#[test]
fn policies_with_other_params_share_counters_and_keep_their_own_windows() {
    let rules = "counter calls per params.unit = 1; output calls = counters.calls;";
    let daily = Project::new("params: {unit: day}", rules).load();
    let hourly = daily.with_params(&json!({"unit": "hour"})).unwrap();
    let calls = [(&daily, 0.0), (&hourly, 1.0), (&hourly, 3600.0), (&daily, 3601.0)].map(|(policy, time)| {
        let mut decision = Decision::default();
        policy.decide_into(&policy.prepare(&json!({})).unwrap().at(time), &mut decision).unwrap();
        decision.output("calls")
    });
    assert_eq!(json!(calls), json!([0.0, 1.0, 0.0, 3.0]));
}

#[test]
fn a_warm_decision_allocates_nothing_for_its_counters() {
    let rules = r#"counter calls by [state.text, state.count] over "1h" = 1;
        counter spent by option.id per "day" in "Europe/Berlin" = option.price * 12345.678;
        scorer s { counters.calls + counters.spent }"#;
    let [policy, ..] = Project::new("", rules).tiers();
    let (state, mut decision) = (policy.prepare(&json!({"text": "acme"})).unwrap(), Decision::default());
    let mut decide =
        || allocation_counter::measure(|| policy.decide_into(&state, &mut decision).unwrap()).count_total;
    let counts: Vec<u64> = (0..8).map(|_| decide()).collect();
    assert!(counts[0] > 0 && counts[4..] == [0; 4], "{counts:?}");
}

#[test]
fn a_counter_outlives_a_restart_a_removed_option_and_retention() {
    let project = Project::new(OUTCOME, SPENT);
    let first = decide(&project, json!({"text": "acme"}), "--time 2030-01-02T00:00:00Z");
    let policy = project.read("policy.yaml").replace(", c: {price: 4}", "");
    project.write("policy.yaml", &policy);
    let second = decide(&project, json!({"text": "acme"}), "--time 2030-01-03T00:00:00Z");
    assert_eq!((&first["choice"], &second["outputs"]["spent"]), (&json!("c"), &json!(4.0)));

    let report = json!({"id": first["id"], "outcome": {"cost": 3}}).to_string();
    project.run("record policy.yaml --store s.db", report).succeeded();
    assert_eq!(values(&project, "--time 2030-01-31T23:59:59Z"), json!([["spent", "acme", 5.5]]));
    assert_eq!(values(&project, "--time 2030-02-01T00:00:00Z"), json!([]));

    let project = Project::new("journal: {keep_mb: 1}", SPENT);
    project.run("decide policy.yaml --store s.db --time 0", "{}\n".repeat(4000)).succeeded();
    decide(&project, json!({}), "--time 0");
    assert!(project.run("log --store s.db", "").succeeded().lines().len() < 4000);
    assert_eq!(values(&project, "--time 0"), json!([["spent", "", 16004.0]]));
}

#[test]
fn a_correction_sets_one_key_and_is_journalled() {
    let project = Project::new(OUTCOME, SPENT);
    for tenant in ["7", "7", "other"] {
        decide(&project, json!({"text": tenant}), "--time 100");
    }
    let run = |flags: &str| project.run(&format!("counters policy.yaml --store s.db {flags}"), "");
    run("--name spent --key 7 --set-to 1.5 --reason refund --time 200").succeeded();
    assert_eq!(values(&project, "--time 300"), json!([["spent", "other", 4.0], ["spent", "7", 1.5]]));
    assert_eq!(decide(&project, json!({"text": "7"}), "--time 300")["outputs"]["spent"], 1.5);
    let correction = run("--corrections").succeeded().lines().remove(0);
    assert_eq!((&correction["before"], &correction["reason"]), (&json!(8.0), &json!("refund")));
    run("--name spend").failed_with("did you mean `spent`?");
    run("--name spent --set-to 1").failed_with("needs a key");
    assert_has(project.run("replay policy.yaml --store s.db", "").succeeded().out, "4 records: 0 changed");
}

#[test]
fn only_real_decisions_count() {
    let project = Project::new(OUTCOME, &format!("{SPENT} output ratio = 6 % state.count;"));
    project.write("next.yaml", project.read("policy.yaml") + "weights: {dear: -1}\n");
    let served = project.serve("--store s.db --candidate next.yaml");
    let request = json!({"state": {"text": "acme"}});
    for _ in 0..3 {
        assert_eq!(
            served.post_with("decide", &["Idempotency-Key: k"], &request).json["outputs"]["spent"],
            0.0
        );
        assert_eq!(served.post("explain", request.clone())["counters"], json!({"spent": 4.0}));
        served.post_with("decide", &[], json!({"state": {"text": "acme", "count": 0}})).refused(422, "ratio");
    }
    let listed = served.get("/v1/policies/test/counters").json;
    assert_eq!(listed, json!({"counters": [{"name": "spent", "key": "acme", "value": 4.0}]}));
}

#[test]
fn the_server_sets_counters_and_labels_no_metric_by_key() {
    let project = Project::new(OUTCOME, SPENT);
    let served = project.serve("");
    for tenant in ["acme", "globex"] {
        served.post("decide", json!({"state": {"text": tenant}}));
    }
    let metrics = served.get("/metrics").text;
    assert_has(&metrics, r#"outweigh_counter_added{policy="test",counter="spent"} 8.0"#);
    assert!(!metrics.contains("acme"));
    assert_eq!(served.post("counters", json!({"name": "spent", "key": "acme", "value": 9}))["before"], 4.0);
    assert_eq!(served.get("/v1/policies/test/counters?limit=1").json["counters"][0]["value"], 9.0);
    assert_eq!(served.get("/v1/policies/test/corrections").json["corrections"][0]["key"], "acme");
    served.post_with("counters", &[], json!({"name": "spent", "key": 1, "value": 9})).refused(422, "its key");
    let routes = &served.get("/openapi.json").json["paths"]["/v1/policies/test/counters"];
    assert!(routes["get"].is_object() && routes["post"].is_object());
}

#[test]
fn the_primarys_counters_go_on_counting_after_a_rollback() {
    let rules = format!("{SPENT} alert bad when outcome.failed ?? false {{ rollback(); }}");
    let project = Project::new(&format!("{OUTCOME}\nrollback: {{to: baseline.yaml}}"), &rules);
    let policy = project.read("policy.yaml");
    project.write(
        "baseline.yaml",
        policy.replace("rollback: {to: baseline.yaml}", "").replace("[rules.rhai]", "[]"),
    );
    let mut journal = Journal::in_memory(&project.load()).unwrap();
    let first = journal.decide(&json!({}), &RequestContext::default().at(0.0)).unwrap();
    journal.record(&first.id.unwrap(), &json!({"failed": true, "cost": 10}), None).unwrap();
    let second = journal.decide(&json!({}), &RequestContext::default().at(1.0)).unwrap();
    assert_eq!((second.rolled_back, second.decision.choice()), (true, Some("a")));
    assert_eq!(journal.counters(Some(2.0)).unwrap()[0].value, 11.0);
    journal.record(&second.id.unwrap(), &json!({"cost": 0.25}), None).unwrap();
    assert_eq!(journal.set_counter("spent", "", 0.0).unwrap(), 0.0);
    assert_eq!(journal.counters(Some(2.0)).unwrap()[0].value, 10.25);
}

#[test]
fn a_masked_key_is_counted_but_never_stored() {
    let project = Project::new(&format!("{OUTCOME}\njournal: {{mask: [/text]}}"), SPENT);
    let first = decide(&project, json!({"text": "secret-tenant"}), "--time 0");
    let report = json!({"id": first["id"], "outcome": {"cost": 1}}).to_string();
    project.run("record policy.yaml --store s.db", report).succeeded();
    assert_eq!(decide(&project, json!({"text": "secret-tenant"}), "--time 0")["outputs"]["spent"], 1.0);
    assert_eq!(values(&project, "--time 0 --name spent --key secret-tenant")[0][2], 5.0);
    let stored = std::fs::read(project.path("s.db")).unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains("secret-tenant"));
    assert_has(
        project.run("replay policy.yaml --store s.db", "").succeeded().out,
        "0 changed, 0 unreplayable",
    );

    project.write("rules.rhai", r#"counter n per "day" = (outcome?.cost ?? 0.0) * state.text.len();"#);
    assert_has(project.refusal(), "needs a masked field when an outcome comes");
}

#[test]
fn a_store_of_the_first_release_takes_counters() {
    let project = Project::new("", SPENT);
    std::fs::copy(crate::support::repository("tests/released/0.1/store.db"), project.path("s.db")).unwrap();
    let before = project.run("log --store s.db", "").succeeded().out;
    assert_eq!(values(&project, ""), json!([]));
    decide(&project, json!({}), "--time 0");
    assert_eq!(values(&project, "--time 0"), json!([["spent", "", 4.0]]));
    assert!(project.run("log --store s.db", "").succeeded().out.starts_with(&before));
}

#[test]
fn a_released_policy_may_have_its_own_name_counters() {
    let project =
        Project::new("", "const counters = #{a: 1}; output x = { let counter = counters.a; counter };");
    assert_eq!(project.decide(json!({}))["outputs"]["x"], 1);
}

#[test]
fn mistakes_in_a_counter_are_found_at_load() {
    for (rules, cause) in [
        (r#"counter n over "5 fortnights" = 1;"#, "fortnights"),
        (r#"counter n per "year" = 1;"#, "year"),
        (r#"counter n per "day" in "Europe/Berlim" = 1;"#, "Europe/Berlim"),
        (r#"counter n by state.cost over "1m" = 1;"#, "key"),
        (r#"counter n by outcome.cost over "1m" = 1;"#, "outcome"),
        (r#"counter n over "1m" = "one";"#, "number"),
        (r#"counter n over "1m" = outcome.cost;"#, "outcome"),
        (r#"counter n over 5m = 1;"#, "in quotes"),
        (r#"counter n per day = 1;"#, "in quotes"),
        (r#"counter n over "1d" in "UTC" = 1;"#, "has no time zone"),
        (r#"counter n = 1;"#, "`over`"),
        (r#"counter calls over "1m" = 1; output x = counters.call;"#, "did you mean `calls`?"),
    ] {
        assert_has(Project::new(OUTCOME, rules).refusal(), cause);
    }
}

#[test]
fn cases_set_counters_and_generated_states_vary_them() {
    let rules = r#"counter calls over "1m" = 1;
        counter failures by option.id over "1m" = 0;
        rule limit when counters.calls > 700 && option.price > 0 { veto(); }
        rule breaker when counters.failures >= 3 { veto(); }
        invariant limited { counters.calls < 700 || decision.choice == () }"#;
    let project = Project::new("tests: [cases.yaml]", rules);
    let run = |counters: &str| {
        project.write(
            "cases.yaml",
            format!("- {{name: x, state: {{}}, counters: {counters}, expect: {{choice: b}}}}"),
        );
        project.run("test policy.yaml --states 1000", "")
    };
    let printed = run("{failures: {a: 3}}").out;
    assert_has(&printed, "1 passed, 0 failed; 1 invariant broken");
    assert_has(&printed, r#"counters: {"calls":700.0}"#);
    assert_has(run("{failure: 3}").out, "did you mean `failures`?");
    assert_has(run("{failures: {d: 3}}").out, "`d`");
    assert_has(run("{calls: {a: 3}}").out, "isn't keyed by the option");
}

#[test]
fn an_alert_sees_every_outcome_so_far_and_its_fault_counts_nothing() {
    let rules = r#"counter failures over "1m" when outcome?.failed ?? false = 1;
        alert down when counters.failures >= 3 { severity("high"); }
        alert faulty when 1 % to_int(outcome.cost ?? 1.0) == 5 { severity("low"); }"#;
    let mut journal = Journal::in_memory(&Project::new(OUTCOME, rules).load()).unwrap();
    let ids = [0.0, 10.0, 20.0]
        .map(|time| journal.decide(&json!({}), &RequestContext::default().at(time)).unwrap().id.unwrap());
    assert!(journal.record(&ids[0], &json!({"failed": true, "cost": 0}), None).is_err());
    let alerts =
        [2, 1, 0].map(|at| journal.record(&ids[at], &json!({"failed": true}), None).unwrap().alerts.len());
    assert_eq!(alerts, [0, 0, 1]);
}

#[test]
fn a_baseline_shares_counters_and_may_have_options_of_its_own() {
    let rules = format!("{SPENT} alert bad when outcome.failed ?? false {{ rollback(); }}");
    let project = Project::new(&format!("{OUTCOME}\nrollback: {{to: baseline.yaml}}"), &rules);
    let baseline = project
        .read("policy.yaml")
        .replace("rollback: {to: baseline.yaml}", "")
        .replace("c: {price: 4}", "z: {price: 50}");
    project.write("baseline.yaml", baseline.replace("rules.rhai", "baseline.rhai"));
    project.write("baseline.rhai", SPENT.replace("month", "day"));
    project
        .run("check policy.yaml", "")
        .failed_with("the counter `spent` has another window in `rules.rhai:1:9`");

    project.write("baseline.rhai", SPENT);
    for (choice, outcome) in [("c", json!({"failed": true})), ("z", json!({"cost": 7}))] {
        let decided = decide(&project, json!({}), "--time 0");
        assert_eq!(decided["choice"], choice);
        project
            .run(
                "record policy.yaml --store s.db",
                json!({"id": decided["id"], "outcome": outcome}).to_string(),
            )
            .succeeded();
    }
    assert_eq!(values(&project, "--time 0"), json!([["spent", "", 11.0]]));
}

#[test]
fn a_late_outcome_does_not_unmask_a_key() {
    let project = Project::new(OUTCOME, SPENT);
    let first = decide(&project, json!({"text": "acme"}), "--time 0");
    project.write("policy.yaml", project.read("policy.yaml") + "journal: {mask: [/text]}\n");
    project
        .run(
            "record policy.yaml --store s.db",
            json!({"id": first["id"], "outcome": {"cost": 1}}).to_string(),
        )
        .succeeded();
    let listed = values(&project, "--time 0");
    assert!(listed[0][1]["sha256"].is_string() && listed[0][2] == 1.0, "{listed}");
}

#[test]
fn idle_keys_are_deleted_once_their_sums_have_expired() {
    let project = Project::new("", r#"counter calls by state.count over "1m" = 1;"#);
    let states: String = (0..3000).map(|count| format!("{}\n", json!({"count": count}))).collect();
    project.run("decide policy.yaml --store s.db --time 0", states).succeeded();
    assert_eq!(values(&project, "--time 0").as_array().unwrap().len(), 3000);
    for _ in 0..8 {
        decide(&project, json!({}), "--time 4000");
    }
    assert_eq!(
        (values(&project, "--time 0"), values(&project, "--time 4000")),
        (json!([]), json!([["calls", 3, 8.0]]))
    );
}

#[test]
fn commands_that_read_a_store_make_no_new_one() {
    let project = Project::new("", SPENT);
    for command in ["counters", "record", "explain"] {
        project.run(&format!("{command} policy.yaml --store typo.db"), "{}").failed_with("no such file");
        project.run(&format!("{command} policy.yaml --store :memory:"), "{}").failed_with("nothing to read");
    }
    assert!(!project.path("typo.db").exists());
}
