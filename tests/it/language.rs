//! What expressions mean, in both tiers.

use serde_json::{Value, json};

use crate::support::{Project, assert_has, evaluate, repository};

const FUNCTIONS: &str = "
fn double(x) { x * 2 }
fn factorial(n) { if n < 2 { 1 } else { n * factorial(n - 1) } }
fn bump(by) { this += by; }
fn early(all) { for x in all { if x > 1 { return x; } } 0 }
";

/// Rhai's own parser and library are the reference for these.
const PLAIN_RHAI: &[&str] = &[
    "1 + 2 * 3 - 4 % 3",
    "2 ** 3 ** 2",
    "-2 ** 2",
    "10 - 3 - 2",
    "1 + 1 << 2",
    "6 & 3 | 8 ^ 1",
    "0x1F + 0b11 + 0o7 + 1_000",
    "true || false && false",
    "1 < 2 == true",
    "() ?? 1 + 1",
    "(() ?? 1) < 2",
    "7.0 / 2 + 0.5e1",
    "!(1 in [2]) && 3 !in [4] && 2 in 1..3 && 3 in 1..=3",
    r#""a" + 1 + 2.5 + true + 'c'"#,
    r##"#"raw "text""# + "\t\u00e9""##,
    r#"{ let n = 2; `a${n}b${ let m = n + 1; m }${`in${n}`}` }"#,
    r#"{ let s = "héllo"; [s.len, s.len(), s.index_of("l"), s.sub_string(-2, 5), s.to_upper()] }"#,
    "{ let a = [1, 2, 3]; [a[0], a[-1], a.len, a.is_empty] }",
    "{ let a = [1]; let b = a; a.push(2); b.push(3); a += 4; a += [5]; [a, b] }",
    "{ let a = [[1], [2]]; let first = a[0]; a[0].push(9); a[1][0] *= 4; [a, first] }",
    r#"{ let m = #{b: 1, "a b": [2]}; m.c = 3; m["b"] += 1; [m, m.keys(), m.values(), "c" in m, m + #{b: 0}] }"#,
    "{ let x = 1; { let x = 2; x += 1; } x }",
    "{ let x = 1; let x = x + 1; x; }",
    "{ let n = 0; for (x, i) in [5, 6, 7] { if i == 1 { continue; } n += x; } n }",
    "{ let n = 0; for i in 1..=4 { for j in 0..i { if j == 2 { break; } n += 1; } } n }",
    "{ let n = 0; do { n += 1; if n < 3 { continue; } } while n < 5; n }",
    "{ let n = 0; let found = loop { n += 3; if n > 7 { break n; } }; found }",
    r#"switch 5 { 1 | 2 => "low", 3..6 if false => "no", 3..=5 => "middle", _ => "high" }"#,
    "switch [1, 2] { [1] => 1, [1, 2] => { 2 } _ => 3 }",
    "[3, 1, 2].map(|x, i| x * i).filter(|x| x > 0).reduce(|sum, x| sum + x, 10)",
    "[[1, 2].some(|x| x > 1), [1, 2].all(|x| x > 1), [1, 2].find(|x| x > 1), [1, 2].index_of(|x| x > 5)]",
    "{ let a = [3, 1, 2]; a.sort(); a.reverse(); a }",
    r#"{ let s = " a-b "; s.trim(); s.replace("-", "+"); s }"#,
    "{ let seen = 0; [1, 2].map(|x| { seen += x; seen }) }",
    "[double(2), double(1.5), early([1, 5, 9]), early([])]",
    // The rest are beyond the compiler.
    "factorial(5)",
    "{ let n = 1; n.bump(2); n }",
    "{ let add = |a, b| a + b; add.call(1, 2) }",
    r#"[[1, 2].map(double), [3].map(Fn("double"))]"#,
    "{ let a = [1, 2, 3]; let last = a.pop(); a.insert(0, last); a }",
    "{ let m = #{list: [2, 1, 2]}; m.list.sort(|a, b| b - a); m.list.dedup(); m }",
    r#"{ let s = "a"; s.pad(3, '.'); s }"#,
    "{ let n = 0; for i in range(10, 0, -3) { n += i; } n }",
    r#"{ let seen = 0; try { throw 42; } catch (thrown) { seen = thrown; } seen }"#,
    "[sin(0.0), PI() > 3.0]",
];

