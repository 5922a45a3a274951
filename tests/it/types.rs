//! `outweigh types`. The Python package's tests give its output to mypy and tsc.

use serde_json::{Map, json};

use crate::support::{Project, assert_has};

fn typescript(project: &Project) -> String {
    project.run("types policy.yaml --lang typescript", "").succeeded().out
}

#[test]
fn options_and_outputs_cover_every_profile_and_the_baseline() {
    let settings =
        "rollback: {to: old.yaml}\nprofiles: {more: {options: {d: {price: 1}}, rules: [more.rhai]}}";
    let project = Project::new(settings, "/// Tokens.\noutput n = state.count;\noutput user = state.user;");
    project.write("more.rhai", "output tag = if state.urgent { \"x\" } else { \"y\" };");
    project.write("old.yaml", "{format: 2, name: test, state: {}, options: [z], rules: [old.rhai]}");
    project.write("old.rhai", "output n = \"none\";");
    let all = typescript(&project);
    assert_has(&all, r#"OptionId = "a" | "b" | "c" | "d" | "z";"#);
    assert_has(
        &all,
        "  /** Tokens. */\n  n: unknown;\n  user?: OutputsUser | null;\n  tag?: \"x\" | \"y\";\n",
    );
    assert_has(&all, "OutputsUser = {\n  age?: number | null;\n  name: string;\n}");
    assert_has(&all, "Outcome = unknown;");
}

#[test]
fn computed_ids_are_any_text_and_on_error_makes_outputs_nullable() {
    let project = Project::new("on_error: a", "offer tags { #{id: state.text} }\noutput n = state.count;");
    let all = typescript(&project);
    assert_has(&all, "OptionId = string;");
    assert_has(&all, "  n: number | null;");
}

#[test]
fn check_reports_drift_and_no_other_file_is_overwritten() {
    let project = Project::new("", "output n = 1;");
    let run = |flags: &str| project.run(&format!("types policy.yaml --lang python {flags}"), "");
    run("--out t.py --check").failed_with("there is no such file");
    run("--out t.py").succeeded();
    let written = format!("\u{feff}{}", project.read("t.py").replace('\n', "\r\n"));
    project.write("t.py", &written);
    run("--out t.py --check").succeeded();
    project.write("rules.rhai", "output n = true;");
    run("--out t.py --check").failed_with("the policy gives `n: bool` here");
    assert_eq!(project.read("t.py"), written);
    run("--out t.py").succeeded();
    run("--out t.py --check").succeeded();
    run("--out rules.rhai").failed_with("wasn't written by `outweigh types`");
}

#[test]
fn a_long_chain_of_references_gives_one_type_for_each() {
    let link = |at: usize| {
        let next = json!({"$ref": format!("#/$defs/T{}", (at + 1) % 100)});
        (format!("T{at}"), json!({"type": "object", "properties": {"next": next}}))
    };
    let schema = json!({"$ref": "#/$defs/T0", "$defs": (0..100).map(link).collect::<Map<_, _>>()});
    let all = typescript(&Project::new(&format!("state: {schema}"), ""));
    assert_has(&all, "T98 = {\n  next?: T99;\n}");
    assert_has(&all, "T99 = {\n  next?: State;\n}");
}
