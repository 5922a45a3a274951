//! The command, the server and the Rust library answer one table of requests alike. The Python package's
//! tests run the same table.

use std::collections::BTreeSet;
use std::net::TcpListener;

use outweigh::{Error, Journal, RequestContext};
use serde_json::{Value, json};

use crate::served::Served;
use crate::support::{Project, assert_has, repository};

/// Sends a request of the table, with the id of the decision that an outcome is for.
type Adapter<'a> = Box<dyn FnMut(&Value, &Value) -> Value + 'a>;

fn project(on_failure: &str) -> Project {
    let project = Project::empty();
    for name in ["policy.yaml", "baseline.yaml", "rules.rhai"] {
        let text = std::fs::read_to_string(repository("tests/adapters").join(name)).unwrap();
        project.write(name, text.replace("on_failure: fail", &format!("on_failure: {on_failure}")));
    }
    project
}

fn store_flag(store: Option<&str>) -> String {
    store.map(|store| format!("--store {store}")).unwrap_or_default()
}

fn command<'a>(project: &'a Project, store: Option<&'a str>) -> Adapter<'a> {
    Box::new(move |request, id| {
        let mut arguments = format!("policy.yaml {}", store_flag(store));
        for (key, flag) in
            [("session", "session"), ("time", "time"), ("seed", "seed"), ("key", "idempotency-key")]
        {
            arguments
                .extend(request.get(key).map(|it| format!(" --{flag} {}", it.to_string().trim_matches('"'))));
        }
        let ran = match request.get("outcome") {
            Some(outcome) => {
                project.run(&format!("record {arguments}"), json!({"id": id, "outcome": outcome}).to_string())
            }
            None => project.run(&format!("decide {arguments}"), request["state"].to_string()),
        };
        let code = || ran.err.split(['[', ']']).nth(1);
        ran.lines().pop().unwrap_or_else(|| json!({"error": {"code": code()}}))
    })
}

fn http<'a>(project: &Project, store: Option<&str>) -> Adapter<'a> {
    let server: Served = project.serve(&store_flag(store));
    Box::new(move |request, id| {
        if let Some(outcome) = request.get("outcome") {
            return server.post_with("outcomes", &[], json!({"id": id, "outcome": outcome})).json;
        }
        let mut body = request.clone();
        let key = body.as_object_mut().unwrap().shift_remove("key");
        let header = key.map(|key| format!("Idempotency-Key: {}", key.as_str().unwrap()));
        server.post_with("decide", header.as_deref().as_slice(), body).json
    })
}

fn rust<'a>(project: &Project, store: Option<&str>) -> Adapter<'a> {
    let policy = project.load();
    let place = |store: &str| if store.contains("://") { store.into() } else { project.path(store) };
    let mut journal = store.map(|store| Journal::open(&policy, place(store)));
    let mut answer = move |request: &Value, id: &Value| -> Result<Value, Error> {
        let instant =
            request["time"].as_str().map(|text| text.parse::<jiff::Timestamp>().unwrap().as_second() as f64);
        let time = instant.or(request["time"].as_f64()).unwrap_or_default();
        let seed = request["seed"].as_u64().unwrap_or_default();
        let Some(journal) = &mut journal else {
            let (state, mut decision) =
                (policy.prepare(&request["state"])?.at(time).seeded(seed), Default::default());
            return policy.decide_into(&state, &mut decision).map(|()| json!(decision));
        };
        let journal = journal.as_mut().map_err(|error| error.clone())?;
        if let Some(outcome) = request.get("outcome") {
            return journal.record(id.as_str().unwrap(), outcome, None).map(|record| json!(record));
        }
        let context = request["session"].as_str().map(RequestContext::session).unwrap_or_default();
        let context = request["key"].as_str().into_iter().fold(context, RequestContext::idempotency_key);
        journal.decide(&request["state"], &context.at(time).seeded(seed)).map(|record| json!(record))
    };
    Box::new(move |request, id| {
        answer(request, id).unwrap_or_else(|error| json!({"error": {"code": error.code()}}))
    })
}

/// Each answer, with an error reduced to its code and an id to its sequence number.
fn answers(scenario: &Value, adapter: for<'a> fn(&'a Project, Option<&'a str>) -> Adapter<'a>) -> Vec<Value> {
    let closed_port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let store = scenario["store"].as_str().map(|store| store.replace("PORT", &closed_port.to_string()));
    let project = project(scenario["on_failure"].as_str().unwrap());
    let (mut send, mut answers) = (adapter(&project, store.as_deref()), Vec::<Value>::new());
    for request in scenario["requests"].as_array().unwrap() {
        let id = request["outcome_of"].as_u64().map_or(Value::Null, |at| answers[at as usize]["id"].clone());
        answers.push(send(request, &id));
    }
    let comparable = |mut answer: Value| {
        if let Some(id) = answer.get_mut("id") {
            *id = id.as_str().unwrap().rsplit('-').next().into();
        }
        // Without a store, only the server says which version of the policy decided.
        answer.as_object_mut().unwrap().retain(|key, _| key != "policy" || store.is_some());
        answer.pointer("/error/code").cloned().unwrap_or(answer)
    };
    answers.into_iter().map(comparable).collect()
}

