//! Which programs load. `tests/transcripts` has the messages in full.

use serde_json::json;

use crate::support::{Project, assert_has};

/// Each is one mistake: the rules, its code, and part of its message or hint.
const MISTAKES: &[(&str, &str, &str)] = &[
    ("feature f = state.count / state.limit > 0.5;", "integer-division", "to_float(state.count)"),
    ("feature f = state.cost > \"5\";", "type", "remove the quotes"),
    ("feature f = state.cots < 10;", "unknown-field", "did you mean `cost`?"),
    ("feature f = state.spent < 0.7;", "optional", "(state.spent ?? 0.0)"),
    ("feature f = state.user.name;", "optional", "state.user?.name"),
    ("feature f = state.user?.age + 1;", "optional", "may be `()`"),
    ("feature f = state.spent == () && state.spent > 1;", "optional", "may be `()`"),
    ("feature f = { let x = 1; for n in state.sizes { x + 1; x = (); } };", "optional", "`x` may be `()`"),
    ("feature f = state.tier == \"glod\";", "unknown-value", "did you mean `gold`?"),
    ("feature f = state.tier in [\"free\", \"silver\"];", "unknown-value", "never \"silver\""),
    ("feature f = switch state.tier { \"gld\" => 1, _ => 2 };", "unknown-value", "`gold`"),
    (
        "feature p = if state.urgent { \"early\" } else { \"late\" }; feature f = features.p == \"erly\";",
        "unknown-value",
        "`early`",
    ),
    ("feature f = state.count in state.tags;", "type", "can't be compared"),
    ("feature f = params.rat;", "unknown-param", "did you mean `rate`?"),
    ("feature f = if false { state.nope } else { 1 };", "unknown-field", "`nope`"),
    ("fn unused(x) { state.nope + x }", "unknown-field", "`nope`"),
    ("feature f = { try { sin(1.0) } catch { 0 }; state.nope };", "unknown-field", "`nope`"),
    ("feature f = count;", "unknown-name", "did you mean `state.count`?"),
    ("feature f = state.spent == null;", "unknown-name", "did you mean `()`?"),
    ("feature f = state.text.to_lowr();", "unknown-function", "`to_lower`"),
    ("feature f = min(1);", "type", "not an array"),
    ("feature f = clamp(1, 2);", "unknown-function", "clamp(x, low, high)"),
    ("feature f = state.tags.sum();", "type", "are text, not a number"),
    ("feature f = state.text.matches(\"(\");", "fault", "isn't a regular expression"),
    ("feature f = hour(now, \"Mars/Olympus\");", "fault", "no time zone"),
    ("feature f = eval(\"1\");", "unknown-function", "no `eval`"),
    ("feature f = timestamp();", "unknown-function", "no clock"),
    ("feature f = sleep(1);", "unknown-function", "no clock"),
    ("feature f = Fn(\"sleep\");", "unknown-function", "policy's functions"),
    ("import \"other\" as other;", "syntax", "can't import"),
    ("feature a = features.b; feature b = features.a;", "cycle", "a -> b -> a"),
    ("scorer s { 1 } scorer s { 2 }", "duplicate", "declared twice"),
    ("rule r { } review r { }", "duplicate", "declared twice"),
    ("confidence { 1 } confidence { 0 }", "duplicate", "declared twice"),
    ("scorer s { if state.urgent { 1.0 } }", "type", "without a value"),
    ("scorer s { switch option.id { \"a\" | \"b\" => 1 } }", "type", "without a value"),
    ("scorer s { if state.urgent { return \"x\"; } 1 }", "type", "not a number"),
    ("scorer s { ranking.margin }", "out-of-reach", "after the ranking"),
    ("scorer s { veto(); 1 }", "effect", "only rules, reviews, alerts"),
    ("scorer a { 1 }\n-1", "syntax", "expected a declaration"),
    ("scorer a { scorer b { 1 } }", "syntax", "inside another"),
    ("scorer a { if true { 1 } else { 2 } - 3 }", "syntax", "parentheses"),
    ("rule r when state.count { }", "type", "not true or false"),
    ("rule r when state.count = 1 { }", "syntax", "`==` compares"),
    ("rule r { add(\"d\", 1); }", "unknown-option", "there are `a`, `b` and `c`"),
    ("rule r { add(1); }", "effect", "doesn't say which option"),
    ("rule r { state.count = 1; }", "read-only", "`state` can't be changed"),
    ("rule r { state.tags.push(\"x\"); }", "read-only", "can't be changed"),
    ("review r { add(\"a\", 1); }", "effect", "scores are final"),
    ("require r { state.count > 0 }", "out-of-reach", "runs at load"),
    ("const C = [1][5];", "fault", "no index 5"),
    ("feature p = option.price; offer o { #{price: features.p} }", "cycle", "p -> o -> p"),
    ("scorer s { outcome.n }", "out-of-reach", "after an outcome"),
    ("scorer s { history.sesion.len() }", "unknown-field", "did you mean `session`?"),
    ("scorer s { history.session[0].state.cots }", "unknown-field", "did you mean `cost`?"),
    ("scorer s { history.all[0].reward }", "optional", "may be `()`"),
    ("rule r { advise(\"x\"); }", "effect", "only an alert can"),
    ("alert a when true { rollback(); }", "effect", "no baseline"),
    ("offer o { 1 }", "type", "an option is a map"),
    ("offer o { #{note: 1} } scorer s { option.price }", "optional", "`option.price` may be `()`"),
    (
        "rule r { veto(\"a\"); } output x = decision.option.price;",
        "optional",
        "`decision.option` may be `()`",
    ),
];

