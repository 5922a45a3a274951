//! Property tests on seeded random graphs.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::formats::Format;
use super::*;
use crate::diagnostic::Source;

const DAY: f64 = 86_400.0;
const ODD_TEXTS: [&str; 8] = [
    "<a&b>",
    "\"q\" 'r'",
    "back\\slash\\",
    "tab\tline\nreturn\r\n.",
    "nul\0\u{1b}\u{ffff}",
    "ß日本🙂",
    " node ",
    "]]>\\n",
];

fn label(random: &mut Rng) -> Arc<str> {
    match random.usize(..40) {
        odd @ ..8 => ODD_TEXTS[odd].into(),
        number => format!("{}{number}", ["node", "NODE"][random.usize(..2)]).into(),
    }
}

fn change(random: &mut Rng) -> Change {
    let (kind, [first, second]) = (random.usize(..40), [(); 2].map(|()| label(random)));
    let (relation, details) =
        (["likes", ODD_TEXTS[4]][random.usize(..2)].into(), json!({"properties": {"k": [label(random)]}}));
    match kind {
        ..10 => Change::AddNode(first, None),
        10..13 => Change::AddNode(
            first,
            serde_json::from_value(json!({"memories": [second], "importance": random.f64()})).unwrap(),
        ),
        13 => Change::AddNode(first, serde_json::from_value(details).unwrap()),
        14 => Change::RemoveNode(Name::Label(first)),
        15 => Change::Merge(Name::Label(first), Name::Label(second)),
        16 => Change::RemoveEdge(Name::Label(first), relation, Name::Label(second)),
        17 if random.usize(..60) == 0 => Change::SweepOrphans,
        18 => Change::AddEdge(
            Name::Label(first),
            relation,
            Name::Label(second),
            serde_json::from_value(details).unwrap(),
        ),
        _ => Change::AddEdge(Name::Label(first), relation, Name::Label(second), None),
    }
}

/// Applies a few random changes atomically, at a time that is usually later than the last. Some steps fail.
fn step(graph: &mut Arc<Graph>, random: &mut Rng) -> Result<(), String> {
    let time = graph.ledger.time.unwrap_or(0.0) + (random.f64() - 0.4) * 2.0 * DAY;
    let changes: Vec<Change> = (0..random.usize(1..4)).map(|_| change(random)).collect();
    graph.atomically(|graph| {
        let graph = Arc::make_mut(graph);
        graph.close_period(time);
        graph.advance(time);
        changes.into_iter().try_for_each(|change| graph.apply(change, Some(time), &mut Vec::new()))
    })
}

fn grown(seed: u64, steps: usize) -> Arc<Graph> {
    let (mut graph, mut random) = (Arc::default(), Rng::with_seed(seed));
    for _ in 0..80 {
        Arc::<Graph>::make_mut(&mut graph)
            .apply(Change::AddNode(label(&mut random), None), Some(0.0), &mut Vec::new())
            .unwrap();
    }
    (0..steps).for_each(|_| drop(step(&mut graph, &mut random)));
    graph
}

