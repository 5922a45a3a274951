//! Outweigh's public call for hot loops, and beside it the whole way from JSON to JSON.
use outweigh::{Backend, Decision, Loader};
use peers::{Bench, Level};
use std::hint::black_box;

fn main() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/policies/outweigh/policy.yaml");
    let policy = Loader::new(path).backend(Backend::Native).load().unwrap();
    let lines = peers::states(str::to_owned);
    let states = peers::states(|line| policy.prepare_json(line).unwrap());
    let (mut decision, mut other, mut buffer) = (Decision::default(), Decision::default(), Vec::new());

    let mut bench = Bench::default();
    bench.engine("outweigh", |i| {
        policy.decide_into(black_box(&states[i]), &mut decision).unwrap();
        (Level::parse(decision.choice().unwrap()), decision.confidence().unwrap())
    });
    bench.other("outweigh-json-to-json", |i| {
        policy.decide_into(&policy.prepare_json(black_box(&lines[i])).unwrap(), &mut other).unwrap();
        buffer.clear();
        other.write_json(&mut buffer);
    });
    bench.serve();
}
