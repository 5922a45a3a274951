//! Actions, stored graphs, and graphs in a state.

use std::process::Command;

use outweigh::{KnowledgeGraph, Policy, Scope};
use serde_json::{Value, json};

use crate::durability::killed;
use crate::real_data::outside;
use crate::support::{Project, Ran, as_json, assert_has, assert_near, repository};

pub fn shipped() -> Project {
    let project = Project::empty();
    project.run("init . --template knowledge-graph", "").succeeded();
    project
}

fn seen(day: usize, source: &str, target: &str) -> Value {
    json!({"time": day * 86_400, "source": source, "relation": "knows", "target": target})
}

pub fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

impl Project {
    pub fn graph(&self, verb: &str, rest: &str, input: &str) -> Ran {
        let store = if rest.contains("--store") { "" } else { "--store s.db" };
        self.run(&format!("graph {verb} policy.yaml {store} {rest}"), input)
    }

    #[track_caller]
    pub fn graph_json(&self, verb: &str, rest: &str) -> Value {
        serde_json::from_str(&self.graph(verb, &format!("--json {rest}"), "").succeeded().out).unwrap()
    }
}

crate::postgres::also_on_postgres! {
    a_bad_observation_is_reported_by_its_number_and_changes_nothing,
    a_killed_run_leaves_a_whole_prefix_and_resuming_counts_nothing_twice,
    writers_share_a_graph_and_scopes_do_not,
    a_stored_graph_is_exported_to_a_new_file_and_seen_by_a_dry_run,
}

#[test]
#[cfg_attr(not(has_data), ignore = "needs OUTWEIGH_DATA")]
fn real_events_give_the_specified_figures_in_one_run_or_three() {
    let events = outside("OUTWEIGH_DATA", "events/icews14.jsonl");
    let (project, events) = (shipped(), std::fs::read_to_string(events).unwrap());
    project.graph("apply", "--quiet", &events).succeeded();
    for part in events.lines().collect::<Vec<_>>().chunks(9100) {
        project.graph("apply", "--quiet --store three.db", &part.join("\n")).succeeded();
    }
    let stats = project.graph_json("stats", "");
    assert_eq!([&stats["nodes"], &stats["edges"], &stats["components"]], [4128, 10376, 1207]);
    let rounded = ["total_weight", "spectral_gap"].map(|key| format!("{:.4}", stats[key].as_f64().unwrap()));
    assert_eq!(
        (rounded, &stats["spectral_gap_converged"]),
        (["3033.6333", "6.5150"].map(String::from), &json!(true))
    );
    for verb in ["export", "convergence"] {
        assert!(
            project.graph_json(verb, "") == project.graph_json(verb, "--store three.db"),
            "{verb} differs"
        );
    }
}

#[test]
fn a_bad_observation_is_reported_by_its_number_and_changes_nothing() {
    let project = shipped();
    let mut late = seen(200, "Cy", "Di");
    late["relation"] = " ".into();
    let input = lines([
        seen(0, "Ada", "Bob"),
        json!({"time": 5}),
        late,
        json!({"time": 1.7e12, "source": "a", "relation": "r", "target": "b"}),
    ]);
    let ran = project
        .graph("apply", "--json", &format!("{input}{{oops\n{}", seen(0, "Ada", "Bob")))
        .failed_with("4 of 6 records failed");
    let errors: Vec<Value> = ran.lines().iter().map(|line| line["error"]["record"].clone()).collect();
    assert_eq!(json!(errors), json!([null, 2, 3, 4, 5, null]));
    assert_has(
        &ran.lines()[2]["error"]["message"],
        "action `relate` failed: an edge's relation can't be blank",
    );
    assert_has(&ran.lines()[3]["error"]["message"], "milliseconds");
    let stats = project.graph_json("stats", "");
    assert_eq!([&stats["nodes"], &stats["observations"]], [2, 2]);
    assert_near(&stats["total_weight"], 0.8);
}

#[test]
fn a_dry_run_shows_the_changes_and_stores_none() {
    let (project, input) = (shipped(), lines([seen(0, "Ada", "Bob")]));
    assert_has(project.graph("apply", "--dry-run", &input).succeeded().out, "added Ada -[knows]-> Bob");
    assert!(!project.path("s.db").exists());
    project.graph("apply", "", &input).succeeded();
    let before = project.graph_json("export", "");
    assert_has(project.graph("apply", "--dry-run", &input).succeeded().out, "from 0.700 to 0.800");
    assert_eq!(before, project.graph_json("export", ""));
}

