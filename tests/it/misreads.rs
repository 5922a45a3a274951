//! Files as people save them, which must be read as they were meant or refused with the cause.

use serde_json::{Value, json};

use crate::journal::OUTCOME;
use crate::support::{Project, assert_has};

fn echo(name: &str, text: &str) -> crate::support::Ran {
    let project = Project::new("", "output state = [state.count, state.text];");
    project.write(name, text).run(&format!("decide policy.yaml {name}"), "")
}

#[test]
fn a_table_is_refused_where_it_would_lose_a_column_or_a_row() {
    for (text, cause) in [
        ("count,text\n1,\"x\n2,y\n", "a quote in this row is never closed"),
        ("Sales,Q1\ncount,text\n1,x\n", "its first row, `Sales, Q1`, names no field"),
        ("c\0o\0,\0t\0\n", "it isn't UTF-8 text"),
        ("extra,extra.a\n{},2\n", "both `extra` and `extra.a`"),
        (&format!("{}a\n1\n", "a.".repeat(100_000)), "nests over 100 deep"),
    ] {
        echo("s.csv", text).failed_with(cause);
    }
    assert_eq!(
        echo("s.csv", "count, text\n1, x").succeeded().lines()[0]["outputs"]["state"],
        json!([1, "x"])
    );
    let dotted = Project::new("state: {properties: {a.b: {type: number}}}", "output x = state[\"a.b\"];");
    assert_eq!(
        dotted.write("s.csv", "a.b\n1\n").run("decide policy.yaml s.csv", "").lines()[0]["outputs"]["x"],
        1.0
    );
}

