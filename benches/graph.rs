//! The graph: an update against the graph's size, its memory, its statistics, and a replay against NetworkX.
//!
//! The replay needs a file of observations in `OUTWEIGH_EVENTS`, and a `python3` that has NetworkX.

#![allow(missing_docs, clippy::unwrap_used, reason = "a benchmark has no interface, and fails by panicking")]

mod timing;

use std::process::Command;

use outweigh::{KnowledgeGraph, Policy};
use serde_json::{Value, json};
use timing::{median, seconds};

const ROUNDS: usize = 7;
const UPDATES: usize = 20_000;
const EDGES_PER_NODE: usize = 10;

/// The observation of one edge among `edges`. A few nodes are hubs, as in real graphs.
fn observation(edge: usize, edges: usize, time: usize) -> String {
    let mut random = fastrand::Rng::with_seed(edge as u64);
    let mut end =
        || format!("Entity number {}", (random.f64().powi(2) * (edges / EDGES_PER_NODE) as f64) as usize);
    json!({"time": time, "source": end(), "relation": format!("relation {}", edge % 50), "target": end()})
        .to_string()
}

fn filled(policy: &Policy, edges: usize) -> KnowledgeGraph {
    let mut knowledge = KnowledgeGraph::in_memory(policy);
    (0..edges).for_each(|edge| drop(knowledge.apply_json(&observation(edge, edges, 0)).unwrap()));
    knowledge
}

/// Nanoseconds for each of some updates, of which one in 50 is a new edge.
fn update(knowledge: &mut KnowledgeGraph, edges: usize, round: usize) -> f64 {
    let mut random = fastrand::Rng::with_seed(round as u64);
    let mut edge =
        |at: usize| if at.is_multiple_of(50) { edges + round * UPDATES + at } else { random.usize(..edges) };
    let updates: Vec<String> = (0..UPDATES).map(|at| observation(edge(at), edges, round)).collect();
    seconds(|| updates.iter().for_each(|it| drop(knowledge.apply_json(it).unwrap()))) * 1e9 / UPDATES as f64
}

fn resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes: f64 = status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes * 1024.0)
}

fn replay(policy: &Policy, events: &str) {
    let text = std::fs::read_to_string(events).unwrap();
    let (mut ours, mut theirs) = (Vec::new(), [Vec::new(), Vec::new()]);
    for _ in 0..ROUNDS {
        let mut knowledge = KnowledgeGraph::in_memory(policy);
        ours.push(seconds(|| text.lines().for_each(|line| drop(knowledge.apply_json(line).unwrap()))));
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/graph_networkx.py");
        let peer: Value =
            serde_json::from_slice(&Command::new("python3").args([script, events]).output().unwrap().stdout)
                .unwrap();
        let statistics = knowledge.statistics();
        assert_eq!(json!([statistics.nodes, statistics.edges]), json!([peer["nodes"], peer["edges"]]));
        assert!((statistics.total_weight - peer["total_weight"].as_f64().unwrap()).abs() < 1e-6);
        theirs[0].push(peer["seconds"].as_f64().unwrap());
        theirs[1].push(peer["seconds_without_snapshots"].as_f64().unwrap());
    }
    let (ours, [same, less]) = (median(ours), theirs.map(median));
    println!("replay: {ours:.3} s; NetworkX {same:.3} s, {:.1} times as long", same / ours);
    println!(
        "NetworkX without the daily snapshots, which Outweigh still takes: {less:.3} s, {:.1} times",
        less / ours
    );
}

fn main() {
    let policy = Policy::load(concat!(env!("CARGO_MANIFEST_DIR"), "/config/knowledge-graph.yaml")).unwrap();
    let (mut small, before) = (filled(&policy, 10_000), resident_bytes());
    let mut large = filled(&policy, 1_000_000);
    if let Some((before, after)) = before.zip(resident_bytes()) {
        println!("memory at its peak: {:.0} bytes an edge, with the nodes", (after - before) / 1e6);
    }
    let rounds =
        (1..=ROUNDS).map(|round| (update(&mut small, 10_000, round), update(&mut large, 1_000_000, round)));
    let [in_small, in_large] = <[Vec<f64>; 2]>::from(rounds.unzip::<_, _, Vec<_>, Vec<_>>()).map(median);
    println!(
        "an update: {in_small:.0} ns among 10,000 edges, {in_large:.0} among 1,000,000: {:.2} times",
        in_large / in_small
    );
    let mut statistics = None;
    let taken = seconds(|| statistics = Some(large.statistics()));
    let statistics = statistics.unwrap();
    println!(
        "statistics on {} edges: {taken:.1} s; the gap converged: {}",
        statistics.edges, statistics.spectral_gap_converged
    );
    match std::env::var("OUTWEIGH_EVENTS") {
        Ok(events) => replay(&policy, &events),
        Err(_) => println!("skipped: the replay needs OUTWEIGH_EVENTS"),
    }
}
