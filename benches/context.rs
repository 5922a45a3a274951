//! Context selection against the bare matrix-vector product and against NumPy, its memory, and the agent's actions.
//!
//! The comparison with NumPy needs a `python3` that has it and SciPy.

#![allow(missing_docs, clippy::unwrap_used, reason = "a benchmark has no interface, and fails by panicking")]

mod timing;

use std::collections::BTreeMap;
use std::hint::black_box;
use std::process::Command;

use fastrand::Rng;
use ndarray::{Array1, Array2};
use outweigh::agent::{Agent, Effects, Task};
use outweigh::context::{Layer, Memories, Memory, Method, Query};
use outweigh::{KnowledgeGraph, Loader, Policy, Scope};
use serde_json::json;
use timing::{median, seconds};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const DIMENSIONS: usize = 384;
const ROUNDS: usize = 41;

/// A few words are common and most are rare, as in real text.
fn word(random: &mut Rng) -> String {
    format!("w{}", 20_000_f64.powf(random.f64()) as usize)
}

fn memory(at: usize) -> Memory {
    let mut random = Rng::with_seed(at as u64);
    let mut memory = Memory::new(
        format!("m{at}"),
        (0..random.usize(8..72)).map(|_| word(&mut random)).collect::<Vec<_>>().join(" "),
    );
    memory.embedding = Some((0..DIMENSIONS).map(|_| random.f32() - 0.5).collect());
    memory.layer = [Layer::Episodic, Layer::Working, Layer::Semantic, Layer::Ltm, Layer::Reflective][at % 5];
    memory
}

fn query(round: usize, method: Method) -> Query {
    let like = memory(round);
    let mut query = Query::new(like.content.split(' ').take(6).collect::<Vec<_>>().join(" "));
    (query.embedding, query.method) = (like.embedding, method);
    query
}

fn selecting(count: usize) {
    let mut memories = Memories::default();
    let held = allocation_counter::measure(|| (0..count).for_each(|at| memories.add(memory(at)).unwrap()))
        .bytes_current;
    let given: usize = (0..count).map(|at| memory(at).content.len() + 4 * DIMENSIONS).sum();
    let matrix = Array2::from_shape_vec(
        (count, DIMENSIONS),
        (0..count).flat_map(|at| memory(at).embedding.unwrap()).collect(),
    )
    .unwrap();
    // Each kind runs twice, and only the second is timed, so that each finds its own matrix in the cache.
    let warm = |work: &dyn Fn()| (work(), seconds(work)).1;
    let round = |round: usize| {
        let ([ranked, bottleneck], vector) = (
            [Method::Ranked, Method::Bottleneck].map(|it| query(round, it)),
            Array1::from(memory(round).embedding.unwrap()),
        );
        let select = |query: &Query| drop(black_box(memories.select(query).unwrap()));
        [
            warm(&|| drop(black_box(matrix.dot(&vector)))),
            warm(&|| select(&ranked)),
            warm(&|| select(&bottleneck)),
        ]
    };
    let rounds: Vec<[f64; 3]> = (0..ROUNDS).map(round).collect();
    let [bare, ranked, bottleneck] =
        [0, 1, 2].map(|at| median(rounds.iter().map(|round| round[at]).collect()));
    println!(
        "{count} memories, in {:.2} times the bytes of their embeddings and texts; ndarray's product takes {:.2} ms",
        held as f64 / given as f64,
        bare * 1e3
    );
    for threads in ["1", "64"] {
        let mut python = Command::new("python3");
        let output = python
            .args([&format!("{ROOT}/benches/context_numpy.py"), "time", &count.to_string()])
            .env("OPENBLAS_NUM_THREADS", threads)
            .output()
            .unwrap();
        let numpy: [f64; 2] = serde_json::from_slice(&output.stdout).unwrap();
        for ((name, ours), theirs) in [("ranked", ranked), ("bottleneck", bottleneck)].into_iter().zip(numpy)
        {
            let cores = if threads == "1" { "one core" } else { "every core" };
            println!(
                "  {name}: {:.2} ms, {:.2} times the product, {:.2} times NumPy on {cores}",
                ours * 1e3,
                ours / bare,
                ours / theirs
            );
        }
    }
}

/// With a store, and a graph of 2,000 nodes.
fn acting(count: usize) {
    let folder = tempfile::tempdir().unwrap();
    let (store, mut random) = (folder.path().join("store.db"), Rng::with_seed(1));
    let keeper = Policy::load(format!("{ROOT}/config/knowledge-graph.yaml")).unwrap();
    let mut graph = KnowledgeGraph::open(&keeper, &store, &Scope::default()).unwrap();
    for at in 0..count / 2 {
        let [source, target] = [(); 2].map(|()| format!("w{}", random.usize(..2000)));
        graph.apply(&json!({"time": 0, "source": source, "relation": "with", "target": target, "memory": format!("m{at}")})).unwrap();
    }
    let chores = [
        "retrieve_episodic",
        "retrieve_working",
        "retrieve_semantic",
        "retrieve_ltm",
        "retrieve_reflective",
        "traverse_graph",
        "expand_context",
        "rerank_context",
        "prune_context",
        "summarize_context",
        "consolidate_memories",
        "cluster_memories",
        "update_memory",
        "update_graph",
    ];
    let policy = Loader::new(format!("{ROOT}/config/agent.yaml"))
        .params(&json!({"chores": chores, "retrieve": {"threshold": 0.5}}))
        .load()
        .unwrap();
    // An action of the host's own fills the store, and another stands in for the model.
    let fill = move |task: &Task<'_>| {
        let mut effects = Effects::default();
        effects.memories.extend((task.memories.len()..count).map(memory));
        Ok(effects)
    };
    let answer = |_: &Task<'_>| {
        let mut effects = Effects::default();
        effects.answer = Some("An answer.".to_owned());
        Ok(effects)
    };
    let open = || Agent::open(&policy, &store, &Scope::default()).unwrap();
    open().handler("stop", fill).run(&Query::new(""), |_, _| ()).unwrap();
    let (mut agent, mut times) = (open().handler("call_llm", answer), BTreeMap::<String, Vec<f64>>::new());
    for round in 0..11 {
        agent
            .run(&query(round, Method::Bottleneck), |step, _| {
                times.entry(step.action.clone()).or_default().push(step.cost.latency_ms)
            })
            .unwrap();
    }
    println!("actions on {count} stored memories, in ms:");
    times.into_iter().for_each(|(action, times)| println!("  {action}: {:.1}", median(times)));
}

fn main() {
    [10_000, 100_000].into_iter().for_each(selecting);
    acting(10_000);
}
