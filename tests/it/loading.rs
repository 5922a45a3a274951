//! The policy file, its overlays, and YAML as people write it.

use serde_json::json;

use crate::support::{Project, assert_has};

const ECHO: &str = "output p = params;";

fn params(yaml: &str) -> serde_json::Value {
    Project::new(&format!("params: {yaml}"), ECHO).decide(json!({}))["outputs"]["p"].clone()
}

#[test]
fn yaml_words_are_text_and_exponents_are_numbers() {
    assert_eq!(
        params("{on: retry, lang: no, price: 3e-7}"),
        json!({"on": "retry", "lang": "no", "price": 3e-7})
    );
}

#[test]
fn a_merge_key_merges_and_the_local_key_wins() {
    let merged = params("{base: &base {priority: 1, size: 2}, own: {<<: *base, priority: 7}}");
    assert_eq!(merged["own"], json!({"priority": 7, "size": 2}));
}

#[test]
fn a_repeated_key_is_refused_at_its_place() {
    let error = Project::new("params: {weight: 1, weight: 9}", "").refusal();
    assert_eq!(error.diagnostics()[0].location().map(|(_, line, column)| (line, column)), Some((3, 21)));
    assert_has(error, "the key `weight` appears twice");
    assert_has(
        Project::new("params: p.json", "").write("p.json", "{\"a\": 1,\n \"a\": 2}").refusal(),
        "p.json:2:",
    );
    assert_has(Project::new("params: {rate: .nan}", "").refusal(), "isn't a finite number");
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let project = Project::new(
        "params: p.json",
        "/// Two\n/// lines.\nrule r {\n  because(`a\nb`);\n}\noutput p = params;",
    );
    project.write("p.json", "{\n\"n\": 1\n}\n").write("states.jsonl", "{\"count\": 1}\n{\"count\": 2}\n");
    let plain = project.run("explain policy.yaml states.jsonl", "").succeeded().out;
    for file in ["policy.yaml", "rules.rhai", "p.json", "states.jsonl"] {
        project.write(file, format!("\u{feff}{}", project.read(file).replace('\n', "\r\n")));
    }
    assert_eq!(project.run("explain policy.yaml states.jsonl", "").succeeded().out, plain);
    assert_has(plain, "Two lines.");
}

#[test]
fn a_file_that_is_listed_twice_applies_once() {
    let project = Project::new("rules: [more/, ./more/s.rhai, more/../more]", "");
    project
        .write("more/s.rhai", "scorer s { 1 }")
        .write("more/._s.rhai", [0xff, 0])
        .write("more/notes.txt", "no rules");
    assert_eq!(project.decide(json!({}))["ranking"][0]["score"], 1.0);
}

#[test]
fn overlays_apply_in_order_maps_merge_and_lists_replace() {
    let settings = "params: {a: 1, b: 1, c: 1, deep: {x: 1.5, list: [1, 2]}}
profiles: {night: {params: {a: 2, b: 2, c: 2, deep: {list: [3]}}, rules: [night.rhai], weights: {s: 2}}}";
    let project = Project::new(settings, "scorer s { 1 } output p = params;");
    project.write("night.rhai", "output night = true;").write("more.yaml", "b: 3\nc: 3\ndeep: {x: 2}");
    let ran = project
        .run("decide policy.yaml --set params.c=4 --params more.yaml --profile night", "{}")
        .succeeded();
    let outputs = json!({"p": {"a": 2, "b": 3, "c": 4, "deep": {"list": [3], "x": 2.0}}, "night": true});
    assert_eq!((&ran.lines()[0]["outputs"], &ran.lines()[0]["ranking"][0]["score"]), (&outputs, &json!(2.0)));
}

#[test]
fn an_overlay_cannot_change_a_type_or_a_schema_or_add_a_param() {
    let project = Project::new("params: {long: 2000}", ECHO);
    project.run("check policy.yaml --set params.long=soon", "").failed_with("`long` must be an integer");
    project.run("check policy.yaml --set params.lnog=1", "").failed_with("did you mean `long`?");
    project.run("check policy.yaml --set state.type=object", "").failed_with("`state` is an unknown key");
    assert_has(
        Project::new("profiles: {p: {state: {}}}", "").refusal(),
        "`profiles.p.state` is an unknown key",
    );
    assert_eq!(project.run("check policy.yaml --set nonsense", "").code, Some(2));
}

