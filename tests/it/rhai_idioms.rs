//! Ordinary Rhai gives Rhai's own result, or a load error that says why not.

use serde_json::{Value, json};

use crate::formats::with_format;
use crate::language::from_rhai;

const SNIPPETS: &str = include_str!("rhai_idioms.txt");

#[test]
fn each_snippet_gives_rhais_result_or_says_why_not() {
    let (rhai, mut wrong) = (rhai::Engine::new(), Vec::new());
    let (mut same, mut refused, mut different) = (0, 0, 0);
    let (mut loaded, mut interpreted) = (0, Vec::new());
    for line in SNIPPETS.lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
        let (snippet, remark) = line.split_once(" //").unwrap_or((line, ""));
        let (functions, body) = snippet.split_once(" ;; ").unwrap_or(("", snippet));
        let project = with_format(2, "", &format!("{functions}\noutput x = {{ {body} }};"));
        let expected =
            || rhai.eval(&format!("{functions} {body}")).map(from_rhai).map_err(|it| it.to_string());
        let found: Result<Value, String> =
            project.loader().load().map(|_| project.decide(json!({}))).map_err(|it| it.to_string());
        if found.is_ok() {
            loaded += 1;
            if !project.run("check policy.yaml", "").out.contains("all declarations compile") {
                interpreted.push(line);
            }
        }
        let (count, is_right) = match (remark.split_once(' '), &found) {
            (Some(("!", cause)), _) => {
                (&mut refused, found.as_ref().is_err_and(|error| error.contains(cause)))
            }
            (Some(("?", cause)), Ok(decision)) => {
                let fails = decision["failed"].as_str().is_some_and(|fault| fault.contains(cause));
                (&mut same, fails && expected().is_err())
            }
            (Some((_, part)), Ok(decision)) => {
                let differs = decision.pointer("/outputs/x") != expected().ok().as_ref();
                (&mut different, differs && decision.to_string().contains(part))
            }
            (_, Ok(decision)) => {
                (&mut same, expected().is_ok_and(|it| decision.pointer("/outputs/x") == Some(&it)))
            }
            (_, Err(_)) => (&mut same, false),
        };
        *count += 1;
        if !is_right {
            wrong.push(format!("{line}\n  here: {found:?}\n  Rhai: {:?}", expected()));
        }
    }
    println!("{same} as in Rhai, {refused} refused at load, {different} different by design");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(same > 100);
    println!("{} of the {loaded} that load are compiled", loaded - interpreted.len());
    assert!(
        interpreted.len() * 20 <= loaded,
        "over one in twenty are interpreted:\n{}",
        interpreted.join("\n")
    );
}

#[test]
fn the_library_sees_a_field_as_plain_data_in_both_tiers() {
    let schema =
        "state: {properties: {all: {type: array, items: {type: string, format: decimal}}}, required: [all]}";
    let rules = r#"output x = { let all = state.all; [all[1] > "9", all.pop() > "9"] };"#;
    let decision = with_format(2, schema, rules).decide(json!({"all": ["9", "10"]}));
    assert_eq!(decision["outputs"]["x"], json!([true, false]));
}

#[test]
fn a_function_style_call_whose_value_is_used_leaves_its_variable_alone() {
    let project = with_format(1, "", "output x = { let a = [2, 1]; let b = sort(a); [a, b] };");
    assert_eq!(project.decide(json!({}))["outputs"]["x"], json!([[2, 1], [1, 2]]));
}

#[test]
fn a_range_of_a_fields_text_is_compiled() {
    let project =
        with_format(2, "", "output x = [state.text[0..5], state.text[1..=1], state.user?.name[..2]];");
    assert_eq!(project.decide(json!({"text": "héllo there"}))["outputs"]["x"], json!(["héllo", "é", null]));
    assert_eq!(project.decide(json!({"user": {"name": "Ada"}}))["outputs"]["x"], json!(["", "", "Ad"]));
    assert!(project.run("check policy.yaml", "").out.contains("all declarations compile"));
}
