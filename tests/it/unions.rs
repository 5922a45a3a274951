//! Tagged unions: the forms that tools write, narrowing, and what keeps working around them.

use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::support::{Project, assert_has};

fn record(properties: Value) -> Value {
    let required = Vec::from_iter(properties.as_object().unwrap().keys().cloned());
    json!({"type": "object", "properties": properties, "required": required})
}

/// `limit` has a different type and position in each variant.
fn call() -> Value {
    let mut shell = record(
        json!({"kind": {"const": "shell"}, "command": {"type": "string"}, "limit": {"type": "integer"}}),
    );
    shell["properties"]["timeout"] = json!({"type": "number", "default": 30});
    json!({"oneOf": [
        shell,
        record(json!({"kind": {"enum": ["read", "write"]}, "path": {"type": "string"}, "limit": {"type": "string"}})),
        record(json!({"kind": {"const": "http"}, "url": {"type": "string"}, "port": {"type": "integer"}})),
    ]})
}

fn calls() -> Value {
    let mut state = record(json!({"call": call()}));
    state["properties"]["calls"] = json!({"type": "array", "items": call(), "default": []});
    state["properties"]["last"] = json!({"anyOf": [call(), {"type": "null"}]});
    state
}

fn shell() -> Value {
    json!({"command": "ls", "limit": 2, "kind": "shell"})
}

fn read() -> Value {
    json!({"kind": "read", "path": "/a", "limit": "1k"})
}

fn http() -> Value {
    json!({"url": "u", "kind": "http", "port": 80})
}

fn policy(format: u32, state: &Value, settings: &str, rules: &str) -> Project {
    let project = Project::new(&format!("state: {state}\n{settings}"), rules);
    project
        .write("policy.yaml", project.read("policy.yaml").replace("format: 1", &format!("format: {format}")));
    project
}

fn typed(state: &Value, rules: &str) -> Project {
    policy(2, state, "", rules)
}

#[track_caller]
fn output(project: &Project, state: Value) -> Value {
    let decision = project.decide(state);
    decision.pointer("/outputs/x").cloned().unwrap_or(decision)
}

#[test]
fn each_way_of_testing_the_tag_narrows() {
    let functions = r#"
        const FILES = ["read", "write"];
        fn is_shell(c) { c.kind == "shell" }
        fn is_shell_early(c) { if c.kind != "shell" { return false; } true }
        fn is_shell_switch(c) { switch c.kind { "shell" => true, _ => false } }
        fn early(c) { if c.kind != "shell" { return 0; } c.limit + 1 }
        fn any(c) { switch c.kind { "shell" => c.limit + 1, "read" | "write" => c.path.len(), "http" => c.port } }
        fn port(c) { c.port ?? 3 }"#;
    for expression in [
        r#"if state.call.kind == "shell" { state.call.limit + 1 } else { 0 }"#,
        r#"if "shell" != state.call.kind { 0 } else { state.call.limit + 1 }"#,
        r#"if state.call.kind in ["read", "write", "http"] { 0 } else { state.call.limit + 1 }"#,
        r#"if state.call.kind !in FILES && state.call.kind != "http" { state.call.limit + 1 } else { 0 }"#,
        r#"if !(state.call.kind == "shell") || state.call.command == "" { 0 } else { state.call.timeout.to_int() - 27 }"#,
        r#"switch state.call.kind { "read" | "write" => 0, "http" => state.call.port - 80, _ => state.call.limit + 1 }"#,
        r#"{ let c = state.call; if c.kind == "shell" { state.call.command.len() + 1 } else { 0 } }"#,
        r#"{ let k = state.call.kind; if k == "shell" { state.call.command.len() + 1 } else { 0 } }"#,
        r#"{ let c = state.call; let n = c.command; if state.call.kind == "shell" { n.len() + 1 } else { 0 } }"#,
        r#"{ let c = state.calls[0]; c = state.call; if c.kind == "shell" { c.command.len() + 1 } else { 0 } }"#,
        r#"if state.last?.kind == "shell" { state.last.command.len() + 1 } else { 0 }"#,
        r#"state.calls.map(|c| if c.kind == "shell" { c.command.len() + 1 } else { 0 }).sum()"#,
        r#"state.calls.filter(|c| c.kind == "shell").map(|c| c.command.len() + 1).sum()"#,
        r#"{ let n = 0; for c in state.calls { if c.kind != "shell" { continue; } n += c.command.len() + 1; } n }"#,
        "if is_shell(state.call) { state.call.command.len() + 1 } else { 0 }",
        "if is_shell_early(state.call) { state.call.command.len() + 1 } else { 0 }",
        "if is_shell_switch(state.call) { state.call.command.len() + 1 } else { 0 }",
        "early(state.call)",
        "if state.call.command != () { state.call.limit + 1 } else { 0 }",
        "if is_shell(state.call) { any(state.call) } else { 0 }",
        "if is_shell(state.call) { port(state.call) } else { 0 }",
        r#"(state.call.command?.len() ?? -1) + 1"#,
    ] {
        let project = typed(&calls(), &format!("{functions}\noutput x = {expression};"));
        for (call, expected) in [(shell(), 3), (read(), 0), (http(), 0)] {
            let state = json!({"call": call, "calls": [call], "last": call});
            assert_eq!(output(&project, state), expected, "{expression} for {call}");
        }
    }
    let rule = r#"rule r when state.call.kind == "http" { add("b", state.call.port); }"#;
    assert_eq!(typed(&calls(), rule).decide(json!({"call": http()}))["choice"], "b");
}

