//! Options from files, `top`, the built-ins for splits, times and vectors, and `serve --test`.

use outweigh::Loader;
use serde_json::{Map, Value, json};

use crate::served::eventually;
use crate::support::{Project, as_json, assert_has, assert_near, evaluate};

fn with_catalogue(name: &str, text: impl AsRef<[u8]>, rules: &str) -> Project {
    let project = Project::new(&format!("options: {name}\ntop: 100"), rules);
    project.write(name, text);
    project
}

/// The data of each option in a decision's ranking, by id.
fn listed(decision: &Value) -> Value {
    let ranking = decision["ranking"].as_array().unwrap_or_else(|| panic!("{decision}"));
    ranking.iter().map(|it| (it["id"].as_str().unwrap(), it["option"].clone())).collect()
}

fn ids(decision: &Value) -> Vec<String> {
    listed(decision).as_object().unwrap().keys().cloned().collect()
}

#[test]
fn every_form_of_catalogue_gives_the_same_options() {
    let expected = json!({"007": {"price": 1250.5, "limits": {"rpm": 60}}, "a/b:1.5": {"price": 2}});
    let utf16: Vec<u8> = "\u{feff}id\tprice\tlimits.rpm\r\n007\t1250.5\t60\r\na/b:1.5\t2\t\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let files: [(&str, &[u8]); 8] = [
        ("o.yaml", b"007: {price: 1250.5, limits: {rpm: 60}}\na/b:1.5: {price: 2}"),
        ("o.yml", b"- {id: '007', price: 1250.5, limits: {rpm: 60}}\n- {price: 2, id: 'a/b:1.5'}"),
        (
            "o.json",
            br#"{"007": {"id": "007", "price": 1250.5, "limits": {"rpm": 60}}, "a/b:1.5": {"price": 2}}"#,
        ),
        ("o.csv", b"id,price,limits.rpm\n007,1250.5,60\na/b:1.5,2,\n"),
        ("o.csv", b",id,price,limits.rpm\r0,007,\"1,250.5\",60\r,,,\r1,a/b:1.5,2,\r"),
        ("O.CSV", b"\xef\xbb\xbfsep=;\r\nID;price;limits.rpm\r\n007;1.250,5;60\r\na/b:1.5;2;\r\n"),
        ("o.csv", b"Our models,,\n\nid,price,limits.rpm\n007,1250.5,60\na/b:1.5,2,\n"),
        ("o.tsv", &utf16),
    ];
    for (name, text) in files {
        let decision = with_catalogue(name, text, "scorer s { option.price / 4 }").decide(json!({}));
        assert_eq!(listed(&decision), expected, "{}", String::from_utf8_lossy(text));
        assert_near(&decision["ranking"][1]["score"], 0.5);
    }
    for (name, text) in
        [("o.yaml", "[z, 7, a]"), ("o.json", r#"["z", {"id": 7}, "a"]"#), ("o.csv", "id\nz\n7\na")]
    {
        assert_eq!(ids(&with_catalogue(name, text, "").decide(json!({}))), ["z", "7", "a"]);
    }
}

#[test]
fn each_column_has_one_type() {
    let table = "id,zip,size,on,tags,host,pair\n1,02134,38,TRUE,\"[\"\"x\"\"]\",10.100.200.250,\"1,2\"\n\
                 2,10001,XL,false,[],,\n3,,S,,,,\n";
    assert_eq!(
        listed(&with_catalogue("o.csv", table, "").decide(json!({}))),
        json!({
            "1": {"zip": "02134", "size": "38", "on": true, "tags": ["x"], "host": "10.100.200.250", "pair": "1,2"},
            "2": {"zip": "10001", "size": "XL", "on": false, "tags": []},
            "3": {"size": "S"},
        })
    );
    let project = with_catalogue("o.csv", "id,price\na,1\nb,n/a\nc,2\n", "");
    let checked = project.run("check policy.yaml", "").succeeded();
    assert_has(checked.err, "`n/a` isn't a number, so the whole column `price` is text");
}

#[test]
fn a_mistake_in_a_catalogue_names_its_file_and_line() {
    for (name, text, line, cause) in [
        ("o.csv", "id,price\na,1\n\nb,2\na,3\n", 5, "the option `a` is listed twice"),
        ("o.csv", "id,price\ra,1\r,2\r", 3, "this row has no `id`"),
        ("o.csv", "name,price\na,1\n", 1, "has no column `id`"),
        ("o.csv", "id,price\na,1\nb,1.2x\nc,2\n", 3, "`1.2x` isn't a number"),
        ("o.csv", "id,price\na,1\nb,2,3\n", 3, "the row has 3 cells"),
        ("o.csv", "id;price\na;1\nb;1,250\n", 3, "could mean 1250 or 1.250"),
        ("o.csv", "id,price\na,1\nb,2\nTotal,3\n", 4, "totals"),
        ("o.csv", "\n", 1, "the file is empty"),
        ("o.json", "[\n{\"id\": \"a\"},\n{\"id\": \"a\"}]", 3, "the option `a` is listed twice"),
        ("o.json", "[\n{\"id\": \"a\"},\n{\"price\": 1}]", 3, "this option has no `id`"),
        ("o.json", "{\"a\": {},\n\"a\": {}}", 2, "appears twice"),
        ("o.yaml", "- a\n- 007", 2, "must be text"),
        ("o.yaml", "a: {}\nb: 3", 2, "must be a map"),
        ("o.yaml", "a:\n  id: b", 2, "an option's key is its `id`"),
    ] {
        let error = with_catalogue(name, text, "scorer s { option.price * 2 }").refusal();
        let (file, found, _) = error.diagnostics()[0].location().unwrap();
        assert!(file.ends_with(name) && found == line, "{text:?}: {error}");
        assert_has(error.diagnostics()[0].message(), cause);
    }
    assert_has(Project::new("options: gone.csv", "").refusal(), "there is no such file");
}

#[test]
fn a_file_replaces_the_options_below_it_and_a_map_is_merged_into_it() {
    let settings = "options: o.csv\ntop: 9\nprofiles:\n  other: {options: p.yaml}\n  \
                    sale: {options: {b: {price: 0.5}, c: {price: 7}}}\n  short: {top: 1}";
    let project = Project::new(settings, "scorer s { -option.price }");
    project.write("o.csv", "id,price,zone\na,1,x\nb,2,y\n").write("p.yaml", "p: {price: 3}");
    let decide =
        |flags: &str| project.run(&format!("decide policy.yaml {flags}"), "{}").succeeded().lines().remove(0);
    assert_eq!(ids(&decide("--profile other")), ["p"]);
    assert_eq!(ids(&decide("--set options=p.yaml")), ["p"]);
    assert_eq!(ids(&decide("--profile sale")), ["b", "a", "c"]);
    assert_eq!(ids(&decide("--profile short")), ["a"]);
    assert_eq!(decide("--set options.b.price=0")["option"], json!({"price": 0, "zone": "y"}));
    assert_eq!(decide("--set top=null")["ranking"][1], json!({"id": "b", "score": -2.0}));
    project.run("decide policy.yaml --set top=0", "{}").failed_with("at least 1");

    let stored = decide("--store s.db --profile sale");
    project.write("o.csv", "id,price\nother,1\n");
    let explained = project.run(&format!("explain --store s.db --id {}", stored["id"].as_str().unwrap()), "");
    assert_has(explained.succeeded().out, "Chose b");
}

#[test]
fn a_catalogue_loads_from_sources_and_survives_new_params() {
    let policy = "format: 2\nname: t\nstate: {}\noptions: data/o.csv\ntop: 1\nparams: {n: 1}";
    let sources = [("policy.yaml", policy), ("data/o.csv", "id,price\r\na,1\r\nb,2\r\n")];
    let policy = Loader::from_sources("policy.yaml", sources).load().unwrap();
    let decision = policy.with_params(&json!({"n": 2})).unwrap().decide(&json!({})).unwrap();
    let ranking: Vec<_> = decision.ranking().map(|it| (it.id, it.option())).collect();
    assert_eq!(ranking, [("a", Some(json!({"price": 1})))]);
}

#[test]
fn top_keeps_the_answer_for_a_large_uneven_catalogue_small_and_changes_no_choice() {
    let model = |n: usize| {
        let mut data = json!({"cost": if n.is_multiple_of(2) { json!(n) } else { json!(n as f64 + 0.5) }});
        data[format!("supports_{}", n % 40)] = true.into();
        (format!("vendor/model-{n}.1:0"), data)
    };
    let catalogue: Map<String, Value> = (0..7000).map(model).collect();
    let rules = r#"scorer thrift { -option.cost }
        rule retired when option?.supports_0 ?? false { veto(); because("retired"); }
        rule seen when option.cost >= 0 { because(`costs ${option.cost}`); }
        rule once { because("once"); }"#;
    let settings = "options: o.json\nexplore: {epsilon: 0.5}\nprofiles: {short: {top: 3}}";
    let project = Project::new(settings, rules);
    project.write("o.json", Value::from(catalogue).to_string());
    let decide = |flags: &str| {
        project.run(&format!("decide policy.yaml --seed 1 {flags}"), "{}\n{}\n{}\n{}").succeeded()
    };
    let (all, short) = (decide(""), decide("--profile short"));
    assert!(short.out.len() < 5000, "{}", short.out);
    for (all, short) in all.lines().iter().zip(short.lines()) {
        for key in ["choice", "option", "probability", "fired"] {
            assert_eq!(all[key], short[key]);
        }
        assert_eq!(ids(all)[..3], ids(&short));
        assert_eq!(short["ranking"][0]["option"], short["option"]);
        assert_eq!(short["reasons"].as_array().unwrap().len(), 4);
    }
}

#[test]
fn an_explanation_follows_top_and_still_says_why_not_any_option() {
    let rules = r#"scorer s { option.price } rule dear when option.price > 3 { veto(); }
        offer extra { #{price: 2.0} }"#;
    let project = Project::new("top: 2", rules);
    let decision = project.decide(json!({}));
    assert_eq!(listed(&decision), json!({"b": {"price": 2.5}, "extra": {"price": 2.0}}));
    let policy = project.load();
    let explanation = as_json(policy.explain(&policy.prepare(&json!({})).unwrap()));
    assert_eq!(explanation["ranking"], decision["ranking"]);
    let steps = explanation["steps"].as_array().unwrap();
    assert_eq!((steps.len(), explanation["conditions"].as_array().unwrap().len()), (2, 2));
    for step in steps {
        assert_eq!(step["score"], decision["ranking"][step["option"].as_u64().unwrap() as usize]["score"]);
    }
    let why_not =
        |id: &str| project.run(&format!("explain policy.yaml --why-not {id}"), "{}").succeeded().out;
    assert_has(why_not("c"), "the rule `dear` vetoes it");
    assert_has(why_not("a"), "it is 1.5 behind b");
    assert_has(why_not("a"), "and 2 more");
}

/// The values come from the line of Python in `docs/builtins.md`.
#[test]
fn bucket_never_changes() {
    for (call, value) in [
        (r#"bucket("alice", "rollout")"#, 0.40812670336464485),
        (r#"bucket(42, "rollout")"#, 0.5042636968519203),
        (r#"bucket(-7, "x")"#, 0.7009042343963927),
        (r#"bucket("ab", "c")"#, 0.9807650459494824),
        (r#"bucket("a", "bc")"#, 0.7082749859269416),
        (r#"bucket("", "")"#, 0.813974159994924),
        (r#"bucket("ü", "größe")"#, 0.6443257891267584),
    ] {
        assert_eq!(evaluate(call, json!({})), value, "{call}");
    }
    assert_eq!(evaluate(r#"bucket(state.count, "s") == bucket("3", "s")"#, json!({})), true);
    assert_eq!(Project::new("", r#"output x = bucket(state.cost, "s");"#).refusal().code(), "type");
}

#[test]
fn buckets_are_even_and_independent_between_salts() {
    let policy =
        Project::new("", r#"output x = [bucket(state.count, "a"), bucket(state.count, "b")];"#).load();
    let mut quadrants = [0; 4];
    for user in 0..4000 {
        let pair = policy.decide(&json!({"count": user})).unwrap().output("x").unwrap();
        let half = |at: usize| (pair[at].as_f64().unwrap() * 2.0) as usize;
        quadrants[2 * half(0) + half(1)] += 1;
    }
    assert!(quadrants.iter().all(|it| (900..1100).contains(it)), "{quadrants:?}");
}

#[test]
fn times_durations_and_vectors_give_numbers_or_clear_faults() {
    for (expression, text, value) in [
        ("time(state.text)", "2030-01-31T10:00:00.5+01:00", 1_896_080_400.5),
        ("time(state.text)", "2030-01-31 09:00:00z", 1_896_080_400.0),
        ("time(state.text)", "2030-01-31", 1_896_048_000.0),
        ("duration(state.text)", "1d", 86_400.0),
        ("duration(state.text)", "250ms", 0.25),
        ("dot(state.sizes, [0.5, 2])", "", 9.5),
        ("state.sizes.cosine([-6, -8])", "", -1.0),
        ("cosine(state.sizes, [0, 0])", "", 0.0),
        ("cosine([3e200, 4e200], [4e-200, 3e-200])", "", 0.96),
    ] {
        assert_near(&evaluate(expression, json!({"text": text, "sizes": [3, 4]})), value);
    }
    for (expression, text, cause) in [
        ("time(state.text)", "2030-01-31T09:00:00", "isn't a time"),
        ("time(state.text)", "1896048000", "isn't a time"),
        ("duration(state.text)", "90", "isn't a duration"),
        ("duration(state.text)", "1mo", "isn't a duration"),
        ("dot(state.sizes, [1])", "", "different lengths, 2 and 1"),
        ("cosine(state.sizes, [1, state.text])", "", "each item must be"),
    ] {
        assert_has(&evaluate(expression, json!({"text": text, "sizes": [3, 4]}))["failed"], cause);
    }
}

#[test]
fn a_policy_keeps_its_own_meaning_for_the_names_of_newer_builtins() {
    for name in ["bucket", "time", "duration", "dot", "cosine"] {
        let settings = "state: {properties: {NAME: {type: integer, default: 5}}}\nparams: {NAME: 6}";
        let rules = r#"fn NAME(a) { a + "!" } fn NAME(a, b) { a - b }
            feature NAME = 4; scorer NAME { 1 }
            output x = { let NAME = 3; [NAME("own"), NAME(NAME, 1), features.NAME, state.NAME, params.NAME, #{NAME: 7}.NAME] };"#;
        let decision =
            Project::new(&settings.replace("NAME", name), &rules.replace("NAME", name)).decide(json!({}));
        assert_eq!(decision["outputs"]["x"], json!(["own!", 2, 4, 5, 6, 7]), "{decision}");
        let method = "fn NAME(by) { this * by } output x = state.count.NAME(2);".replace("NAME", name);
        assert_eq!(Project::new("", &method).decide(json!({}))["outputs"]["x"], 6);
    }
}

#[test]
fn serving_with_test_refuses_a_policy_whose_cases_or_invariants_fail() {
    let rules = r#"scorer s { -option.price } invariant never_c { decision.choice != "c" }"#;
    let project = Project::new("options: o.csv\ntests: [tests.yaml]", rules);
    project.write("tests.yaml", "- {name: cheapest, state: {}, expect: {option: {price: 1}}}");
    project.write("o.csv", "id,price\na,5\nb,2\nc,3\n");
    project.run("serve policy.yaml --port 0 --test-on-reload", "").failed_with("the test `cheapest` fails");

    project.write("o.csv", "id,price\na,1\nb,2\nc,3\n");
    project
        .write("next.yaml", project.read("policy.yaml").replace("o.csv", "{a: {price: 2}, c: {price: 3}}"));
    project
        .run("serve policy.yaml --port 0 --test --candidate next.yaml", "")
        .failed_with("in the candidate");

    let server = project.serve("--test");
    let problem = || server.get("/v1/policies").json["policies"][0]["problem"].to_string();
    let choice = || server.post("decide", json!({"state": {}}))["choice"].clone();
    project.write("o.csv", "id,price\na,9\nb,2\nc,3\n");
    eventually(|| problem().contains("the test `cheapest` fails"));
    eventually(|| server.log.lock().unwrap().contains("the test `cheapest` fails"));
    assert_eq!(choice(), "a");

    project.write("o.csv", "id,price\na,9\nb,1\nc,3\n");
    eventually(|| choice() == "b" && problem() == "null");

    project.write("rules.rhai", format!(r#"{rules} rule rush when state.urgent {{ force("c"); }}"#));
    eventually(|| problem().contains("never_c") && problem().contains("this case shows it"));
    assert_eq!(server.post("decide", json!({"state": {"urgent": true}}))["choice"], "b");
}

#[test]
fn constant_times_and_durations_are_checked_at_load_unless_a_guard_skips_them() {
    let project =
        |expression: &str| Project::new("params: {until: ''}", &format!("output x = {expression};"));
    assert_has(project(r#"time("2030-02-30")"#).refusal(), "isn't a time");
    assert_has(project("duration(params.until)").refusal(), "isn't a duration");
    for guarded in [
        r#"params.until != "" && time(params.until) > now"#,
        r#"if params.until == "" { false } else { time(params.until) > now }"#,
    ] {
        assert_eq!(project(guarded).decide(json!({}))["outputs"]["x"], false);
    }
}

#[test]
fn a_case_can_expect_the_score_of_an_option_beyond_top() {
    let project = Project::new("top: 1\ntests: [tests.yaml]", "scorer s { option.price }");
    project.write("tests.yaml", "- {name: all, state: {}, expect: {choice: c, scores: {a: 1}}}");
    project.run("test policy.yaml", "").succeeded();
}

#[test]
fn test_lists_twenty_options_that_never_won_and_counts_the_rest() {
    for (options, ending) in [(21, "o019, o020\n"), (500, "o019, o020 and 479 more\n")] {
        let rows: String = (0..options).map(|at| format!("o{at:03},{at}\n")).collect();
        let project = with_catalogue("o.csv", format!("id,price\n{rows}"), "scorer s { -option.price }");
        let report = project.run("test policy.yaml --states 5", "").succeeded().out;
        assert_has(&report, "never won: o001, o002");
        assert_has(&report, ending);
    }
}