pub fn from_rhai(value: rhai::Dynamic) -> Value {
    match value.type_name() {
        "array" => value.cast::<rhai::Array>().into_iter().map(from_rhai).collect(),
        "map" => {
            value.cast::<rhai::Map>().into_iter().map(|(key, it)| (key.to_string(), from_rhai(it))).collect()
        }
        "string" | "char" => value.to_string().into(),
        "()" => Value::Null,
        _ => serde_json::from_str(&value.to_string()).unwrap(),
    }
}

#[test]
fn plain_rhai_means_what_it_means_in_rhai() {
    let rhai = rhai::Engine::new();
    let outputs: String =
        PLAIN_RHAI.iter().enumerate().map(|(at, it)| format!("output x{at} = {it};\n")).collect();
    let decision = Project::new("", &format!("{FUNCTIONS}{outputs}")).decide(json!({}));
    for (at, expression) in PLAIN_RHAI.iter().enumerate() {
        let expected = from_rhai(rhai.eval(&format!("{FUNCTIONS} let x = {expression}; x")).unwrap());
        assert_eq!(decision["outputs"][format!("x{at}")], expected, "{expression}\n{}", decision["failed"]);
    }
}

const GRAPH: &str = r#"const g = #{
    nodes: [
        #{id: "a", label: "Coffee", type: "drink", memories: []}, #{id: "b", label: "Energy", type: "effect", memories: ["m"]},
        #{id: "c", label: "Focus", type: "effect", memories: []}, #{id: "d", label: "Tea", type: "drink", memories: []},
    ],
    edges: [#{source: "a", relation: "gives", target: "b"}, #{source: "b", relation: "gives", target: "c"}],
};
"#;

#[test]
fn every_example_of_a_builtin_is_true() {
    let page = std::fs::read_to_string(repository("docs/builtins.md")).unwrap();
    let examples = page
        .lines()
        .filter_map(|row| Some(row.strip_suffix("` |")?.rsplit_once("| `")?.1.replace("\\|", "|")));
    let examples: Vec<String> = examples.collect();
    assert!(examples.len() > 50);
    let outputs: String =
        examples.iter().enumerate().map(|(at, it)| format!("output x{at} = {it};\n")).collect();
    let decision = Project::new("", &format!("{GRAPH}{outputs}")).decide(json!({}));
    for (at, example) in examples.iter().enumerate() {
        assert_eq!(decision["outputs"][format!("x{at}")], true, "{example}\n{}", decision["failed"]);
    }
}

#[test]
fn an_integer_field_takes_a_whole_float() {
    assert_eq!(evaluate("state.count == 3", json!({"count": 3})), true);
    assert_eq!(evaluate("state.count == 3", json!({"count": 3.0})), true);
    assert_has(evaluate("1", json!({"count": 3.5})), "must be an integer");
}

#[test]
fn exactly_one_order_holds_as_ieee_has_it() {
    let order = |left: &str, right: &str, state| {
        evaluate(&format!("[{left} < {right}, {left} == {right}, {left} > {right}]"), state)
    };
    assert_eq!(order("0.1 + 0.7", "0.8", json!({})), json!([true, false, false]));
    assert_eq!(order("state.cost + 0.7", "0.8", json!({"cost": 0.1})), json!([true, false, false]));
    assert_eq!(order("state.cost / 0.0", "1", json!({})), json!([false, false, true]));
    assert_eq!(order("state.cost", "0.0", json!({"cost": 1e-17})), json!([false, false, true]));
    assert_eq!(order("state.cost / 0.0", "0.0", json!({"cost": 0})), json!([false, false, false]));
}

#[test]
fn large_integers_stay_distinct() {
    let state = json!({"count": 9_007_199_254_740_993_i64, "limit": 9_007_199_254_740_992_i64, "cost": 9_007_199_254_740_992.0});
    let compared =
        evaluate("[state.count == state.limit, state.count > state.cost, state.limit == state.cost]", state);
    assert_eq!(compared, json!([false, true, true]));
}

#[test]
fn a_case_matches_by_value() {
    assert_eq!(evaluate("switch state.cost { 1 => \"one\", _ => \"other\" }", json!({"cost": 1})), "one");
}

#[test]
fn overflow_and_bad_indexes_are_faults() {
    assert_has(
        evaluate("state.count + 1", json!({"count": i64::MAX})),
        "output `x` failed: the result is too large",
    );
    assert_has(evaluate("state.limit % state.count", json!({"count": 0})), "division by 0");
    assert_has(evaluate("state.sizes[2]", json!({"sizes": [1]})), "no index 2 in a length of 1");
    assert_has(evaluate("state.cost / 0.0", json!({})), "JSON can't hold");
    assert_has(evaluate("{ throw `bad ${state.count}`; }", json!({})), "it threw `bad 3`");
}