#[test]
fn a_params_schema_gives_types_bounds_and_defaults() {
    let settings = "params: {rate: 1, other: x}
params_schema: {properties: {rate: {type: number, maximum: 2}, size: {type: integer, default: 7}, cap: {type: number}}}";
    let project =
        Project::new(settings, "output p = [params.rate / 2, params.size, params.cap ?? 0, params.other];");
    assert_eq!(project.decide(json!({}))["outputs"]["p"], json!([0.5, 7, 0, "x"]));
    assert_has(project.loader().params(&json!({"rate": 2.5})).load().unwrap_err(), "must be at most 2");
}

#[test]
fn check_covers_every_profile_and_its_requirements() {
    let project = Project::new(
        "params: {n: 1}\nprofiles: {bad: {params: {n: 0}}}",
        "require positive { params.n > 0 }",
    );
    project.run("decide policy.yaml", "{}").succeeded();
    assert_has(
        project.run("check policy.yaml", "").failed_with("params.n (0) > 0").err,
        "in the profile `bad`",
    );
    project.run("decide policy.yaml --profile bda", "{}").failed_with("did you mean `bad`?");
}

#[test]
fn a_param_that_no_profile_reads_is_a_warning() {
    let settings = "params: {used: {a: 1, idle: 2}, weight: 1, nightly: 3}\nweights: {s: params.weight}\nprofiles: {night: {rules: [n.rhai]}}";
    let project = Project::new(settings, "scorer s { params.used.a }");
    let ran = project.write("n.rhai", "output n = params.nightly;").run("check policy.yaml", "").succeeded();
    assert_eq!(ran.err.matches("warning").count(), 1, "{}", ran.err);
    assert_has(ran.err, "nothing reads `params.used.idle`");
}

#[test]
fn mistakes_in_the_policy_file_name_their_cause() {
    for (settings, cause) in [
        ("options: [a, b, a]", "the option `a` is listed twice"),
        ("combine: products", "did you mean `product`?"),
        ("weight: {s: 1}", "did you mean `weights`?"),
        ("weights: {t: 1}", "there is no scorer `t`"),
        ("weights: {s: params.w}", "there is no param `params.w`"),
        ("on_error: d", "`d` isn't a listed option"),
        ("default_profile: day", "there is no profile `day`"),
        ("rules: [absent.rhai]", "there is no such file"),
        ("state: {type: objekt}", "this isn't a valid schema"),
        ("state: {$ref: 'https://example.com/state.json'}", "nothing is fetched"),
        ("state: {properties: {n: {type: integer, default: x}}}", "the default of `n` doesn't fit"),
    ] {
        let error = Project::new(settings, "scorer s { 1 }").refusal();
        assert_eq!(error.diagnostics()[0].location().map(|(_, line, _)| line), Some(3), "{error}");
        assert_has(error, cause);
    }
    let project = Project::empty();
    assert_has(project.write("policy.yaml", "").refusal(), "the file is empty");
    assert_has(project.write("policy.yaml", "format: 3").refusal(), "upgrade Outweigh");
    assert_has(project.write("policy.yaml", b"name: caf\xe9").refusal(), "isn't UTF-8");
}

#[test]
fn check_shows_only_the_first_of_thousands_of_unused_params() {
    let params: serde_json::Value = (0..20_000).map(|number| (format!("p{number}"), number)).collect();
    for file in ["params.json", "params.yaml"] {
        let project = Project::new(&format!("params: {file}"), "");
        let ran = project.write(file, format!("{params:#}")).run("check policy.yaml", "").succeeded();
        assert_eq!(ran.err.matches("nothing reads").count(), 50);
        assert_has(&ran.err, &format!("{file}:51:3"));
        assert_has(ran.err, "only the first 50 of 20000");
    }
}
