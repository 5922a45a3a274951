//! The `test` command: what a case can expect, sequences, failures, filters, watching and JUnit XML.

use std::io::{BufRead, BufReader};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Project, assert_has};

const RULES: &str = r#"
    feature many = state.count > 5;
    feature total = option.price * state.count;
    scorer thrift { -option.price / 3.0 }
    rule affordable when features.total > 20 { veto(); }
    rule bulk when features.many { add("b", 1); }
    rule rush when state.urgent { add("c", 5); }
    rule gold when state.tier == "gold" { add("b", 0.1); }
    output share = 1.0 / debug(state.cost);"#;

fn project(settings: &str, rules: &str) -> Project {
    Project::new(&format!("tests: [cases.yaml]\n{settings}"), rules)
}

/// Runs one case, and returns whether it passed and all that was printed.
fn run(project: &Project, case: &str) -> (bool, String) {
    let ran = project
        .write("cases.yaml", format!("- {{name: case, {case}}}"))
        .run("test policy.yaml --states 1", "");
    assert!(matches!(ran.code, Some(0 | 1)), "{ran:?}");
    (ran.code == Some(0), ran.out + ran.err.as_str())
}

#[track_caller]
fn assert_passes(project: &Project, case: &str) {
    let (passed, text) = run(project, case);
    assert!(passed, "{case}\n{text}");
}

#[track_caller]
fn assert_fails(project: &Project, case: &str, cause: &str) -> String {
    let (passed, text) = run(project, case);
    assert!(!passed, "{case}\n{text}");
    assert_has(&text, cause);
    text
}