#[test]
fn a_repeated_key_or_too_much_is_refused_wherever_it_is() {
    let project = Project::new("state: {properties: {n: {type: number}}}", "");
    project
        .run("decide policy.yaml --pointer /s", r#"{"s": {"n": 1}, "s": {}}"#)
        .failed_with("`s` appears twice");
    echo("s.yaml", "extra: {1: a, \"1\": b}").failed_with("`1` appears twice");
    echo("s.yaml", "count: 1_000").failed_with("must be an integer");
    let nested = |depth: usize| format!("{{\"unread\": {}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    project.run("decide policy.yaml --store s.db", nested(100)).succeeded();
    project.run("replay policy.yaml --store s.db", "").succeeded();
    project.run("decide policy.yaml", nested(101)).failed_with("nest more than 100 deep");
    project.write("big.json", format!("{{\"n\": [{}1]}}", "1,".repeat(4_000_000)));
    project.run("check policy.yaml --params big.json", "").failed_with("more than 4000000 values");
    assert_eq!(project.run(&format!("check policy.yaml --set {}a=1", "a.".repeat(500)), "").code, Some(2));
}

#[test]
fn a_logs_times_and_cells_mean_what_the_policy_says() {
    let project = Project::new(
        OUTCOME,
        "rule early when now < 1.0 { force(\"b\"); } reward late { if outcome.late { 1.0 } else { 0.0 } }",
    );
    let replay = |time: &str| {
        project.run("replay policy.yaml", json!({"time": time, "state": {}, "choice": "a"}).to_string())
    };
    ["2030-01-31", "2030-01-31 09:00:00", "1896000000"]
        .into_iter()
        .for_each(|time| drop(replay(time).succeeded()));
    assert_has(replay("31/01/2030").out, "isn't a time");
    project.write("log.csv", "choice,state.text,outcome.n,outcome.late\na,123,1,TRUE\n");
    assert_eq!(project.run("reward policy.yaml log.csv", "").succeeded().lines()[0]["reward"], 1.0);
    project.write("log.csv", "choice,outcome.cost\n1.10,\"1,200\"\n1.1,2\n");
    let report = project.run("report log.csv --json", "").succeeded();
    assert_has(&report.err, "`outcome.cost` is text in 1 record");
    assert_eq!(report.lines()[0]["options"].as_object().unwrap().len(), 2);
    assert_has(project.run("replay policy.yaml", "").err, "the log has no records");
    assert_has(
        project.run("replay policy.yaml", "\n{\"choice\": \"a\", \"state\": {\"count\": \"x\"}}").out,
        "<stdin>:2:",
    );
}

#[test]
fn a_schema_accepts_exactly_what_it_says() {
    let project = Project::new(
        "state: {properties: {a: {$ref: a.json}, b: {$ref: 'b%20b.json#x'}, c: {properties: {d: {type: string}}}}}",
        "",
    );
    let anchored = |ty: &str| json!({"$defs": {"x": {"$anchor": "x", "type": ty}}, "$ref": "#x"}).to_string();
    project.write("a.json", anchored("integer")).write("b b.json", anchored("string"));
    let is_valid = |state: Value| project.decide(state).get("failed").is_none();
    assert!(is_valid(json!({"a": 1, "b": "x", "c": 1})));
    assert_eq!([json!({"a": "x"}), json!({"b": 1}), json!({"c": {"d": 1}})].map(is_valid), [false; 3]);
    let untyped = Project::new(
        "state: {properties: {c: {properties: {d: {type: integer, default: 2}}}}, required: [c]}",
        "output d = state.c.d + 1;",
    );
    assert_eq!(untyped.decide(json!({"c": {}}))["outputs"]["d"], 3);
    assert_has(&untyped.decide(json!({"c": [1]}))["failed"], "`state.c.d` is missing");
    assert_has(&project.decide(json!(1))["failed"], "must be a map");
    project
        .write("text.json", r#"{"properties": {"v": {"type": "string"}}}"#)
        .write("d.jsonl", "{\"v\":0}\n".repeat(3));
    assert_has(project.run("validate d.jsonl --schema text.json", "").err, "3 errors");
}

#[test]
fn labels_and_words_survive_other_programs_and_other_keyboards() {
    let project = Project::empty();
    project.run("init . --template knowledge-graph", "").succeeded();
    for (file, text, label) in [
        ("g.dot", r#"digraph { node [label="\N"]; Ada -> Bob; }"#, "Ada"),
        (
            "a.graphml",
            r#"<graphml><graph><node id="a"><data key="label">Ada <!-- x -->B</data></node></graph></graphml>"#,
            "Ada B",
        ),
        (
            "b.graphml",
            r#"<graphml><graph><node id="n"><data key="d"><S><NodeLabel>Ada</NodeLabel></S></data></node></graph></graphml>"#,
            "Ada",
        ),
    ] {
        project
            .write(file, text)
            .run(&format!("graph import policy.yaml {file} --store {file}.db"), "")
            .succeeded();
        let exported = project.run(&format!("graph export policy.yaml --store {file}.db"), "").out;
        assert_eq!(serde_json::from_str::<Value>(&exported).unwrap()["nodes"][0]["label"], label);
    }
    let seen = json!({"time": 0, "source": "Zoë", "relation": "is", "target": "Zoe\u{308}"});
    project.run("graph apply policy.yaml --store s.db", seen.to_string()).succeeded();
    assert_eq!(project.run("graph stats policy.yaml --store s.db --json", "").lines()[0]["nodes"], 1);

    let select = |memory: Value| project.run("context select - --query café", memory.to_string());
    assert_has(
        select(json!({"id": "a", "content": "cafe\u{301}", "tokens": 2.0})).succeeded().out,
        r#""selected":["a"]"#,
    );
    select(json!({"id": "a", "content": "x", "importance": null})).failed_with("`importance`");
}

#[test]
fn chains_of_closures_and_of_features_end_at_a_limit() {
    let chained = "scorer s { let f = |x| 1; for i in 0..20000 { let g = f; f = |x| g.call(x); } 1 }";
    assert_has(&Project::new("", chained).decide(json!({}))["failed"], "the limit of 1000 closures");
    assert_has(Project::new("", "scorer s { let f = |x| 1; loop { f = f.curry(f); } 1 }").refusal(), "curry");
    let features = |count: usize| {
        let chain: String = (1..count).map(|at| format!("feature f{at} = features.f{};\n", at - 1)).collect();
        Project::new("", &format!("feature f0 = state.cost;\n{chain}"))
    };
    assert_has(features(401).refusal(), "a chain of more than 400 features");
}

#[test]
fn nothing_is_stored_that_could_not_be_read_back_or_would_never_expire() {
    let project = Project::new("state: {properties: {n: {type: number}}}\njournal: {keep_days: 1}", "");
    project.run("decide policy.yaml --store s.db", r#"{"note": "\ud83d"}"#).failed_with("isn't valid JSON");
    project.run("decide policy.yaml --store s.db", r#"{"note": 1e999}"#).failed_with("out of range");
    project.store("", r#"{"note": 1, "note": 2}"#);
    project.run("report --store s.db", "").succeeded();
    let mut journal = outweigh::Journal::open(&project.load(), project.path("s.db")).unwrap();
    assert_has(
        journal.decide(&json!({}), &outweigh::RequestContext::default().at(1.8e12)).unwrap_err(),
        "milliseconds",
    );
}
