//! Checks that are warnings under `format: 1` and errors under `format: 2`.

use serde_json::json;

use crate::support::{Project, assert_has};

pub fn with_format(format: u32, settings: &str, rules: &str) -> Project {
    let project = Project::new(settings, rules);
    project.write(
        "policy.yaml",
        project.read("policy.yaml").replacen("format: 1", &format!("format: {format}"), 1),
    );
    project
}

/// Pydantic writes a `Decimal` like this in serialization mode.
const AMOUNTS: &str =
    "state: {properties: {amount: {type: string}, limit: {type: string}}, required: [amount, limit]}";
const NULLABLE: &str = "state: {properties: {note: {type: string, nullable: true}}, required: [note]}";

#[test]
fn a_newer_check_warns_under_format_1_and_refuses_under_format_2() {
    for (settings, rules, cause) in [
        ("", "output x = -state.cost ** 2;", "needs parentheses"),
        ("", "output x = 1 + -2 ** 2;", "needs parentheses"),
        ("", "output x = state.cost + 0.2 == 0.3;", "compared exactly"),
        ("", "output x = [|n| n].len();", "is a function"),
        (AMOUNTS, "output x = state.amount > state.limit;", "`state.amount` is plain text"),
        (AMOUNTS, "output x = \"100\" < state.amount;", "`state.amount` is plain text"),
        ("state: {openapi: 3.0.3, paths: {}}", "", "a whole OpenAPI document"),
        (NULLABLE, "output x = state.note.len();", "`state.note` may be `()`"),
        ("", "output x = history.session.count(|it| it.choice == \"a\") >= 51;", "holds at most 50"),
        ("", "output x = 100 < history.all.len;", "`history: {all: 101}`"),
        (
            "history: {session: 5}",
            "output x = { let n = history.session.last(9).len(); n == 6 };",
            "at most 5",
        ),
        (
            "params: {cap: 60}",
            "feature n = history.session.filter(|it| it.time > 0).len(); output x = features.n < params.cap;",
            "never reaches 60",
        ),
        (
            "options: {a: {cap: 70}}",
            "rule r when history.session.len() >= option.cap { veto(); }",
            "never reaches 70",
        ),
    ] {
        let warned = with_format(1, settings, rules).run("check policy.yaml", "").succeeded().err;
        assert_has(&warned, cause);
        assert_has(&warned, "an error under `format: 2`");
        assert_has(with_format(2, settings, rules).refusal(), cause);
    }
}

#[test]
fn what_the_hints_advise_passes_under_format_2() {
    for (settings, rules) in [
        ("", "output x = [-(state.cost ** 2), (-state.cost) ** 2, 1 - state.cost ** 2, state.cost ** -2];"),
        ("", "output x = [state.cost * 2 == 0.5, round(state.cost + 0.2, 2) == 0.3];"),
        (AMOUNTS, "output x = [parse_float(state.amount) > 100, to_string(state.amount) < state.limit];"),
        (
            "",
            "output x = [history.session.len() >= 50, history.session.len() > 49, history.all.len() < 100];",
        ),
        ("history: {session: 60}", "output x = history.session.len() >= 60;"),
    ] {
        assert_eq!(
            with_format(2, settings, rules).run("check policy.yaml", "").succeeded().err,
            "",
            "{rules}"
        );
    }
}

#[test]
fn a_policy_of_format_1_keeps_its_meaning() {
    assert_eq!(with_format(1, "", "output x = -state.count ** 2;").decide(json!({}))["outputs"]["x"], 9);
    let unguarded = with_format(1, NULLABLE, "output x = state.note.len();");
    assert_eq!(unguarded.decide(json!({"note": "ab"}))["outputs"]["x"], 2);
    assert_has(unguarded.decide(json!({"note": null})), "must be text");
}

#[test]
fn stored_policies_of_either_format_replay() {
    for (format, rules) in [(1, "scorer s { -option.price ** 2 }"), (2, "scorer s { option.price ** 2 }")] {
        let project = with_format(format, "", rules);
        let decision = project.run("decide policy.yaml --store s.db", "{}").succeeded().lines().remove(0);
        let id = decision["id"].to_string().replace('"', "");
        assert_has(project.run("replay policy.yaml --store s.db", "").succeeded().out, "0 changed");
        project.write("rules.rhai", "");
        let explained = project.run(&format!("explain --store s.db --id {id} --json"), "").succeeded();
        assert_has(explained.out, r#""choice":"c""#);
    }
}

#[test]
fn init_writes_format_2_for_every_template() {
    for name in crate::commands::shipped() {
        let project = Project::empty();
        project.run(&format!("init . --template {name}"), "").succeeded();
        assert_has(project.read("policy.yaml"), "\nformat: 2\n");
        project.run("check policy.yaml", "").succeeded();
    }
}
