//! Exploring, and what `evaluate` and `tune` make of its logs.

use serde_json::{Value, json};

use crate::real_data::outside;
use crate::support::{Project, assert_has, assert_near};

const RULES: &str = r#"
    scorer s { -option.price }
    rule no_c when state.tier == "gold" { veto("c"); }
    rule hurry when state.urgent { force("b"); }
    output picked = decision.choice;
    reward r { outcome.value }"#;

fn exploring(explore: &str) -> Project {
    let outcome = "outcome: {type: object, properties: {value: {type: number}}, required: [value]}";
    Project::new(&format!("{outcome}\nexplore: {explore}"), RULES)
}

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

/// Decides in the store, and rewards `best` alone.
fn play(project: &Project, state: &Value, count: usize, best: &str) -> Vec<Value> {
    let decided = project
        .run("decide policy.yaml --store s.db --seed 1", lines(vec![state.clone(); count]))
        .succeeded()
        .lines();
    let outcomes = decided
        .iter()
        .map(|it| json!({"id": it["id"], "outcome": {"value": f64::from(it["choice"] == best)}}));
    project.run("record policy.yaml --store s.db", lines(outcomes)).succeeded();
    decided
}

#[test]
fn logged_probabilities_match_frequencies_for_every_kind() {
    const COUNT: usize = 1500;
    for explore in [
        "{epsilon: 0.3}",
        "{softmax: 2.0}",
        "{ucb: 1.0, epsilon: 0.3, window: 20}",
        "{thompson: 2.0, window: 20}",
    ] {
        let project = exploring(explore);
        play(&project, &json!({}), 12, "b");
        let decided = play(&project, &json!({}), COUNT, "b");
        // Whatever the probabilities were each time, these sums have the mean 1 only if they are the true ones.
        for id in ["a", "b", "c"] {
            let weights: Vec<f64> = decided
                .iter()
                .filter(|it| it["choice"] == id)
                .map(|it| 1.0 / it["probability"].as_f64().unwrap())
                .collect();
            let mean = weights.iter().sum::<f64>() / COUNT as f64;
            let error = ((weights.iter().map(|it| it * it).sum::<f64>() / COUNT as f64 - mean * mean)
                / COUNT as f64)
                .sqrt();
            assert!((mean - 1.0).abs() < 4.0 * error && error < 0.1, "{explore}: {id} has {mean} ± {error}");
        }
        assert!(
            decided
                .iter()
                .all(|it| it["outputs"]["picked"] == it["choice"] && it["ranking"][0]["id"] == it["choice"])
        );
        project.run("replay policy.yaml --store s.db", "").succeeded();
    }
}

#[test]
fn exploration_is_seeded_and_overrides_no_force_or_veto() {
    let project = exploring("{epsilon: 1.0}");
    let decide = |state: Value, seed: &str| {
        project.run(&format!("decide policy.yaml {seed}"), lines(vec![state; 100])).succeeded().lines()
    };
    assert!(
        decide(json!({"urgent": true}), "").iter().all(|it| it["choice"] == "b" && it["probability"] == 1.0)
    );
    assert!(
        decide(json!({"tier": "gold"}), "").iter().all(|it| it["choice"] != "c" && it["probability"] == 0.5)
    );
    assert_eq!(decide(json!({}), "--seed 1"), decide(json!({}), "--seed 1"));
    assert_ne!(decide(json!({}), "--seed 1"), decide(json!({}), "--seed 2"));
    assert_ne!(decide(json!({}), ""), decide(json!({}), ""));
    assert_has(exploring("{ucb: 1, softmax: 1}").refusal(), "only one of");
    assert_has(exploring("{ucb: 1, by: /teir}").refusal(), "the state has no `teir`");
    assert_has(exploring("{ucb: 1, by: /tier}\njournal: {mask: [/tier]}").refusal(), "by a masked field");
}

