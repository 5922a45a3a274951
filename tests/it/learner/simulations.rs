//! What the learner earns on simulated traffic.

use serde_json::json;

use super::{BY_TIER, Caller, late_mean, learning};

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
