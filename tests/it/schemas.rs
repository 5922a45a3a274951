//! Types from JSON Schema, and the schemas that Outweigh generates.

use serde_json::{Value, json};

use crate::support::{Project, assert_has, is_blessing, repository};

fn with_state(schema: &Value, rules: &str) -> Project {
    let project = Project::new("state: state.json", rules);
    project.write("state.json", format!("{schema:#}"));
    project
}

#[test]
fn the_generated_schemas_are_current() {
    for name in ["policy", "tests", "decision", "explanation", "graph", "agent.state"] {
        let (path, printed) = (
            repository(&format!("schemas/{name}.schema.json")),
            Project::empty().run(&format!("schema {name}"), ""),
        );
        if is_blessing() {
            std::fs::write(&path, &printed.out).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).unwrap() == printed.out,
            "{name} is stale: OUTWEIGH_BLESS=1 cargo test"
        );
    }
}

#[test]
fn output_fits_its_schemas() {
    let project = Project::new(
        "",
        "scorer s { 1 } rule r when option.price > 2 { veto(); because(\"x\"); } output o = [1];",
    );
    for (command, schema) in [("decide", "decision"), ("explain --json", "explanation")] {
        project.write("schema.json", project.run(&format!("schema {schema}"), "").out);
        project.write("out.jsonl", project.run(&format!("{command} policy.yaml"), "{}").succeeded().out);
        project.run("validate out.jsonl --schema schema.json", "").succeeded();
        project
            .write("out.jsonl", "{}")
            .run("validate out.jsonl --schema schema.json", "")
            .failed_with("lacks `ranking`");
    }
}

#[test]
fn what_pydantic_writes_is_typed() {
    let schema = json!({
        "$defs": {
            "Tier": {"enum": ["free", "gold"], "title": "Tier", "type": "string"},
            "User": {"properties": {"age": {"exclusiveMinimum": 0, "type": "integer"}}, "required": ["age"], "type": "object"},
            "Tree": {"properties": {"kids": {"items": {"$ref": "#/$defs/Tree"}, "type": "array"}}, "required": ["kids"], "type": "object"},
        },
        "properties": {
            "tier": {"$ref": "#/$defs/Tier", "default": "free"},
            "old_style": {"allOf": [{"$ref": "#/$defs/Tier"}], "default": "gold"},
            "user": {"anyOf": [{"$ref": "#/$defs/User"}, {"type": "null"}], "default": null},
            "budget": {"anyOf": [{"type": "number"}, {"type": "null"}], "default": 2},
            "either": {"anyOf": [{"type": "integer"}, {"type": "string"}]},
            "pair": {"prefixItems": [{"type": "integer"}, {"type": "string"}], "type": "array", "default": [1, "a"]},
            "kind": {"const": "chat", "default": "chat", "type": "string"},
            "tree": {"$ref": "#/$defs/Tree"},
        },
        "required": ["either", "tree"],
        "type": "object",
    });
    let rules = "output x = [state.tier, state.old_style, state.user?.age ?? 0, state.budget ?? 0, state.either, state.pair[1], state.tree.kids[0].kids];";
    let project = with_state(&schema, rules);
    let state = |either: Value, kid: Value| json!({"either": either, "tree": {"kids": [kid]}});
    assert_eq!(
        project.decide(state(json!("e"), json!({"kids": []})))["outputs"]["x"],
        json!(["free", "gold", 0, 2.0, "e", "a", []])
    );
    assert_has(project.decide(state(json!(1.5), json!({"kids": []}))), "must be an integer or text");
    assert_has(project.decide(state(json!(1), json!({}))), "`tree.kids[0]` lacks `kids`");
    for (rules, code) in [
        ("state.old_style == \"x\"", "unknown-value"),
        ("state.user.age", "optional"),
        ("state.user?.agee", "unknown-field"),
    ] {
        assert_eq!(
            with_state(&schema, &format!("output x = {rules};")).refusal().diagnostics()[0].code(),
            code
        );
    }
}

