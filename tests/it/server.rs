//! The server's routes, guards and limits.

use std::io::Write;

use serde_json::{Value, json};

use crate::journal::OUTCOME;
use crate::served::{Served, eventually, finish};
use crate::support::{Project, assert_has};

pub const RULES: &str =
    "rule big when state.count > params.most { force(\"b\"); because(`count is ${state.count}`); }
    output seen = history.session.len(); reward n { outcome.n }";

pub fn project(settings: &str) -> Project {
    Project::new(&format!("{OUTCOME}\nparams: {{most: 5}}\n{settings}"), RULES)
}

crate::postgres::also_on_postgres! {
    a_store_gives_ids_history_outcomes_and_past_decisions,
    a_retry_gets_the_same_decision_even_from_another_server_and_with_a_masked_field,
    observations_change_the_graph_of_their_own_scope,
}

#[test]
fn it_decides_and_explains_as_the_command_does() {
    let (project, state) = (project(""), json!({"count": 9}));
    let server = project.serve("");
    let mut decision = server.post("decide", json!({"state": state, "session": "s"}));
    assert!(decision.as_object_mut().unwrap().shift_remove("policy").is_some());
    assert_eq!(decision, project.decide(state.clone()));
    let told = project.run("explain policy.yaml --json --why-not c", state.to_string()).lines().remove(0);
    assert_eq!(server.post("explain", json!({"state": state, "why_not": "c"})), told);
    assert_eq!(server.post("explain", json!({"state": state, "params": {"most": 10}}))["choice"], "a");
    assert_eq!(server.get("/v1/policies/test").json["params"], json!({"most": 5}));

    let batch = server
        .post("batch", json!({"requests": [{"state": state}, {"state": {"count": "x"}}, {"state": {}}]}));
    let shown = |it: &Value| it.get("choice").unwrap_or(&it["error"]["code"]).clone();
    assert_eq!(
        batch["decisions"].as_array().unwrap().iter().map(shown).collect::<Value>(),
        json!(["b", "schema", "a"])
    );
    let metrics = server.get("/metrics").text;
    assert_has(&metrics, "outweigh_decisions_total{policy=\"test\",decider=\"primary\",choice=\"b\"} 2");
    assert_has(&metrics, "outweigh_requests_total{route=\"/v1/policies/{name}/explain\",status=\"200\"} 2");
    assert_has(server.log.lock().unwrap(), "it reads `history`, which stays empty without `--store`");
}

