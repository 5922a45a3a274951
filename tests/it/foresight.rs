//! What can be known before shipping: flips, `--why-not`, and invariants.

use outweigh::{Loader, Policy};
use serde_json::{Value, json};

use crate::real_data::{outside, records};
use crate::support::{Project, assert_has, repository};

/// Each flip as text, once deciding again has borne it out.
#[track_caller]
fn checked_flips(policy: &Policy, state: &Value) -> Vec<String> {
    let before = policy.decide(state).unwrap();
    let flips = policy.flips(&policy.prepare(state).unwrap());
    for flip in &flips {
        let mut changed = state.clone();
        *flip.field.split('/').skip(1).fold(&mut changed, |inner, key| &mut inner[key]) = flip.value.clone();
        let after = policy.decide(&changed).unwrap();
        assert_eq!(after.choice(), flip.choice.as_deref(), "{flip} for {state}");
        assert_ne!(after.choice(), before.choice());
    }
    flips.iter().map(ToString::to_string).collect()
}

#[test]
fn flips_are_the_nearest_changes_within_the_schema() {
    let rules = r#"
        rule many when state.count > 412 { force("b"); }
        rule dear when state.cost * state.cost > 2.25 && state.cost > 0.0 { force("c"); }
        rule gold when state.tier == "gold" { force("c"); }"#;
    for policy in Project::new("", rules).tiers() {
        let mut flips = checked_flips(&policy, &json!({"count": 400}));
        flips.sort();
        assert_eq!(
            (&*flips[1], &*flips[2], flips.len()),
            ("count ≥ 413 gives b", "tier = \"gold\" gives c", 3)
        );
        assert!(flips[0].starts_with("cost ≥ 1.5"), "{flips:?}");
    }
    let bounded = "state: {type: object, properties: {n: {type: integer, maximum: 10}}, required: [n]}";
    let policy = Project::new(bounded, r#"rule r when state.n > 10 { force("b"); }"#).load();
    assert_eq!(checked_flips(&policy, &json!({"n": 3})), Vec::<String>::new());
}

#[test]
#[cfg_attr(not(has_cases), ignore = "needs OUTWEIGH_CASES")]
fn every_flip_for_the_independent_cases_really_flips() {
    let cases = records(&outside("OUTWEIGH_CASES", "math-level.jsonl"));
    for version in ["math-level", "math-level-v1"] {
        let mut offered = 0;
        for profile in ["research", "production", "cheap"] {
            let policy =
                Loader::new(repository(&format!("config/{version}.yaml"))).profile(profile).load().unwrap();
            for case in cases.iter().filter(|case| case["profile"] == profile) {
                offered += checked_flips(&policy, &case["state"]).len();
            }
        }
        assert!(offered > cases.len(), "{offered}");
    }
}

#[test]
fn why_not_names_the_veto_and_refuses_an_unknown_option() {
    let project =
        Project::new("", "scorer s { option.price } rule poor when option.price > state.limit { veto(); }");
    let told = project
        .run("explain policy.yaml --json --why-not c", r#"{"limit": 3}"#)
        .succeeded()
        .lines()
        .remove(0);
    assert_has(&told["why_not"]["obstacles"][0], "rule `poor` vetoes it");
    assert_eq!(told["why_not"]["flips"], json!([{"field": "/limit", "value": 4, "choice": "c"}]));
    project.run("explain policy.yaml --why-not d", "{}").failed_with("there is no option `d`");
}

#[test]
fn a_violation_at_three_exact_thresholds_is_found_and_its_case_can_be_pasted() {
    let rules = r#"
        rule planted when state.count == 7919 && state.limit >= 412 && state.limit < 413 && state.cost == 0.731 { force("c"); }
        rule dead when state.count > 5 && state.count < 3 { force("b"); }
        invariant never_c { decision.choice != "c" }"#;
    let project = Project::new("tests: [cases.yaml]", rules);
    let ran = project.write("cases.yaml", "[]").run("test policy.yaml", "");
    assert_eq!(ran.code, Some(1));
    for part in
        ["BROKEN never_c", "10000 generated states", "not a proof", "never fired: dead", "never won: b"]
    {
        assert_has(&ran.out, part);
    }
    let case = ran.out.split("This case shows it:\n\n").nth(1).unwrap().split("\n\n").next().unwrap();
    assert_has(case, r#"state: {"cost":0.731,"count":7919,"limit":412}"#);
    let again = project.write("cases.yaml", case).run("test policy.yaml --states 0", "");
    assert_has(again.out, "0 passed, 1 failed");
    project.write("rules.rhai", rules.replace(r#"force("c")"#, r#"force("b")"#));
    assert_has(project.run("test policy.yaml --states 0", "").succeeded().out, "1 passed, 0 failed");
}

#[test]
fn an_invariant_that_was_tried_on_nothing_fails_until_a_case_tries_it() {
    let schema =
        "{type: object, properties: {code: {type: string, pattern: '^Z-[0-9]{9}$'}}, required: [code]}";
    for (input, rules, case) in [
        ("state", "invariant short { state.code.len() < 20 }", "state: {code: Z-123456789}"),
        (
            "observation",
            "action a { add_node(observation.code); } invariant short { graph.node_count() < 20 }",
            "observations: [{code: Z-123456789}]",
        ),
    ] {
        let project = Project::new(&format!("{input}: {schema}\ntests: [cases.yaml]"), rules);
        let ran = project.write("cases.yaml", "[]").run("test policy.yaml --states 50", "");
        assert_eq!(ran.code, Some(1), "{}", ran.out);
        for part in [
            &format!("`short` was tried on no {input}"),
            "must match `^Z-",
            "add a case",
            "1 invariant not tried",
        ] {
            assert_has(&ran.out, part);
        }
        project.write("cases.yaml", format!("- {{name: one, {case}, expect: {{error: null}}}}"));
        assert_has(project.run("test policy.yaml --states 50", "").succeeded().out, "1 passed");
    }
}

#[test]
fn a_state_that_gets_no_decision_is_no_try_of_an_invariant() {
    let project = Project::new("", r#"rule broken { throw "no"; } invariant any { decision.choice != () }"#);
    let ran = project.run("test policy.yaml --states 20", "");
    assert_eq!(ran.code, Some(1));
    assert_has(&ran.out, "had no decision");
    assert_has(&ran.out, "`any` was tried on no state");
}

#[test]
fn check_warns_of_mistakes_in_test_files() {
    let project = Project::new("tests: [cases.yaml]", "");
    assert_has(project.run("check policy.yaml", "").succeeded().err, "cases.yaml");
    for (case, mistake) in [
        ("stat: {}, expect: {choice: a}", "stat"),
        ("state: {cuont: 1}, expect: {choice: a}", "cuont"),
        ("state: {}, profile: nightly, expect: {choice: a}", "no profile `nightly`"),
        ("state: {}, params: {rate: 1}, expect: {choice: a}", "rate"),
        ("state: {}, history: [{choice: z}], expect: {choice: a}", "no such option"),
    ] {
        let ran = project
            .write("cases.yaml", format!("- {{name: one, {case}}}"))
            .run("check policy.yaml", "")
            .succeeded();
        assert_has(&ran.err, mistake);
        assert_has(&ran.err, "cases.yaml:1:");
        assert_has(&ran.out, "warning");
    }
    project.write("cases.yaml", "- {name: refused, state: {cuont: 1}, expect: {error: cuont}}");
    assert_eq!(project.run("check policy.yaml", "").succeeded().err, "");
}

#[test]
fn an_invariant_is_tried_in_every_profile_and_on_graphs() {
    let settings = "params: {on: false}\nprofiles: {odd: {params: {on: true}}}";
    let rules =
        r#"rule r when params.on && state.urgent { force("b"); } invariant calm { decision.choice == "a" }"#;
    assert_has(
        Project::new(settings, rules).run("test policy.yaml --states 100", "").out,
        "BROKEN calm in the profile `odd`",
    );

    let settings =
        "observation: {type: object, properties: {name: {type: string, minLength: 1}}, required: [name]}";
    let project = Project::new(
        settings,
        "action a { add_node(observation.name); } invariant few { graph.node_count() < 2 }",
    );
    let ran = project.run("test policy.yaml --states 100", "");
    assert_has(&ran.out, "BROKEN few");
    assert_eq!(ran.out.matches("{\"name\"").count(), 2, "{}", ran.out);
}