#[test]
fn each_mistake_is_one_error_with_its_place() {
    let project = Project::new("params: {rate: 0.5}", "");
    for (rules, code, part) in MISTAKES {
        let error = project.write("rules.rhai", rules).loader().load().expect_err(rules);
        let [only] = error.diagnostics() else { panic!("{rules}\n{error}") };
        assert_eq!(only.code(), *code, "{rules}\n{error}");
        assert!(only.location().is_some_and(|(file, ..)| file.ends_with("rules.rhai")), "{error}");
        assert_has(format!("{} {}", only.message(), only.hint().unwrap_or_default()), part);
    }
}

#[test]
fn guards_are_understood() {
    let rules = r#"
        feature a = state.spent != () && state.spent > 1;
        feature b = state.spent == () || state.spent > 1;
        feature c = if !(state.spent == ()) { state.spent * 2 } else { 0 };
        feature d = switch state.spent { () => 0, _ => state.spent + 1 };
        feature e = state.user?.age != () && state.user.age > 17;
        feature f = state.user?.name == "x" && state.user.name.len() > 0;
        feature g = { let best = (); for n in state.sizes { if best == () || n > best { best = n; } } best ?? 0 };
        feature h = { let x = state.spent; if x == () { x = 1.5; } x * 2 };
        feature i = state.user?.name.to_upper() ?? "";
        fn or_zero(x) { if x == () { return 0; } x + 1 }
        feature j = or_zero(state.spent);
        scorer s { switch option.id { "a" => 1, "b" | "c" => 2.5 } }
        rule r when state.spent != () { add("a", state.spent); veto("b"); }
        output price = if decision.choice != () { decision.option.price };
        output all = [features.a, features.b, features.c, features.d, features.e, features.f, features.g, features.h, features.i, features.j];
    "#;
    let project = Project::new("", rules);
    assert_eq!(
        project.decide(json!({}))["outputs"]["all"],
        json!([false, true, 0, 0, false, false, 0, 3.0, "", 0])
    );
    let full = json!({"spent": 2, "user": {"name": "x", "age": 40}, "sizes": [1, 9, 2]});
    let outputs = json!({"price": 1.0, "all": [true, true, 4.0, 3.0, true, true, 9, 4.0, "X", 3.0]});
    assert_eq!(project.decide(full)["outputs"], outputs);
}

#[test]
fn mistakes_in_several_files_and_after_a_syntax_error_are_all_reported() {
    let project = Project::new(
        "rules: [rules.rhai, more.rhai]",
        "feature a = (1 +;\nfeature b = features.a + state.x;\nscorer s { state.y }",
    );
    let error = project.write("more.rhai", "rule r when state.z { add(\"q\", 1); }").refusal();
    let places: Vec<_> =
        error.diagnostics().iter().map(|it| it.location().map(|(_, line, column)| (line, column))).collect();
    assert_eq!(places, [(1, 19), (1, 27), (1, 17), (2, 32), (3, 18)].map(Some), "{error}");
}

#[test]
fn a_syntax_error_hides_only_its_own_statement() {
    let codes = |rules: &str| {
        let policy =
            "{format: 2, name: p, state: {properties: {n: {type: integer}}}, options: [a], rules: [r.rhai]}";
        let error = outweigh::Loader::from_sources("p.yaml", [("p.yaml", policy), ("r.rhai", rules)])
            .load()
            .unwrap_err();
        error.diagnostics().iter().map(|it| it.code().to_owned()).collect::<Vec<_>>().join(" ")
    };
    for (rules, expected) in [
        (r#"rule r { let x = 1 +; add("a", x); veto("b"); }"#, "syntax unknown-option"),
        (r#"rule r when state.n = 1 { veto("b"); }"#, "syntax unknown-option"),
        (
            "rule r {\n  if (true { veto(b); }\n  veto(c)\n  veto(d);\n}",
            "syntax unknown-name unknown-name syntax unknown-name",
        ),
        ("rule r { because(`${1 +} ${b}`); }", "syntax unknown-name"),
        ("rule r when state.\nrule s { veto(b); }", "syntax unknown-name"),
        // What was skipped may have been a guard, a read of `option`, or the value.
        (r#"rule r when state.n != () and option.id == "a" { add(state.n); }"#, "syntax"),
        ("scorer s { if true { 1.0 } else { 2.0\nfeature f = 1;", "syntax"),
        ("rule r { veto(1 +); /* never closed", "syntax syntax"),
    ] {
        assert_eq!(codes(rules), expected, "{rules}");
    }
}
