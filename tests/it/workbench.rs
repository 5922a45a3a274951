//! The routes behind the workbench. Its pages are tested in browsers, in `python/tests/workbench`.

use serde_json::{Value, json};

use crate::served::Served;
use crate::support::{Project, repository};

const NUMBER: &str = "state: {properties: {x: {type: number, default: 0}, user: {type: string, default: u}}}";

#[track_caller]
fn explain_case(server: &Served, policy: &str, mut case: Value) -> Value {
    case["name"] = "tried".into();
    let body = json!({"case": {"case": case}}).to_string();
    server.try_send(&format!("POST /workbench/api/policies/{policy}/explain"), &[], &body).unwrap().json
}

#[test]
fn every_example_of_a_shipped_policy_decides_as_its_test_does() {
    let (project, mut compared) = (Project::empty(), 0);
    let files = ["agent", "gateway", "interview", "math-level", "model-router"];
    let paths = files.map(|name| repository(&format!("config/{name}.yaml")));
    let server = Served::start(project.command("serve --port 0").args(paths));
    for summary in server.get("/v1/policies").json["policies"].as_array().unwrap() {
        let name = summary["name"].as_str().unwrap();
        for example in server.get(&format!("/v1/policies/{name}")).json["examples"].as_array().unwrap() {
            let Some(choice) = example["expect"].get("choice") else { continue };
            let explained = explain_case(&server, name, example.clone());
            assert_eq!(explained.get("choice"), Some(choice), "{}: {explained}", example["name"]);
            compared += 1;
        }
    }
    assert!(compared > 40, "{compared}");
}

#[test]
fn a_flip_has_a_short_value_that_does_flip() {
    for (condition, from, change, value) in [
        ("state.x < 5.0", 9.0, "x < 5", 4.9),
        ("state.x * state.x < 0.81", 1.0, "x ≤ 0.899999", 0.89),
        ("state.x > 0.0", 0.0, "x > 0", 0.1),
        ("state.x >= 0.25", 0.0, "x ≥ 0.25", 0.25),
        ("state.x >= 0.123456789", 0.0, "x ≥ 0.123456789", 0.13),
        ("state.x > 5.0 && state.x < 5.003", 0.0, "x > 5", 5.001),
    ] {
        let project = Project::new(NUMBER, &format!(r#"rule r when {condition} {{ force("b"); }}"#));
        let flip = explain_case(&project.serve(""), "test", json!({"state": {"x": from}}))["flips"][0].take();
        assert_eq!((&flip["change"], &flip["value"]), (&json!(change), &json!(value)), "{condition}");
    }
}

#[test]
fn a_counters_limit_is_where_a_rule_steps_in() {
    let rules = r#"
        counter spent per "day" = 1;
        counter failures by option.id over "1m" = 1;
        counter calls over "1m" = 1;
        counter seen over "1m" = 1;
        rule budget when counters.spent + state.x > 500.0 { veto("a"); }
        rule breaker when counters.failures >= 2.0 * option.price { veto(); }
        rule busy when counters.calls >= 30.0 { add("c", 1.0); }
        output seen = counters.seen;
    "#;
    let project = Project::new(NUMBER, rules);
    let case = json!({"state": {"x": 0.5}, "counters": {"spent": 12, "failures": {"b": 7}}});
    let explained = explain_case(&project.serve(""), "test", case);
    let row = |it: &Value| {
        format!("{} {} {} {} {}", it["name"], it["option"], it["value"], it["limit"], it["rule"])
    };
    let mut rows =
        Vec::from_iter(explained["limits"].as_array().unwrap().iter().map(|it| row(it).replace('"', "")));
    rows.sort();
    let expected = [
        "calls null 0.0 30.0 busy",
        "failures a 0.0 2.0 breaker",
        "failures b 7.0 5.0 breaker",
        "failures c 0.0 8.0 breaker",
        "seen null 0.0 null null",
        "spent null 12.0 499.5 budget",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn a_stored_decision_as_a_case_sees_what_it_saw() {
    let rules = r#"
        counter calls by state.user over "1h" = 1;
        output seen = [counters.calls, now, history.session.map(|it| [it.choice, it.outcome?.n, it.reward, it.state.x])];
        reward n { outcome.n }
    "#;
    let settings = format!("{NUMBER}\noutcome: {{properties: {{n: {{type: number}}}}, required: [n]}}");
    let project = Project::new(&settings, rules);
    let other = "{format: 1, name: test, state: {}, options: [gone]}";
    project.write("old.yaml", other).run("decide old.yaml --store s.db --session s", "{}").succeeded();
    let server = project.serve("--store s.db");
    let decide = |x: u8| server.post("decide", json!({"state": {"x": x}, "session": "s"}));
    let [first, second] = [1, 2].map(decide);
    let attempts = json!([{"option": "a", "outcome": {"n": 1}}, {"option": "b", "outcome": {"n": 2}}]);
    server.post("outcomes", json!({"id": first["id"], "attempts": attempts}));
    let third = decide(3);
    server.post("outcomes", json!({"id": first["id"], "outcome": {"n": 5}, "amend": true}));
    server.post("outcomes", json!({"id": second["id"], "outcome": {"n": 9}}));
    for decision in [first, second, third, decide(4)] {
        let stored =
            server.get(&format!("/v1/policies/test/decisions/{}", decision["id"].as_str().unwrap())).json;
        assert_eq!(explain_case(&server, "test", stored["case"].clone())["outputs"], decision["outputs"]);
    }
}

#[test]
fn the_journal_is_paged_both_ways_and_searched_by_part_of_a_session() {
    let project = Project::new("", "");
    project.store("--session Early-Bird", "{} {} {}");
    project.store("--session late", &"{}\n".repeat(10_000));
    let server = project.serve("--store s.db");
    let page = |query: &str| {
        let page = server.get(&format!("/v1/policies/test/decisions?{query}")).json;
        json!([
            Vec::from_iter(page["decisions"].as_array().unwrap().iter().map(|it| &it["sequence"])),
            page["searched_to"]
        ])
    };
    assert_eq!(page("after=2&limit=3"), json!([[5, 4, 3], null]));
    assert_eq!(page("after=1&limit=2&session=late"), json!([[5, 4], null]));
    assert_eq!(page("search=AT&limit=2"), json!([[10_003, 10_002], null]));
    assert_eq!(page("search=bird"), json!([[], 4]));
    assert_eq!(page("search=bird&before=4"), json!([[3, 2, 1], null]));
    server.get("/v1/policies/test/decisions?before=9&after=1").refused(400, "not both");
}