#[test]
fn a_test_that_may_no_longer_hold_does_not_narrow() {
    for body in [
        r#"let c = state.call; if c.kind == "shell" { c = state.calls[0]; c.command.len() }"#,
        r#"let c = state.call; let k = c.kind; c = state.calls[0]; if k == "shell" { c.command.len() }"#,
        r#"let k = state.call.kind; k = "shell"; if k == "shell" { state.call.command.len() }"#,
        r#"let c = state.call; if c.kind == "shell" && { c = state.calls[0]; true } { c.command.len() }"#,
        r#"let i = 0; let k = state.calls[i].kind; i = 1; if k == "shell" { state.calls[i].command.len() }"#,
        r#"let c = state.call; if c.kind == "shell" { for it in state.calls { let n = c.command.len(); c = it; } }"#,
        r#"let c = state.call; c.kind = "shell"; if c.kind == "shell" { c.command.len() }"#,
        r#"let c = state.call + #{kind: "shell"}; if c.kind == "shell" { c.command.len() }"#,
        r#"if state.call.kind == "shell" || state.calls.is_empty() { state.call.command.len() }"#,
        r#"if state.calls[0].kind == "shell" { state.calls[1].command.len() }"#,
        "if maybe(state.call) { state.call.command.len() }",
    ] {
        let maybe = r#"fn maybe(c) { if c.kind == "http" { return true; } c.kind == "shell" }"#;
        let error = typed(&calls(), &format!("{maybe} output x = {{ {body} }};")).refusal();
        assert_eq!(error.code(), "optional", "{body}\n{error}");
    }
}