#[test]
fn every_adapter_gives_the_same_answers_to_one_table_of_requests() {
    let table = std::fs::read_to_string(repository("tests/adapters/requests.json")).unwrap();
    let run = |scenario: Value| {
        let expected = answers(&scenario, command);
        assert_eq!(
            answers(&scenario, |project, store| http(project, store)),
            expected,
            "HTTP, {}",
            scenario["name"]
        );
        assert_eq!(
            answers(&scenario, |project, store| rust(project, store)),
            expected,
            "Rust, {}",
            scenario["name"]
        );
        expected
    };
    let all: Vec<Vec<Value>> =
        serde_json::from_str::<Vec<Value>>(&table).unwrap().into_iter().map(run).collect();
    let [unstored, stored, down, going_on, _] = &all[..] else { panic!("the table has five scenarios") };

    assert!(unstored.iter().map(|it| it["choice"].as_str()).collect::<BTreeSet<_>>().len() > 3);
    assert_eq!(stored[0]["choice"], unstored[0]["choice"], "a journal's first draw is a lone request's");
    assert_eq!(stored[6]["outputs"], json!({"seen": 1, "time": 1_896_048_000.0}));
    assert_eq!([&stored[8], &stored[18]], [&stored[7]; 2], "a repeat, before and after a rollback");
    assert_eq!(
        [&stored[9], &stored[10], &stored[11], &stored[15]],
        ["conflict", "conflict", "schema", "conflict"]
    );
    assert_eq!((&stored[12]["id"], &stored[14]["duplicate"]), (&json!("9"), &json!(true)));
    assert_eq!((&stored[17]["choice"], &stored[17]["rolled_back"]), (&json!("b"), &json!(true)));
    assert_eq!(down[..], ["store", "store"]);
    assert!(
        (0..4).all(|at| going_on[at].get("id").is_none() && going_on[at]["choice"] == unstored[at]["choice"])
    );
}

#[test]
fn a_session_has_history_in_memory_under_format_2_or_with_the_store_named_memory() {
    for (format, flags, seen) in [(2, "", [0, 1, 2]), (1, "--store :memory:", [0, 1, 2]), (1, "", [0, 0, 0])]
    {
        let (project, has_history) = (project("fail"), seen[1] == 1);
        project.write(
            "policy.yaml",
            project.read("policy.yaml").replace("format: 2", &format!("format: {format}")),
        );
        let ran = project.run(&format!("decide policy.yaml --session s {flags}"), "{} {} {}").succeeded();
        assert!(ran.lines().iter().map(|it| &it["outputs"]["seen"]).eq(&seen));
        assert_eq!(
            ran.err.matches("a session has no history without a store").count(),
            usize::from(!has_history)
        );

        let server = project.serve(flags);
        let decisions = seen.map(|_| server.post("decide", json!({"state": {}, "session": "s"})));
        assert!(decisions.iter().map(|it| &it["outputs"]["seen"]).eq(&seen));
        if has_history {
            assert_eq!(
                server.post("outcomes", json!({"id": decisions[0]["id"], "outcome": {"n": -1}}))["reward"],
                -1.0
            );
            assert_eq!(server.post("decide", json!({"state": {}}))["rolled_back"], true);
            assert_eq!(
                server.get("/v1/policies/test/decisions?session=s").json["decisions"][2]["reward"],
                -1.0
            );
        } else {
            crate::served::eventually(|| server.log.lock().unwrap().contains("a session has no history"));
        }
        assert!(!project.path(":memory:").exists());
    }
    assert_has(project("fail").run("log --store :memory:", "").err, "nothing to read");
}

#[test]
fn a_journal_in_memory_drops_its_oldest_decisions_past_its_bound() {
    let project =
        Project::new("journal: {keep_mb: 1}\nhistory: {all: 10000}", "output seen = history.all.len();");
    let mut journal = Journal::open(&project.load(), ":memory:").unwrap();
    let state = json!({"text": "x".repeat(5000)});
    let records: Vec<_> =
        (0..700).map(|_| journal.decide(&state, &RequestContext::default()).unwrap()).collect();
    let seen = records[699].decision.output("seen").unwrap().as_u64().unwrap();
    assert!((150..300).contains(&seen), "{seen}");
    let mut record = |at: usize| journal.record(records[at].id.as_ref().unwrap(), &json!({}), None);
    assert_eq!(record(0).unwrap_err().code(), "unknown-id");
    assert!(!record(699).unwrap().duplicate);
}
