//! Policies inside policies.

use outweigh::{Decision, Journal, Loader, RequestContext};
use serde_json::{Value, json};

use crate::served::eventually;
use crate::support::{Project, assert_has, repository};

const OPTIONS: &str = "options: {a: {policy: sub/inner.yaml}, b: {}}";
const TO_B: &str = r#"rule urgent when state.urgent { force("b"); }"#;
const TO_Y: &str = r#"rule many when state.count > 5 { veto("x"); }"#;

/// The option `a` asks a policy with the options `x` and `y`, and with a state schema of its own.
fn nested((settings, rules): (&str, &str), inner: (&str, &str)) -> Project {
    let options = if settings.contains("options:") { "" } else { OPTIONS };
    let project = Project::new(&format!("{options}\n{settings}"), rules);
    write_inner(&project, inner);
    project
}

fn write_inner(project: &Project, (settings, rules): (&str, &str)) {
    let state = "state: {properties: {count: {type: integer, maximum: 99, default: 7}, text: {type: string, default: ''}}}";
    let state = if settings.contains("state:") { "" } else { state };
    let options = if settings.contains("options:") { "" } else { "options: [x, y]" };
    let text = format!("format: 2\nname: inner\nrules: [rules.rhai]\n{state}\n{options}\n{settings}");
    project.write("sub/inner.yaml", text).write("sub/rules.rhai", rules);
}

fn journal(project: &Project) -> Journal {
    Journal::open(&project.load(), project.path("s.db")).unwrap()
}

fn decide(journal: &mut Journal, state: Value) -> String {
    journal.decide(&state, &RequestContext::session("s")).unwrap().id.unwrap()
}

fn hash(project: &Project) -> String {
    Journal::in_memory(&project.load())
        .unwrap()
        .decide(&json!({}), &RequestContext::default())
        .unwrap()
        .policy
}