#[test]
fn ucb_and_thompson_learn_each_context_apart() {
    for explore in ["{ucb: 0.2, by: /count}", "{thompson: 0.5, by: /count}"] {
        let project = exploring(explore);
        for round in 0..4 {
            for (count, best) in [(1, "b"), (2, "c")] {
                let decided = play(&project, &json!({"count": count}), 20, best);
                assert!(
                    round < 3 || decided.iter().filter(|it| it["choice"] == best).count() >= 16,
                    "{explore}"
                );
            }
        }
    }
}

#[test]
fn estimates_follow_their_definitions_and_a_thin_log_is_warned_of() {
    let line = |choice: &str, probability: f64, reward: f64| json!({"state": {}, "choice": choice, "probability": probability, "reward": reward});
    let project = Project::new("", "");
    let log = lines([line("a", 0.5, 1.0), line("a", 0.25, 0.0), line("b", 0.5, 1.0), line("b", 0.5, 0.0)]);
    let ran = project.run("evaluate policy.yaml --json", log).succeeded();
    let result = ran.lines().remove(0);
    assert_near(&result["ips"]["value"], 0.5);
    assert_near(&result["snips"]["value"], 2.0 / 6.0);
    assert_near(&result["effective_sample_size"], 36.0 / 20.0);
    assert_has(ran.err, "can't support an answer");
    assert_has(
        project.run("evaluate policy.yaml", lines(vec![line("b", 1.0, 1.0); 200])).succeeded().err,
        "never explored",
    );
    let misspelled = lines([line("a", 0.5, 1.0), line("A", 0.5, 1.0)]);
    assert_has(project.run("evaluate policy.yaml", misspelled).succeeded().err, "no option for, such as `A`");
    project.run("evaluate policy.yaml", lines([line("a", 0.0, 1.0)])).failed_with("`probability`");
}

#[test]
#[cfg_attr(not(has_data), ignore = "needs OUTWEIGH_DATA")]
fn a_uniform_policy_has_its_known_value_on_the_open_bandit_log() {
    let log = outside("OUTWEIGH_DATA", "bandit/bts.jsonl");
    let items: Vec<String> = (0..34).map(|number| format!("item{number}")).collect();
    let project =
        Project::new(&format!("state: {{type: object}}\noptions: {items:?}\nexplore: {{epsilon: 1}}"), "");
    let result = project
        .run(&format!("evaluate policy.yaml {} --json", log.display()), "")
        .succeeded()
        .lines()
        .remove(0);
    let shown = ["ips", "snips"].map(|name| format!("{:.7}", result[name]["value"].as_f64().unwrap()));
    assert_eq!(shown, ["0.0030086", "0.0031894"]);
}

/// Tunes on a log in which `b` is right from `right_from` up, or by chance.
fn tuned(constraint: &str, right_from: Option<i64>) -> (Project, Value) {
    let settings = "options: [a, b]\nparams: {from: 90}\ntune: {from: {min: 0, max: 100}}";
    let project = Project::new(
        settings,
        &format!(
            "rule big when state.count >= params.from {{ force(\"b\"); }} rule idle when state.urgent {{ }} {constraint}"
        ),
    );
    let mut random = fastrand::Rng::with_seed(3);
    let log = (0..2000).map(|_| {
        let (count, is_b) = (random.i64(0..100), random.bool());
        let is_right = right_from.map_or(random.bool(), |from| is_b == (count >= from));
        json!({"state": {"count": count}, "choice": if is_b { "b" } else { "a" }, "probability": 0.5, "reward": u8::from(is_right)})
    });
    let result = project
        .run("tune policy.yaml --out tuned.yaml --json --worth", lines(log))
        .succeeded()
        .lines()
        .remove(0);
    (project, result)
}

