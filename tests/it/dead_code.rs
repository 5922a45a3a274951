//! The warnings of `check` about rules that never fire, forces that always lose, and features that nothing reads.

use serde_json::Value;

use crate::generator::{Pools, generate};
use crate::support::{Project, assert_has, repository};

/// The first name or call that each warning with this code quotes.
fn warned(project: &Project, arguments: &str, code: &str) -> Vec<String> {
    subjects(&project.run(&format!("check {arguments}"), "").succeeded().err, code)
}

fn subjects(messages: &str, code: &str) -> Vec<String> {
    let lines = messages.lines().filter(|line| line.starts_with(&format!("warning[{code}]")));
    lines.map(|line| line.split('`').nth(1).unwrap().to_owned()).collect()
}

const SETTINGS: &str = "
state:
  type: object
  properties:
    age: {type: integer, minimum: 0, maximum: 120}
    cost: {type: number}
    share: {type: number, minimum: 0, maximum: 1}
    spent: {type: [number, 'null']}
    urgent: {type: boolean}
    name: {type: string}
    price: {type: string, format: decimal}
    tier: {enum: [free, gold]}
    user: {type: object, properties: {rank: {type: integer, maximum: 9}}, required: [rank]}
  required: [age, cost, share, urgent, name, price, tier]
params: {low: 10, high: 20, tuned: 200, by_profile: 200, enabled: false, blocked: [x], tier: none}
tune: {tuned: {min: 0, max: 300}}
profiles: {strict: {params: {by_profile: 100}}}
";

const HELPERS: &str = "
const HIGH = params.high;
const ENABLED = params.enabled;
const OTHER = params.low > 100;
const TUNED = params.tuned + 1;
feature adult = state.age >= 18;
feature years = state.age;
feature limit = params.tuned;
fn over(value, limit) { value > limit }
";

fn never_fire(conditions: &[&str], arguments: &str) -> Vec<String> {
    let rule = |(number, condition)| format!("rule r{number} when {condition} {{ because(\"\"); }}\n");
    let rules: String = conditions.iter().enumerate().map(rule).collect();
    let names = warned(&Project::new(SETTINGS, &format!("{HELPERS}{rules}")), arguments, "never-fires");
    names.iter().map(|name| conditions[name[1..].parse::<usize>().unwrap()].to_owned()).collect()
}

#[test]
fn a_condition_that_cannot_hold_is_reported() {
    let conditions = [
        "false",
        "1 > 2",
        "state.age > 120",
        "state.share > 1.0",
        "state.user?.rank == 10",
        "state.cost > 5 && state.cost < 3",
        "5 < state.cost && state.cost <= 5",
        "state.age > 3 && state.age < 4",
        "state.age in 1..5 && state.age == 5",
        "state.urgent && !state.urgent",
        "state.urgent == false && state.urgent",
        r#"state.name == "a" && state.name == "b""#,
        r#"state.name in ["a", "b"] && state.name !in ["b", "a"]"#,
        r#"state.tier != "free" && state.tier != "gold""#,
        r#"state.name.contains("a") && !state.name.contains("a")"#,
        "state.age == ()",
        "state.cost < state.share && state.share < state.cost",
        "(state.age < 5 || state.age > 90) && state.age > 10 && state.age < 20",
        "features.adult && features.years < 18",
        "over(state.age, 50) && state.age < 50",
        "state.age > params.high && state.age < params.low",
        "state.age > HIGH * 10",
        "state.age > params.tuned && state.age < params.tuned",
        "params.enabled && !params.enabled",
        r#"option.id == "a" && option.id == "b""#,
    ];
    assert_eq!(never_fire(&conditions, "policy.yaml"), conditions);
}

#[test]
fn a_condition_that_can_hold_or_is_switched_off_is_not() {
    let conditions = [
        "state.age >= 120",
        "state.cost > 3 && state.cost < 4",
        "state.cost >= 5 && state.cost <= 5",
        "state.age > 200 || state.urgent",
        "state.spent == ()",
        "state.user?.rank == ()",
        r#"state.name != "a" && state.name != "b""#,
        r#"state.price == "1.0" && state.price == "1.00""#,
        "state.cost <= state.share && state.share <= state.cost",
        "over(state.age, 50) && !over(state.cost, 50)",
        "{ let age = state.age; age += 100; age > 120 }",
        "state.age > params.by_profile",
        "state.age > params.tuned",
        "state.age > TUNED",
        "state.age > (global::TUNED)",
        "ENABLED && !global::OTHER",
        "state.age > features.limit",
        "params.enabled",
        "ENABLED && state.urgent",
        "params.low > 100",
        "state.tier in params.blocked",
        "state.tier == params.tier",
        "option.price == ()",
        "option.price > 100",
    ];
    assert_eq!(never_fire(&conditions, "policy.yaml"), [""; 0]);
}

#[test]
fn checking_one_profile_assumes_nothing_of_the_params_in_the_others() {
    let conditions = ["state.age > params.by_profile + 50", "state.age > 120"];
    assert_eq!(never_fire(&conditions, "policy.yaml"), conditions);
    assert_eq!(never_fire(&conditions, "policy.yaml --profile strict"), conditions[1..]);
}

fn beaten(rules: &str) -> Vec<String> {
    warned(&Project::new(SETTINGS, rules), "policy.yaml", "beaten-force")
}

