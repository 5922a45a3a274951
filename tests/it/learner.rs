//! The `learn` key: what it learns in simulations, and how it lives with the journal.

use outweigh::{Journal, Policy, RequestContext};
use serde_json::{Value, json};

use crate::support::{Project, assert_has};

crate::postgres::also_on_postgres! {
    replicas_learn_from_each_other_and_agree_with_a_process_that_has_just_started,
    it_can_be_frozen_exported_and_reset,
}

const OUTCOME: &str = "outcome: {type: object, properties: {value: {type: number}}, required: [value]}";
const REWARD: &str = "reward value { outcome.value }";

pub fn learning(settings: &str, rules: &str) -> Project {
    Project::new(&format!("{OUTCOME}\n{settings}"), &format!("{REWARD}\n{rules}"))
}

/// A simulated caller, with a clock and random numbers of its own.
pub struct Caller {
    pub journal: Journal,
    pub random: fastrand::Rng,
    pub time: f64,
}

impl Caller {
    pub fn new(project: &Project) -> Self {
        Self::of(Journal::open(&project.load(), project.path("s.db")).unwrap(), 1)
    }

    pub fn in_memory(policy: &Policy, seed: u64) -> Self {
        Self::of(Journal::in_memory(policy).unwrap(), seed)
    }

    fn of(journal: Journal, seed: u64) -> Self {
        Self { journal, random: fastrand::Rng::with_seed(seed), time: 1.7e9 }
    }

    pub fn decide_in(&mut self, session: Option<&str>, state: &Value) -> Value {
        self.time += 1.0;
        let context = session.map(RequestContext::session).unwrap_or_default();
        let context = context.at(self.time).seeded(self.random.u64(..1 << 50));
        serde_json::to_value(self.journal.decide(state, &context).unwrap()).unwrap()
    }

    pub fn record(&mut self, decision: &Value, value: f64) {
        self.journal.record(decision["id"].as_str().unwrap(), &json!({"value": value}), None).unwrap();
    }

    /// Decides, and records a success or a failure with the chance that `mean` gives the choice. Returns that chance.
    pub fn play(&mut self, state: Value, mean: impl Fn(&str) -> f64) -> f64 {
        let decision = self.decide_in(None, &state);
        let (mean, draw) = (mean(decision["choice"].as_str().unwrap()), self.random.f64());
        self.record(&decision, f64::from(draw < mean));
        mean
    }

    /// Plays with `a` best for the free tier and `b` for gold. Returns the mean reward of the second half.
    pub fn play_tiers(&mut self, count: usize) -> f64 {
        let mut play = |_| {
            let (tier, best) = [("free", "a"), ("gold", "b")][self.random.usize(..2)];
            self.play(json!({"tier": tier}), |choice| if choice == best { 0.85 } else { 0.25 })
        };
        late_mean((0..count).map(&mut play).collect())
    }
}

pub fn late_mean(rewards: Vec<f64>) -> f64 {
    rewards[rewards.len() / 2..].iter().sum::<f64>() / (rewards.len() - rewards.len() / 2) as f64
}

fn explain(project: &Project, state: Value) -> Value {
    project
        .run("explain policy.yaml --store s.db --seed 1 --json", state.to_string())
        .succeeded()
        .lines()
        .remove(0)
}