#[test]
fn a_missing_or_mistyped_dynamic_value_is_a_fault_unless_guarded() {
    for unguarded in [
        "state.extra.n > 1",
        "state.extra.n == 1",
        "state.extra.n",
        "`${state.extra.n}`",
        "state.extra.n.deep * 2",
    ] {
        assert_has(evaluate(unguarded, json!({})), "is missing");
    }
    assert_has(
        evaluate("state.extra.n > 1", json!({"extra": {"n": "2"}})),
        "`state.extra.n` is text, not a number",
    );
    assert_has(
        evaluate("state.extra.n == 2", json!({"extra": {"n": "2"}})),
        "`state.extra.n` is text, not a number",
    );
    assert_has(evaluate("state.prices[state.text] * 2", json!({"text": "x"})), "is missing");
    let guarded = "[state.extra.n ?? 5, state.extra.n == (), state.extra.a.b ?? 6, state.extra?.n, \"n\" in state.extra]";
    assert_eq!(evaluate(guarded, json!({})), json!([5, true, 6, null, false]));
}

#[test]
fn keywords_are_ordinary_field_names() {
    let rules =
        "feature rule = state.default - 1; output output = #{if: features.rule, match: state.option.in};";
    let state = "state: {properties: {default: {type: integer}, option: {type: object}}, required: [default, option]}";
    let decision = Project::new(state, rules).decide(json!({"default": 3, "option": {"in": 1}}));
    assert_eq!(decision["outputs"], json!({"output": {"if": 2, "match": 1}}));
}

#[test]
fn functions_and_constants_are_shared_and_see_the_inputs() {
    let project = Project::new(
        "params: {n: 2}\nrules: [rules.rhai, more.rhai]",
        "output x = total(1) + global::TWICE;",
    );
    project.write(
        "more.rhai",
        "const TWICE = params.n * 2; feature f = 10; fn total(x) { x + TWICE + state.count + features.f }",
    );
    assert_eq!(project.decide(json!({}))["outputs"]["x"], 22);
}

#[test]
fn a_policys_own_function_wins_over_a_builtin() {
    assert_eq!(
        Project::new("", "fn clamp(a, b, c) { 42 } output x = clamp(1, 2, 3);").decide(json!({}))["outputs"]
            ["x"],
        42
    );
}

#[test]
fn now_is_the_callers_and_zones_keep_summer_time() {
    let rules = r#"output x = [hour(now, "Europe/Paris"), weekday(now, "Europe/Paris")];"#;
    let at = |time: &str| {
        Project::new("", rules).run(&format!("decide policy.yaml --time {time}"), "{}").lines()[0]["outputs"]
            ["x"]
            .clone()
    };
    assert_eq!(at("2024-01-07T23:30:00Z"), json!([0, 1]));
    assert_eq!(at("1720395000"), json!([1, 1]));
}

#[test]
fn a_pattern_can_come_from_the_state() {
    assert_eq!(evaluate("\"abc\".matches(state.text)", json!({"text": "b."})), true);
    assert_has(evaluate("\"abc\".matches(state.text)", json!({"text": "("})), "isn't a regular expression");
}

#[test]
fn an_interpreted_feature_feeds_compiled_rules() {
    let rules = "feature big = { try { state.sizes[-1] } catch { 0 } }; rule r when features.big > 2 { force(\"c\"); }";
    assert_eq!(Project::new("", rules).decide(json!({"sizes": [1, 5]}))["choice"], "c");
}

/// The value of an expression for a state whose fields `a` and `b`, and the items of `all`, have one schema.
fn with_fields(schema: &Value, expression: &str, state: Value) -> Value {
    let properties =
        json!({"a": schema, "b": schema, "all": {"type": "array", "items": schema, "default": []}});
    let settings = format!("state: {}", json!({"properties": properties, "required": ["a", "b"]}));
    let decision =
        crate::formats::with_format(2, &settings, &format!("output x = {expression};")).decide(state);
    decision.pointer("/outputs/x").cloned().unwrap_or(decision)
}

const ORDER: &str = "[state.a < state.b, state.a == state.b, state.a > state.b]";