#[test]
fn bad_requests_get_their_causes() {
    let project = project("");
    let server = project.serve("");
    let post = |route: &str, body: &str| server.post_with(route, &[], body);
    let refusal = post("decide", r#"{"state": {"cuont": 1}}"#).refused(422, "did you mean `count`?");
    assert_eq!(refusal.json["error"]["diagnostics"][0]["column"], 2);
    post("decide", r#"{"state": {}, "policy": "other.yaml"}"#).refused(400, "unknown field `policy`");
    post("decide", r#"{"state": {"#).refused(400, "EOF");
    post("decide", "[{}]").refused(400, "must be a JSON object");
    post("decide", &json!({"state": {}, "session": "s".repeat(257)}).to_string())
        .refused(400, "at most 256 bytes");
    post("explain", r#"{"state": {}, "params": "policy.yaml"}"#).refused(400, "expected a map");
    post("explain", r#"{"state": {}, "params": {"rules": ["x.rhai"]}}"#).refused(422, "`rules`");
    post("outcomes", r#"{"id": "x", "outcome": {}}"#).refused(409, "start it with `--store`");
    server.get("/v1/policies/tset").refused(404, "no policy `tset` is served");
    server.get("/v1/policies/test/decide").refused(405, "method");
    server.get("/workbench/..%2fmod.rs").refused(404, "no such file");
    assert_eq!(post("decide", "\u{feff}{\"state\": {}}\r\n").status, 200);
    project.run("serve policy.yaml policy.yaml", "").failed_with("two policies are named `test`");
    let port = server.address.rsplit(':').next().unwrap();
    project.run(&format!("serve policy.yaml --port {port}"), "").failed_with("can't listen on");
}

#[test]
fn size_depth_and_load_are_refused_at_their_limits() {
    let project = project("");
    let server = project.serve("");
    let begin = |length| server.begin("POST /v1/policies/test/decide", &[], length).unwrap();
    finish(begin(1 << 30)).unwrap().refused(413, "at most 8 MiB");
    let padding = format!("Padding: {}", "x".repeat(64 << 10));
    assert_eq!(server.try_send("GET /healthz", &[&padding], "").unwrap().status, 431);
    let nested =
        |depth| format!(r#"{{"state": {{"extra": {{"x": {}{}}}}}}}"#, "[".repeat(depth), "]".repeat(depth));
    server.post_with("decide", &[], nested(100_000)).refused(413, "nest more than 100 deep");
    assert_eq!(server.post_with("decide", &[], nested(97)).status, 200);
    server.post("decide", json!({"state": {"text": "\\\"[".repeat(50_000)}}));
    server
        .post_with("batch", &[], json!({"requests": vec![json!({"state": {}}); 1001]}))
        .refused(413, "at most 1000");

    // Each takes 128 of the 4,096 places, and never sends its body.
    let waiting: Vec<_> = (0..32).map(|_| begin(127 << 16)).collect();
    eventually(|| server.get("/v1/policies").status == 503);
    assert_has(server.get("/v1/policies").refused(503, "too much to do").head, "retry-after: 1");
    assert_eq!(server.get("/healthz").status, 200);
    drop(waiting);
    eventually(|| server.get("/v1/policies").status == 200);
}

#[test]
fn only_this_machine_or_the_holder_of_the_token_is_answered() {
    let (project, body) = (project(""), json!({"state": {}}));
    let server = project.serve("");
    for header in
        ["Origin: http://example.com", "Origin: null", "Host: example.com", "Sec-Fetch-Site: cross-site"]
    {
        server.post_with("decide", &[header], &body).refused(403, "only this machine's programs");
    }
    server.post_with("decide", &["Content-Type: text/plain"], &body).refused(415, "application/json");
    assert_eq!(
        server.post_with("decide", &[&format!("Origin: http://{}", server.address)], &body).status,
        200
    );
    assert_has(server.get("/").head, "frame-ancestors 'none'");

    project.run("serve policy.yaml --host 0.0.0.0", "").failed_with("needs a bearer token");
    let server = Served::start(project.command("serve policy.yaml --port 0").env("OUTWEIGH_TOKEN", "sesame"));
    server.post_with("decide", &["Authorization: Bearer sesam"], &body).refused(401, "token");
    assert_eq!(
        server.post_with("decide", &["Authorization: Bearer sesame", "Host: example.com"], &body).status,
        200
    );
    let statuses = ["/", "/healthz", "/readyz", "/metrics", "/openapi.json", "/v1/policies"]
        .map(|it| server.get(it).status);
    assert_eq!(statuses, [200, 200, 200, 401, 401, 401]);
}

#[test]
fn a_store_gives_ids_history_outcomes_and_past_decisions() {
    let project = project("");
    let (server, session) = (project.serve("--store s.db"), "one\0'; --");
    let decide = |count: i32| server.post("decide", json!({"state": {"count": count}, "session": session}));
    let decisions = [1, 9, 2].map(decide);
    assert_eq!(decisions[2]["outputs"]["seen"], 2);
    assert_eq!(server.post("explain", json!({"state": {}, "session": session}))["outputs"]["seen"], 3);
    let report = |n: i32| json!({"id": decisions[1]["id"], "outcome": {"n": n}});
    assert_eq!(server.post("outcomes", report(4))["reward"], 4.0);
    assert_eq!(server.post("outcomes", report(4))["duplicate"], true);
    server.post_with("outcomes", &[], report(5)).refused(409, "a different outcome");
    server.post_with("outcomes", &[], json!({"id": "x", "outcome": {"n": 1}})).refused(404, "no decision");
    assert_has(server.get("/metrics").text, "outweigh_reward{policy=\"test\"} 4.0");

    let page = server.get("/v1/policies/test/decisions?limit=1&before=3").json;
    assert_eq!(page["decisions"], json!([project.log()[1]]));
    assert_eq!(server.get("/v1/policies/test/decisions?session=two").json["decisions"], json!([]));
    let past =
        server.get(&format!("/v1/policies/test/decisions/{}", decisions[1]["id"].as_str().unwrap())).json;
    assert_eq!((&past["explanation"]["forced_by"], &past["record"]["reward"]), (&json!("big"), &json!(4.0)));
    assert_eq!(server.get("/v1/policies/test/report").json["records"], 3);
}

#[test]
fn a_retry_gets_the_same_decision_even_from_another_server_and_with_a_masked_field() {
    let project = project("explore: {epsilon: 1}\njournal: {mask: [/text]}");
    project.write("rules.rhai", format!("{RULES} output text = state.text; output time = now;"));
    let body = json!({"state": {"text": "SECRET"}, "session": "s"});
    let send = |server: &Served, key: usize| {
        server.post_with("decide", &[&format!("Idempotency-Key: {key}")], &body).text
    };
    let (plain, stored) = (project.serve(""), project.serve("--store s.db"));
    let other = project.serve("--store s.db --set params.most=0");
    for (first, second) in [(&plain, &plain), (&stored, &other)] {
        let answers: Vec<String> = (0..12).map(|key| send(first, key)).collect();
        assert!(answers[0].contains("SECRET") && answers[0] != answers[1]);
        assert_eq!(answers, (0..12).map(|key| send(second, key)).collect::<Vec<_>>());
        second
            .post_with("decide", &["Idempotency-Key: 0"], json!({"state": {"count": 1}}))
            .refused(409, "another request");
        let batch = |server: &Served| {
            server.post_with("batch", &["Idempotency-Key: 0"], json!({"requests": [body, body]})).text
        };
        assert_eq!(batch(first), batch(second));
    }
    for (state, status) in [(r#"{"count": "x"}"#, 422), (r#"{"count": 1}"#, 200), (r#"{ "count":1}"#, 200)] {
        assert_eq!(
            plain.post_with("decide", &["Idempotency-Key: new"], format!(r#"{{"state": {state}}}"#)).status,
            status
        );
    }
    let log = project.log();
    assert!(log.len() == 14 && !json!(log).to_string().contains("SECRET"));
}

#[test]
fn observations_change_the_graph_of_their_own_scope() {
    let project = Project::new(
        "observation: {properties: {to: {type: string}}, required: [to]}",
        "action link { add_node(\"hub\"); add_node(observation.to); add_edge(\"hub\", \"knows\", observation.to); }",
    );
    let servers = [0, 1].map(|_| project.serve("--store s.db"));
    for (turn, to) in ["x", "y", "<b>z"].into_iter().enumerate() {
        servers[turn % 2].post("observations", json!({"observation": {"to": to}}));
    }
    (0..10).for_each(|tenant| {
        drop(
            servers[0]
                .post("observations", json!({"observation": {"to": "w"}, "tenant": tenant.to_string()})),
        )
    });
    servers[0].post_with("observations", &[], json!({"observation": {}})).refused(422, "lacks `to`");
    assert_eq!(project.run("graph stats policy.yaml --store s.db --json", "").lines()[0]["edges"], 3);
    assert_has(&servers[1].get("/v1/policies/test/report").json["html"], "&lt;b&gt;z");
}

#[test]
fn requests_and_answers_fit_the_openapi_document() {
    let project = project("");
    let server = project.serve("--store s.db");
    let document = server.get("/openapi.json").json;
    let fits = |route: &str, part: &str, value: &Value| {
        let pointer =
            format!("#/paths/~1v1~1policies~1test~1{route}/post/{part}/content/application~1json/schema");
        let mut schema = document.clone();
        schema["$ref"] = pointer.into();
        project.write("schema.json", schema.to_string()).write("value.json", value.to_string());
        project.run("validate value.json --schema schema.json", "").code == Some(0)
    };
    let id = server.post("decide", json!({"state": {}}))["id"].clone();
    for (route, body) in [
        ("decide", json!({"state": {"count": 9}, "session": "s"})),
        ("batch", json!({"requests": [{"state": {}}]})),
        ("explain", json!({"state": {}, "why_not": "b"})),
        ("outcomes", json!({"id": id, "outcome": {"n": 1}})),
    ] {
        assert!(
            fits(route, "requestBody", &body) && fits(route, "responses/200", &server.post(route, body)),
            "{route}"
        );
    }
    let wrong = json!({"state": {"count": "x"}});
    assert!(!fits("decide", "requestBody", &wrong));
    assert!(fits("decide", "responses/default", &server.post_with("decide", &[], wrong).json));
}

#[test]
fn traces_go_to_the_collector_within_the_callers_trace() {
    let (project, collector) =
        (project("journal: {mask: [/text]}"), crate::mock::Mock::new(|_, _| Some(("200 OK", String::new()))));
    let mut command = project.command("serve policy.yaml --port 0 --store s.db");
    let server =
        Served::start(command.env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.trim_end_matches("/v1")));
    // In ASCII these bytes spell "TRACETRACETRACE!".
    let parent = "traceparent: 00-54524143455452414345545241434521-0102030405060708-01";
    assert_eq!(server.post_with("decide", &[parent], json!({"state": {"text": "SECRET"}})).status, 200);
    server.terminate();
    assert!(server.exits_well());
    let requests = collector.requests();
    assert_has(&requests[0].head, "POST /v1/traces ");
    let sent: String = requests.iter().map(|it| it.body.as_str().unwrap()).collect();
    assert!(
        sent.matches("TRACETRACETRACE!").count() == 2 && sent.contains("choice") && !sent.contains("SECRET")
    );
}

#[test]
fn stopping_finishes_the_requests_that_have_begun() {
    let project = project("");
    let (server, body) = (project.serve("--store s.db"), r#"{"state": {}}"#);
    server.post("batch", json!({"requests": vec![json!({"state": {}}); 499]}));
    let mut begun =
        server.begin("POST /v1/policies/test/decide", &["Expect: 100-continue"], body.len()).unwrap();
    std::io::Read::read_exact(&mut begun, &mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    server.terminate();
    eventually(|| server.try_send("GET /healthz", &[], "").is_none());
    begun.write_all(body.as_bytes()).unwrap();
    assert_eq!(finish(begun).unwrap().status, 200);
    assert!(server.exits_well() && project.log().len() == 500);
}