fn written(graph: &Graph, format: Format) -> String {
    let mut bytes = Vec::new();
    format.write(&graph.export(&graph.whole()), &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn assert_sound(graph: &Graph) {
    for (index, edge) in graph.edges() {
        let (source, target) = graph.ends(index);
        assert!(graph.node(source).is_some() && graph.node(target).is_some(), "an edge dangles");
        assert!((0.1..=1.0).contains(&graph.weight(edge)), "{edge:?}");
        assert_eq!(graph.find_edge(source, &edge.relation, target), Some(index));
    }
    for (index, node) in graph.nodes() {
        assert_eq!(graph.degree(index), graph.links(index, Way::Both).count());
        assert_eq!(graph.degree(index) == 0, graph.orphans.contains(&index));
        assert!(
            graph.find_by_id(&node.id) == Some(index)
                && node.names().all(|it| graph.find_by_label(it) == Some(index))
        );
    }
    assert_eq!([graph.node_count(), graph.edge_count()], [graph.nodes().count(), graph.edges().count()]);
    assert!(graph.orphans().all(|index| graph.node(index).is_some()));
}

#[test]
fn no_edge_dangles_no_weight_strays_no_id_returns_and_a_failure_changes_nothing() {
    let (mut graph, mut random, mut failures) = (Arc::<Graph>::default(), Rng::with_seed(1), 0);
    let mut labels = BTreeMap::new();
    for _ in 0..6000 {
        let before = (written(&graph, Format::Json), graph.ledger.clone(), graph.snapshots.len());
        if step(&mut graph, &mut random).is_err() {
            assert_eq!(before, (written(&graph, Format::Json), graph.ledger.clone(), graph.snapshots.len()));
            failures += 1;
        }
        assert_sound(&graph);
        for (_, node) in graph.nodes() {
            assert_eq!(*labels.entry(node.id.clone()).or_insert(node.label.clone()), node.label);
        }
    }
    assert!((100..5000).contains(&failures), "{failures}");
    assert!(
        graph.ledger.last_number as usize > graph.slots.node_count() + graph.slots.edge_count(),
        "it never compacted"
    );
}

#[test]
fn a_merge_loses_no_evidence_but_that_between_the_two() {
    let evidence = |graph: &Graph| graph.edges().map(|(_, edge)| edge.evidence_count).sum::<u64>();
    let mut dropped = 0;
    for seed in 0..40 {
        let mut graph = Graph::clone(&grown(seed, 150));
        let (first, second) = graph.ends(graph.edges().nth(seed as usize % 5).unwrap().0);
        let between = graph.links(first, Way::Both).filter(|(.., other)| *other == second && first != second);
        let (between, before) =
            (between.map(|(_, edge, _)| edge.evidence_count).sum::<u64>(), evidence(&graph));
        let memories = &graph.node(first).unwrap().memories | &graph.node(second).unwrap().memories;
        graph.merge(first, second);
        assert_eq!(evidence(&graph), before - between);
        assert_eq!(graph.node(first).unwrap().memories, memories);
        assert_sound(&graph);
        dropped += between;
    }
    assert!(dropped > 0);
}

#[test]
fn sweeping_daily_once_or_never_gives_the_same_weights() {
    for seed in 0..20 {
        let never = grown(seed, 200);
        let (start, mut daily, mut once) =
            (never.ledger.time.unwrap(), Graph::clone(&never), Graph::clone(&never));
        assert!((1..=40).map(|day| daily.advance(start + f64::from(day) * DAY)).sum::<usize>() > 0);
        once.advance(start + 40.0 * DAY);
        let by_formula = |(_, edge): (_, &Edge)| {
            edge.weight * (-((start + 40.0 * DAY - edge.weighed_at.unwrap()) / DAY) / 30.0).exp()
        };
        let expected: Vec<f64> = never.edges().map(by_formula).filter(|weight| *weight >= 0.1).collect();
        for swept in [daily, once] {
            assert_eq!(swept.edges().map(|(_, edge)| swept.weight(edge)).collect::<Vec<_>>(), expected);
        }
    }
}

#[test]
fn export_then_import_changes_nothing_in_any_format() {
    for (seed, format) in (0..30).zip([Format::Json, Format::Graphml, Format::Dot].into_iter().cycle()) {
        let graph = grown(seed, 200);
        for mut into in [Graph::default(), Graph::clone(&graph)] {
            let file = format.read(&Source::new("file", written(&graph, format))).unwrap();
            into.import(file.document, file.taken_ids).unwrap();
            assert_eq!(written(&into, Format::Json), written(&graph, Format::Json), "{format:?}");
            assert_sound(&into);
        }
    }
}

#[test]
fn a_graph_that_is_saved_by_its_changes_loads_as_it_was() {
    let (mut random, mut rows) = (Rng::with_seed(2), BTreeMap::<(u8, u64), (Table, String)>::new());
    let mut graph = Arc::new(GraphLoader::default().finish(GraphMeta::default(), Settings::default()));
    for _ in 0..60 {
        (0..70).for_each(|_| drop(step(&mut graph, &mut random)));
        let mut write = |table: Table, number, row: Option<&str>| match row {
            Some(row) => rows.insert((table as u8, number), (table, row.to_owned())),
            None => rows.remove(&(table as u8, number)),
        };
        let saved = Arc::make_mut(&mut graph).save(|table, number, row| {
            write(table, number, row);
            Ok::<_, ()>(())
        });
        saved.unwrap();
        let mut loading = GraphLoader::default();
        rows.iter().for_each(|((_, number), (table, row))| loading.take(*table, *number, row).unwrap());
        let loaded = loading.finish(graph.ledger.clone(), Settings::default());
        assert_eq!(
            (written(&loaded, Format::Json), &loaded.snapshots),
            (written(&graph, Format::Json), &graph.snapshots)
        );
    }
}

fn of_edges(size: usize, edges: impl IntoIterator<Item = (usize, usize, f64)>) -> Graph {
    let edge = |(number, (source, target, weight)): (usize, (usize, usize, f64))| json!({"source": source.to_string(), "target": target.to_string(), "relation": number.to_string(), "weight": weight});
    let nodes: Json = (0..size).map(|id| json!({"id": id.to_string(), "label": id.to_string()})).collect();
    let document =
        json!({"nodes": nodes, "edges": edges.into_iter().enumerate().map(edge).collect::<Json>()});
    Graph::of(serde_json::from_value(document).unwrap(), Settings::default()).unwrap()
}

#[test]
fn the_spectral_gap_is_exact_where_it_is_known() {
    let mut random = Rng::with_seed(3);
    let acyclic: Vec<_> = (0..20_000)
        .map(|_| (random.usize(..2500), random.usize(1..2500), 1.0))
        .map(|(from, by, weight)| (from, from + by, weight))
        .collect();
    assert_eq!(of_edges(5000, acyclic.clone()).spectral_gap(), (0.0, true));
    assert_eq!(
        of_edges(5000, acyclic.into_iter().chain([(7, 7, 0.75), (9, 9, 0.25)])).spectral_gap(),
        (0.5, true)
    );
    let ring = || (0..5000).map(|at| (at, (at + 1) % 5000, 0.25));
    assert_eq!(of_edges(5000, ring()).spectral_gap(), (0.0, true));
    assert!((of_edges(5001, ring().chain([(5000, 5000, 1.0)])).spectral_gap().0 - 0.75).abs() < 1e-9);
    let complete = (0..120 * 120).map(|at| (at / 120, at % 120, 0.5));
    assert!((of_edges(120, complete).spectral_gap().0 - 60.0).abs() < 1e-6);
    // With a loop at each node, a ring of n has the moduli 2w and 2w cos(π/n).
    for size in [3, 40, 150] {
        let (gap, converged) =
            of_edges(size, (0..2 * size).map(|at| (at / 2, at.div_ceil(2) % size, 0.5))).spectral_gap();
        assert!(
            converged && (gap - 1.0 + (std::f64::consts::PI / size as f64).cos()).abs() < 1e-9,
            "{size}: {gap}"
        );
    }
    assert_eq!(of_edges(0, []).spectral_gap(), (0.0, true));
}

#[test]
fn resolving_finds_what_comparing_every_pair_does() {
    let (mut random, mut graph) = (Rng::with_seed(4), Graph::default());
    let stems: Vec<Vec<char>> =
        (0..40).map(|_| (0..random.usize(4..40)).map(|_| random.char('a'..='f')).collect()).collect();
    for _ in 0..240 {
        let mut label = random.choice(&stems).unwrap().clone();
        for _ in 0..random.usize(..4) {
            let at = random.usize(..label.len());
            label.splice(at..at + random.usize(..2), random.bool().then(|| random.char('a'..='f')));
        }
        graph.apply(Change::AddNode(String::from_iter(label).into(), None), None, &mut Vec::new()).unwrap();
    }
    for least in [0.8, 0.9] {
        let best = |(index, node): (NodeIndex, &Node)| {
            let older = graph.nodes().take_while(|(other, _)| *other < index);
            let distance = |other: &Node| strsim::levenshtein(&other.label, &node.label) as f64;
            let longest = |other: &Node| other.label.len().max(node.label.len()) as f64;
            older
                .map(|(_, other)| (longest(other) - distance(other)) / longest(other))
                .reduce(f64::max)
                .filter(|it| *it > least)
        };
        let expected: Vec<f64> = graph.nodes().filter_map(best).collect();
        assert!(expected.len() > 30);
        assert_eq!(
            graph.alike_pairs(least).unwrap().into_iter().map(|pair| pair.2).collect::<Vec<_>>(),
            expected
        );
    }
}

#[test]
fn embeddings_decide_where_both_have_one_and_numbers_keep_labels_apart() {
    let (mut random, mut graph) = (Rng::with_seed(5), Graph::default());
    let mut add = |label: String, embedding: Vec<f64>| {
        let details = serde_json::from_value(json!({"embedding": embedding})).unwrap();
        graph.apply(Change::AddNode(label.into(), details), None, &mut Vec::new()).unwrap();
    };
    for letter in 'a'..='z' {
        let embedding: Vec<f64> = (0..48).map(|_| random.f64() - 0.5).collect();
        add(format!("a label that is long, {letter}"), embedding.clone());
        add(letter.to_string(), embedding.iter().map(|value| value + 0.2 * (random.f64() - 0.5)).collect());
    }
    ["Purchase order 1001", "Purchase order 1002"]
        .into_iter()
        .for_each(|label| add(label.to_owned(), Vec::new()));
    let pairs: Vec<_> = graph
        .alike_pairs(0.9)
        .unwrap()
        .into_iter()
        .map(|(older, newer, _)| (older.index(), newer.index()))
        .collect();
    assert_eq!(pairs, (0..26).map(|pair| (2 * pair, 2 * pair + 1)).collect::<Vec<_>>());
}