#[test]
fn tuning_finds_a_threshold_and_tells_gain_from_noise() {
    let (project, result) = tuned("", Some(40));
    assert!(
        (result["params"]["from"].as_i64().unwrap() - 40).abs() <= 3 && result["within_noise"] == false,
        "{result}"
    );
    assert!(
        result["worth"][0]["worth"]["low"].as_f64().unwrap() > 0.4
            && result["worth"][1]["worth"]["value"] == 0.0,
        "{result}"
    );
    assert_eq!(
        project.run("decide policy.yaml --params tuned.yaml", r#"{"count": 50}"#).succeeded().lines()[0]["choice"],
        "b"
    );
    assert_eq!(tuned("", None).1["within_noise"], true);
}

const LEANING: &str = "options: [a, b]\nparams: {lean: -0.5}\ntune: {lean: {min: -1, max: 1}}";
const LEAN_RULE: &str = r#"scorer lean { if option.id == "b" { params.lean } else { 0.0 } }"#;

/// Sessions of 10 decisions. `gain` gives how much more `b` earns than `a` in each session.
fn sessions_log(sessions: usize, mut gain: impl FnMut(usize) -> f64) -> String {
    lines((0..sessions).flat_map(|session| {
        let gain = gain(session);
        (0..10).map(move |turn| {
            let (choice, reward) = if turn % 2 == 0 { ("a", -gain / 2.0) } else { ("b", gain / 2.0) };
            json!({"session": session, "state": {}, "choice": choice, "probability": 0.5, "reward": reward})
        })
    }))
}

#[test]
fn evaluate_takes_sessions_as_the_independent_observations() {
    let (project, gains) = (Project::new(LEANING, LEAN_RULE), [-2.0, -4.0, -6.0, -12.0]);
    let log = sessions_log(4, |session| gains[session]);
    let result = project.run("evaluate policy.yaml --json", log).succeeded().lines().remove(0);
    // The sessions' estimates are 1, 2, 3 and 6. SciPy's `t.interval` gives these bounds for their mean.
    for name in ["ips", "snips"] {
        assert_near(&result[name]["low"], -0.4374348818583087);
        assert_near(&result[name]["high"], 6.437434881858309);
    }
    assert_has(
        project.run("evaluate policy.yaml", sessions_log(1, |_| 1.0)).succeeded().err,
        "only 1 session",
    );
}

#[test]
fn tune_holds_out_whole_sessions_and_writes_nothing_that_did_worse_on_them() {
    let project = Project::new(LEANING, LEAN_RULE);
    let tune = |log: String| project.run("tune policy.yaml --out tuned.json --json", log);
    // Of 8 sessions, 2 are held out. For one of these pairs, `b` is better only in the sessions that are fitted to.
    let mut refused = 0;
    for pair in (0..8).flat_map(|first| (0..first).map(move |second| [first, second])) {
        project.write("tuned.json", "{}");
        let ran = tune(sessions_log(8, |session| if pair.contains(&session) { -1.0 } else { 1.0 }));
        let result = ran.lines().remove(0);
        assert_eq!([&result["fitted"], &result["held_out"]], [60, 20]);
        if result["did_worse"] == true {
            ran.failed_with("`tuned.json` wasn't written");
            assert_eq!(project.read("tuned.json"), "{}");
            refused += 1;
        } else {
            ran.succeeded();
            assert_has(project.read("tuned.json"), "lean");
        }
    }
    assert_eq!(refused, 1);
    assert_has(tune(sessions_log(5, |_| 1.0)).succeeded().err, "only 5 sessions");
}

#[test]
fn tuning_keeps_requirements_and_invariants() {
    for constraint in
        ["require r { params.from >= 60 }", r#"invariant i { state.count >= 60 || decision.choice == "a" }"#]
    {
        let from = tuned(constraint, Some(40)).1["params"]["from"].as_i64().unwrap();
        assert!((60..65).contains(&from), "{constraint}: {from}");
    }
}

#[test]
fn a_cases_seed_means_the_same_with_a_decimal_point() {
    let project = Project::new("explore: {epsilon: 1.0}\ntests: [cases.yaml]", "");
    let results = |point: &str| {
        let case =
            |seed| format!("- {{name: s{seed}, seed: {seed}{point}, state: {{}}, expect: {{choice: a}}}}\n");
        project.write("cases.yaml", (0..20).map(case).collect::<String>());
        project.run("test policy.yaml --states 0", "").out.lines().last().unwrap().to_owned()
    };
    assert_eq!(results(".0"), results(""));
    assert!(!results("").contains(" 0 passed") && !results("").contains(" 0 failed"));
}
