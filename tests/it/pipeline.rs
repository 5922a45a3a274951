//! How scores, effects, confidence and reviews make a choice.

use serde_json::{Value, json};

use crate::support::{Project, as_json, assert_has, assert_near};

const BY_PRICE: &str = "scorer price { option.price }";

fn decide(settings: &str, rules: &str) -> Value {
    Project::new(settings, rules).decide(json!({}))
}

fn ranked(decision: &Value, key: &str) -> Value {
    decision["ranking"].as_array().unwrap().iter().map(|option| option[key].clone()).collect()
}

#[test]
fn a_decision_has_its_documented_form() {
    let rules = "scorer s { option.price } rule no when option.id == \"c\" { veto(); } rule why { because(`n is ${state.count}`); }
        confidence { 0.5 } output size = decision.option?.price;";
    let expected = json!({
        "choice": "b", "option": {"price": 2.5}, "confidence": 0.5, "probability": 1.0,
        "ranking": [{"id": "b", "score": 2.5}, {"id": "a", "score": 1.0}, {"id": "c", "score": 4.0, "vetoed_by": "no"}],
        "fired": ["no", "why"], "reasons": [{"rule": "why", "text": "n is 3"}], "outputs": {"size": 2.5},
    });
    assert_eq!(decide("", rules), expected);
}

#[test]
fn a_tie_goes_to_the_first_listed_whatever_its_name() {
    for options in ["options: [alpha, beta]", "options: {zeta: {}, beta: {}}"] {
        let policy = Project::new(options, "scorer s { 1 }").load();
        let explanation = policy.explain(&policy.prepare(&json!({})).unwrap()).unwrap();
        assert_ne!(explanation.decision().choice(), Some("beta"));
        assert_has(&explanation, "in a tie with beta");
        assert_eq!(as_json(Ok(explanation))["tie"], true);
    }
}

#[test]
fn many_options_rank_as_few_do() {
    for count in [5, 40] {
        let rules = "offer o { state.sizes.map(|n| #{id: `${n}`, n: n}) } scorer s { option.n % 3 } rule r when option.n % 4 == 2 { veto(); }";
        let decision =
            Project::new("options: []", rules).decide(json!({"sizes": (0..count).collect::<Vec<_>>()}));
        let mut expected: Vec<i32> = (0..count).collect();
        expected.sort_by_key(|n| (n % 4 == 2, -(n % 3)));
        assert_eq!(ranked(&decision, "id"), expected.iter().map(i32::to_string).collect::<Value>());
    }
}

