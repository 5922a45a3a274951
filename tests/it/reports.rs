//! What a report covers, and how logs are compared.

use serde_json::{Value, json};

use crate::support::{Project, assert_has, assert_near};

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

/// Policies that always choose `a`. The store and `all.jsonl` have 3 decisions of `north`, then 4 of `south`.
fn shared_store() -> Project {
    let project = Project::empty();
    for (name, decisions) in [("north", 3), ("south", 4), ("west", 0)] {
        project.write(
            &format!("{name}.yaml"),
            format!("{{format: 1, name: {name}, state: {{}}, options: [a]}}"),
        );
        project.run(&format!("decide {name}.yaml --store s.db"), "{}\n".repeat(decisions)).succeeded();
    }
    project.write("all.jsonl", project.run("log --store s.db", "").succeeded().out);
    project
}

#[test]
fn a_report_counts_the_decisions_of_one_policy() {
    let project = shared_store();
    for source in ["--store s.db", "all.jsonl"] {
        for (arguments, name, records) in [
            ("south.yaml", "south", 4),
            ("west.yaml", "west", 0),
            ("", "north", 3),
            ("--name south", "south", 4),
        ] {
            let ran = project.run(&format!("report {arguments} {source} --json"), "").succeeded();
            let report = ran.lines().remove(0);
            assert_eq!((&report["name"], &report["records"]), (&json!(name), &json!(records)), "{source}");
        }
        assert_has(project.run(&format!("report {source}"), "").err, "leaving out 4 decisions");
        assert_has(project.run(&format!("report west.yaml {source}"), "").err, "`west`");
    }
    let foreign = lines(["Ann", "Bo"].map(|name| json!({"name": name, "choice": "a"})));
    assert_eq!(project.run("report west.yaml --json", foreign).succeeded().lines()[0]["records"], 2);
}

#[test]
fn no_command_mixes_the_decisions_of_two_policies() {
    let project = shared_store();
    for source in ["--store s.db", "all.jsonl"] {
        for command in ["replay", "reward", "evaluate", "tune --out tuned.json"] {
            project.run(&format!("{command} west.yaml {source}"), "").failed_with("both `north` and `south`");
        }
        assert_has(project.run(&format!("replay north.yaml {source}"), "").succeeded().out, "3 records");
        let ran = project.run(&format!("replay west.yaml {source} --name south"), "").succeeded();
        assert_has(ran.out, "4 records");
        assert_has(ran.err, "the decisions of `south`");
    }
    project.run("compare all.jsonl all.jsonl", "").failed_with("--name");
    let compared = project.run("compare all.jsonl all.jsonl --name south --json", "").succeeded();
    assert_eq!(compared.lines()[0]["records"], json!([4, 4]));
}