#[test]
fn a_case_can_expect_features_vetoes_silence_a_tolerance_or_an_error() {
    let project = project("", RULES);
    let case = |expect: &str| format!("state: {{count: 6}}, expect: {{{expect}}}");
    assert_passes(
        &project,
        &case("features: {many: true, total: {b: 15}}, vetoed: [c], not_fired: [rush, gold]"),
    );
    assert_passes(
        &project,
        &case("vetoed: {a: null, c: affordable}, scores: {a: {near: -0.33, within: 0.01}}"),
    );
    assert_passes(&project, "state: {count: 9}, expect: {vetoed: [c, b]}");
    assert_passes(&project, "state: {count: x}, expect: {error: {code: schema}}");
    for (expect, cause) in [
        ("features: {many: false}", "`features.many` is true, but false was expected"),
        ("features: {total: {a: 7}}", "`features.total.a` is 6.0, but 7 was expected"),
        ("vetoed: []", r#"`vetoed` is ["c"], but [] was expected"#),
        ("vetoed: [b, c]", r#"`vetoed` is ["c"]"#),
        ("vetoed: {c: null}", r#"`vetoed.c` is "affordable""#),
        ("not_fired: [rush, bulk]", "`bulk` fired, but was expected not to"),
        ("not_fired: bulk", "`bulk` fired, but was expected not to"),
        ("scores: {a: {near: -0.33, within: 0.001}}", "`scores.a` is -0.333"),
        ("scores: {a: -0.333}", "write `{near: -0.333, within: …}`"),
        ("scores: {a: {near: -0.33, witin: 1}}", "give a tolerance with two numbers"),
        ("error: {code: fault}", "`error` is null"),
    ] {
        assert_fails(&project, &case(expect), cause);
    }
}

#[test]
fn a_misspelt_name_fails_with_its_place_and_a_suggestion() {
    let project =
        project("options: {small: {price: 1}, large: {price: 9}, b: {price: 1}, c: {price: 1}}", RULES);
    for (expect, wrong, right) in [
        ("not_fired: [afordable]", "afordable", "affordable"),
        ("fired: [afordable]", "afordable", "affordable"),
        ("vetoed: [lrage]", "lrage", "large"),
        ("vetoed: {lrage: null}", "lrage", "large"),
        ("vetoed: {large: afordable}", "afordable", "affordable"),
        ("choice: smal", "smal", "small"),
        ("features: {mnay: null}", "mnay", "many"),
        ("features: {total: {smal: 3}}", "smal", "small"),
    ] {
        let case = format!("state: {{}}, expect: {{{expect}}}");
        let place = format!("cases.yaml:1:{}", "- {name: case, ".len() + case.find(wrong).unwrap() + 1);
        let text = assert_fails(&project, &case, &format!("did you mean `{right}`?"));
        assert_has(text, &place);
        assert_has(project.run("check policy.yaml", "").err, &place);
    }
    assert_fails(&project, "state: {}, expect: {not_fried: [bulk]}", "did you mean `not_fired`?");
    assert_fails(&project, "state: {}, expect: {not_fired: [thrift]}", "there is no rule `thrift`");
    assert_fails(&project, "state: {}, expect: {not_fired: {bulk: true}}", "can't be the name of any rule");
}

#[test]
fn a_failure_shows_the_ranking_and_the_rules_that_made_the_difference() {
    let project = project("", RULES);
    let text = assert_fails(&project, "state: {count: 6}, expect: {choice: a}", "Chose b\n");
    assert_has(&text, "  1  b  0.166667          thrift -0.833333, bulk +1\n");
    assert_has(&text, "  3  c  -1.33333, vetoed  thrift -1.33333, affordable veto\n");
    assert_has(&text, "Why not a\n  it is 0.5 behind b\n  the rule `bulk` favours b by 1\n");
    assert_has(&text, "b: total (15.0) > 20\n  gold        tier (\"free\") == \"gold\"\n\n");
    assert_has(&text, "debug(state.cost)  0.5");
    let text = assert_fails(&project, "state: {cost: 0}, expect: {choice: a}", "ERROR  case");
    assert_has(text, "debug(state.cost)  0.0");
}

#[test]
fn a_failure_shows_the_values_of_an_option_beyond_top_and_leaves_out_unrelated_clauses() {
    let project = project("top: 1", &format!("{RULES} scorer flat {{ 0.0 * debug(option.price) }}"));
    let text = assert_fails(&project, "state: {}, expect: {choice: c}", "  3  c  ");
    assert_has(&text, "debug(option.price)  a: 1.0, b: 2.5, c: 4.0\n");
    assert_has(&text, "a: total (3.0) > 20\n");
    assert!(!text.contains("b: total"), "{text}");
}

#[test]
fn steps_can_expect_an_alert_and_the_rollback_that_it_causes() {
    let rules = r#"rule best { force("c"); } alert costly when outcome.cost > 5 { rollback(); }"#;
    let project = project(&format!("{OUTCOME}\nrollback: {{to: safe.yaml}}"), rules);
    project.write("safe.yaml", "{format: 1, name: safe, state: {}, options: [a]}");
    let first = "{state: {}, outcome: {cost: 1}, expect: {choice: c, alerts: [], rolled_back: false}}";
    let second = "{state: {}, outcome: {cost: 9}, expect: {alerts: [{name: costly}, {event: rollback}]}}";
    assert_passes(
        &project,
        &format!("steps: [{first}, {second}, {{state: {{}}, expect: {{choice: a, rolled_back: true}}}}]"),
    );
}

const BUDGET: &str = r#"
    counter spent per "day" = outcome?.cost ?? 1.0;
    scorer quality { option.price }
    rule budget when counters.spent >= 2.0 { veto("c"); }
    rule again when history.session.some(|it| it.outcome?.failed ?? false) { force("a"); }
    reward thrift { -outcome.cost }"#;
const OUTCOME: &str = "outcome: {type: object, required: [cost], additionalProperties: false,
    properties: {cost: {type: number}, failed: {type: boolean}}}";

#[test]
fn steps_carry_counters_history_and_time_along() {
    let project = project(OUTCOME, BUDGET);
    for steps in [
        "{state: {}, repeat: 2, expect: {choice: c}}, {state: {}, expect: {choice: b, vetoed: [c]}},
         {after: 1d, state: {}, expect: {choice: c}}",
        "{state: {}, outcome: {cost: 5}, expect: {choice: c, reward: -5}}, {state: {}, expect: {choice: b}},
         {time: 2030-01-01, state: {}, expect: {choice: c}}",
        "{state: {}}, {state: {}}, {of: 1, outcome: {cost: 0}}, {state: {}, expect: {choice: c}}",
        "{state: {}}, {outcome: {cost: 0}}, {outcome: {failed: true}, amend: true}, {state: {}, expect: {choice: a}},
         {state: {}, session: other, expect: {not_fired: [again]}}",
        "{state: {}, attempts: [{option: c, outcome: {cost: 1}}, {option: b, outcome: {cost: 1}}], expect: {reward: -2}},
         {state: {}, expect: {choice: b}}",
        "{state: {count: x}, expect: {error: must be an integer}}, {state: {}, expect: {choice: c}}",
    ] {
        assert_passes(&project, &format!("steps: [{steps}]"));
        assert!(!project.run("check policy.yaml", "").succeeded().err.contains("warning"), "{steps}");
    }
    let text = assert_fails(
        &project,
        "steps: [{state: {}, repeat: 5, expect: {choice: c}}]",
        "step 1, time 3 of 5: ",
    );
    assert_has(text, "the rule `budget` vetoes it, because counters.spent (2.0) >= 2.0");
}

#[test]
fn a_mistake_in_steps_is_refused_where_it_is_written() {
    let project = project(OUTCOME, BUDGET);
    for (case, cause) in [
        ("steps: [{state: {}}], expect: {choice: a}", "`expect` belongs in a step"),
        ("steps: [{state: {}}], counters: {spent: 1}", "`counters` can't be used with `steps`"),
        ("steps: [{outcome: {cost: 1}}]", "`outcome` comes before any decision"),
        ("steps: [{state: {}}, {expect: {choice: a}}]", "`expect` needs a `state` or an `outcome`"),
        ("steps: [{state: {}}, {of: 2, outcome: {cost: 1}}]", "the number of an earlier step"),
        ("steps: [{state: {}, expcet: {choice: a}}]", "did you mean `expect`?"),
        ("steps: [{state: {}, after: soon}]", "soon"),
        ("steps: [{state: {}, outcome: {cots: 1}}]", "cots"),
        ("steps: [{state: {}, outcomes: {c: {cost: 1}, d: {cost: 1}}}]", "there is no option `d`"),
        ("steps: [{state: {}, outcomes: {a: {cost: 1}}}]", "`c` has no outcome here"),
        ("steps: [{state: {}, outcome: {cost: 1}}, {outcome: {cost: 2}}]", "already has a different outcome"),
        ("steps: [{state: {}, expect: {not_fired: [budgte]}}]", "did you mean `budget`?"),
        ("steps: []", "steps"),
        ("state: {}, steps: null", "steps"),
    ] {
        assert_has(assert_fails(&project, case, cause), "cases.yaml:1:");
    }
}

#[test]
fn steps_teach_a_policy_that_learns_and_are_held_to_the_invariants() {
    let rules = r#"scorer prior { option.price / 100.0 } reward worth { -outcome.cost }"#;
    let learning = project(&format!("{OUTCOME}\nlearn: {{from: [state.tier]}}"), rules);
    let teach = "{state: {}, repeat: 100, outcomes: {a: {cost: 0}, b: {cost: 1}, c: {cost: 1}}}";
    let check = "{state: {}, expect: {choice: a, probability: {near: 1, within: 0.2}}}";
    assert_passes(&learning, &format!("steps: [{teach}, {check}]"));
    assert_fails(&learning, &format!("steps: [{check}]"), "step 1: ");

    let guarded = project(OUTCOME, &format!(r#"{BUDGET} invariant never_a {{ decision.choice != "a" }}"#));
    let steps = "steps: [{state: {}, outcome: {cost: 0, failed: true}}, {state: {}}]";
    assert_fails(&guarded, steps, "step 2: the invariant `never_a` doesn't hold");
}

#[test]
fn a_filter_picks_cases_by_name_and_must_match_one() {
    let project = project("", RULES);
    project.write(
        "cases.yaml",
        "[{name: Cheap by default, state: {}, expect: {choice: a}}, {name: wrong, state: {}, expect: {choice: b}}]",
    );
    let ran = project.run("test policy.yaml --filter cheap", "").succeeded();
    assert_eq!(ran.out, "ok     Cheap by default\n\npolicy.yaml: 1 passed, 0 failed, 1 filtered out\n");
    assert_eq!(project.run("test policy.yaml -k wrong", "").code, Some(1));
    let ran =
        project.run("test policy.yaml --filter defualt", "").failed_with("no case has `defualt` in its name");
    assert_has(ran.err, "did you mean `default`?");
}

#[test]
fn watching_runs_the_cases_again_after_each_change() {
    let project = project("", r#"rule r { veto("a"); }"#);
    project.write("cases.yaml", "- {name: case, state: {}, expect: {choice: b}}");
    let mut child = project.command("test policy.yaml --watch --junit out.xml").spawn().unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut next_report = || notes.any(|line| line.starts_with("Watching")).then(|| project.read("out.xml"));
    let mut reports = vec![next_report()];
    for (file, text) in [
        ("rules.rhai", "rule r {"),
        ("rules.rhai", r#"rule r { veto("b"); }"#),
        ("cases.yaml", "- {name: case, state: {}, expect: {choice: a}}"),
    ] {
        project.write(file, text);
        reports.push(next_report());
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    for (report, (failures, errors)) in reports.into_iter().zip([(0, 0), (0, 1), (1, 0), (0, 0)]) {
        assert_has(report.unwrap(), &format!(r#"tests="1" failures="{failures}" errors="{errors}""#));
    }
}

const READ_JUNIT: &str = "
import json, sys, junitparser
suites = list(junitparser.JUnitXml.fromfile(sys.argv[1]))
print(json.dumps([[suite.name, suite.tests, suite.failures, suite.errors,
    [[case.name, [[type(it).__name__, it.message, it.text] for it in case.result]] for case in suite]] for suite in suites]))";

#[test]
#[cfg_attr(not(has_python), ignore = "needs OUTWEIGH_PYTHON")]
fn a_junit_parser_reads_the_results_with_users_text_intact() {
    let project = project(
        "",
        &format!(r#"{RULES} invariant holds {{ true }} invariant never_b {{ decision.choice != "b" }}"#),
    );
    let name = "<b>\"x\" & ]]> é😀\n\ttwo";
    let cases = json!([
        {"name": name, "state": {}, "expect": {"choice": "a"}},
        {"name": "bell\u{7}\u{ffff}", "state": {"text": "\u{1b}[31m"}, "expect": {"outputs": {"share": "</failure>"}}},
        {"name": "faults", "state": {"cost": 0}, "expect": {"choice": "a"}},
    ]);
    project.write("cases.yaml", cases.to_string().replace('\u{ffff}', "\\uffff"));
    assert_eq!(project.run("test policy.yaml missing.yaml --junit out/results.xml", "").code, Some(1));
    let python = std::path::Path::new(&std::env::var("OUTWEIGH_PYTHON").unwrap()).join("python");
    let read =
        Command::new(python).args(["-c", READ_JUNIT]).arg(project.path("out/results.xml")).output().unwrap();
    let suites: Value = serde_json::from_slice(&read.stdout).unwrap_or_else(|_| panic!("{read:?}"));
    let totals = |suite: usize| Value::from(&suites[suite].as_array().unwrap()[..4]);
    assert_eq!((totals(0), totals(1)), (json!(["policy.yaml", 5, 2, 1]), json!(["missing.yaml", 1, 0, 1])));
    let tests = &suites[0][4];
    assert_eq!((&tests[0], &tests[3]), (&json!([name, []]), &json!(["invariant holds", []])));
    assert_eq!(tests[1][0], r"bell\u{7}\u{ffff}");
    assert_eq!(tests[1][1][0][1], r#"`outputs.share` is 2.0, but "</failure>" was expected"#);
    assert_has(tests[1][1][0][2].as_str().unwrap(), "\nRanking\n");
    assert_eq!((&tests[2][1][0][0], &tests[4][1][0][0]), (&json!("Error"), &json!("Failure")));
}

#[test]
fn the_junit_file_never_replaces_a_policy() {
    let project = project("", RULES);
    let policy = project.read("policy.yaml");
    project.run("test --junit policy.yaml other.yaml", "").failed_with("exists and isn't XML");
    assert_eq!(project.read("policy.yaml"), policy);
}