#[test]
fn rules_run_by_priority_then_in_file_order() {
    let rules = "rule last priority -8 { add(\"a\", 1); } rule second { scale(\"a\", 10); } rule third { add(\"a\", 2); }
        rule first priority 5 { add(\"a\", 3); }";
    let decision = decide("", rules);
    assert_eq!(decision["fired"], json!(["first", "second", "third", "last"]));
    assert_eq!(decision["ranking"][0]["score"], 33.0);
}

#[test]
fn weights_come_from_numbers_or_params_and_zero_turns_a_scorer_off() {
    let rules = "scorer one { 1 } scorer two { 10 } scorer three { 100 } scorer broken { 0.0 / 0.0 }";
    let decision = decide("params: {w: {two: 3}}\nweights: {one: 0.5, two: params.w.two, broken: 0}", rules);
    assert_eq!(decision["ranking"][0]["score"], 130.5);
}

#[test]
fn a_product_raises_values_to_their_weights_and_refuses_negative_ones() {
    let decision = decide(
        "combine: product\nweights: {price: 2}",
        "scorer price { option.price - 1 } scorer half { 0.5 }",
    );
    assert_eq!(
        (ranked(&decision, "score"), ranked(&decision, "vetoed_by")),
        (json!([4.5, 1.125, 0.0]), json!([null, null, null]))
    );
    assert_has(
        decide("combine: product", "scorer s { -1 }"),
        "scorer `s` failed: for `a`: it gives -1, and a product",
    );
    assert_has(decide("combine: product", "rule r { scale(\"a\", -1); }"), "no negative values");
}

#[test]
fn a_score_that_is_not_finite_fails_and_names_its_source() {
    assert_has(decide("", "scorer odd { 0.0 / 0.0 }"), "scorer `odd` failed");
    assert_has(decide("", "rule huge { add(\"a\", 1e308); add(\"a\", 1e308); }"), "rule `huge` failed");
    assert_has(decide("", "confidence { 1.5 }"), "confidence failed: it gives 1.5");
    assert_has(decide("", "rule r { force(\"a\", 2); }"), "between 0 and 1");
}

#[test]
fn select_first_takes_the_first_eligible_option() {
    let decision = decide("select: first", &format!("{BY_PRICE} rule r {{ veto(\"a\"); }}"));
    assert_eq!(ranked(&decision, "id"), json!(["b", "c", "a"]));
}

#[test]
fn the_first_force_that_ends_up_eligible_wins_and_stops_reviews() {
    let rules = "rule one priority 3 { force(\"c\", 0.9); } rule two priority 2 { force(\"a\"); } rule three priority 1 { force(\"b\", 0.1); }
        rule late { veto(\"c\"); } confidence { if ranking.forced { 0.25 } else { 1 } } review never { force(\"b\"); }";
    let decision = decide("", &format!("{BY_PRICE} {rules}"));
    assert_eq!((ranked(&decision, "id"), &decision["confidence"]), (json!(["a", "b", "c"]), &json!(0.25)));
    assert_eq!(decision["fired"], json!(["one", "two", "three", "late"]));
}

#[test]
fn a_force_of_a_vetoed_option_is_shown_and_leaves_reviews_running() {
    let rules = "rule push { force(\"c\"); } rule stop { veto(\"c\"); } confidence { 0.2 }
        review vain priority 1 { force(\"c\", 1); } review second { force(\"a\"); }";
    let project = Project::new("", &format!("{BY_PRICE} {rules}"));
    let decision = project.decide(json!({}));
    assert_eq!((ranked(&decision, "id"), &decision["confidence"]), (json!(["a", "b", "c"]), &json!(0.2)));
    assert_has(
        project.run("explain policy.yaml", "{}").out,
        "The force of c by `push` was ignored: `stop` vetoed it.",
    );
}

#[test]
fn margin_is_over_the_next_eligible_option() {
    let margin = |vetoes: &str| {
        decide("", &format!("{BY_PRICE} rule r {{ {vetoes} }} output m = `${{ranking.margin}}`;"))
    };
    assert_eq!(margin("veto(\"b\");")["outputs"]["m"], "3.0");
    assert_eq!(margin("veto(\"b\"); veto(\"a\");")["outputs"]["m"], "inf");
}

#[test]
fn with_nothing_eligible_only_outputs_run() {
    let rules = "rule none when option.price > 0 { veto(); } confidence { 5 } review r { force(\"a\"); } output x = decision.choice ?? \"none\";";
    let decision = Project::new("", rules).run("decide policy.yaml", "{}").succeeded().lines().remove(0);
    assert_eq!([&decision["choice"], &decision["option"], &decision["confidence"]], [&Value::Null; 3]);
    assert_eq!((&decision["fired"], &decision["outputs"]), (&json!(["none"]), &json!({"x": "none"})));
}

#[test]
fn offers_add_options_that_may_share_an_id() {
    let rules = r#"
        offer ask { state.tags.map(|tag| #{topic: tag}) }
        offer absent when state.urgent { #{id: "hurry"} }
        offer nothing { () }
        feature length = (option.topic ?? "").len();
        scorer s { features.length }
        rule all { add("ask", 10); add("hurry", 99); force("ask"); }
        rule long when features.length > 3 { veto(); because("too long"); }
    "#;
    let decision = Project::new("options: [wait]", rules).decide(json!({"tags": ["a", "longest", "mid"]}));
    assert_eq!(
        (ranked(&decision, "id"), ranked(&decision, "score")),
        (json!(["ask", "ask", "wait", "ask"]), json!([13.0, 11.0, 0.0, 17.0]))
    );
    assert_eq!(decision["option"], json!({"topic": "mid"}));
    assert_eq!(decision["reasons"], json!([{"rule": "long", "text": "too long", "option": "ask"}]));
}

#[test]
fn offers_can_come_from_dynamic_data() {
    let project = Project::new(
        "options: []",
        "offer models { state.extra.models } scorer s { option.rank } rule r { veto(\"x\"); }",
    );
    let decision = project
        .decide(json!({"extra": {"models": [{"id": "x", "rank": 9}, {"id": "y", "rank": 2, "z": [1]}]}}));
    assert_eq!((&decision["choice"], &decision["option"]), (&json!("y"), &json!({"rank": 2, "z": [1]})));
    assert_has(
        project.decide(json!({"extra": {"models": [{"id": 1}]}})),
        "offer `models` failed: an option's `id` is text",
    );
}

#[test]
fn a_computed_id_that_no_option_can_have_is_a_fault() {
    assert_has(
        Project::new("", "rule r { add(state.text, 1); }").decide(json!({"text": "d"})),
        "there is no option \\\"d\\\"",
    );
}

#[test]
fn on_error_is_chosen_only_when_nothing_can_veto_it() {
    let broken = "scorer broken { state.extra.n } output fine = state.count; output lost = state.extra.n;";
    let fall_back =
        |rules: &str, state| Project::new("on_error: b", &format!("{broken} {rules}")).decide(state);
    let decision = fall_back("", json!({}));
    assert_eq!((&decision["choice"], &decision["confidence"]), (&json!("b"), &Value::Null));
    assert_eq!(decision["outputs"], json!({"fine": 3, "lost": null}));
    assert_has(&decision["error"]["message"], "scorer `broken` failed");

    let dear = "feature dear = option.price > state.cost; rule r when features.dear { veto(); }";
    assert_eq!(fall_back(dear, json!({"cost": 3}))["choice"], "b");
    assert_has(&fall_back(dear, json!({"cost": 2}))["failed"], "scorer `broken` failed");
    assert_eq!(fall_back("rule r when state.extra.n > 1 { veto(\"a\"); }", json!({}))["choice"], "b");
    for blocking in [
        "rule r when state.extra.n > 1 { veto(\"b\"); }",
        "feature f = state.extra.n > 1; rule r when features.f { veto(state.text); }",
        "offer o { #{} } rule r when option.id == \"o\" { veto(\"b\"); }",
    ] {
        assert!(fall_back(blocking, json!({}))["failed"].is_string(), "{blocking}");
    }
    assert_has(&fall_back("", json!({"count": "x"}))["failed"], "must be an integer");
}

#[test]
fn the_steps_of_an_explanation_lead_exactly_to_the_scores() {
    let rules = "scorer tenth { 0.1 } rule r when option.price > 2 { scale(0.7); add(0.3); } rule v { veto(\"c\"); force(\"a\"); }";
    let explained = Project::new("weights: {price: 0.3}", &format!("{BY_PRICE} {rules}"))
        .run("explain policy.yaml --json", "{}");
    let explained = explained.succeeded().lines().remove(0);
    let mut scores = [0.0; 3];
    for step in explained["steps"].as_array().unwrap() {
        let (score, value) = (&mut scores[step["option"].as_u64().unwrap() as usize], step["value"].as_f64());
        match step["kind"].as_str().unwrap() {
            "scorer" => *score += value.unwrap() * step["weight"].as_f64().unwrap(),
            "add" => *score += value.unwrap(),
            "scale" => *score *= value.unwrap(),
            _ => {}
        }
        assert_eq!(step["score"], *score);
    }
    assert_eq!(ranked(&explained, "score"), json!(scores));
    assert_near(&explained["ranking"][1]["score"], (0.75 + 0.1) * 0.7 + 0.3);
}

#[test]
fn a_condition_is_told_with_its_values() {
    let told = |condition: &str| {
        let rules = format!("feature many = state.count > 2; rule r when {condition} {{ }}");
        let [native, compiled, interpreted] = Project::new("params: {most: 0.2}", &rules).tiers().map(|policy| {
            as_json(policy.explain(&policy.prepare(&json!({"cost": 0.1})).unwrap()))["conditions"][0]["clause"].clone()
        });
        assert_eq!(native, compiled);
        assert_eq!(compiled, interpreted);
        compiled
    };
    assert_eq!(told("state.cost < params.most && state.count > 1"), "cost (0.1) < 0.2 && count (3) > 1");
    assert_eq!(told("state.cost < 1 && state.count > 5 && state.urgent"), "count (3) > 5");
    assert_eq!(
        told("state.urgent || state.tier == \"gold\""),
        "urgent (false) || tier (\"free\") == \"gold\""
    );
    assert_eq!(told("(state.spent ?? 1) * 2 > state.tags.len()"), "(spent (none) ?? 1) * 2 > tags.len() (0)");
    assert_eq!(told("!features.many"), "!(many (true: count (3) > 2))");
    assert_eq!(told("state.cost + 0.7 >= 0.8"), "cost (0.1) + 0.7 >= 0.8");
    assert_eq!(told("state.count !in [1, 2] && sin(state.cost) > 1"), "sin(cost) (0.0998334) > 1");
}

#[test]
fn a_veto_holds_whatever_the_shape_of_the_whole_state() {
    for (schema, condition, state) in [
        ("{type: number}", "state > 5.0", json!(9)),
        ("{enum: [a, b]}", "state == \"b\"", json!("b")),
        (
            "{type: [object, 'null'], properties: {x: {type: number}}, required: [x]}",
            "state != () && state.x > 5.0",
            json!({"x": 9}),
        ),
    ] {
        let project =
            Project::new(&format!("state: {schema}"), &format!("rule r when {condition} {{ veto(\"a\"); }}"));
        assert_eq!(project.decide(state)["choice"], "b", "{schema}");
    }
}

#[test]
fn many_options_fields_are_read_as_a_few_ones_are() {
    let options: Vec<String> =
        (0..20).map(|at| format!("o{at}: {{size: {at}, new: {}}}", at % 2 == 1)).collect();
    let rules = "scorer s { let half = option.size / 2.0; half + state.text.len() * half }
        rule r when option.new && option.size > 10 { veto(); }";
    let decision =
        Project::new(&format!("options: {{{}}}", options.join(", ")), rules).decide(json!({"text": "x"}));
    assert_eq!(decision["ranking"][0], json!({"id": "o18", "score": 18.0}));
}

#[test]
fn plain_rules_act_as_called_ones_do_across_pages_and_at_overflow() {
    let rule = |at: usize| {
        let effect = [
            "add(\"a\", 0.5); scale(\"a\", 1.5)",
            "add(state.last, 0.25)",
            "veto(\"c\"); add(\"b\", -1)",
            "add(0.125)",
            "force(\"c\", 0.5)",
        ][at % 5];
        let own = if at % 5 == 3 { "&& option.price > 2" } else { "" };
        format!("rule r{at} when state.n > {} && !(state.n == {}) {own} {{ {effect}; }}\n", at % 7, at % 4)
    };
    let rules: String = (0..100).map(rule).collect();
    let state = "state: {properties: {n: {type: integer}, last: {enum: [a, b]}}, required: [n, last]}";
    let project = Project::new(
        state,
        &format!("{rules} rule huge when state.n > 8 && option.price > 2 {{ add(1e308); add(1e308); }}"),
    );
    let decisions = [(0, "a"), (2, "b"), (3, "a"), (8, "b"), (9, "a")]
        .map(|(n, last)| project.decide(json!({"n": n, "last": last})));
    assert_eq!(decisions[3]["fired"].as_array().unwrap().len(), 100);
    assert_eq!(
        decisions[4]["failed"],
        "rule `huge` failed: for `b`: the score becomes inf, and it must be finite"
    );
}