#[test]
fn a_graph_and_its_alerts_are_reported_only_for_a_policy_that_keeps_it() {
    let observes = "observation: {properties: {name: {type: string}}, required: [name]}";
    let action = "action add { add_node(observation.name); }";
    let alert = r#"alert crowded when graph.node_count() > 1 { because("<two> nodes"); advise("prune"); }"#;
    let project = Project::new(observes, &format!("{action} {alert}"));
    project.run("graph apply policy.yaml --store s.db", r#"{"name": "Quill"} {"name": "Rook"}"#).succeeded();
    let page = |policy: &str| {
        project.run(&format!("report {policy} --store s.db --html r.html"), "").succeeded();
        project.read("r.html")
    };
    let live = project.serve("--store s.db").get("/v1/policies/test/report").json["html"].to_string();
    for page in [page("policy.yaml"), live] {
        assert_has(&page, "Quill");
        assert_has(&page, "<td>crowded</td><td></td><td>&lt;two&gt; nodes; prune</td>");
    }
    assert_has(page(""), "<td>crowded</td>");
    assert_has(project.run("report policy.yaml --store s.db", "").succeeded().out, "<two> nodes; prune");

    project.write("rules.rhai", action);
    assert!(!page("policy.yaml").contains("crowded"));
    project.write("other.yaml", "{format: 1, name: other, state: {}, options: [a]}");
    project.run("decide other.yaml --store s.db", "{}").succeeded();
    assert!(!page("other.yaml").contains("Quill") && !page("").contains("Quill"));
}

#[test]
fn the_live_report_says_when_it_covers_only_the_latest_decisions() {
    let project = Project::new("", "");
    project.store("", &"{}\n".repeat(2000));
    let server = project.serve("--store s.db");
    for (latest_only, start) in [(false, "2000 decisions"), (true, "The latest 2000 decisions")] {
        let report = server.get("/v1/policies/test/report").json;
        assert_eq!(report["latest_only"], latest_only);
        assert!(report["headline"].as_str().unwrap().starts_with(start), "{}", report["headline"]);
        server.post("decide", json!({"state": {}}));
    }
}

#[test]
fn a_report_says_how_many_decisions_a_candidate_made() {
    let log = lines(["control", "candidate", "candidate"].map(|arm| json!({"choice": "a", "arm": arm})));
    assert_has(Project::empty().run("report", log).succeeded().out, "2 by a candidate");
}

fn compare(project: &Project, a: String, b: String) -> Value {
    project.write("a.jsonl", a).write("b.jsonl", b);
    project.run("compare a.jsonl b.jsonl --json", "").succeeded().lines().remove(0)
}

#[test]
fn with_equal_sessions_compare_gives_welchs_test_of_their_means() {
    // Each session has a mean reward, and a number of its two decisions that choose `x`. Sessions interleave.
    let log = |sessions: &[(f64, usize)]| {
        lines((0..2).flat_map(|turn| {
            sessions.iter().enumerate().map(move |(session, (mean, times))| {
                let (choice, reward) = (if turn < *times { "x" } else { "y" }, mean - 0.5 + turn as f64);
                json!({"session": session, "choice": choice, "reward": reward, "terms": {"t": reward}, "outcome": {"cost": reward}})
            })
        }))
    };
    let (a, b) = (log(&[(1.0, 0), (2.0, 0), (4.0, 1)]), log(&[(2.0, 0), (5.0, 1), (9.0, 2), (12.0, 2)]));
    let compared = compare(&Project::empty(), a, b);
    // These come from SciPy's `ttest_ind` on the sessions' means.
    for figure in [&compared["reward"], &compared["terms"]["t"], &compared["cost"]] {
        assert_eq!(figure["clusters"], json!([3, 4]));
        assert_near(&figure["p_value"], 0.12212110939333631);
        assert_near(&figure["low"], -1.9827021155926632);
    }
    assert_near(&compared["options"]["x"]["share"]["p_value"], 0.17818757668497076);
}

#[test]
fn compare_seldom_finds_a_difference_between_equal_policies_with_uneven_sessions() {
    let (project, mut random) = (Project::empty(), fastrand::Rng::with_seed(5));
    let mut log = || {
        let mut records = Vec::new();
        for session in 0..16 {
            let (length, mean) = (1 + (40.0 * random.f64().powi(4)) as usize, random.f64());
            records.extend((0..length).map(|_| {
                let choice = if random.f64() < mean { "x" } else { "y" };
                json!({"session": session, "choice": choice, "reward": mean + 0.1 * random.f64()})
            }));
        }
        lines(records)
    };
    let results: Vec<Value> = (0..100).map(|_| compare(&project, log(), log())).collect();
    for pointer in ["/reward/p_value", "/options/x/share/p_value", "/churn/p_value"] {
        let p_values = results.iter().map(|it| it.pointer(pointer).unwrap().as_f64().unwrap());
        let false_alarms = p_values.filter(|p| *p < 0.05).count();
        assert!(false_alarms <= 10, "{pointer}: {false_alarms} of 100");
    }
}

#[test]
fn compare_makes_no_test_of_a_single_session() {
    let project = Project::empty();
    let log = |start: u32| {
        lines((start..start + 50).map(|it| json!({"session": "s", "choice": "a", "reward": it})))
    };
    assert_eq!(compare(&project, log(0), log(100))["reward"]["p_value"], Value::Null);
    assert_has(project.run("compare a.jsonl b.jsonl", "").out, "at least two sessions");
}

fn page_of(log: String) -> String {
    let project = Project::empty();
    project.run("report --html r.html", log).succeeded();
    project.read("r.html")
}

fn section<'a>(page: &'a str, title: &str) -> &'a str {
    page.split("<section").find(|it| it.contains(&format!("<h2>{title}"))).unwrap()
}

/// The text between each `start` and the next `end`.
fn between<'a>(text: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    text.split(start).skip(1).map(|rest| rest.split_once(end).unwrap().0).collect()
}