#[test]
fn what_schemars_writes_is_typed() {
    #[derive(schemars::JsonSchema, serde::Serialize)]
    enum Mode {
        /// A described variant makes the enum a `oneOf`.
        Fast,
        Slow,
    }
    #[derive(schemars::JsonSchema, serde::Serialize)]
    struct State {
        mode: Mode,
        other: Option<Mode>,
        turns: u8,
    }
    let schema = schemars::schema_for!(State).to_value();
    let rules = "output x = [switch state.mode { \"Fast\" => 1, \"Slow\" => 2 } + state.turns, state.other];";
    let decision = with_state(&schema, rules).load().decide(&State {
        mode: Mode::Slow,
        other: Some(Mode::Fast),
        turns: 3,
    });
    assert_eq!(decision.unwrap().output("x"), Some(json!([5, "Fast"])));
    assert_has(with_state(&schema, "output x = state.other == \"Fsat\";").refusal(), "did you mean `Fast`?");
}

#[test]
fn a_schema_can_refer_to_other_files() {
    let project = Project::new("state: types/state.yaml", "output x = state.user.age + 1;");
    project.write(
        "types/state.yaml",
        "{properties: {user: {$ref: 'common.json#/$defs/user'}}, required: [user]}",
    );
    let user = json!({"properties": {"age": {"$ref": "#/$defs/age"}}, "required": ["age"]});
    project.write(
        "types/common.json",
        json!({"$defs": {"user": user, "age": {"type": "integer", "minimum": 0}}}).to_string(),
    );
    assert_eq!(project.decide(json!({"user": {"age": 4}}))["outputs"]["x"], 5);
    assert_has(project.decide(json!({"user": {"age": -4}})), "`user.age` must be at least 0");
}

/// The one-pass reader must never be the judge of what it doesn't understand.
#[test]
fn deciding_accepts_exactly_what_the_schema_does() {
    let fields = [
        json!({"type": "integer", "minimum": 1, "exclusiveMaximum": 3}),
        json!({"type": "integer", "maximum": 9_007_199_254_740_992_i64}),
        json!({"type": "number", "exclusiveMinimum": 0, "multipleOf": 0.5}),
        json!({"type": ["string", "null"], "minLength": 2, "maxLength": 2}),
        json!({"type": "string", "pattern": "^a"}),
        json!({"enum": ["a", null]}),
        json!({"enum": ["a", 1]}),
        json!({"type": "integer", "enum": [1, 2]}),
        json!({"type": ["string", "null"], "enum": ["a"]}),
        json!({"type": "array", "items": {"type": "integer"}, "minItems": 1, "uniqueItems": true}),
        json!({"type": "object", "additionalProperties": {"type": "integer"}, "required": ["a"]}),
        json!({"type": "object", "properties": {"a": {"type": "integer"}}, "additionalProperties": false}),
        json!({"type": "object", "properties": {"a": false}}),
        json!({"type": "object", "patternProperties": {"^a": {"type": "string"}}, "additionalProperties": false}),
        json!({"anyOf": [{"type": "integer", "minimum": 2}, {"type": "null"}]}),
        json!({"anyOf": [{"type": "integer", "minimum": 2}, {"type": "null"}], "type": "integer"}),
        json!({"oneOf": [{"type": "integer"}, {"type": "number"}]}),
        json!({"allOf": [{"type": "number", "minimum": 1}, {"minimum": 2}]}),
        json!({"not": {"type": "string"}}),
        json!({"minimum": 2}),
        json!({}),
    ];
    let values = json!([null, true, 0, 1, 2, 2.0, 2.5, 3, 9_007_199_254_740_993_i64, "a", "ab", "éé", [], [1], [1, 1], ["a"], {}, {"a": 1}, {"a": "x"}, {"b": 1}]);
    for field in fields {
        let schema = json!({"type": "object", "properties": {"x": field}});
        let policy = with_state(&schema, "").load();
        for state in values.as_array().unwrap().iter().map(|value| json!({"x": value})) {
            let accepted = [policy.prepare(&state).is_ok(), policy.prepare_json(&state.to_string()).is_ok()];
            assert_eq!(accepted, [jsonschema::is_valid(&schema, &state); 2], "{field} on {state}");
        }
    }
}