#[test]
fn a_force_that_an_earlier_one_always_beats_is_reported() {
    for rules in [
        r#"rule all { force("a"); } rule some when state.urgent { force("b"); }"#,
        r#"rule old when state.age > 60 { force("b"); } rule adult priority 1 when state.age > 18 { force("a"); }"#,
        r#"rule x when state.urgent || state.age > 5 { force("a"); } rule y { if state.age == 7 { force("b"); } }"#,
        r#"rule x { force("a"); force("b"); } rule y { veto("c"); }"#,
        r#"rule x when state.urgent { force("a"); force("b"); } rule y when !state.urgent { veto("a"); }"#,
        r#"fn pick(id) { force(id); } rule x { pick("a"); } review y { force("b"); }"#,
    ] {
        assert_eq!(beaten(rules), [r#"force("b")"#], "{rules}");
    }
}

#[test]
fn a_force_that_can_win_is_not() {
    for rules in [
        r#"rule old when state.age > 60 { force("a"); } rule adult when state.age > 18 { force("b"); }"#,
        r#"rule x { force("a"); force("b"); } rule y when state.urgent { veto("a"); }"#,
        r#"rule x { force("a"); force("b"); } rule y when option.price > state.cost { veto(); }"#,
        r#"rule x { force("a"); force("b"); } rule y { veto(state.name); }"#,
        r#"rule x { if state.urgent { return; } force("a"); } rule y { force("b"); }"#,
        r#"rule x { for it in 0..state.age { force("a"); } } rule y { force("b"); }"#,
        r#"rule x when params.low > 5 { force("a"); } rule y { force("b"); }"#,
        r#"rule x when state.age < params.by_profile { force("a"); } rule y { force("b"); }"#,
        r#"rule x when state.age < params.tuned { force("a"); } rule y { force("b"); }"#,
        r#"rule x { force("a"); } rule y when state.urgent { force("a"); }"#,
        r#"offer d when state.urgent { #{price: 1} } rule x { force("d"); } rule y { force("b"); }"#,
        r#"fn b() { force("b"); } rule x when state.urgent { force("a"); b(); } rule y { b(); }"#,
    ] {
        assert_eq!(beaten(rules), [""; 0], "{rules}");
    }
}

#[test]
fn a_feature_is_unused_only_if_no_profile_function_or_learner_reads_it() {
    let names =
        ["unused", "by_feature", "by_learner", "by_profile", "by_function", "by_counter", "by_reward"];
    let features: String = names.iter().map(|name| format!("feature {name} = state.count;\n")).collect();
    let readers = r#"feature middle = features.by_feature; output x = features["middle"];
        fn uncalled() { features.by_function }
        counter calls by features.by_counter over "1m" = 1;
        reward r { features.by_reward }"#;
    let settings = "learn: {from: [features.by_learner]}\nprofiles: {more: {rules: [more.rhai]}, less: {}}";
    let project = Project::new(settings, &(features + readers));
    project.write("more.rhai", "output y = features.by_profile;");
    assert_eq!(warned(&project, "policy.yaml", "unused-feature"), ["features.unused"]);
    assert_eq!(warned(&project, "policy.yaml --profile less", "unused-feature"), [""; 0]);
}

#[test]
fn no_shipped_policy_has_dead_code() {
    let paths = std::fs::read_dir(repository("config")).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.is_file()) {
        let checked = Project::empty().command("check").arg(&path).output().unwrap();
        let messages = String::from_utf8(checked.stderr).unwrap();
        for code in ["never-fires", "beaten-force", "unused-feature"] {
            assert!(subjects(&messages, code).is_empty(), "{}:\n{messages}", path.display());
        }
    }
}

#[test]
fn no_rule_of_a_generated_policy_fires_if_it_is_said_never_to() {
    let (pools, mut tried) = (Pools::new(50), 0);
    for seed in crate::tiers::seeds(100) {
        let (program, project) = (generate(seed), Project::empty());
        project.write("policy.yaml", program.policy_file()).write("rules.rhai", program.rules());
        let dead = subjects(&project.run("check policy.yaml", "").err, "never-fires");
        if dead.is_empty() {
            continue;
        }
        let policy = program.loader().load().unwrap();
        for sample in pools.states(program.format, seed) {
            let mut decision = outweigh::Decision::default();
            if policy.decide_into(&sample.state, &mut decision).is_err() {
                continue;
            }
            let fired = serde_json::to_value(decision).unwrap()["fired"].take();
            assert!(
                dead.iter().all(|name| !fired.as_array().unwrap().contains(&Value::from(&**name))),
                "{program}"
            );
            tried += 1;
        }
    }
    assert!(tried > 0);
}

#[test]
fn a_condition_with_too_many_cases_to_try_is_left_alone() {
    let clauses: Vec<_> =
        (0..60).map(|it| format!("(state.sizes[{it}] > 0 || state.sizes[{it}] < -5)")).collect();
    let last = "(state.count == 1 && state.count == 2 || state.limit == 1 && state.limit == 2 || state.cost > 1 && state.cost < 0)";
    let project =
        Project::new("", &format!("rule r when {} && {last} {{ veto(\"a\"); }}", clauses.join(" && ")));
    assert_has(project.run("check policy.yaml", "").succeeded().out, "ok (all declarations compile)");
}
