//! `outweigh bundle`, and bundles in place of policies.

use outweigh::Loader;
use serde_json::{Value, json};

use crate::served::eventually;
use crate::support::{Project, assert_has, repository};

const POLICY: &str = "
format: 2
name: test
state: ../shared/state.yaml
outcome: {properties: {good: {type: boolean}}}
params: [params.yaml]
options: options.csv
rules: [rules/]
tests: [cases/]
rollback: {to: old/policy.yaml}
profiles:
  plain:
  strict: {rules: [rules/.strict.rhai], params: [strict.yaml]}
  nested: {options: {a: {price: 1, policy: inner/policy.yaml}}}
";

/// A policy in `app/` that names a file in every way that it can.
fn everything() -> Project {
    let project = Project::empty();
    let other =
        "format: 2\nname: test\nstate: ../../shared/state.yaml\nrules: [rules.rhai]\ntests: [cases.yaml]";
    for (name, text) in [
        ("app/policy.yaml", POLICY),
        ("shared/state.yaml", "properties: {size: {$ref: size.json}}\nrequired: [size]\n"),
        ("shared/size.json", r#"{"type": "integer"}"#),
        ("app/params.yaml", "limit: 5\n"),
        ("app/strict.yaml", "limit: 1\n"),
        ("app/options.csv", "id,price\na,1\nb,2\n"),
        ("app/rules/cheap.rhai", "scorer cheap { -option.price }\n"),
        ("app/rules/more/big.rhai", "// Größe\nrule big when state.size > params.limit { veto(\"a\"); }\n"),
        ("app/rules/.strict.rhai", "output strict = true;\n"),
        ("app/cases/one.yaml", "- {name: big, state: {size: 9}, expect: {choice: b}}\n"),
        ("app/old/policy.yaml", &format!("{other}\noptions: [a, b]\n")),
        ("app/old/rules.rhai", "output old = true;\n"),
        ("app/old/cases.yaml", "- {name: old, state: {size: 9}, expect: {choice: a}}\n"),
        ("app/inner/policy.yaml", &format!("{other}\noptions: [x, y]\n")),
        ("app/inner/rules.rhai", "rule no_x { veto(\"x\"); }\n"),
        ("app/inner/cases.yaml", "- {name: inner, state: {size: 1}, expect: {choice: y}}\n"),
        ("app/unused.yaml", "secret: 1\n"),
    ] {
        project.write(name, text);
    }
    project
}

fn bundled(project: &Project) -> String {
    project.run("bundle app --out out/b.json --states 20", "").succeeded();
    project.read("out/b.json")
}

/// The decision without its id. It has the policy's hash.
fn decided(project: &Project, arguments: &str, state: &Value) -> Value {
    let command = format!("decide {arguments} --store :memory: --seed 1 --time 0");
    let mut decision = project.run(&command, state.to_string()).succeeded().lines().remove(0);
    assert!(decision["policy"].is_string(), "{decision}");
    decision["id"].take();
    decision
}

#[test]
fn a_bundle_alone_decides_as_its_sources_do_with_the_same_hash_in_every_profile() {
    let (project, elsewhere) = (everything(), Project::empty());
    let text = bundled(&project);
    assert!(!text.contains("secret"));
    elsewhere.write("any.name", &text);
    for flags in ["", "--profile plain", "--profile strict", "--profile nested", "--set params.limit=0"] {
        let state = json!({"size": 3});
        let expected = decided(&project, &format!("app {flags}"), &state);
        assert_eq!(decided(&elsewhere, &format!("any.name {flags}"), &state), expected, "{flags}");
    }
    assert_has(elsewhere.run("check any.name", "").succeeded().out, "profiles plain, strict, nested");
    assert_has(elsewhere.run("test any.name --states 20", "").succeeded().out, "1 passed, 0 failed");
    assert_has(elsewhere.run("explain any.name", r#"{"size": 9}"#).succeeded().out, "big");

    let policy = Loader::from_sources("b", [("b", text)]).profile("nested").load().unwrap();
    assert_eq!(policy.decide(&json!({"size": 1})).unwrap().then().unwrap().choice(), Some("y"));
}

#[test]
fn shipped_policies_keep_their_hash() {
    let project = Project::empty();
    for name in ["starter", "guardrail", "gateway"] {
        let path = repository(&format!("config/{name}.yaml"));
        let made = project.run(&format!("bundle {} --out 1 --states 5", path.display()), "").succeeded();
        let again = project.run("bundle 1 --out 2 --states 5", "").succeeded();
        assert_eq!(made.out[1..], again.out[1..]);
        assert_eq!(project.read("1"), project.read("2"));
    }
}

#[test]
fn the_bytes_depend_on_neither_the_folder_nor_line_ends() {
    let (project, other) = (everything(), everything());
    for name in ["app/policy.yaml", "app/options.csv", "app/rules/more/big.rhai"] {
        other.write(name, format!("\u{feff}{}", other.read(name).replace('\n', "\r\n")));
    }
    let path = other.path("shared/../app/policy.yaml");
    other.run(&format!("bundle {} --out x --states 20", path.display()), "").succeeded();
    assert_eq!(other.read("x"), bundled(&project));
}

#[test]
fn nothing_is_written_unless_every_check_and_test_passes() {
    let wrong = "- {name: wrong, state: {size: 1}, expect: {choice: null}}";
    for (file, text, cause) in [
        ("app/cases/two.yaml", wrong, "the tests of `app/policy.yaml` fail"),
        ("app/old/cases.yaml", wrong, "the tests of `app/old/policy.yaml` fail"),
        ("app/inner/cases.yaml", wrong, "the tests of `app/inner/policy.yaml` fail"),
        ("app/rules/.strict.rhai", "output x = state.sise;", "in the profile `strict`"),
        ("app/rules/never.rhai", "invariant small { state.size < 3 }", "no bundle was written"),
    ] {
        let project = everything();
        project.write(file, text).write("b.json", "earlier");
        project.run("bundle app --out b.json --states 20", "").failed_with(cause);
        assert_eq!(project.read("b.json"), "earlier");
    }
}

#[test]
fn only_a_bundle_is_replaced() {
    let project = everything();
    project.write("notes.txt", "mine");
    for name in ["shared/size.json", "notes.txt"] {
        let before = project.read(name);
        project
            .run(&format!("bundle app --out {name} --states 20"), "")
            .failed_with("exists and isn't a bundle");
        assert_eq!(project.read(name), before);
    }
    let whole = bundled(&project);
    project.write("out/b.json", &whole[..40]);
    assert_eq!(bundled(&project), whole);
}

#[test]
fn a_damaged_bundle_is_refused_and_a_reformatted_one_is_not() {
    let project = everything();
    let text = bundled(&project);
    let check = |text: &str| project.write("b.json", text).run("check b.json", "");
    for end in [22, text.len() / 3, text.len() - 2] {
        check(&text[..text.floor_char_boundary(end)]).failed_with("the bundle `b.json` is cut short");
    }
    check(&text.replace("limit: 5", "limit: 6")).failed_with("was changed after it was made");
    check(&text.replace("\"files\":", "\"files\"")).failed_with("is damaged");
    check(&text.replace("\"plugins\"", "\"other\"")).failed_with("unknown field `other`");
    check(r#"{"outweigh_bundle": "1"}"#).failed_with("isn't a version");
    check(r#"{"new": [], "outweigh_bundle": 2}"#).failed_with("has version 2");

    let mut sorted: Value = serde_json::from_str(&text).unwrap();
    sorted.sort_all_objects();
    check(&sorted.to_string()).succeeded();
    check(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).succeeded();
    check(r#"{"format": 2, "name": "outweigh_bundle", "state": {}, "options": ["a"]}"#).succeeded();
}

#[test]
fn an_error_points_into_the_original_file() {
    let project = everything();
    project.write(
        "app/rules/risky.rhai",
        "// A comment.\nrule risky when state.size == 123456 { throw \"no\"; }\n",
    );
    bundled(&project);
    project.run("decide out/b.json", r#"{"size": 123456}"#).failed_with("rules/risky.rhai:2:");
    project
        .write("next.yaml", "{format: 2, name: test, state: {}, options: [a], rollback: {to: out/b.json}}");
    project.run("check next.yaml", "").failed_with("is a bundle, which another policy can't name");
}

#[test]
fn the_server_reloads_a_bundle_and_keeps_the_last_good_one() {
    let (project, host) = (everything(), Project::empty());
    let served = host.write("policy.yaml", bundled(&project)).serve("");
    let choice = || served.post("decide", json!({"state": {"size": 3}}))["choice"].clone();
    assert_eq!(choice(), "a");
    let next = bundled(project.write("app/params.yaml", "limit: 2"));
    host.write("policy.yaml", &next[..100]);
    eventually(|| served.log.lock().unwrap().contains("is cut short"));
    assert_eq!(choice(), "a");
    host.write("policy.yaml", next);
    eventually(|| choice() == "b");
}

#[test]
fn a_policy_that_only_mentions_the_key_of_a_bundle_loads() {
    let project = Project::empty();
    project.write("policy.yaml", r#"{format: 1, name: "outweigh_bundle", state: {}, options: [a]}"#);
    assert_eq!(project.run("decide policy.yaml", "{}").succeeded().lines()[0]["choice"], "a");
}
