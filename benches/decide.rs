//! Loading, deciding and explaining with a shipped policy. `benches/peers` compares with other engines.

#![allow(missing_docs, clippy::unwrap_used, reason = "a benchmark has no interface, and fails by panicking")]

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use outweigh::{Decision, Loader};
use serde_json::json;

const POLICY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/config/math-level.yaml");

fn states() -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let tasks = ["memory_store", "memory_retrieve", "reflection_deep", "graph_update", "context_select"];
    let mut state = || {
        json!({
            "task_type": random.choice(tasks),
            "memory_count": random.u32(..2000),
            "session_length": random.u32(..80),
            "memory_entropy": 4.0 * random.f64(),
            "recent_mrr": random.f64(),
            "previous_level": random.choice(["L1", "L2", "L3"]),
            "previous_level_success": random.bool(),
        })
    };
    (0..1000).map(|_| state().to_string()).collect()
}

fn math_level(criterion: &mut Criterion) {
    let (mut group, texts, mut decision) =
        (criterion.benchmark_group("math-level"), states(), Decision::default());
    let policy = Loader::new(POLICY).load().unwrap();
    let prepared: Vec<_> = texts.iter().map(|text| policy.prepare_json(text).unwrap()).collect();
    let (mut states, mut texts) = (prepared.iter().cycle(), texts.iter().cycle());

    group.bench_function("load", |bencher| bencher.iter(|| Loader::new(POLICY).load().unwrap()));
    for (tier, interpret) in [("compiled", false), ("interpreted", true)] {
        let policy = Loader::new(POLICY).interpret(interpret).load().unwrap();
        group.bench_function(tier, |bencher| {
            bencher.iter(|| policy.decide_into(states.next().unwrap(), black_box(&mut decision)).unwrap());
        });
    }
    group.bench_function("json-to-json", |bencher| {
        bencher.iter(|| {
            policy.decide_into(&policy.prepare_json(texts.next().unwrap()).unwrap(), &mut decision).unwrap();
            serde_json::to_string(&decision).unwrap()
        });
    });
    group.bench_function("explain", |bencher| {
        bencher.iter(|| policy.explain(states.next().unwrap()).unwrap().to_string())
    });
}

criterion_group!(benches, math_level);
criterion_main!(benches);