#[test]
fn a_killed_run_leaves_a_whole_prefix_and_resuming_counts_nothing_twice() {
    let project = shipped();
    let all: Vec<String> = (0..3000)
        .map(|at| seen(at / 200, &format!("a{}", at % 37), &format!("b{}", at % 11)).to_string())
        .collect();
    let prefix = |count: usize| {
        project
            .graph("apply", &format!("--quiet --store prefix{count}.db --resume"), &all[..count].join("\n"))
            .succeeded();
        project.graph_json("export", &format!("--store prefix{count}.db"))
    };
    for round in 0..6 {
        let printed =
            killed(&project, "graph apply policy.yaml --store s.db --json --resume", all.clone(), 20 + round);
        let applied = project.graph_json("stats", "")["observations"].as_u64().unwrap();
        assert!(printed.last().unwrap()["record"].as_u64().unwrap() <= applied);
        assert!(project.graph_json("export", "") == prefix(applied as usize));
        if applied > 2500 {
            break;
        }
    }
    project.graph("apply", "--resume --quiet", &all.join("\n")).succeeded();
    assert!(project.graph_json("export", "") == prefix(3000));
    project
        .graph("apply", "--resume", &[&all[..1], &all[2..]].concat().join("\n"))
        .failed_with("aren't the same");
    assert_eq!(project.graph_json("stats", "")["observations"], 3000);
}

#[test]
fn writers_share_a_graph_and_scopes_do_not() {
    let (project, policy) =
        (Project::empty(), Policy::load(repository("config/knowledge-graph.yaml")).unwrap());
    let open = |tenant: &str, name: &str| {
        KnowledgeGraph::open(&policy, project.path("s.db"), &Scope::new(tenant, name)).unwrap()
    };
    let (mut first, mut second, mut other) = (open("a", "b c"), open("a", "b c"), open("a b", "c"));
    first.apply(&seen(0, "Ada", "Bob")).unwrap();
    second.apply(&seen(0, "Ada", "Bob")).unwrap();
    first.apply(&seen(0, "Ada", "Bob")).unwrap();
    other.apply(&seen(0, "Ada", "Bob")).unwrap();
    assert_near(&json!(open("a", "b c").statistics().total_weight), 0.9);
    assert_near(&json!(open("a b", "c").statistics().total_weight), 0.7);
}

#[test]
fn the_walk_takes_the_strongest_way_and_sums_over_nodes() {
    let project = shipped();
    let node = |id: &str, memories: &[&str]| json!({"id": id, "label": id, "memories": memories});
    let edge = |source: &str, target: &str, weight: f64| json!({"source": source, "target": target, "relation": "r", "weight": weight});
    let graph = json!({
        "nodes": [node("Oat milk", &["m0"]), node("b", &["m1"]), node("c", &["m1", "m2"]), node("d", &["m3"]), node("e", &["m4"])],
        "edges": [edge("Oat milk", "b", 0.8), edge("Oat milk", "c", 0.2), edge("b", "c", 0.5), edge("c", "d", 1.0), edge("d", "e", 1.0)],
    });
    project.graph("import", "", &graph.to_string()).succeeded();
    let found = project.graph_json("walk", "--query why-OAT-milks?")["memories"].clone();
    let expected = [("m1", 0.8 + 0.36), ("m0", 1.0), ("m2", 0.36), ("m3", 0.36 * 0.81)];
    assert_eq!(found.as_array().unwrap().len(), expected.len());
    for (position, (id, score)) in expected.into_iter().enumerate() {
        assert_eq!(found[position]["id"], id);
        assert_near(&found[position]["score"], score);
    }
    assert_eq!(found[3]["path"], json!(["Oat milk", "b", "c", "d"]));
    assert_eq!(project.graph_json("walk", "tea"), json!({"memories": [], "nodes": []}));
    let part = project.graph_json("export", "--around c --least-weight 0.5");
    assert_eq!([&part["nodes"], &part["edges"]].map(|list| list.as_array().unwrap().len()), [3, 2]);
}