#[test]
fn mistakes_are_errors_in_format_2_and_warnings_in_format_1() {
    for (expression, cause, hint) in [
        (r#"state.call.kind == "shel""#, "is never \"shel\"", "did you mean `shell`?"),
        (r#"state.call.kind in ["read", "shel"]"#, "is never \"shel\"", "did you mean `shell`?"),
        (r#"{ let all = ["read", "shel"]; state.call.kind in all }"#, "is never \"shel\"", "`shell`"),
        (r#"switch state.call.kind { "shel" => 1, _ => 0 }"#, "is never \"shel\"", "did you mean `shell`?"),
        ("state.call.comand ?? 0", "has no field `comand`", "did you mean `command`?"),
        ("state.call.command.len()", "may be `()`", "only `shell` has `command`"),
        (r#"state.call.command == "ls""#, "may be `()`", "only `shell` has `command`"),
        ("state.call.command", "may be `()`", "only `shell` has `command`"),
        (
            r#"state.call.kind == "http" && state.call.path == """#,
            "is `http` here",
            "only `read` and `write` have it",
        ),
        (r#"state.call.kind == "read" && state.call.limit > 1"#, "can't be compared", "parse_float"),
    ] {
        let rules = format!("output x = {expression};");
        let error = typed(&calls(), &rules).refusal();
        assert_has(&error, cause);
        assert_has(&error, hint);
        let released = policy(1, &calls(), "", &rules);
        let checked = released.run("check policy.yaml", "").succeeded();
        assert_has(&checked.err, cause);
        assert_has(&checked.err, "this is an error under `format: 2`");
        assert!(released.decide(json!({"call": shell()}))["failed"].is_null(), "{expression}");
    }
}

#[test]
fn outputs_stay_as_written_and_only_format_2_fills_in_defaults() {
    let rules = "output x = [state.call, state.calls, state.call.timeout ?? 5];";
    let call = json!({"kind": "shell", "command": "ls", "limit": 2, "other": {"a": [1, null]}});
    for (format, timeout) in [(1, json!(5)), (2, json!(30.0))] {
        let found =
            output(&policy(format, &calls(), "", rules), json!({"call": call, "calls": [read(), call]}));
        assert_eq!(found, json!([call, [read(), call], timeout]));
    }
    let exhaustive =
        r#"scorer s { switch state.call.kind { "shell" => 1, "read" | "write" => 2, "http" => 3 } }"#;
    assert_eq!(policy(1, &calls(), "", exhaustive).decide(json!({"call": http()}))["choice"], "a");
}

#[test]
fn pydantic_models_may_have_default_tags_and_nested_unions() {
    let reference = |name: &str| json!({"$ref": format!("#/$defs/{name}")});
    let text = json!({"type": "string"});
    let model = |kind: &str, field: &str| json!({"type": "object", "required": [field], "properties": {"kind": {"const": kind, "default": kind, "type": "string"}, field: text}});
    let http = |method: &str, field: &str| {
        record(json!({"kind": {"const": "http"}, "method": {"const": method}, field: text}))
    };
    for keyword in ["oneOf", "anyOf"] {
        let state = json!({
            "$defs": {"Shell": model("shell", "command"), "File": model("file", "path"), "Get": http("get", "url"), "Post": http("post", "body")},
            "discriminator": {"propertyName": "kind"},
            keyword: [reference("Shell"), reference("File"), {"discriminator": {"propertyName": "method"}, "oneOf": [reference("Get"), reference("Post")]}],
        });
        let project = typed(
            &state,
            r#"output x = if state?.method == "get" { state.url } else {
                   switch state.kind { "shell" => state.command, "file" => "@" + state.path, "http" => state.body } };"#,
        );
        assert_eq!(output(&project, json!({"command": "ls"})), "ls");
        assert_eq!(output(&project, json!({"path": "a"})), "@a");
        assert_eq!(output(&project, json!({"kind": "http", "method": "get", "url": "u"})), "u");
        assert_eq!(output(&project, json!({"body": "b", "method": "post", "kind": "http"})), "b");
        let refusal = |state: Value| project.load().decide(&state).unwrap_err();
        assert_has(refusal(json!({"command": "ls", "path": "a"})), "can be `file`, `http` or `shell`");
        assert_has(refusal(json!({"kind": "http", "method": "put"})), "`method` can be `get` or `post`");
        assert_has(
            refusal(json!({"kind": "http", "method": "post"})),
            "lacks `body`, where `method` is \"post\"",
        );
    }
}

#[test]
#[expect(dead_code, reason = "the types are only there for their schemas")]
fn schemars_enums_are_typed_whether_tagged_internally_or_adjacently() {
    #[derive(JsonSchema)]
    struct Run {
        command: String,
    }
    #[derive(JsonSchema)]
    #[serde(tag = "kind")]
    enum Internal {
        Run(Run),
        Wait { seconds: u32 },
        All { steps: Vec<Internal> },
        Stop,
    }
    #[derive(JsonSchema)]
    #[serde(tag = "t", content = "c")]
    enum Adjacent {
        Run(Run),
        Wait(u32),
        Stop,
    }
    #[derive(JsonSchema)]
    struct State {
        other: Option<Adjacent>,
        #[serde(flatten)]
        step: Internal,
    }
    let project = typed(
        &schemars::schema_for!(State).to_value(),
        r#"output x = [
               switch state.kind { "Run" => state.command.len(), "Wait" => state.seconds, "All" => state.steps.len(), "Stop" => 0 },
               if state.other?.t == "Run" { state.other.c.command.len() } else if state.other?.t == "Wait" { state.other.c } else { 0 }];"#,
    );
    assert_eq!(
        output(&project, json!({"kind": "Run", "command": "ls", "other": {"t": "Wait", "c": 4}})),
        json!([2, 4])
    );
    assert_eq!(
        output(&project, json!({"kind": "Stop", "other": {"t": "Run", "c": {"command": "a"}}})),
        json!([0, 1])
    );
    assert_eq!(
        output(&project, json!({"kind": "All", "steps": [{"kind": "Stop"}], "other": null})),
        json!([1, 0])
    );
}

#[test]
fn a_tool_call_may_have_its_tag_one_level_down() {
    let tool = |name: &str, arguments: Value| {
        let mut arguments = record(arguments);
        arguments["additionalProperties"] = false.into();
        let function = record(json!({"name": {"type": "string", "enum": [name]}, "arguments": arguments}));
        record(json!({"type": {"const": "function"}, "function": function}))
    };
    let tools = [
        tool("run", json!({"command": {"type": "string"}})),
        tool("wait", json!({"seconds": {"type": "integer"}})),
    ];
    let state = record(json!({"call": {"anyOf": tools}}));
    let wait =
        json!({"call": {"type": "function", "function": {"arguments": {"seconds": 3}, "name": "wait"}}});
    for expression in [
        r#"if state.call.function.name == "wait" { state.call.function.arguments.seconds + 1 } else { 0 }"#,
        r#"{ let f = state.call.function; let a = f.arguments; switch f.name { "run" => a.command.len(), "wait" => a.seconds + 1 } }"#,
        r#"[state.call.function].map(|f| if f.name == "run" { 0 } else { f.arguments.seconds + 1 })[0]"#,
    ] {
        assert_eq!(output(&typed(&state, &format!("output x = {expression};")), wait.clone()), 4);
    }
    assert_has(
        typed(&state, "output x = state.call.function.arguments.seconds + 1;").refusal(),
        "only `wait` has",
    );
    assert_has(typed(&state, r#"output x = state.call.function.name == "wiat";"#).refusal(), "`wait`");
    let wrong =
        json!({"call": {"type": "function", "function": {"name": "run", "arguments": {"command": 3}}}});
    assert_has(
        typed(&state, "").load().decide(&wrong).unwrap_err(),
        "`call.function.arguments.command` must be text, not 3, where `function.name` is \"run\"",
    );
}

#[test]
fn an_invalid_state_is_described_by_the_variant_that_its_tag_selects() {
    for format in [1, 2] {
        let policy = policy(format, &calls(), "", "").load();
        for (state, cause) in [
            (
                json!({"call": {"kind": "shell", "limit": 1, "path": "a"}}),
                "`call` lacks `command`, where `kind` is \"shell\"",
            ),
            (
                json!({"call": http(), "calls": [{"kind": "write", "path": 1, "limit": ""}]}),
                "`calls[0].path` must be text, not 1, where `kind` is \"write\"",
            ),
            (
                json!({"call": http(), "last": {"kind": "http", "url": "u"}}),
                "`last` lacks `port`, where `kind` is \"http\"",
            ),
            (
                json!({"call": {"kind": "shel"}}),
                "did you mean `shell`? `kind` can be `http`, `read`, `shell` or `write`",
            ),
            (json!({"call": {"command": "ls"}}), "`kind` can be `http`, `read`, `shell` or `write`"),
            (json!({"call": 3}), "`call` must be a map"),
        ] {
            assert_has(policy.decide(&state).unwrap_err(), cause);
            assert_has(policy.prepare_json(&state.to_string()).unwrap_err(), cause);
        }
    }
}

#[test]
fn generated_states_and_flips_reach_into_variants() {
    for format in [1, 2] {
        let rules = r#"rule low when state.call.kind == "http" && state.call.port < 50 { force("b"); }
            invariant no_shell { state.call.kind != "shell" }
            invariant no_write { state.call.kind != "write" }
            invariant no_low { decision.choice != "b" }"#;
        let project = policy(format, &calls(), "", rules);
        let ran = project.run("test policy.yaml", "");
        for name in ["no_shell", "no_write", "no_low"] {
            assert_has(format!("{}{}", ran.out, ran.err), name);
        }
        let policy = project.load();
        let flips = policy.flips(&policy.prepare(&json!({"call": http()})).unwrap());
        assert_eq!(
            Vec::from_iter(flips.iter().map(|it| (it.field.as_str(), &it.value))),
            [("/call/port", &json!(49))]
        );
    }
}

#[test]
fn masks_history_outcomes_and_tables_work_on_a_variants_fields() {
    for format in [1, 2] {
        let project = policy(
            format,
            &calls(),
            &format!("journal: {{mask: [/call/command, /calls/*/command]}}\noutcome: {}", call()),
            r#"output x = history.session.map(|it| if it.state.call.kind == "shell" { it.state.call.limit + 1 } else { 0 });
               reward r { if outcome.kind == "http" { outcome.port } else { 0 } }"#,
        );
        let secret = json!({"kind": "shell", "command": "SECRET", "limit": 2});
        let state = json!({"call": secret, "calls": [read(), secret]});
        let decisions =
            project.store("--session s", &format!("{state}\n{}\n{state}", json!({"call": http()})));
        assert_eq!(decisions[2]["outputs"]["x"], json!([3, 0]));
        assert!(!json!(project.log()).to_string().contains("SECRET"));
    }
    assert_has(policy(2, &calls(), "journal: {mask: [/call/comand]}", "").refusal(), "no field here");

    let project = typed(&calls(), "output x = state.call;");
    project.write(
        "calls.csv",
        "call.kind,call.command,call.limit,call.url,call.port\nshell,12,2,,\nhttp,,,u,80\n",
    );
    let decisions = project.run("decide policy.yaml calls.csv", "").succeeded().lines();
    assert_eq!(decisions[0]["outputs"]["x"], json!({"kind": "shell", "command": "12", "limit": 2}));
    assert_eq!(decisions[1]["outputs"]["x"], http());
}

#[test]
fn reading_a_union_accepts_exactly_what_its_schema_does() {
    let mut strict = record(json!({"kind": {"const": "a"}, "n": {"type": "integer", "minimum": 1}}));
    strict["additionalProperties"] = false.into();
    let mut open =
        record(json!({"kind": {"const": "b"}, "n": {"type": "array", "maxItems": 1, "items": call()}}));
    open["additionalProperties"] = json!({"type": "boolean"});
    let short = record(json!({"kind": {"const": "c"}, "n": {"type": ["string", "null"], "maxLength": 1}}));
    let schema = json!({"oneOf": [strict, open, short]});
    let (project, validator) =
        (typed(&schema, "output x = state;"), jsonschema::validator_for(&schema).unwrap());
    let policy = project.load();
    let values = json!([0, 1, 2.0, 1.5, "é", "ab", null, true, {}, [], [http()], [http(), http()], [{"kind": "http"}]]);
    for kind in [json!("a"), json!("b"), json!("c"), json!("d"), json!(1), Value::Null] {
        for (n, other) in values
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|n| [(n, None), (n, Some(n)), (n, Some(&Value::Bool(true)))])
        {
            let mut state = json!({"n": n, "kind": kind});
            other.into_iter().for_each(|other| state["other"] = other.clone());
            assert_eq!(
                policy.prepare_json(&state.to_string()).is_ok(),
                validator.is_valid(&state),
                "{state}"
            );
            if let Ok(decision) = policy.decide(&state) {
                assert_eq!(json!(decision)["outputs"]["x"], state);
            }
        }
    }
}

#[test]
fn a_callers_model_is_compared_variant_by_variant() {
    let policy = typed(&calls(), "").load();
    let check =
        |call: Value| outweigh::binding::check_model(&policy, "Model", &record(json!({"call": call})));
    let changed = |from: &str, to: &str| serde_json::from_str(&call().to_string().replace(from, to)).unwrap();
    for fitting in [call(), call()["oneOf"][2].clone(), json!({"type": "object"})] {
        check(fitting).unwrap();
    }
    assert_has(check(changed("shell", "shel")).unwrap_err(), "`call.kind` may be `shel`");
    assert_has(check(changed("command", "comand")).unwrap_err(), "did you mean `command`?");
}

#[test]
fn what_zod_writes_in_draft_7_is_typed_and_its_formats_are_enforced() {
    let shared = json!({"$ref": "#/properties/call/anyOf/0/properties/to"});
    let mut state = record(json!({"call": {"anyOf": [
        record(json!({"kind": {"type": "string", "const": "mail"}, "to": {"type": "string", "format": "email"}})),
        record(json!({"kind": {"type": "string", "const": "copy"}, "cc": shared})),
    ]}}));
    state["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    let project = typed(
        &state,
        r#"output x = switch state.call.kind { "mail" => state.call.to, "copy" => state.call.cc };"#,
    );
    assert_eq!(output(&project, json!({"call": {"kind": "copy", "cc": "a@b.example"}})), "a@b.example");
    assert_has(output(&project, json!({"call": {"kind": "copy", "cc": "a"}})), "`call.cc` doesn't fit");
}

fn checked(project: &Project) -> String {
    let ran = project.run("check policy.yaml", "").succeeded();
    [ran.out, ran.err].concat()
}

/// The variants of [`call`], and one more.
fn call_or(variant: Value) -> Value {
    json!({"anyOf": [call(), {"type": "null"}, variant]})
}

#[test]
fn alternatives_that_are_nearly_a_union_get_a_warning_at_the_variant() {
    let no_tag = "a variant has no constant text in `kind`";
    let rule = r#"rule r when state.call?.kind == "shel" && state.call?.comand == "ls" { force("a"); }"#;
    for (variant, cause) in [
        (record(json!({"kind": {"type": "string", "not": {"enum": ["shell", "read"]}}})), no_tag),
        (record(json!({"kind": {"type": "string"}})), no_tag),
        (record(json!({"kind": {"const": 4}})), no_tag),
        (json!({"type": "object"}), no_tag),
        (json!({"type": "string"}), "a variant isn't an object"),
        (record(json!({"kind": {"const": "shell"}})), "two variants allow \"shell\" in `kind`"),
        (record(json!({"kind": {"enum": ["list", "read"]}})), "two variants allow \"read\" in `kind`"),
        (record(json!({"kind": {"enum": ["sql", null]}})), "a variant's `kind` may be null or absent"),
        (json!({"properties": {"kind": {"enum": ["x", "y"]}}}), "a variant's `kind` may be null or absent"),
    ] {
        let state = record(json!({"unread": call_or(variant.clone()), "call": call_or(variant.clone())}));
        let column = format!("state: {state}").rfind(&format!("{variant}]")).unwrap() + 1;
        for format in [1, 2] {
            let report = checked(&policy(format, &state, "", rule));
            assert_has(&report, &format!("`state.call` isn't a tagged union, because {cause}"));
            assert_has(&report, &format!("policy.yaml:3:{column}"));
            assert_has(&report, "misspelled tags and fields aren't found");
            assert_eq!(report.matches("warning[untyped-union]").count(), 1, "{report}");
        }
    }
}

#[test]
fn a_near_union_is_found_in_arrays_other_files_outcomes_and_observations() {
    let open = call_or(json!({"type": "object"}));
    let state = record(json!({"calls": {"type": "array", "items": {"$ref": "call.json"}}}));
    let holder = record(json!({"call": open}));
    let rules = r#"
        output x = state.calls.some(|c| c.kind == "shel");
        reward r { if outcome.call?.kind == "shel" { 1 } else { 0 } }
        action i when observation.call?.kind != "shel" { add_node("n"); }"#;
    let project = policy(2, &state, &format!("outcome: {holder}\nobservation: {holder}"), rules);
    project.write("call.json", open.to_string());
    let report = checked(&project);
    for subject in ["state.calls.*", "outcome.call", "observation.call"] {
        assert_has(&report, &format!("`{subject}` isn't a tagged union"));
    }
}

#[test]
fn unions_and_alternatives_without_tags_get_no_warning() {
    let unit = json!({"enum": ["c", "f"]});
    let untagged = json!({"anyOf": [record(json!({"unit": unit, "a": {}})), record(json!({"unit": unit}))]});
    let branch = json!({"$ref": "#/$defs/branch"});
    for call in [call(), untagged, branch.clone()] {
        let mut state = record(json!({"call": call}));
        state["$defs"] =
            json!({"branch": record(json!({"kind": {"const": "not"}, "of": call_or(branch.clone())}))});
        let report = checked(&typed(&state, "output x = state.call;"));
        assert!(!report.contains("untyped-union"), "{report}");
    }
}

#[test]
fn explain_says_that_a_forced_option_won_and_suggests_no_pattern_as_a_value() {
    let rules = r#"
        rule plain when state.command.matches("^[^;]+$") { force("b"); }
        rule listing when state.command.starts_with("ls;") { force("c"); }"#;
    let project = typed(&record(json!({"command": {"type": "string"}})), rules);
    let explained = project.run("explain policy.yaml", r#"{"command": "rm"}"#).succeeded().out;
    assert_has(&explained, "forced it. Otherwise a would have won a tie with b, by being listed first.");
    assert_has(&explained, r#"command = "ls;""#);
    assert!(!explained.contains(r#"command = "^"#), "{explained}");
}
