//! The commands, and the policies that ship.

use crate::support::{Project, assert_has, repository};

pub fn shipped() -> Vec<String> {
    let files = std::fs::read_dir(repository("config")).unwrap().map(|entry| entry.unwrap().path());
    // Catalogues of options are kept beside the policies.
    let policies = files.filter(|path| path.extension().is_some_and(|it| it == "yaml"));
    policies.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned()).collect()
}

#[test]
fn every_shipped_policy_is_a_template_that_compiles_whole_and_passes_its_cases() {
    assert!(shipped().len() >= 3);
    for template in shipped() {
        let project = Project::empty();
        project.run(&format!("init new --template {template}"), "").succeeded();
        let checked = project.run("check new/policy.yaml", "").succeeded();
        assert_has(checked.out, "all declarations compile");
        assert_eq!(checked.err, "", "{template}");
        for tier in ["", "--interpret"] {
            let tested = project.run(&format!("test new/policy.yaml --states 50 {tier}"), "").succeeded().out;
            assert!(tested.contains(" passed, 0 failed") && !tested.contains("No case fired"), "{tested}");
        }
    }
}

#[test]
fn init_overwrites_nothing() {
    let project = Project::empty();
    project.write("new/policy.yaml", "mine").run("init new", "").failed_with("exists already");
    assert_eq!(project.read("new/policy.yaml"), "mine");
    assert!(!project.path("new/rules").exists());
}

#[test]
fn a_wrong_call_exits_with_2_and_a_wrong_input_with_1() {
    let project = Project::new("", "");
    for call in [
        "",
        "decide",
        "decide policy.yaml --nope",
        "decide policy.yaml --pointer a",
        "schema nope",
        "init x --template nope",
    ] {
        assert_eq!(project.run(call, "").code, Some(2), "{call}");
    }
    project.run("decide absent.yaml", "").failed_with("can't read `absent.yaml`: there is no such file");
    assert_eq!(project.run("decide policy.yaml absent.jsonl", "").failed_with("absent.jsonl").out, "");
}

#[test]
fn check_says_which_declarations_are_interpreted_and_why() {
    let ran = Project::new("", "scorer plain { 1 }\nscorer wavy { try { state.cost } catch { 0 } }")
        .run("check policy.yaml", "")
        .succeeded();
    assert_has(&ran.err, "scorer `wavy` is interpreted, because it uses `try`");
    assert!(!ran.err.contains("`plain`"));
}

#[test]
fn test_fails_on_a_difference_an_unknown_key_or_a_hidden_fault() {
    let project =
        Project::new("tests: [cases.yaml]\non_error: a", "scorer s { 1.0 / state.cost } output t = now;");
    let run = |case: &str| {
        project.write("cases.yaml", format!("- {{name: case, {case}}}")).run("test policy.yaml", "")
    };
    run("state: {}, time: '1970-01-01T00:01:00Z', expect: {scores: {a: 2}, outputs: {t: 60}}").succeeded();
    run("state: {cost: 0}, expect: {choice: a, error: 'scorer `s` failed'}").succeeded();
    run("state: {cost: x}, expect: {error: must be a number}").succeeded();
    for (case, cause) in [
        ("state: {}, expect: {choice: b}", "`choice` is \"a\", but \"b\" was expected"),
        ("state: {}, expect: {chioce: a}", "did you mean `choice`?"),
        ("state: {}, expect: {fired: [r]}", "`fired` is []"),
        ("state: {}, expect: {error: anything}", "`error` is null"),
        ("state: {}, expect: {}", "`[0].expect`"),
        ("state: {cost: 0}, expect: {choice: a}", "`on_error` made this choice"),
        ("state: {cots: 1}, expect: {choice: a}", "cases.yaml:1:24"),
    ] {
        let ran = run(case);
        assert_eq!(ran.code, Some(1), "{case}");
        assert_has(format!("{}{}", ran.out, ran.err), cause);
    }
}

#[test]
fn bench_times_only_the_first_states_of_a_long_file() {
    let project = Project::new("", "");
    let ran = project.write("in.jsonl", "{}\n".repeat(100_001)).run("bench policy.yaml in.jsonl --json", "");
    assert_eq!(ran.succeeded().lines()[0]["states"], 100_000);
}

#[test]
fn bench_reports_its_figures() {
    let figures = Project::new("", "scorer s { 1 }")
        .run("bench policy.yaml --json", "{}\n{}")
        .succeeded()
        .lines()
        .remove(0);
    assert_eq!(figures["states"], 2);
    assert!(
        ["ns_per_decision", "ns_json_to_json", "load_ms"]
            .iter()
            .all(|key| figures[key].as_f64().unwrap() > 0.0)
    );
}

#[test]
fn a_users_text_cannot_steer_the_terminal() {
    let told = Project::new("", "rule r { because(state.text); }")
        .run("explain policy.yaml", r#"{"text": "a\u001b[2J\nb"}"#);
    assert_has(told.succeeded().out, r"a\u{1b}[2J\nb");
}
