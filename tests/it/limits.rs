//! Scripts and inputs that would never end, or would take all the memory or stack.

use serde_json::json;

use crate::support::{Project, as_json, assert_has};

#[test]
fn a_runaway_script_fails_its_decision_in_both_tiers() {
    for body in [
        "loop { }",
        "let n = 0; while true { n += 1; } n",
        "for n in 0..9223372036854775807 { } 1",
        "let all = [0]; loop { all.push(1); }",
        "let all = [0]; loop { all += all; }",
        "let text = \"x\"; loop { text += text; }",
        "let all = []; for n in 0..80 { all = [all, all]; } `${all}`.len()",
        "let all = []; for n in 0..100000 { all = [all]; } if all == all { 1 } else { 0 }",
        "loop { try { loop { } } catch { } }",
        "let all = []; all.pad(1000000000000, 0); 1",
        "deeper(1)",
    ] {
        let rules = format!("fn deeper(n) {{ deeper(n + 1) + 1 }} scorer runaway {{ {body} }}");
        for policy in Project::new("", &rules).tiers() {
            let failure = as_json(policy.decide(&json!({})));
            assert_eq!(failure["code"], "limit", "{body}: {failure}");
            assert_has(&failure["failed"], "scorer `runaway` failed");
        }
    }
}

#[test]
fn long_but_ordinary_programs_load() {
    let sum = vec!["state.cost"; 150].join(" + ");
    let any: Vec<String> = (0..2000).map(|n| format!("state.count == {n}")).collect();
    let cases: String = (0..900).map(|n| format!("{n} => {n}.5,")).collect();
    let chain: String = (1..300).map(|n| format!("feature f{n} = features.f{} + 1;", n + 1)).collect();
    let rules = format!(
        "{chain} feature f300 = 0; output x = [{sum}, {}, switch state.count {{ {cases} _ => 0 }}, features.f1];",
        any.join(" || ")
    );
    assert_eq!(
        Project::new("", &rules).decide(json!({"count": 899}))["outputs"]["x"],
        json!([75.0, true, 899.5, 299])
    );
}

#[test]
fn programs_past_the_limits_are_refused() {
    let doubling: String = (0..40).map(|n| format!("fn f{n}(x) {{ f{0}(x) + f{0}(x) }}", n + 1)).collect();
    for rules in [
        format!("feature f = {}1{};", "(".repeat(100_000), ")".repeat(100_000)),
        format!("feature f = {};", vec!["1"; 100_000].join("+")),
        format!("feature f = {}true;", "!".repeat(100_000)),
        format!("feature f = state.extra{};", ".a".repeat(100_000)),
        format!("{doubling} fn f40(x) {{ x }} feature f = f0(state.count);"),
    ] {
        assert_eq!(Project::new("", &rules).refusal().diagnostics()[0].code(), "limit");
    }
}

#[test]
fn documents_past_the_limits_are_refused() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    assert_has(
        Project::new(&format!("params: {{a: {deep}}}"), "").refusal().diagnostics()[0].message(),
        "limit",
    );
    let bomb: String = (0..12)
        .map(|n| format!("  a{}: &a{0} [*a{n}, *a{n}, *a{n}, *a{n}, *a{n}, *a{n}]\n", n + 1))
        .collect();
    assert_has(
        Project::new(&format!("params:\n  a0: &a0 x\n{bomb}"), "").refusal().diagnostics()[0].message(),
        "limit",
    );

    let huge = "x".repeat(40 << 20);
    let states = format!("{{\"extra\": {{\"a\": {deep}}}}}\n{{\"text\": \"{huge}\"}}\n{{}}\n");
    let lines = Project::new("", "").write("in.jsonl", states).run("decide policy.yaml in.jsonl", "").lines();
    assert_has(&lines[0], "nest more than 100 deep");
    assert_has(&lines[1], "larger than the limit of 32 MiB");
    assert_eq!(lines[2]["choice"], "a");
}

#[test]
fn a_refusal_names_the_limit_that_was_reached() {
    let nested = |depth| format!("params: {{a: {}{}}}", "[".repeat(depth), "]".repeat(depth));
    let aliased = format!("params: {{a: &a {}, b: [{}]}}", "x".repeat(1 << 20), "*a, ".repeat(100));
    let views: String = (0..9).map(|n| format!("v{n}: /text, ")).collect();
    for (settings, rules, cause) in [
        (nested(70), "", "limit of 64 levels"),
        (nested(1000), "", "limit of 64 levels"),
        (aliased, "", "limit of 64 MiB of text"),
        (format!("history: {{by: {{{views}}}}}"), "", "at most 8 keys"),
        (String::new(), r#"output x = state.text.matches("(a{1000}){1000}");"#, "limit of 2 MiB"),
    ] {
        assert_has(Project::new(&settings, rules).refusal().diagnostics()[0].message(), cause);
    }

    let padded =
        Project::new("", r#"output x = { let text = "x"; text.pad(state.count, "x"); text.len() };"#);
    assert_has(&padded.decide(json!({"count": 40 << 20}))["failed"], "32 MiB of text");

    let project = Project::empty();
    project.write("p.yaml", "{format: 2, name: p, state: {type: object}, options: [a], rules: [in]}");
    project.write(&format!("{}a.rhai", "in/".repeat(17)), "");
    project.run("check p.yaml", "").failed_with("more than 16 deep");
}