/// The option with the best score.
fn leader(project: &Project, state: Value) -> String {
    let ranking = explain(project, state)["ranking"].as_array().unwrap().clone();
    let score = |it: &&Value| it["score"].as_f64().unwrap();
    ranking.iter().max_by(|left, right| score(left).total_cmp(&score(right))).unwrap()["id"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn learned(project: &Project) -> Value {
    project.run("learned policy.yaml --store s.db --json", "").succeeded().lines().remove(0)
}

fn assert_replays(project: &Project, records: usize) {
    for backend in ["native", "bytecode", "rhai"] {
        let replayed =
            project.run(&format!("replay policy.yaml --store s.db --backend {backend}"), "").succeeded();
        assert_has(replayed.out, &format!("{records} records: 0 changed, 0 unreplayable, 0 failed"));
    }
}

const BY_TIER: &str = "learn: {from: [state.tier]}";

#[test]
fn it_starts_as_written_learns_by_context_and_says_what_it_learned() {
    let project =
        learning("learn: {from: [state.tier, state.count]}", "scorer cheap { -0.01 * option.price }");
    let first = json!(project.load().decide(&json!({})).unwrap());
    assert_eq!(
        first["ranking"].as_array().unwrap().iter().find(|it| it["id"] == "b").unwrap()["score"],
        -0.025
    );
    assert!(Caller::new(&project).play_tiers(600) > 0.8);

    let explanation = explain(&project, json!({"tier": "gold"}));
    let (steps, mut scores) = (explanation["steps"].as_array().unwrap(), [0.0; 3]);
    for step in steps {
        let score = &mut scores[step["option"].as_u64().unwrap() as usize];
        *score += step["value"].as_f64().unwrap() * step["weight"].as_f64().unwrap_or(1.0);
        assert_eq!(step["score"], *score);
    }
    let step = steps.iter().find(|step| step["name"] == "learned" && step["option"] == 0).unwrap();
    assert_eq!((&explanation["choice"], &step["evidence"]["all_outcomes"]), (&json!("b"), &json!(600)));
    assert_eq!(step["evidence"]["mattered"][0][0], "state.tier");
    let text = project
        .run("explain policy.yaml --store s.db --seed 1 --why-not a", r#"{"tier": "gold"}"#)
        .succeeded()
        .out;
    for part in ["Learned from 600 outcomes", "state.tier +0.", "the step `learned` favours b"] {
        assert_has(&text, part);
    }

    let shown = learned(&project);
    let (learner, gain) = (&shown["learners"][0], &shown["gain"]);
    assert_eq!(
        (&learner["inputs"][0]["name"], &learner["ignored"]),
        (&json!("state.tier"), &json!(["state.count"]))
    );
    let gold =
        learner["inputs"][0]["values"].as_array().unwrap().iter().find(|it| it["value"] == "gold").unwrap();
    let b = gold["options"].as_array().unwrap().iter().find(|it| it["id"] == "b").unwrap();
    assert!(
        gold["best"] == "b" && b["low"].as_f64() < Some(0.85) && b["high"].as_f64() > Some(0.85),
        "{gold}"
    );
    // As written, it earns 0.55.
    assert!((0.15..0.35).contains(&gain["value"].as_f64().unwrap()), "{gain}");
    assert_has(project.run("report --store s.db --html r.html", "").succeeded().out, "Reward by state.tier");
    assert_has(project.read("r.html"), "without learning, estimated");
    assert_replays(&project, 600);
}

#[test]
fn rules_hold_whatever_it_learns() {
    let rules = r#"rule no_b when state.count == 1 { veto("b"); }
        rule hurry when state.count == 2 { force("c"); }
        review doubt when state.count == 4 { force("a"); }
        rule promote when state.count == 5 { add("c", 100.0); }"#;
    let project = learning("learn: {from: [state.count]}", rules);
    let mut caller = Caller::in_memory(&project.load(), 1);
    for round in 0..600 {
        let (count, decision) = (1 + round % 5, caller.decide_in(None, &json!({"count": 1 + round % 5})));
        let choice = decision["choice"].as_str().unwrap();
        match count {
            1 => assert_ne!(choice, "b"),
            2 | 4 => assert_eq!(
                (choice, &decision["probability"]),
                (if count == 2 { "c" } else { "a" }, &json!(1.0))
            ),
            _ if round > 500 => assert_eq!(choice, if count == 3 { "b" } else { "c" }),
            _ => {}
        }
        caller.record(&decision, f64::from(choice == "b"));
    }
}

#[test]
fn a_step_in_a_number_of_any_scale_is_found_among_inputs_that_do_not_matter() {
    let from = "learn: {from: [state.cost, state.text, state.tags, state.count, state.spent]}";
    let mut caller = Caller::in_memory(&learning(from, "").load(), 2);
    let mut play = |_| {
        let random = &mut caller.random;
        let (cost, tags) = (1e9 * (8.0 * random.f64()).exp(), [["x"], ["y"]][random.usize(..2)]);
        let state =
            json!({"cost": cost, "text": random.u8(..20).to_string(), "tags": tags, "count": random.u8(..)});
        caller.play(state, |choice| if choice == if cost < 2e10 { "a" } else { "c" } { 0.8 } else { 0.35 })
    };
    assert!(late_mean((0..1500).map(&mut play).collect()) > 0.76);
}

#[test]
fn it_learns_from_features_and_from_two_inputs_together_on_every_back_end() {
    let rules = "feature long = state.text.len() > 3; feature fits = option.price > state.cost;";
    let project = learning("learn: {from: [features.long, state.urgent, features.fits]}", rules);
    let runs = project.tiers().map(|policy| {
        let mut caller = Caller::in_memory(&policy, 3);
        let mut play = |_| {
            let (long, urgent) = (caller.random.bool(), caller.random.bool());
            let state = json!({"text": if long { "longer" } else { "" }, "urgent": urgent, "cost": caller.random.u8(..5)});
            caller.play(state, |choice| if choice == if long == urgent { "a" } else { "b" } { 0.9 } else { 0.2 })
        };
        Vec::from_iter((0..700).map(&mut play))
    });
    assert!(runs[0] == runs[1] && runs[1] == runs[2]);
    assert!(late_mean(runs[0].clone()) > 0.83);
}

#[test]
fn it_follows_a_change_without_being_told_to_forget() {
    let mut caller = Caller::in_memory(&learning("learn: {}", "").load(), 4);
    let mut phase = |best: &str, count| {
        late_mean(
            (0..count).map(|_| caller.play(json!({}), |it| if it == best { 0.8 } else { 0.4 })).collect(),
        )
    };
    assert!(phase("a", 1500) > 0.78);
    assert!(phase("c", 500) > 0.74);
}

#[test]
fn a_half_life_in_outcomes_or_in_time_forgets() {
    for (half_life, least, most) in [("null", 400, 400), ("10", 80, 120), ("10s", 80, 120)] {
        let project = learning(&format!("learn: {{half_life: {half_life}}}"), "");
        Caller::new(&project).play_tiers(400);
        let outcomes = learned(&project)["learners"][0]["outcomes"].as_u64().unwrap();
        assert!((least..=most).contains(&outcomes), "{half_life}: {outcomes}");
    }
}

#[test]
fn good_scores_lose_little_to_exploring_on_any_scale_and_wrong_ones_are_overturned() {
    let mean = |choice: &str| match choice {
        "a" => 0.8,
        "b" => 0.6,
        _ => 0.45,
    };
    let earned = |rules: &str, seeds: u64, count: usize| {
        let policy = learning(BY_TIER, rules).load();
        let run = |seed| {
            let mut caller = Caller::in_memory(&policy, seed);
            Vec::from_iter((0..count).map(|_| caller.play(json!({}), mean)))
        };
        Vec::from_iter((0..seeds).flat_map(run))
    };
    for rules in [
        "scorer s { -0.1 * option.price }",
        "scorer s { -300.0 * option.price }",
        r#"rule r { add("a", 0.3); }"#,
    ] {
        let total: f64 = earned(rules, 4, 500).iter().sum();
        assert!(total > 0.99 * 0.8 * 2000.0, "{rules}: {total}");
    }
    assert!(late_mean(earned("scorer s { 300.0 * option.price }", 1, 1200)) > 0.77);
}

#[test]
fn scorers_and_rules_keep_their_balance_until_there_is_evidence() {
    // The rule outweighs the scorer, on a scale far from that of the rewards. Rewards that are all equal say nothing.
    let rules = r#"scorer s { -0.01 * option.price } rule r { add("b", 0.03); }"#;
    for (size, chance) in [(1000.0, 0.7), (1.0, 0.0)] {
        let mut caller = Caller::in_memory(&learning("learn: {}", rules).load(), 7);
        let mut is_as_written = |_| {
            let (decision, succeeds) = (caller.decide_in(None, &json!({})), caller.random.f64() < chance);
            caller.record(&decision, size * f64::from(succeeds));
            decision["choice"] == "b"
        };
        assert!((0..100).map(&mut is_as_written).filter(|it| *it).count() > 85, "rewards of {size}");
    }
}

#[test]
fn it_learns_under_a_large_constant_and_from_whether_a_number_is_there() {
    let mut caller = Caller::in_memory(&learning("learn: {from: [state.spent]}", "").load(), 8);
    let mut play = |round: usize| {
        let (spent, best) = [(None, "a"), (Some(5), "b")][round % 2];
        let decision = caller.decide_in(None, &json!({"spent": spent}));
        let is_best = f64::from(decision["choice"] == best);
        caller.record(&decision, 1e9 + is_best);
        is_best
    };
    assert!(late_mean((0..200).map(&mut play).collect()) > 0.9);
}

#[test]
fn one_wild_reward_changes_little() {
    for wild in [1e300, -1e9] {
        let mut caller = Caller::in_memory(&learning(BY_TIER, "").load(), 5);
        caller.play_tiers(300);
        let id = caller.decide_in(None, &json!({}))["id"].as_str().unwrap().to_owned();
        caller
            .journal
            .record(&id, &json!({"value": wild}), Some(if wild > 0.0 { "c" } else { "a" }))
            .unwrap();
        assert!(caller.play_tiers(200) > 0.8);
    }
}

#[test]
fn late_outcomes_attempts_and_amendments_each_count_once_for_the_option_that_ran() {
    let project = learning("learn: {}", r#"rule first { force("a"); }"#);
    let mut caller = Caller::new(&project);
    let ids = Vec::from_iter(
        (0..150).map(|_| caller.decide_in(None, &json!({}))["id"].as_str().unwrap().to_owned()),
    );
    let attempts = || [("a", json!({"value": 0.4})), ("b", json!({"value": 0.9}))];
    for id in ids[..100].iter().rev().chain(&ids[..10]) {
        caller.journal.record_attempts(id, attempts()).unwrap();
    }
    let believed = |id: &str| {
        let options = learned(&project)["learners"][0]["options"].as_array().unwrap().clone();
        let option = options.iter().find(|it| it["id"] == id).unwrap();
        (option["outcomes"].as_u64().unwrap(), (10.0 * option["reward"].as_f64().unwrap()).round())
    };
    assert_eq!([believed("a"), believed("b")], [(100, 4.0), (100, 9.0)]);
    ids[..100].iter().for_each(|id| _ = caller.journal.amend(id, &json!({"value": 0.1})).unwrap());
    project.run("learned policy.yaml --store s.db --unfreeze", "").succeeded();
    assert_eq!([believed("a"), believed("b")], [(100, 4.0), (100, 1.0)]);
}

#[test]
fn a_new_option_starts_from_those_like_it_and_inputs_come_and_go() {
    let options = |more: &str| {
        format!("options: {{a: {{kind: x}}, b: {{kind: x}}, c: {{kind: z}}, d: {{kind: z}}{more}}}")
    };
    let project = learning(&format!("{BY_TIER}\n{}", options("")), "");
    let mut caller = Caller::new(&project);
    for round in 0..600 {
        let (tier, best) = [("free", "ab"), ("gold", "cd")][round % 2];
        caller.play(json!({"tier": tier}), |choice| if best.contains(choice) { 0.9 } else { 0.1 });
    }
    let changed =
        format!("learn: {{from: [state.urgent, state.tier]}}\n{}", options(", e: {kind: z}, f: {kind: x}"));
    project.write("policy.yaml", learning(&changed.replace("a: {kind: x}, ", ""), "").read("policy.yaml"));
    for (tier, better, worse) in [("free", "f", "e"), ("gold", "e", "f")] {
        let ranking = explain(&project, json!({"tier": tier}))["ranking"].as_array().unwrap().clone();
        let score = |id: &str| ranking.iter().find(|it| it["id"] == id).unwrap()["score"].as_f64().unwrap();
        assert!(score(better) > score(worse) + 0.3, "{ranking:?}");
    }
    assert_eq!(leader(&project, json!({"tier": "gold"})).replace(['c', 'd', 'e'], "z"), "z");
}

#[test]
fn replicas_learn_from_each_other_and_agree_with_a_process_that_has_just_started() {
    let project = learning(&format!("{BY_TIER}\njournal: {{keep_days: 0.001}}"), "");
    let (mut first, mut second) = (Caller::new(&project), Caller::new(&project));
    first.play_tiers(250);
    assert!(second.play_tiers(41) > 0.78);
    let scores = |decision: Value| {
        let mut ranking = decision["ranking"].as_array().unwrap().clone();
        ranking.sort_by_key(|it| it["id"].to_string());
        ranking
    };
    let (state, mut third) = (json!({"tier": "gold"}), Caller::new(&project));
    let all = [&mut first, &mut second, &mut third].map(|caller| scores(caller.decide_in(None, &state)));
    assert!(all[0] == all[1] && all[1] == all[2], "{all:?}");
    assert!(project.run("log --store s.db", "").lines().len() < 200, "retention kept every decision");
    assert_eq!(learned(&project)["learners"][0]["outcomes"], 291);
}

#[test]
fn it_can_be_frozen_exported_and_reset() {
    let project = learning(&format!("{BY_TIER}\nprofiles: {{fixed: {{learn: {{model: model.json}}}}}}"), "");
    let (mut caller, gold) = (Caller::new(&project), json!({"tier": "gold"}));
    let run = |flags: &str| project.run(&format!("learned policy.yaml --store s.db {flags}"), "");
    caller.decide_in(None, &gold);
    run("--export model.json").failed_with("nothing has been learned yet");
    caller.play_tiers(200);
    run("--freeze").succeeded();
    let frozen = caller.decide_in(None, &gold);
    assert_eq!((&frozen["choice"], &frozen["probability"]), (&json!("b"), &json!(1.0)));
    (0..200).for_each(|_| _ = caller.play(gold.clone(), |_| 0.0));
    assert_eq!(caller.decide_in(None, &gold)["ranking"], frozen["ranking"]);

    let warmed = project.run("learn policy.yaml --store s.db --journal", "").succeeded();
    assert_has(warmed.err, "frozen");
    assert_eq!(caller.decide_in(None, &gold)["ranking"], frozen["ranking"]);

    run("--export rules.rhai").failed_with("isn't a model");
    run("--export model.json").succeeded();
    let stateless =
        project.run("decide policy.yaml --profile fixed", gold.to_string()).succeeded().lines().remove(0);
    assert_eq!((&stateless["ranking"], &stateless["id"]), (&frozen["ranking"], &Value::Null));

    run("--unfreeze").succeeded();
    assert_ne!(leader(&project, gold.clone()), "b");
    run("--reset").succeeded();
    assert_eq!(caller.decide_in(None, &gold)["ranking"][0]["score"], 0.0);
    assert_replays(&project, 405);
    assert_has(
        project.run("learn policy.yaml --store s.db --journal", "").succeeded().out,
        "Learned from 400 records",
    );
}

#[test]
fn a_damaged_model_is_refused_or_runs_without_a_panic() {
    let project = learning("learn: {from: [state.tier, state.cost]}", "");
    let mut caller = Caller::new(&project);
    for round in 0..80 {
        caller.play(json!({"cost": round % 7}), |choice| f64::from(choice == ["a", "b"][round % 7 / 4]));
    }
    project.run("learned policy.yaml --store s.db --export model.json", "").succeeded();
    let (model, mut refused) = (project.read("model.json"), 0);
    project.write(
        "policy.yaml",
        learning("learn: {from: [state.tier, state.cost], model: model.json}", "").read("policy.yaml"),
    );
    let digits = Vec::from_iter(model.match_indices([':', '[']).map(|(position, _)| position + 1));
    for position in digits.iter().step_by(digits.len() / 150 + 1) {
        project.write(
            "model.json",
            [&model[..*position], "99999", &model[*position..]].concat().replace("999990.", "99999."),
        );
        match project.loader().load() {
            Ok(policy) => assert!(policy.explain(&policy.prepare(&json!({})).unwrap()).is_ok()),
            Err(error) => (refused, _) = (refused + 1, assert_has(error, "model.json")),
        }
    }
    assert!(refused > 0);
    project.write("model.json", model.replace(r#""policy":"test""#, r#""policy":"other""#));
    assert_has(project.refusal(), "another policy");
    project.write("model.json", r#"{"model_format": 2}"#);
    assert_has(project.refusal(), "upgrade Outweigh");
}

#[test]
fn it_is_warmed_up_from_another_systems_log_and_reading_that_twice_counts_once() {
    let project = learning(BY_TIER, "");
    let row = |at: usize| {
        let (tier, choice) = (["free", "gold"][at % 2], ["a", "b", "c"][at % 3]);
        format!("{tier},{choice},{}\n", u8::from(choice == ["c", "a"][at % 2]))
    };
    project.write(
        "log.csv",
        format!("state.tier,choice,outcome.value\n{}gold,a,\n", String::from_iter((0..120).map(row))),
    );
    for _ in 0..2 {
        let ran = project.run("learn policy.yaml log.csv --store s.db --out model.json", "").succeeded();
        assert_has(ran.out, "Learned from 120 records");
        assert_has(ran.err, "1 record without a reward");
    }
    assert_eq!(learned(&project)["learners"][0]["outcomes"], 120);
    assert_eq!(
        [leader(&project, json!({"tier": "free"})), leader(&project, json!({"tier": "gold"}))],
        ["c", "a"]
    );

    let rewards_only = r#"{"state": {}, "choice": "b", "reward": 1}"#;
    assert_has(project.run("learn policy.yaml --store s.db", rewards_only).succeeded().out, "1 record");
    project.write("bad.csv", "state.tier,choice,reward\nfree,a,1\nsilver,a,1\n");
    project.run("learn policy.yaml bad.csv --store s.db", "").failed_with("bad.csv:3");
    assert_eq!(learned(&project)["learners"][0]["outcomes"], 121);
}

#[test]
fn with_a_discount_it_finds_the_plan_that_a_greedy_step_misses() {
    // Retrieving costs 0.2, and makes the answer after it worth 1 in place of 0.4. Sessions overlap.
    let earned = |learn: &str, reports_costs: bool| {
        let rules = r#"rule once when state.urgent { force("answer"); }"#;
        let project = learning(&format!("options: [answer, retrieve]\nlearn: {learn}"), rules);
        let (mut caller, mut totals) = (Caller::in_memory(&project.load(), 6), Vec::new());
        for group in 0..60 {
            let sessions = Vec::from_iter((0..5).map(|session| format!("{group}-{session}")));
            let firsts = Vec::from_iter(sessions.iter().map(|it| caller.decide_in(Some(it), &json!({}))));
            for (session, first) in sessions.iter().zip(firsts) {
                let (retrieves, noise) = (first["choice"] == "retrieve", caller.random.f64() - 0.5);
                if reports_costs || !retrieves {
                    caller.record(&first, if retrieves { -0.2 } else { 0.4 + noise });
                }
                if retrieves {
                    let second = caller.decide_in(Some(session), &json!({"urgent": true}));
                    caller.record(&second, 1.0 + noise);
                }
                totals.push(if retrieves { 0.8 } else { 0.4 });
            }
        }
        late_mean(totals)
    };
    assert!(earned("{from: [state.urgent]}", true) < 0.45);
    assert!(earned("{from: [state.urgent], discount: 0.95}", true) > 0.76);
    assert!(earned("{from: [state.urgent], discount: 0.95}", false) > 0.76);
}

#[test]
fn one_outcome_teaches_a_policy_and_the_one_inside_it() {
    let project = learning("options: {a: {policy: inner.yaml}, b: {policy: inner.yaml}}\nlearn: {}", "");
    project.write(
        "inner.yaml",
        "{format: 2, name: inner, state: {type: object}, options: [x, y], learn: {from: [state.tier]}}",
    );
    let (mut caller, mut rewards) = (Caller::new(&project), Vec::new());
    for round in 0..400 {
        let (tier, best) = [("free", "x"), ("gold", "y")][round % 2];
        let decision = caller.decide_in(None, &json!({"tier": tier}));
        rewards.push(
            0.4 * f64::from(decision["choice"] == "b") + 0.6 * f64::from(decision["then"]["choice"] == best),
        );
        caller.record(&decision, rewards[round]);
    }
    assert!(late_mean(rewards) > 0.95);
    assert_replays(&project, 400);
    let before = learned(&project)["learners"].clone();
    assert_eq!(before[0]["outcomes"], 400);
    assert_eq!(
        (&before[2]["within"], &before[2]["inputs"][0]["name"]),
        (&json!(["b"]), &json!("state.tier"))
    );
    assert_has(
        project.run("explain policy.yaml --store s.db --seed 1", r#"{"tier": "gold"}"#).succeeded().out,
        "  Learned from",
    );
    project.run("learned policy.yaml --store s.db --export m.json", "").failed_with("--within 'b'");
    project.run("learned policy.yaml --store s.db --reset", "").succeeded();
    project.run("learn policy.yaml --store s.db --journal", "").succeeded();
    assert_eq!(learned(&project)["learners"][2]["outcomes"], before[2]["outcomes"]);
}

#[test]
fn logged_probabilities_match_the_frequencies() {
    let project = learning(BY_TIER, "");
    Caller::new(&project).play_tiers(14);
    let decisions =
        project.run("decide policy.yaml --store s.db --seed 1", "{}\n".repeat(3000)).succeeded().lines();
    let mut kinds = 0;
    for id in ["a", "b", "c"] {
        let own = Vec::from_iter(decisions.iter().filter(|it| it["choice"] == id));
        let Some(probability) = own.first().map(|it| it["probability"].as_f64().unwrap()) else { continue };
        let margin = 4.0 * (probability * (1.0 - probability) / 3000.0).sqrt();
        assert!(
            (own.len() as f64 / 3000.0 - probability).abs() < margin,
            "{id}: {} at {probability}",
            own.len()
        );
        kinds += 1;
    }
    assert!(kinds > 1);
}

#[test]
fn evaluate_is_no_surer_of_an_option_than_a_learner_has_tried_it() {
    let project = learning("learn: {}", "scorer cheap { -option.price }");
    let mut caller = Caller::new(&project);
    (0..400).for_each(|_| _ = caller.play(json!({}), |choice| if choice == "a" { 0.9 } else { 0.5 }));
    project.write("other.yaml", learning("", "").read("policy.yaml").replace("rules.rhai", "other.rhai"));
    project.write("other.rhai", r#"rule only { force("b"); }"#);
    let result = project.run("evaluate other.yaml --store s.db --json", "").succeeded().lines().remove(0);
    for estimate in ["ips", "snips", "dr"] {
        let [low, high] = ["low", "high"].map(|end| result[estimate][end].as_f64().unwrap());
        assert!(low < 0.5 && 0.5 < high && high - low > 0.5, "{result}");
    }
}

#[test]
fn a_large_catalogue_keeps_the_journal_small_and_replays_exactly() {
    let options = Vec::from_iter((0..400).map(|at| format!("m{at}: {{size: {}}}", at % 10)));
    let settings = format!("top: 2\nlearn: {{}}\noptions: {{{}}}", options.join(", "));
    let project = learning(&settings, "scorer s { 0.001 * option.size } output margin = ranking.margin;");
    let mut caller = Caller::new(&project);
    (0..60).for_each(|_| _ = caller.play(json!({}), |choice| f64::from(choice.ends_with(['8', '9']))));
    let line = project.run("log --store s.db", "").lines().pop().unwrap();
    assert!(line["learned"]["options"].as_array().unwrap().len() <= 68);
    let again = project
        .run(&format!("explain --store s.db --json --id {}", line["id"].as_str().unwrap()), "")
        .succeeded();
    ["choice", "probability", "ranking", "outputs"]
        .iter()
        .for_each(|key| assert_eq!(again.lines()[0][key], line[key]));
    assert_replays(&project, 60);

    project.write("policy.yaml", project.read("policy.yaml") + "explore: {softmax: 0.5}");
    let drawn = Caller::new(&project).decide_in(None, &json!({}));
    let again =
        project.run(&format!("explain --store s.db --json --id {}", drawn["id"].as_str().unwrap()), "");
    assert_eq!(again.succeeded().lines()[0]["probability"], drawn["probability"]);
}

#[test]
fn nothing_masked_reaches_the_store_through_the_learner() {
    let settings =
        "journal: {mask: [/text, /cost]}\nlearn: {from: [features.word, features.amount, features.words]}";
    let rules = "feature word = state.text; feature amount = state.cost; feature words = [state.text];";
    let project = learning(settings, rules);
    let mut caller = Caller::new(&project);
    for round in 0..200 {
        let (text, best) = [("hush-one", "b"), ("hush-two", "c")][round % 2];
        caller.play(json!({"text": text, "cost": 7654.321}), |choice| f64::from(choice == best));
    }
    assert_eq!(leader(&project, json!({"text": "hush-two"})), "c");
    drop(caller);
    let stored = String::from_utf8_lossy(&std::fs::read(project.path("s.db")).unwrap()).into_owned();
    assert!(stored.contains("features.word") && !stored.contains("hush") && !stored.contains("7654.3"));
}

#[test]
fn a_baseline_and_a_test_case_do_not_use_it() {
    let rules = "scorer s { -0.01 * option.price } alert bad when outcome.value < 0.0 { rollback(); }";
    let project = learning(&format!("{BY_TIER}\nrollback: {{to: base.yaml}}\ntests: [tests.yaml]"), rules);
    project.write("base.yaml", learning(BY_TIER, "").read("policy.yaml").replace("rules.rhai", "base.rhai"));
    project.write("base.rhai", "scorer s { -0.01 * option.price }");
    let case = |seed| format!("- {{name: case {seed}, seed: {seed}, state: {{}}, expect: {{choice: a}}}}\n");
    project.write("tests.yaml", String::from_iter((0..400).map(case)));
    project.run("test policy.yaml", "").succeeded();

    let (mut caller, gold) = (Caller::new(&project), json!({"tier": "gold"}));
    caller.play_tiers(500);
    let last = caller.decide_in(None, &gold);
    assert_eq!(last["choice"], "b");
    caller.record(&last, -1.0);
    let after = caller.decide_in(None, &gold);
    assert_eq!(json!([after["rolled_back"], after["choice"], after["probability"]]), json!([true, "a", 1.0]));
}

#[test]
fn mistakes_in_the_key_are_refused_with_their_place() {
    let mistakes = [
        ("learn: {from: [state.teir]}", "did you mean `tier`"),
        ("learn: {from: [state.user.agee]}", "`state.user` has no `agee`"),
        ("learn: {from: [state.count.x]}", "`state.count` has no `x`"),
        ("learn: {from: [features.lng]}", "`features` has no `lng`"),
        ("learn: {from: [option.prise]}", "did you mean `price`"),
        ("learn: {from: [tier]}", "`state.FIELD`"),
        ("learn: {from: ['']}", "isn't an input"),
        ("learn: {from: [state.user]}\njournal: {mask: [/user/name]}", "masked"),
        ("learn: {half_life: soon}", "isn't a duration"),
        ("learn: {half_life: 0s}", "over 0"),
        ("learn: {discount: 2}", "discount"),
        ("learn: {model: none.json}", "none.json"),
        ("learn: {}\nselect: first", "ignores scores"),
        ("learn: {}\nexplore: {thompson: 1}", "ignores scores"),
    ];
    for (settings, cause) in mistakes {
        let refusal = learning(settings, "feature long = true;").refusal();
        assert_has(&refusal, cause);
        assert_has(&refusal, "policy.yaml:");
    }
    assert_has(Project::new("learn: {}", "").refusal(), "declare no `reward`");
    let own = learning("learn: {}", "scorer learned { option.price }").load();
    let own = json!(own.decide(&json!({})).unwrap());
    assert!(
        own["ranking"].as_array().unwrap().iter().any(|it| it["score"] == 4.0),
        "a scorer keeps its name"
    );
}
