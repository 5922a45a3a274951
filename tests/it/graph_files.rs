//! Mistyped times and labels in a graph's input, and the graph files of other programs.

use std::process::Command;

use outweigh::{KnowledgeGraph, Scope};
use serde_json::{Value, json};

use crate::graph::{lines, shipped};
use crate::support::{Project, assert_has};

fn seen(time: &str, source: &str) -> Value {
    json!({"time": time, "source": source, "relation": "knows", "target": "Zoe"})
}

/// Returns one key of each of the stored graph's `nodes` or `edges`.
fn each(project: &Project, list: &str, key: &str) -> Value {
    project.graph_json("export", "")[list].as_array().unwrap().iter().map(|it| it[key].clone()).collect()
}

#[test]
fn a_mistyped_year_is_refused_wherever_it_is_in_a_batch() {
    for (position, time) in
        [(0, "2300-01-02"), (0, "2003-01-02"), (1, "2031-01-01"), (2, "2003-01-02"), (3, "3030-01-02")]
    {
        let (project, mut batch) =
            (shipped(), ["Ada", "Bob", "Cy"].map(|name| seen("2030-01-02", name)).to_vec());
        batch.insert(position, seen(time, "Eve"));
        let ran = project.graph("apply", "--json", &lines(batch)).failed_with("1 of 4 records failed");
        assert_has(
            &ran.lines()[position]["error"]["message"],
            &format!("<stdin>:{}:9: {time} is", position + 1),
        );
        assert_eq!(each(&project, "nodes", "label"), json!(["Ada", "Zoe", "Bob", "Cy"]));
        assert_eq!(each(&project, "edges", "weight"), json!([0.7, 0.7, 0.7]));
    }
}

#[test]
fn the_library_refuses_a_mistyped_year_and_a_setting_allows_a_real_gap() {
    let project = shipped();
    let mut knowledge =
        KnowledgeGraph::open(&project.load(), project.path("s.db"), &Scope::default()).unwrap();
    knowledge.apply(&seen("2030-01-01", "Ada")).unwrap();
    let later = seen("2032-01-01", "Bob");
    assert_has(knowledge.apply(&later).unwrap_err(), "set `graph.max_gap_days` to 730 or more");
    assert_eq!(knowledge.statistics().edges, 1);
    let ran = project.graph("apply", "--set graph.max_gap_days=730", &later.to_string()).succeeded();
    assert_has(ran.out, "1 edge decayed away");
}

