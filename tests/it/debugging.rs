//! The values that an explanation shows: those of features, and those of `debug(x)`.

use serde_json::{Value, json};

use crate::support::{Project, as_json, assert_has, evaluate};

/// The explanation, once every back end agrees on it.
#[track_caller]
fn explain(project: &Project, state: Value) -> Value {
    project.decide(state.clone());
    let [native, bytecode, rhai] =
        project.tiers().map(|policy| as_json(policy.explain(&policy.prepare(&state).unwrap())));
    assert_eq!(native, bytecode);
    assert_eq!(bytecode, rhai);
    bytecode
}

#[track_caller]
fn debugged(rules: &str, state: Value) -> Value {
    let explanation = explain(&Project::new("", rules), state);
    explanation["debug"].as_array().into_iter().flatten().map(|call| call["values"].clone()).collect()
}

#[test]
fn an_explanation_has_the_features_that_the_decision_read() {
    let project = Project::new(
        "",
        r#"feature base = state.count * 2;
        feature many = features.base > 5;
        feature total = option.price * state.count;
        feature later = state.text;
        scorer s { features.total }
        rule r when features.many { veto("b"); }
        reward length { features.later.len() }"#,
    );
    let explanation = explain(&project, json!({}));
    assert_eq!(explanation["features"], json!({"base": 6, "many": true}));
    // The ranking is c, a, b.
    assert_eq!(explanation["option_features"], json!({"total": [12.0, 3.0, 7.5]}));
    assert_has(
        project.run("explain policy.yaml", "{}").succeeded().out,
        "Features\n  base   6\n  many   true\n  total  c: 12.0, a: 3.0, b: 7.5\n",
    );
}

#[test]
fn debug_shows_a_value_wherever_it_is_written() {
    for (rules, values) in [
        ("output x = debug(state.count) + 1;", json!([[3]])),
        ("output x = state.tags.debug().len();", json!([[[]]])),
        ("output x = debug(debug(1) + 1);", json!([[1], [2]])),
        ("output x = debug(state.spent) ?? 0.0;", json!([[null]])),
        ("output x = [1, 2].map(|n| debug(n * 2));", json!([[2, 4]])),
        ("fn half(n) { debug(n / 2.0) } output x = half(3);", json!([[1.5]])),
        (
            "output x = { let n = 0; for i in debug(0..2) { debug(i + 1); n += i; } n };",
            json!([["a range"], [1, 2]]),
        ),
        ("output x = { let all = [1]; debug(all); all.push(2); debug(all) };", json!([[[1]], [[1, 2]]])),
        ("output x = { try { debug(1); throw 2; } catch (e) { debug(e) } };", json!([[1], [2]])),
        ("scorer s { debug(option.price) }", json!([[1.0], [2.5], [4.0]])),
        (r#"rule r when debug(state.urgent) { add("a", debug(1)); }"#, json!([[false]])),
        (r#"rule r when debug(!state.urgent) { add("a", debug(1)); }"#, json!([[true], [1]])),
        ("output x = state.urgent && debug(true);", json!([])),
    ] {
        assert_eq!(debugged(rules, json!({})), values, "{rules}");
    }
}

#[test]
fn debug_changes_neither_the_compiled_code_nor_the_decision() {
    let rules = r#"
        feature left = if DEBUG(state.spent) != () { DEBUG(10.0 - state.spent) } else { 0.0 };
        scorer s { DEBUG(option.price * features.left) }
        rule r when DEBUG(state.tier == "gold") { add(DEBUG("a"), 100); because(`${DEBUG(state.count)}`); }"#;
    let [with, without] = ["debug", ""].map(|call| Project::new("", &rules.replace("DEBUG", call)));
    let code = |project: &Project| project.run("check policy.yaml --emit bytecode", "").succeeded().out;
    assert_eq!(code(&with), code(&without));
    let state = json!({"spent": 1, "tier": "gold"});
    assert_eq!(with.decide(state.clone()), without.decide(state.clone()));
    assert_eq!(explain(&with, state.clone())["steps"], explain(&without, state)["steps"]);
}

#[test]
fn debug_as_a_statement_is_no_unused_value_and_its_result_is_a_copy() {
    let project = Project::new("", "rule r { debug(state.count + 1); if state.urgent { debug(1.5); } }");
    assert!(!project.run("check policy.yaml", "").succeeded().err.contains("warning"));
    assert_eq!(evaluate("{ let all = [1, 2]; debug(all).pop(); all }", json!({})), json!([1, 2]));
    assert_has(Project::new("", "output x = debug(1, 2);").refusal(), "write `debug(x)`");
    assert_has(Project::new("", "output x = debug(state.cuont);").refusal(), "did you mean `count`?");
}

#[test]
fn a_policys_own_debug_keeps_its_meaning() {
    for rules in [
        "fn debug(n) { n + 1 } output x = debug(3);",
        "fn debug() { this + 1 } output x = { let n = 3; n.debug() };",
        "feature debug = #{debug: 4}; output x = features.debug.debug;",
    ] {
        let explanation = explain(&Project::new("", rules), json!({}));
        assert_eq!((&explanation["outputs"]["x"], explanation.get("debug")), (&json!(4), None), "{rules}");
    }
}

#[test]
fn the_values_before_a_fault_are_shown() {
    let project =
        Project::new("on_error: a", "feature f = state.cost; scorer s { debug(features.f / debug(0.0)) }");
    let text = project.run("explain policy.yaml", "{}").succeeded().out;
    assert_has(&text, "Features\n  f  0.5\n");
    assert_has(&text, "rules.rhai:1  s  debug(0.0)");
    assert_eq!(explain(&project, json!({}))["debug"][0]["values"], json!([0.0]));
}

#[test]
fn large_and_repeated_values_are_cut() {
    let project = Project::new(
        "",
        "feature tree = { let all = [1]; for i in 0..60 { all = [all, all]; } all };
         feature text = state.text;
         output x = { for i in 0..1000 { debug(i); } features.tree.len() + features.text.len() };",
    );
    let policy = project.load();
    let explanation = as_json(policy.explain(&policy.prepare(&json!({"text": "é".repeat(50_000)})).unwrap()));
    assert!(explanation.to_string().len() < 100_000);
    assert!(explanation["features"]["text"].as_str().unwrap().ends_with("é…"));
    let call = &explanation["debug"][0];
    assert_eq!((call["values"].as_array().unwrap().len(), &call["times"]), (20, &json!(1000)));
}