#[test]
fn times_compare_as_instants() {
    let time = json!({"type": "string", "format": "date-time"});
    let order = |a: &str, b: &str| with_fields(&time, ORDER, json!({"a": a, "b": b}));
    assert_eq!(order("2031-05-01T08:00:00+08:00", "2031-05-01T01:00:00Z"), json!([true, false, false]));
    assert_eq!(order("2031-04-30T19:00:00-05:00", "2031-05-01T00:00:00Z"), json!([false, true, false]));
    assert_eq!(order("2031-05-01T00:00:00.5Z", "2031-05-01T00:00:00Z"), json!([false, false, true]));
    assert_eq!(order("2031-05-01 02:00:00", "2031-05-01T01:00:00Z"), json!([false, false, true]));
    assert_has(order("soon", "2031-05-01T01:00:00Z"), "can't be compared as times");

    let (early, late) = ("2031-05-01T08:00:00+08:00", "2031-05-01T01:00:00Z");
    let state = json!({"a": early, "b": late, "all": [late, early]});
    let expression =
        r#"[state.all.sort(), state.a < "2031-05-01T00:30:00Z", state.a > "2031", state.a[..4]]"#;
    assert_eq!(with_fields(&time, expression, state), json!([[early, late], true, true, "2031"]));
}

#[test]
fn an_amount_that_is_a_number_or_text_compares_as_a_number() {
    // This is what pydantic writes for a `Decimal` in validation mode.
    let decimal = json!({"anyOf": [{"type": "number"}, {"type": "string"}], "title": "Amount"});
    let order = |a: Value, b: Value| with_fields(&decimal, ORDER, json!({"a": a, "b": b}));
    for (a, b) in [
        (json!("1500.00"), json!("200.00")),
        (json!("1500.00"), json!(200)),
        (json!(1500), json!("2E+2")),
        (json!("-2"), json!("-10.5")),
        (json!("0.001"), json!("0E-8")),
        (json!("12345678901234567890.02"), json!("12345678901234567890.01")),
    ] {
        assert_eq!(order(a.clone(), b.clone()), json!([false, false, true]), "{a} and {b}");
    }
    assert_eq!(order(json!("1.50"), json!("1.5")), json!([false, true, false]));
    assert_eq!(order(json!("0.10"), json!(0.1)), json!([false, true, false]));
    assert_has(order(json!("1,500.00"), json!("200.00")), "can't be compared as numbers");
    assert_has(order(json!("many"), json!(3)), "is text, not a number");

    let state = json!({"a": "1500.00", "b": "2", "all": ["10", 9.5, "9"]});
    let expression = r#"[state.a > 100, state.a + state.b, state.a * 2, -state.b, state.all.sum(), state.all.sort(), state.b in [2], "$" + state.a, state.a]"#;
    let expected = json!([true, 1502.0, 3000.0, -2, 28.5, ["9", 9.5, "10"], true, "$1500.00", "1500.00"]);
    assert_eq!(with_fields(&decimal, expression, state), expected);
}

#[test]
fn text_that_its_schema_calls_a_decimal_compares_as_a_number() {
    let state = json!({"a": "1500.00", "b": "200.00"});
    for schema in [
        json!({"type": "string", "format": "decimal"}),
        json!({"type": "string", "pattern": r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$"}),
        json!({"type": ["integer", "string"]}),
    ] {
        assert_eq!(with_fields(&schema, ORDER, state.clone()), json!([false, false, true]), "{schema}");
    }
    let settings = "state: {properties: {a: {type: [number, string], default: '10.0'}}}";
    assert_eq!(Project::new(settings, "output x = state.a > 9;").decide(json!({}))["outputs"]["x"], true);
}

#[test]
fn the_hint_for_integer_division_keeps_the_divisors_parentheses() {
    let refusal = |expression: &str| Project::new("", &format!("output x = {expression};")).refusal();
    assert_has(refusal("state.count / (state.limit + 1)"), "`to_float(state.count) / (state.limit + 1)`");
    assert_has(
        refusal("(state.count + 1) / abs(state.limit)"),
        "`to_float(state.count + 1) / abs(state.limit)`",
    );
}

#[test]
fn generated_states_hold_times_and_decimals_that_can_be_compared() {
    for format in ["date-time", "decimal"] {
        let field = json!({"type": "string", "format": format});
        let settings =
            format!("state: {}", json!({"properties": {"a": field, "b": field}, "required": ["a", "b"]}));
        let rules = "invariant ordered { state.a <= state.b || state.a > state.b }";
        Project::new(&settings, rules).run("test policy.yaml", "").succeeded();
    }
}