const OPENAPI: &str = "
openapi: 3.0.3
info: {title: Shop, version: '1'}
paths: {}
components:
  schemas:
    Buyer: {type: object, properties: {age: {type: integer}}, required: [age]}
    Order:
      type: object
      required: [note, buyer, size, total]
      properties:
        note: {type: string, nullable: true, example: Ring twice}
        buyer: {nullable: true, allOf: [{$ref: '#/components/schemas/Buyer'}]}
        size: {type: string, enum: [small, large], nullable: true}
        total: {type: number, minimum: 0, exclusiveMinimum: true, maximum: 9, exclusiveMaximum: false}
        nullable: {type: boolean}
";

#[test]
fn a_schema_can_come_from_an_openapi_document() {
    for state in
        ["state: api.yaml#/components/schemas/Order", "state: {$ref: 'api.yaml#/components/schemas/Order'}"]
    {
        let project = Project::new(state, "output x = [state.note ?? \"\", state.buyer?.age, state.size];");
        project.write("api.yaml", OPENAPI);
        let order =
            |buyer: Value, total: u8| json!({"note": null, "buyer": buyer, "size": null, "total": total});
        assert_eq!(project.decide(order(json!(null), 9))["outputs"]["x"], json!(["", null, null]));
        assert_eq!(project.decide(order(json!({"age": 3}), 1))["outputs"]["x"], json!(["", 3, null]));
        assert_has(project.decide(order(json!(null), 0)), "`total` must be over 0");
        assert_has(project.decide(order(json!({}), 1)), "`buyer` lacks `age`");
    }
}

#[test]
fn draft_4_keeps_its_exclusive_bounds() {
    let field = json!({"type": "number", "minimum": 0, "exclusiveMinimum": true});
    let schema = json!({"$schema": "http://json-schema.org/draft-04/schema#", "properties": {"x": field}});
    let policy = with_state(&schema, "").load();
    assert!(policy.prepare(&json!({"x": 1})).is_ok() && policy.prepare(&json!({"x": 0})).is_err());
}

#[test]
fn yaml_reads_an_integer_beyond_64_bits_as_json_does() {
    let field = "{type: integer, minimum: -9223372036854776000, maximum: 18446744073709552000}";
    let project = Project::new(&format!("state: {{properties: {{n: {field}}}}}\non_error: d"), "");
    assert_eq!(project.refusal().diagnostics()[0].location().map(|(_, line, _)| line), Some(4));
    project.write("policy.yaml", project.read("policy.yaml").replace("on_error: d", ""));
    assert_eq!(project.decide(json!({"n": 3}))["choice"], "a");
}

#[test]
fn a_failed_union_names_each_branch_that_its_tag_allows() {
    let refusal = |union: Value, value: Value| {
        with_state(&json!({"properties": {"to": union}}), "").decide(json!({"to": value}))["failed"].clone()
    };
    for keyword in ["anyOf", "oneOf"] {
        let union = json!({keyword: [{"required": ["mail"]}, {"required": ["street", "town"]}]});
        let expected = "`to` fits none of its alternatives: (1) it lacks `mail`; (2) it lacks `street`, and it lacks `town`";
        assert_eq!(refusal(union, json!({})), expected);
    }
    let tagged = |kind: &str| json!({"properties": {"kind": {"const": kind}}, "required": [kind]});
    assert_eq!(
        refusal(json!({"oneOf": [tagged("mail"), tagged("post")]}), json!({"kind": "post"})),
        "`to` lacks `post`, where `kind` is \"post\""
    );
}

#[test]
fn a_very_long_chain_of_references_is_refused() {
    let link = |at: usize| (format!("d{at}"), json!({"$ref": format!("#/$defs/d{}", at + 1)}));
    let schema = json!({"$ref": "#/$defs/d0", "$defs": (0..100_000).map(link).collect::<Value>()});
    let refusal = with_state(&schema, "").refusal();
    assert_eq!(refusal.code(), "limit");
    assert_has(refusal.diagnostics()[0].message(), "more than 20000");
}

#[test]
fn a_lone_surrogate_is_named() {
    for half in [r"\ud83d", r"\ude00", r"\ud83d\u0041", r"\ud83d\n"] {
        let state = format!(r#"{{"text": "cut {half}"}}"#);
        Project::new("", "").run("decide policy.yaml", state).failed_with("lone surrogate");
    }
}