#[test]
fn churn_counts_additions_and_removals_and_one_snapshot_is_not_enough() {
    let project = shipped();
    let day = |day: usize| lines((0..12).map(|at| seen(day, "hub", &format!("day {day}, {at}"))));
    let settings = "--set graph.half_life_days=0.25 --set params.sweep_orphans=true";
    project.graph("apply", settings, &day(0)).succeeded();
    assert_eq!(project.graph_json("convergence", "")["status"], "not enough history");
    project.graph("apply", settings, &(day(1) + day(2).as_str())).succeeded();
    let found = project.graph_json("convergence", settings);
    assert_eq!(
        json!([found["converged"], found["node_churn"], found["edge_churn"], found["edges_per_hour"]]),
        json!([false, 24.0, 24.0, 0.0])
    );
    project.graph("apply", settings, &lines((30..33).map(|day| seen(day, "a", "b")))).succeeded();
    assert_eq!(project.graph_json("convergence", &format!("{settings} --last 3"))["converged"], true);
}

#[test]
fn a_bad_import_names_its_place_and_imports_nothing() {
    let project = shipped();
    project.graph("apply", "", &lines([seen(0, "Ada", "Bob")])).succeeded();
    let before = project.graph_json("export", "");
    for (name, text, cause) in [
        (
            "a.json",
            "{\"nodes\": [{\"id\": \"x\", \"label\": \"X\"}],\n\"edges\": [{\"source\": \"x\", \"target\": \"y\", \"relation\": \"r\"}]}",
            "no node has the id `y`",
        ),
        ("b.json", "{\"nodes\":\n[{\"id\": \"x\", \"label\": \"X\", \"importance\": 7}]}", "between 0 and 1"),
        (
            "c.json",
            "{\"nodes\":\n[{\"id\": \"n1\", \"label\": \"Someone else\"}]}",
            "`n1` is the id of `Ada`",
        ),
        ("d.json", "{\"nodes\":\n[{\"id\": \"x\", \"lable\": \"X\"}]}", "unknown field `lable`"),
        ("e.dot", "digraph {\n a -> b [weight=3] }", "between 0 and 1"),
        ("f.dot", "digraph {\n subgraph s { a } }", "subgraphs"),
        ("g.graphml", "<graphml><graph>\n<node id='a'></graph>", "isn't XML"),
    ] {
        let ran = project.write(name, text).graph("import", name, "").failed_with(cause);
        assert_has(ran.err, &format!("{name}:2:"));
        assert_eq!(before, project.graph_json("export", ""));
    }
    project.write(
        "h.dot",
        "// people\nstrict digraph G { edge [label=met]; ada -> Cy -> Di [since=1999]; Cy [type=cat] }",
    );
    project.graph("import", "h.dot", "").succeeded();
    let after = project.graph_json("export", "");
    assert_eq!(
        json!([
            after["edges"][1]["source"],
            after["edges"][2]["relation"],
            after["edges"][2]["properties"],
            after["nodes"][2]["type"]
        ]),
        json!(["n1", "met", {"since": "1999"}, "cat"])
    );
}