#[test]
fn a_rollback_is_marked_where_the_baseline_took_over() {
    let switch = |event: &str, order: u32| json!({"outcome_sequence": order, "alerts": [{"name": "bad", "event": event}]});
    let log = lines((0..100).map(|number| {
        // The outcomes of the first two decisions come after 50 decisions, and after the last.
        let mut line =
            [switch("rollback", 51), switch("resume", 102)].get(number).cloned().unwrap_or(json!({}));
        (line["choice"], line["rolled_back"]) = ("a".into(), (number >= 50).into());
        line
    }));
    let page = page_of(log);
    let chart = section(&page, "Choices over time");
    // The axis runs from 46 to 520.
    assert_eq!(between(chart, r#"class="mark" d="M"#, " "), ["283.0", "520.0"]);
    assert_has(chart, ">rollback</text>");
}

#[test]
fn a_rollback_that_an_operator_ended_is_not_marked_again_at_the_end() {
    let line = |number: u32| json!({"choice": "a", "sequence": 2 * number + 1, "rolled_back": (1..50).contains(&number)});
    let mut log = Vec::from_iter((0..100).map(line));
    (log[0]["outcome_sequence"], log[0]["alerts"]) =
        (2.into(), json!([{"name": "bad", "event": "rollback"}]));
    let page = page_of(lines(log));
    assert_eq!(between(section(&page, "Choices over time"), r#"class="mark" d="M"#, " "), ["50.7", "283.0"]);
}

#[test]
fn the_newest_alerts_are_kept_and_come_first() {
    let line = |number| json!({"id": format!("d-{number}"), "choice": "a", "outcome_sequence": number, "alerts": [{"name": "bad", "event": "raised"}]});
    let page = page_of(lines((1..=2500).map(line)));
    let ids = between(&page, r#"data-decision=""#, "\"");
    assert_eq!((ids.len(), ids[0], ids[999]), (1000, "d-2500", "d-1501"));
    assert_has(page, "1500 earlier alerts left out");
}

#[test]
fn charts_stay_readable_with_many_options_and_switches() {
    let line = |number: usize| {
        let choice =
            if number.is_multiple_of(3) { "zebra".to_owned() } else { format!("option {}", number % 40) };
        json!({"choice": choice, "rolled_back": number / 5 % 2 == 1, "reward": 1e7, "terms": {"t".repeat(90): 1}})
    };
    let page = page_of(lines((0..1000).map(line)));
    let chart = section(&page, "Choices over time");
    let colours = std::collections::BTreeSet::from_iter(between(chart, r#"<i class=""#, "\""));
    let names = between(chart, "</i>", "<");
    assert_eq!((colours.len(), &names[10..]), (12, &["zebra", "all others"][..]));
    colours.iter().for_each(|class| assert_has(&page, &format!(".{class} {{ --colour")));

    let is_switch = |text: &&str| text.ends_with(">rollback") || text.ends_with(">resume");
    let labels = between(chart, r#"<text x=""#, "</text>").into_iter().filter(is_switch);
    let places = Vec::from_iter(labels.map(|text| text.split_once('"').unwrap().0.parse::<f64>().unwrap()));
    assert!(places.len() > 3 && places.windows(2).all(|two| two[1] - two[0] > 40.0), "{places:?}");
    assert_has(section(&page, "Mean reward over time"), ">1.0e7</text>");
    assert_has(section(&page, "Reward and its terms"), "tt…</text>");
}

#[test]
fn an_empty_graph_leaves_a_report_without_that_section() {
    let observes = "observation: {properties: {name: {type: string}}, required: [name]}";
    let project =
        Project::new(observes, r#"action add when observation.name != "" { add_node(observation.name); }"#);
    project.run("graph apply policy.yaml --store s.db", r#"{"name": ""}"#).succeeded();
    let server = project.serve("--store s.db");
    assert_eq!(server.get("/v1/policies/test/report").json["html"], "");
    project.store("", "{}");
    project.run("report policy.yaml --store s.db --html r.html", "").succeeded();
    for page in [project.read("r.html"), server.get("/v1/policies/test/report").json["html"].to_string()] {
        assert_has(&page, "Choices over time");
        assert!(!page.contains("The graph") && !page.contains("NaN"));
    }
}