#[test]
fn the_chosen_option_asks_its_policy_on_the_callers_state() {
    let project = nested(("", TO_B), ("", TO_Y));
    assert_eq!(project.decide(json!({"count": 1}))["then"]["choice"], "x");
    // The outer schema's default is 3, and the inner one's is 7.
    assert_eq!(project.decide(json!({}))["then"]["choice"], "y");

    let (policy, mut decision) = (project.load(), Decision::default());
    for (state, inner) in [(r#"{"count": 9}"#, Some("y")), (r#"{"urgent": true}"#, None)] {
        policy.decide_into(&policy.prepare_json(state).unwrap(), &mut decision).unwrap();
        assert_eq!(decision.then().and_then(Decision::choice), inner);
        let mut written = Vec::new();
        decision.write_json(&mut written);
        assert_eq!(written, serde_json::to_vec(&decision).unwrap());
    }
}

#[test]
fn a_catalogue_can_name_policies_and_they_can_nest_further() {
    let project = nested(("options: sub/all.csv", ""), ("options: {x: {policy: last.json}}", ""));
    project.write("sub/all.csv", "id,policy\na,sub/inner.yaml\nb,\n");
    project.write("sub/last.json", r#"{"format": 1, "name": "last", "state": {}, "options": ["z"]}"#);
    assert_eq!(project.decide(json!({}))["then"]["then"]["choice"], "z");
}

#[test]
fn an_inner_policy_takes_a_profile_of_the_same_name() {
    let project = nested(
        ("profiles: {tight: {}, other: {}}", ""),
        ("options: [x]\nprofiles: {tight: {options: [z]}}", ""),
    );
    let inner =
        |profile| json!(project.loader().profile(profile).load().unwrap().decide(&json!({})).unwrap());
    assert_eq!([&inner("tight")["then"]["choice"], &inner("other")["then"]["choice"]], ["z", "x"]);
}

#[test]
fn a_field_called_policy_that_names_no_policy_stays_data() {
    let project = Project::new("options: {a: {policy: iam.json}, b: {policy: strict}}", "");
    let without_file = hash(&project);
    assert_has(project.run("check policy.yaml", "").succeeded().err, "can't read `iam.json`");
    project.write("iam.json", r#"{"Version": "2012-10-17"}"#);
    assert_eq!(hash(&project), without_file);
    let decision = project.decide(json!({}));
    assert_eq!((&decision["option"], decision.get("then")), (&json!({"policy": "iam.json"}), None));

    project.write("policy.yaml", project.read("policy.yaml").replace("format: 1", "format: 2"));
    assert_has(project.refusal(), "iam.json` isn't a policy");
    project.write("policy.yaml", project.read("policy.yaml").replace("iam.json", "lax"));
    assert_eq!(project.run("check policy.yaml", "").succeeded().err, "");
}

#[test]
fn mistakes_in_an_inner_policy_are_errors_in_its_own_files() {
    let project = nested(("", ""), ("", "scorer s { state.cuont + nothing }"));
    let refused = project.run("check policy.yaml", "").failed_with("sub/rules.rhai:1");
    assert_has(refused.err, "the option `a` of `policy.yaml` asks this policy");
    project
        .write("sub/inner.yaml", "format: 2\nname: [")
        .run("check policy.yaml", "")
        .failed_with("sub/inner.yaml");
}

#[test]
fn cycles_and_excess_are_refused() {
    let project = nested(("", ""), ("options: {x: {policy: ../policy.yaml}}", ""));
    assert_has(project.refusal(), "in a cycle: `policy.yaml` -> `sub/inner.yaml` -> `policy.yaml`");

    let chain = |length: usize, width: usize| {
        let file = |number: usize| {
            let next = if number + 1 < length {
                json!({"policy": format!("{}.json", number + 1)})
            } else {
                json!({})
            };
            let options = Value::from_iter((0..width).map(|id| (format!("o{id}"), next.clone())));
            (
                format!("{number}.json"),
                json!({"format": 2, "name": "n", "state": {}, "options": options}).to_string(),
            )
        };
        Loader::from_sources("0.json", (0..length).map(file)).load()
    };
    let deepest = json!(chain(8, 1).unwrap().decide(&json!({})).unwrap());
    assert_eq!(deepest.pointer(&format!("{}/choice", "/then".repeat(7))), Some(&json!("o0")));
    assert_has(chain(9, 1).unwrap_err(), "more than 8 deep");
    assert_has(chain(8, 30).unwrap_err(), "more than 1000 chains");
}

#[test]
fn what_only_the_outermost_policy_can_have_is_refused() {
    for (inner, cause) in [
        (("", r#"counter n over "1m" = 1;"#), "can't have the counter `n`"),
        (("", "alert low when outcome.n < 0 { because(`low`); }"), "can't have the alert `low`"),
        (("", "reward r { history.all.len() }"), "can't read `history` in the reward `r`"),
        (("", "reward r { state.text.len() }"), "reward `r` reads a masked field"),
        (("rollback: {to: inner.yaml}", ""), "can't have a `rollback`"),
        (("journal: {mask: [/count]}", ""), "`journal.mask` that the outermost one lacks"),
        (("journal: {keep_days: 1}", ""), "`journal.keep_days` that the outermost one lacks"),
        (("history: {by: {same: /text}}", ""), "keyed by a field that the outermost policy masks"),
    ] {
        assert_has(nested(("journal: {mask: [/text]}", ""), inner).refusal(), cause);
    }
}

#[test]
fn only_a_policy_that_is_asked_checks_the_state() {
    let project = nested(("on_error: b", TO_B), ("", ""));
    let refused = project.decide(json!({"count": 100}));
    assert_eq!(refused["code"], "schema");
    assert_has(&refused["failed"], "sub/inner.yaml`: ");
    assert_has(&refused["failed"], "count");
    assert_eq!(project.decide(json!({"count": 100, "urgent": true}))["choice"], "b");
}

#[test]
fn each_levels_on_error_answers_an_inner_fault_in_turn() {
    let faulty = "scorer ratio { 1 % state.count }";
    let decide = |outer, inner| nested(outer, (inner, faulty)).decide(json!({"count": 0}));
    assert_has(&decide(("", ""), "")["failed"], "sub/inner.yaml`: scorer `ratio` failed");
    assert_has(&decide(("on_error: a", ""), "")["failed"], "scorer `ratio` failed");
    assert_has(&decide(("on_error: b", r#"rule no { veto("b"); }"#), "")["failed"], "scorer `ratio` failed");

    let inner = decide(("on_error: b", ""), "on_error: y");
    assert_eq!([&inner["choice"], &inner["then"]["choice"]], ["a", "y"]);
    assert!(inner.get("error").is_none() && inner["then"]["error"].is_object());
    let outer = decide(("on_error: b", ""), "");
    assert_eq!((&outer["choice"], outer.get("then")), (&json!("b"), None));
    assert_has(&outer["error"]["message"], "scorer `ratio` failed");

    let fallen_back = nested(("on_error: a", faulty), ("", "")).decide(json!({"count": 0}));
    assert!(fallen_back["error"].is_object() && fallen_back["then"]["choice"] == "x");
}

#[test]
fn the_outer_counters_count_the_option_that_was_finally_chosen() {
    let rules = r#"counter uses by option.id over "1h" = 1; rule spent when counters.uses >= 1 { veto(); }"#;
    let policy = nested(("on_error: b", rules), ("", "scorer ratio { 1 % state.count }")).load();
    let choose = |count: i32| policy.decide(&json!({"count": count})).ok().map(|it| json!(it.choice()));
    assert_eq!([0, 0, 1, 1].map(choose), [Some(json!("b")), None, Some(json!("a")), Some(Value::Null)]);
}

#[test]
fn an_inner_policy_that_vetoes_everything_chooses_nothing_and_earns_nothing() {
    let project = nested(("", "reward r { 1 }"), ("", "rule none { veto(option.id); }"));
    let (decision, mut journal) = (project.decide(json!({})), journal(&project));
    assert_eq!((&decision["choice"], decision["then"].get("choice")), (&json!("a"), Some(&Value::Null)));
    let id = decide(&mut journal, json!({}));
    assert_eq!(journal.record(&id, &json!({}), None).unwrap().then_rewards, [None]);
}

#[test]
fn the_levels_draw_independently_and_reproducibly() {
    let both = "options: {a: {policy: sub/inner.yaml}, b: {policy: sub/inner.yaml}}\nexplore: {epsilon: 1}";
    let policy = nested((both, ""), ("explore: {epsilon: 1}", "")).load();
    let draw = |seed| {
        let mut decision = Decision::default();
        policy.decide_into(&policy.prepare(&json!({})).unwrap().seeded(seed), &mut decision).unwrap();
        format!("{}{}", decision.choice().unwrap(), decision.then().unwrap().choice().unwrap())
    };
    let pairs: Vec<String> = (0..2000).map(draw).collect();
    assert!((0..50).map(draw).eq(pairs[..50].iter().cloned()));
    for pair in ["ax", "ay", "bx", "by"] {
        assert!((430..570).contains(&pairs.iter().filter(|it| *it == pair).count()), "{pair}");
    }

    // The inner policy needs a random seed even though the outer one doesn't explore.
    let policy = nested(("", ""), ("explore: {epsilon: 1}", "")).load();
    assert!((0..60).any(|_| json!(policy.decide(&json!({})).unwrap())["then"]["choice"] == "x"));
    assert!((0..60).any(|_| json!(policy.decide(&json!({})).unwrap())["then"]["choice"] == "y"));
}

#[test]
fn explanations_nest_with_the_flips_of_each_level() {
    let project = nested(("", TO_B), ("", TO_Y));
    let explained =
        project.run("explain policy.yaml --json", r#"{"count": 9}"#).succeeded().lines().remove(0);
    assert_eq!(explained["flips"], json!([{"field": "/urgent", "value": true, "choice": "b"}]));
    assert_eq!(explained["then"]["flips"], json!([{"field": "/count", "value": 5, "choice": "x"}]));
    assert_eq!(explained["then"]["steps"][0]["name"], "many");
    assert_has(project.run("explain policy.yaml", r#"{"count": 9}"#).out, "Then a asked inner\n  Chose y\n");
}

#[test]
fn an_inner_decision_gets_its_own_reward_or_else_that_of_the_level_around_it() {
    let own = "outcome: {properties: {n: {maximum: 9}}}\noptions: {x: {policy: last.yaml, factor: 10}}";
    let project =
        nested(("", "reward r { outcome.n }"), (own, "reward r { outcome.n * decision.option.factor }"));
    project.write("sub/last.yaml", "{format: 2, name: last, state: {}, options: [z]}");
    let mut journal = journal(&project);
    let ids: Vec<String> = (0..4).map(|_| decide(&mut journal, json!({}))).collect();
    let n = |n: i32| json!({"n": n});

    assert_has(journal.record(&ids[0], &n(10), None).unwrap_err(), "sub/inner.yaml`: ");
    let recorded = journal.record(&ids[0], &n(2), None).unwrap();
    assert_eq!((recorded.reward, recorded.then_rewards), (Some(2.0), vec![Some(20.0); 2]));
    assert_eq!(journal.record(&ids[0], &n(2), None).unwrap().then_rewards, [Some(20.0); 2]);
    assert_eq!(journal.amend(&ids[0], &n(3)).unwrap().then_rewards, [Some(30.0); 2]);
    assert_eq!(journal.record(&ids[1], &n(2), Some("b")).unwrap().then_rewards, [None; 2]);
    let attempts = [("a", n(1)), ("a", n(2)), ("b", n(4))];
    assert_eq!(journal.record_attempts(&ids[2], attempts).unwrap().then_rewards, [Some(30.0); 2]);
    assert_eq!(project.run("log --store s.db", "").lines()[0]["then_rewards"], json!([30.0, 30.0]));

    // The served version has lost the inner option, so the stored one works its reward out.
    write_inner(&project, ("options: [other]", ""));
    let mut journal = self::journal(&project);
    assert_eq!(journal.record(&ids[3], &n(5), None).unwrap().then_rewards, [Some(50.0); 2]);
    let id = decide(&mut journal, json!({}));
    assert_eq!(journal.record(&id, &n(5), None).unwrap().then_rewards, [Some(5.0)]);
}

#[test]
fn an_inner_policy_sees_its_own_past_live_and_when_a_decision_is_made_again() {
    let rules = format!(
        "{TO_Y} reward r {{ outcome.n * 10 }} output seen = history.session.map(|it| [it.choice, it.reward]);"
    );
    let project = nested(("", TO_B), ("", &rules));
    let mut journal = journal(&project);
    let first = decide(&mut journal, json!({"count": 1}));
    decide(&mut journal, json!({"urgent": true}));
    decide(&mut journal, json!({"count": 9}));
    journal.record(&first, &json!({"n": 1}), None).unwrap();
    decide(&mut journal, json!({"count": 1}));
    journal.amend(&first, &json!({"n": 2})).unwrap();
    decide(&mut journal, json!({"count": 1}));

    let log = project.run("log --store s.db", "").lines();
    let seen = |line: &Value| line["then"]["outputs"]["seen"].clone();
    assert_eq!(seen(&log[2]), json!([["x", null]]));
    assert_eq!(seen(&log[3]), json!([["x", 10.0], ["y", null]]));
    assert_eq!(seen(&log[4]), json!([["x", 20.0], ["y", null], ["x", null]]));
    std::fs::remove_dir_all(project.path("sub")).unwrap();
    for line in &log {
        let again =
            project.run(&format!("explain --json --store s.db --id {}", line["id"].as_str().unwrap()), "");
        assert_eq!(seen(&again.succeeded().lines()[0]), seen(line));
    }
}

#[test]
fn an_inner_policy_learns_from_the_outer_reward_and_its_log_replays() {
    let project =
        nested(("explore: {epsilon: 0.5}", "reward r { outcome.n }"), ("explore: {thompson: 0.3}", ""));
    let (mut journal, mut inner) = (journal(&project), Vec::new());
    for _ in 0..120 {
        let decided = journal.decide(&json!({}), &RequestContext::default().seeded(1)).unwrap();
        let is_y = decided.decision.then().map(|then| then.choice() == Some("y"));
        journal.record(&decided.id.unwrap(), &json!({"n": u8::from(is_y == Some(true))}), None).unwrap();
        inner.extend(is_y);
    }
    assert!(inner.iter().rev().take(40).filter(|is_y| **is_y).count() >= 36, "{inner:?}");
    assert_has(
        project.run("replay policy.yaml --store s.db", "").succeeded().out,
        "120 records: 0 changed, 0 unre",
    );
    project.write("log.jsonl", project.run("log --store s.db", "").out);
    project.run("evaluate policy.yaml log.jsonl", "").failed_with("options ask other policies");
}

#[test]
fn the_hash_replay_and_compare_notice_a_change_to_an_inner_policy() {
    let project = nested(("", "reward r { outcome.n }"), ("", ""));
    let log = |name: &str| {
        let mut journal = Journal::open(&project.load(), project.path(&format!("{name}.db"))).unwrap();
        for count in [1, 9] {
            let id = decide(&mut journal, json!({"count": count}));
            journal.record(&id, &json!({"n": count}), None).unwrap();
        }
        project.write(&format!("{name}.jsonl"), project.run(&format!("log --store {name}.db"), "").out);
        hash(&project)
    };
    let before = log("old");
    project.write("sub/rules.rhai", TO_Y);
    assert_ne!(log("new"), before);

    let changes =
        project.run("replay policy.yaml old.jsonl --json --allow 1", "").succeeded().lines().remove(0);
    assert_eq!(["from", "to", "rule"].map(|key| &changes["groups"][0][key]), ["a > x", "a > y", "many"]);
    let compared = project.run("compare old.jsonl new.jsonl --json", "").succeeded().lines().remove(0);
    let x = &compared["then"]["a > x"];
    assert_eq!([&x["share"]["b"], &x["reward"]["a"], &x["reward"]["b"]], [0.5, 5.0, 1.0]);
}

#[test]
fn the_outer_masks_hold_for_the_inner_decision() {
    let state =
        "state: {properties: {count: {type: integer}, text: {type: string}}, required: [count, text]}";
    let rules = r#"rule r when state.text == "secret" { veto("x"); because(state.text); }
        output echo = state.text; output count = state.count; reward r { state.count }"#;
    let project = nested(("journal: {mask: [/text]}", ""), (state, rules));
    let (mut journal, context) = (journal(&project), RequestContext::default().idempotency_key("k"));
    let mut ask = |text: &str| journal.decide(&json!({"count": 4, "text": text}), &context);
    let first = ask("secret").unwrap();
    assert_eq!(first.decision.then().unwrap().output("echo").unwrap(), "secret");
    assert_eq!(json!(ask("secret").unwrap()), json!(first));
    assert_eq!(ask("other").unwrap_err().code(), "conflict");
    assert_eq!(journal.record(&first.id.unwrap(), &json!({}), None).unwrap().then_rewards, [Some(4.0)]);

    let log = project.run("log --store s.db", "").succeeded();
    assert!(!log.out.contains("secret"), "{}", log.out);
    assert_eq!(log.lines()[0]["then"]["outputs"], json!({"echo": "[masked]", "count": 4}));
    let replayed = project.run("replay policy.yaml --store s.db", "");
    assert_has(replayed.out, "1 unreplayable");
    assert_has(&replayed.err, "1 of 1 record couldn't be compared");
    assert_has(&replayed.err, "the policy reads `state.text`, which was masked");
    project.write("sub/rules.rhai", r#"rule r when state.count == 4 { veto("x"); }"#);
    assert_has(project.run("replay policy.yaml --store s.db", "").out, "0 changed, 0 unreplayable, 0 failed");
}

#[test]
fn cases_and_the_search_reach_the_inner_policy() {
    let rules = r#"rule vary when history.session.last()?.choice == "x" { veto("x"); }
        scorer ratio { if state.text == "boom" { 1 % state.count } else { 0 } }"#;
    let project = nested(("tests: [tests.yaml]", TO_B), ("on_error: y", rules));
    let test = |case: &str| {
        project.write("tests.yaml", format!("- {{name: c, {case}}}")).run("test policy.yaml --states 200", "")
    };
    test("state: {}, expect: {then: {choice: x, scores: {y: 0}}}").succeeded();
    test("state: {urgent: true}, expect: {then: null}").succeeded();
    test("state: {}, history: [{choice: a, then: {choice: x}}], expect: {then: {choice: y}}").succeeded();
    test("state: {text: boom, count: 0}, expect: {then: {error: ratio}}").succeeded();
    for (case, cause) in [
        ("state: {}, expect: {then: {choice: y}}", r#"`then.choice` is "x""#),
        ("state: {text: boom, count: 0}, expect: {choice: a}", "`on_error` made this choice"),
        ("state: {}, history: [{choice: a, then: {choice: q}}], expect: {choice: a}", "no option `q`"),
    ] {
        let ran = test(case);
        assert_eq!(ran.code, Some(1));
        assert_has(ran.out, cause);
    }
    project.write("sub/rules.rhai", "invariant modest { state.count != 42 }");
    assert_has(test("state: {}, expect: {choice: a}").out, "BROKEN modest");
}

#[test]
fn the_server_describes_repeats_and_reloads_inner_decisions() {
    let project = nested(("", ""), ("options: [x, y, z]\nexplore: {epsilon: 1}", ""));
    let server = project.serve("");
    let repeat = || server.post_with("decide", &["Idempotency-Key: k"], json!({"state": {}})).json;
    let first = repeat();
    assert!(first["then"]["choice"].is_string() && (0..10).all(|_| repeat() == first), "{first}");
    let schemas = &server.get("/openapi.json").json["components"]["schemas"];
    assert_has(&schemas["Decision"]["properties"]["then"], "#/components/schemas/InnerDecision");

    let inner = || server.post("decide", json!({"state": {}}))["then"]["choice"].clone();
    write_inner(&project, ("options: [new]", ""));
    eventually(|| inner() == "new");
    std::fs::remove_file(project.path("sub/inner.yaml")).unwrap();
    eventually(|| server.log.lock().unwrap().contains("is missing or is no policy"));
    assert_eq!(inner(), "new");
}

#[test]
fn a_shadow_that_differs_only_inside_is_counted_as_different() {
    let project = nested(("", ""), ("", ""));
    project.write("next.yaml", project.read("policy.yaml").replace("inner.yaml", "next.yaml"));
    project.write("sub/next.yaml", project.read("sub/inner.yaml").replace("[x, y]", "[y, x]"));
    let server = project.serve("--store s.db --candidate next.yaml");
    server.post("decide", json!({"state": {}}));
    assert_has(server.get("/metrics").text, r#"result="different"} 1"#);
    assert_has(project.run("compare --store s.db", "").succeeded().out, "0 the same, 1 different");
}

#[test]
fn an_option_that_asks_no_policy_allocates_nothing() {
    let policy = nested(("", TO_B), ("", "")).load();
    let (state, mut decision) = (policy.prepare(&json!({"urgent": true})).unwrap(), Decision::default());
    let mut decide =
        || allocation_counter::measure(|| policy.decide_into(&state, &mut decision).unwrap()).count_total;
    assert_eq!((0..8).map(|_| decide()).last(), Some(0));
}

#[test]
fn math_levels_strategies_start_from_its_fixed_rule_and_change_no_level() {
    let load = |profile| Loader::new(repository("config/math-level.yaml")).profile(profile).load().unwrap();
    let (plain, nesting, mut strategies) = (load("research"), load("strategies"), Vec::new());
    for task in ["memory_store", "memory_retrieve", "memory_consolidate", "reflection_deep", "context_select"]
    {
        for (count, entropy, mrr) in [(20, 0.3, 0.8), (900, 0.6, 0.1), (900, 1.2, 0.1)] {
            let state = json!({"task_type": task, "memory_count": count, "memory_entropy": entropy, "recent_mrr": mrr, "session_length": 30});
            let (plain, nesting) =
                (json!(plain.decide(&state).unwrap()), json!(nesting.decide(&state).unwrap()));
            assert_eq!((&nesting["ranking"], plain.get("then")), (&plain["ranking"], None));
            // The inner policies explore, so the choice may be another than the one that scores best.
            let ranking = nesting["then"]["ranking"].as_array().unwrap();
            let fixed = ranking.iter().find(|it| it["id"] == plain["outputs"]["strategy"]).unwrap();
            assert!(ranking.iter().all(|it| it["score"].as_f64() <= fixed["score"].as_f64()), "{state}");
            strategies.push(fixed["id"].to_string());
        }
    }
    strategies.sort();
    strategies.dedup();
    assert!(strategies.len() >= 4, "{strategies:?}");
}