#[test]
#[cfg_attr(not(has_python), ignore = "needs OUTWEIGH_PYTHON")]
fn networkx_reads_the_graphml_whatever_the_labels_hold_and_agrees_on_the_figures() {
    let python = outside("OUTWEIGH_PYTHON", "python");
    let (project, mut random) = (shipped(), fastrand::Rng::with_seed(1));
    let labels = [
        "<b>&amp;</b>",
        "\"x\" 'y'",
        "a\nb\r\tc",
        "nul\0bell\u{7}",
        "日本 🙂",
        "]]>",
        "\u{ffff}",
        "plain",
        "7",
    ];
    let mut pick = || labels[random.usize(..labels.len())];
    let observation =
        |at: usize| json!({"time": at * 50_000, "source": pick(), "relation": pick(), "target": pick()});
    project.graph("apply", "--quiet", &lines((0..24).map(observation))).succeeded();
    project.graph("export", "--out g.graphml", "").succeeded();
    let output = Command::new(python)
        .arg(repository("tests/networkx_figures.py"))
        .arg(project.path("g.graphml"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let (theirs, ours): (Value, _) =
        (serde_json::from_slice(&output.stdout).unwrap(), project.graph_json("stats", ""));
    for key in ["nodes", "edges", "total_weight", "components", "clustering", "density"] {
        assert_near(&ours[key], theirs[key].as_f64().unwrap());
    }
    assert_near(&ours["centrality"][0]["page_rank"], theirs["page_rank"].as_f64().unwrap());
    for label in labels.map(|label| {
        label.replace('\0', "\\u0000").replace('\u{7}', "\\u0007").replace('\u{ffff}', "\\uffff")
    }) {
        assert!(theirs["labels"].as_array().unwrap().contains(&json!(label)), "{label:?}");
    }
}

#[test]
fn the_report_draws_the_graph_with_labels_as_text() {
    let project = shipped();
    let orphans = (0..40).map(|at| seen(0, &format!("faded {at}"), "Bob"));
    project
        .graph("apply", "", &lines(orphans.chain([seen(99, "<script>", "Bob"), seen(100, "Bob", "Cy")])))
        .succeeded();
    for policy in ["", "policy.yaml"] {
        project.run(&format!("report {policy} --store s.db --html r.html"), "").succeeded();
        let page = project.read("r.html");
        assert!(
            page.contains("&lt;script&gt; -&gt; Bob")
                && page.contains("Convergence: converged")
                && !page.contains("<script")
        );
    }
}

const OBSERVATION: &str = "observation: {properties: {name: {type: string}}, required: [name]}";

#[test]
fn actions_read_the_graph_as_it_was_and_say_why_in_both_tiers() {
    let project = Project::new(
        OBSERVATION,
        r#"action drop priority 1 when graph.node_count() > 2 {
            let first = graph.central(1)[0];
            because(`${first.label} has ${graph.edges(first).map(|it| it.weight)}`);
            remove_node(first);
        }
        action chain {
            add_node(observation.name, #{type: "step", importance: 1, properties: #{at: graph.observations}});
            for node in graph.nodes("step").filter(|it| graph.out_degree(it) == 0 && it.properties.at < 2) {
                add_edge(node, "then", observation.name, #{weight: 0.5});
            }
        }"#,
    );
    let [native, compiled, interpreted] = project.tiers().map(|policy| {
        let mut knowledge = KnowledgeGraph::in_memory(&policy);
        ["a", "b", "c", "d"].map(|name| as_json(knowledge.apply(&json!({"name": name}))))
    });
    assert_eq!(native, compiled);
    assert_eq!(compiled, interpreted);
    let dropped = &compiled[3]["actions"][0];
    assert_eq!(
        json!([dropped["action"], dropped["why"], dropped["changes"][1]["change"]]),
        json!(["drop", "c has [0.5]", "node_removed"])
    );
}

#[test]
fn mistakes_about_graphs_are_found_at_load() {
    let settings = format!(
        "{OBSERVATION}\nstate: {{properties: {{g: {{format: graph, properties: {{nodes: {{items: {{properties: {{type: {{enum: [cat, dog]}}}}}}}}}}}}, m: {{properties: {{x: {{}}}}}}}}, required: [g, m]}}"
    );
    for (rules, cause) in [
        ("action a { add_node(observation.nmae); }", "did you mean `name`?"),
        ("action a { add_edge(\"a\", \"b\"); }", "add_edge(source, relation, target)"),
        ("action a { add_node(\"a\", #{memory: \"m\"}); }", "takes no `memory`"),
        ("action a { veto(\"a\"); }", "can't be used in an action"),
        ("action a when state.m.x == 1 { }", "`state` can't be read"),
        ("rule r { add_node(\"a\"); }", "only an action changes the graph"),
        ("alert a when graph.node_count() > 0 && history.all.len() > 0 { }", "make two alerts"),
        ("output n = state.m.node_count();", "isn't a graph"),
        ("output n = state.g.nodes(\"dgo\");", "did you mean `dog`?"),
        ("output n = state.g.isolated()[0].lable;", "did you mean `label`?"),
    ] {
        assert_has(Project::new(&settings, rules).refusal(), cause);
    }
    assert_has(Project::new("", "action a { }").refusal(), "takes no observations");
    assert_has(Project::new("graph: {mean_life_days: 1, half_life_days: 1}", "").refusal(), "not both");
}

#[test]
fn a_graph_in_the_state_is_checked_and_decays_to_its_latest_time() {
    let project = Project::new(
        "state: {properties: {g: {format: graph}}, required: [g]}\ngraph: {half_life_days: 1}",
        "output weights = state.g.edges().map(|it| it.weight); output alone = state.g.isolated().map(|it| it.type);",
    );
    let nodes: Value = ["a", "b", "c"].map(|id| json!({"id": id, "label": id})).into();
    let edge = |target: &str, time: &str| json!({"source": "a", "target": target, "relation": time, "weight": 0.8, "updated_at": time});
    let edges = [edge("c", "2030-01-01"), edge("b", "2030-01-09"), edge("b", "2030-01-10T00:00:00Z")];
    let outputs = &project.decide(json!({"g": {"nodes": nodes, "edges": edges}}))["outputs"];
    assert_near(&outputs["weights"][0], 0.4);
    assert_eq!(json!([outputs["weights"][1], outputs["alone"]]), json!([0.8, ["entity"]]));
    let dangling = json!({"g": {"nodes": nodes, "edges": [edge("z", "2030-01-01")]}});
    project
        .run("decide policy.yaml", dangling.to_string())
        .failed_with("`g.edges[0].target` can't be used: no node has the id `z`");
}

#[test]
#[cfg_attr(not(has_python), ignore = "needs OUTWEIGH_PYTHON")]
fn the_spectral_gap_agrees_with_numpys_dense_solver() {
    let python = outside("OUTWEIGH_PYTHON", "python");
    type Shape = fn(&mut fastrand::Rng, usize, usize) -> (usize, usize);
    let shapes: [(&str, Shape); 7] = [
        ("acyclic", |random, size, _| (random.usize(..size / 2), random.usize(size / 2..size))),
        ("random", |random, size, _| (random.usize(..size), random.usize(..size))),
        ("disconnected", |random, size, at| {
            [(); 2].map(|()| random.usize(..size / 2) + at % 2 * (size / 2)).into()
        }),
        ("a cycle", |_, size, at| (at % size, (at + 1) % size)),
        ("a cycle with chords", |random, size, at| {
            if at < size || at % 9 != 0 {
                (at % size, (at + 1) % size)
            } else {
                (at % size, random.usize(..size))
            }
        }),
        ("bipartite", |random, size, at| {
            (random.usize(..size / 2) * 2 + at % 2, random.usize(..size / 2) * 2 + 1 - at % 2)
        }),
        (
            "a star with a loop",
            |_, size, at| if at % 2 == 0 { (0, at / 2 % size) } else { (at / 2 % size, 0) },
        ),
    ];
    let (mut random, mut states, mut names) = (fastrand::Rng::with_seed(1), String::new(), Vec::new());
    for size in [2, 3, 4, 7, 12, 30, 110, 200, 700] {
        for (name, shape) in
            shapes.into_iter().filter(|(name, _)| size < 700 || *name != "a cycle with chords")
        {
            let edge = |at: usize| {
                let (source, target) = shape(&mut random, size, at);
                json!({"source": source.to_string(), "target": target.to_string(), "relation": at.to_string(), "weight": 0.1 + 0.9 * random.f64()})
            };
            let nodes: Value = (0..size).map(|id| json!({"id": id.to_string(), "label": ""})).collect();
            states += &lines([json!({"nodes": nodes, "edges": (0..4 * size).map(edge).collect::<Value>()})]);
            names.push((name, size));
        }
    }
    let project = Project::new("state: {format: graph}", "output gap = state.spectral_gap();");
    let ours =
        project.write("graphs.jsonl", states).run("decide policy.yaml graphs.jsonl", "").succeeded().lines();
    let output = Command::new(python)
        .arg(repository("tests/numpy_gaps.py"))
        .arg(project.path("graphs.jsonl"))
        .output()
        .unwrap();
    let theirs: Vec<f64> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!([ours.len(), theirs.len()], [names.len(); 2]);
    for ((ours, theirs), name) in ours.iter().map(|line| &line["outputs"]["gap"]).zip(theirs).zip(names) {
        assert!(
            ours.as_f64().is_some_and(|ours| (ours - theirs).abs() < 1e-6),
            "{name:?}: {ours}, not {theirs}"
        );
    }
}

#[test]
fn a_stored_graph_is_exported_to_a_new_file_and_seen_by_a_dry_run() {
    let project = shipped();
    project.graph("apply", "", &lines([seen(0, "Ada", "Bob")])).succeeded();
    project.graph("export", "--out g.json", "").succeeded();
    assert_has(project.read("g.json"), "Ada");
    assert!(
        !project
            .graph("apply", "--dry-run", &lines([seen(0, "Ada", "Bob")]))
            .succeeded()
            .out
            .contains("added Ada")
    );
}