#[test]
fn an_import_with_a_mistyped_year_changes_nothing() {
    let project = shipped();
    project.graph("apply", "", &seen("2030-01-01", "Ada").to_string()).succeeded();
    let before = project.graph_json("export", "");
    let nodes = json!([{"id": "a", "label": "A"}]);
    let edges = |times: &[&str]| -> Value {
        times
            .iter()
            .map(|time| json!({"source": "a", "target": "a", "relation": time, "updated_at": time}))
            .collect()
    };
    for (store, document) in [
        ("s.db", json!({"time": "2300-01-01"})),
        ("s.db", json!({"nodes": [{"id": "a", "label": "A", "updated_at": "2300-01-01"}]})),
        ("s.db", json!({"nodes": nodes, "edges": edges(&["2300-01-01"])})),
        ("new.db", json!({"nodes": nodes, "edges": edges(&["2030-01-01", "2300-01-01", "2030-01-02"])})),
    ] {
        project
            .graph("import", &format!("--store {store}"), &document.to_string())
            .failed_with("2300-01-01 is 98");
    }
    assert_eq!(project.graph_json("export", ""), before);
    assert_has(
        project.graph("import", "", r#"{"time": "2030-06-01"}"#).succeeded().err,
        "1 edge of the graph had decayed",
    );
}

#[test]
fn tidy_merges_misspellings_and_keeps_different_names_apart() {
    for (left, right, is_same) in [
        ("(Iran)", "(Iraq)", false),
        ("(Austria)", "(Australia)", false),
        ("(Gambia)", "(Zambia)", false),
        ("(Niger)", "(Nigeria)", false),
        ("for C++", "for C#", false),
        ("Part A", "Part B", false),
        ("伊朗", "伊拉", false),
        ("(Colombia)", "(Colmobia)", true),
        ("(Portugal)", "(Portgal)", true),
        ("(Perú)", "Peru", true),
        ("Help Desk", "Helpdesk", true),
    ] {
        let project = shipped();
        let input =
            lines([left, right].map(|end| seen("2030-01-01", &format!("Ministry of Foreign Affairs {end}"))));
        project.graph("apply", "--profile tidy", &input).succeeded();
        assert_eq!(project.graph_json("stats", "")["nodes"], if is_same { 2 } else { 3 }, "{left}, {right}");
    }
}

fn graphml(keys: &str, graph: &str) -> String {
    format!(
        r#"<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="urn:y">{keys}{graph}</graphml>"#
    )
}

#[test]
fn graphml_attributes_have_their_declared_types() {
    let file = graphml(
        r#"<key id="w" for="edge" attr.name="Weight" attr.type="double"/><key id="l" for="edge" attr.name="Edge Label"/>
           <key id="y" for="edge" attr.name="years" attr.type="long"/><key id="s" for="edge" attr.name="source"/>
           <key id="c" for="edge" attr.name="close" attr.type="boolean"><default>True</default></key>
           <key id="n" for="node" attr.name="name"/>"#,
        r#"<graph edgedefault="undirected"><node id="a"><data key="n">Ada</data></node><node id="b"/>
           <edge source="a" target="b"><data key="w"> +.5 </data><data key="l">met</data><data key="y">4</data>
           <data key="s">007</data></edge></graph>"#,
    );
    let project = shipped();
    assert_has(project.graph("import", "--format graphml", &file).succeeded().err, "undirected");
    let edge = &project.graph_json("export", "")["edges"][0];
    assert_eq!(
        json!([edge["relation"], edge["weight"], edge["properties"], each(&project, "nodes", "label")]),
        json!(["met", 0.5, {"close": true, "years": 4, "source": "007"}, ["Ada", "b"]])
    );
    project
        .graph("import", "--format graphml", &file.replace("+.5", "half"))
        .failed_with("`weight` must be a number");
}

#[test]
fn a_yed_drawing_keeps_its_labels_and_groups_and_may_reuse_ids() {
    let node = |label: &str| {
        format!(r#"<data key="n"> <y:ShapeNode><y:NodeLabel>{label}</y:NodeLabel></y:ShapeNode> </data>"#)
    };
    let file = graphml(
        r#"<key id="n" for="node" yfiles.type="nodegraphics"/><key id="e" for="edge" yfiles.type="edgegraphics"/>"#,
        &format!(
            r#"<graph><node id="n0">{}<graph><node id="n0::n0">{}</node></graph></node><node id="n1">{}</node>
               <edge source="n1" target="n0::n0"><data key="e"><y:Arc><y:EdgeLabel>mentors</y:EdgeLabel></y:Arc></data></edge></graph>"#,
            node("Team"),
            node("Bob"),
            node("Cy")
        ),
    );
    let project = shipped();
    project.graph("apply", "", &seen("2030-01-01", "Ada").to_string()).succeeded();
    for _ in 0..2 {
        project.graph("import", "--format graphml", &file).succeeded();
        assert_eq!(each(&project, "nodes", "label"), json!(["Ada", "Zoe", "Team", "Bob", "Cy"]));
        assert_eq!(each(&project, "nodes", "properties"), json!([{}, {}, {}, {"group": "n0"}, {}]));
        assert_eq!(each(&project, "edges", "relation"), json!(["knows", "mentors"]));
        assert_eq!(each(&project, "edges", "source"), json!(["n1", "n3"]));
    }
}

#[test]
fn an_import_scales_joins_and_drops_edges_and_says_so() {
    let (project, file) = (
        shipped(),
        "digraph { a -> b [weight=16]; b -> a [weight=1]; a -> c [weight=1]; a -> c [weight=1] }",
    );
    project.graph("import", "--format dot", file).failed_with("--scale-weights");
    let ran = project.graph("import", "--format dot --scale-weights --json", file).succeeded();
    assert_eq!(ran.lines(), [json!({"nodes": 3, "edges": 2, "joined": 1, "dropped": 1, "expired": 0})]);
    assert_has(&ran.err, "joined 1 parallel edge");
    assert_has(&ran.err, "left out 1 edge with a weight under 0.1");
    assert_eq!(each(&project, "edges", "weight"), json!([1.0, 0.125]));
}

#[test]
fn a_file_over_the_limit_is_refused_before_it_is_read() {
    let project = shipped();
    std::fs::File::create(project.path("big.json")).unwrap().set_len(1_000_000_000).unwrap();
    project.graph("import", "big.json", "").failed_with("larger than the limit of 512 MiB");
}

#[test]
fn a_long_label_survives_dot_and_graphviz() {
    let (project, label) = (shipped(), format!("{}{}end", "word ".repeat(4000), "é\\\"".repeat(3000)));
    project.graph("apply", "", &seen("2030-01-01", &label).to_string()).succeeded();
    project.graph("export", "--out ours.dot", "").succeeded();
    assert!(project.read("ours.dot").lines().all(|line| line.len() < 8192));
    let mut files = vec!["ours.dot"];
    // `nop` is the part of Graphviz that reads a graph and writes it again. It may not be installed.
    if let Ok(output) = Command::new("nop").arg(project.path("ours.dot")).output() {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        project.write("theirs.dot", output.stdout);
        files.push("theirs.dot");
    }
    for file in files {
        project.graph("import", &format!("{file} --store {file}.db"), "").succeeded();
        assert!(
            project.graph_json("export", &format!("--store {file}.db"))["nodes"][0]["label"] == label,
            "{file}"
        );
    }
}

#[test]
fn too_many_elements_are_refused_before_any_is_built() {
    // Each file ends in a mistake that the parser would otherwise report first.
    for (name, start, element, end) in [
        ("g.json", r#"{"nodes": [0"#, ",0", "]}"),
        ("g.graphml", "<graphml><graph>", "<node/>", "<"),
        ("g.dot", "digraph { a", "->a", "->"),
    ] {
        let project = shipped();
        project.write(name, [start, &element.repeat(4_000_001), end].concat());
        project.graph("import", name, "").failed_with("than the limit of 4000000");
    }
}

#[test]
fn attributes_that_dot_copies_to_many_elements_are_limited() {
    let (project, note, chain) = (shipped(), "x".repeat(100_000), "->a".repeat(10_000));
    for body in [format!("edge [note={note}]; a{chain}"), format!("a{chain} [note={note}]")] {
        project.write("g.dot", format!("digraph {{ {body} }}"));
        project.graph("import", "g.dot", "").failed_with("than the limit of 512 MiB");
    }
}
