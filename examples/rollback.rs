//! A simulation: for a stretch of a made-up workload L2 degrades, and the math-level policy rolls back
//! to version 1, then resumes.
//!
//!     cargo run --example rollback -- simulated.db
//!     outweigh report config/math-level.yaml --store simulated.db --html report.html

use std::ops::Range;

use outweigh::{Error, Event, Journal, Policy, RequestContext};
use serde_json::json;

const OPERATIONS: usize = 1200;
/// The operations during which L2 does badly.
pub const DEGRADED: Range<usize> = 400..800;
const SESSION_LENGTH: usize = 25;
const START: f64 = 1_900_000_000.0;

/// Runs the workload, and gives each alert with the number of the operation that caused it.
pub fn simulate(journal: &mut Journal) -> Result<Vec<(usize, Event)>, Error> {
    let (mut random, mut events) = (fastrand::Rng::with_seed(7), Vec::new());
    for operation in 0..OPERATIONS {
        let (session, turn) = (operation / SESSION_LENGTH, operation % SESSION_LENGTH);
        // A session starts with a few look-ups, and goes on to harder work.
        let is_simple = turn < 6;
        let tasks =
            if is_simple { ["memory_retrieve", "memory_store"] } else { ["context_select", "graph_update"] };
        let state = json!({
            "task_type": random.choice(tasks),
            "memory_count": random.u32(600..1500),
            "session_length": turn,
            "memory_entropy": if is_simple { 0.5 * random.f64() } else { 2.0 + random.f64() },
        });
        let occasion = RequestContext::session(format!("s{session}")).at(START + 60.0 * operation as f64);
        let decided = journal.decide(&state, &occasion)?;

        let (typical, latency_ms) = match decided.decision.choice() {
            Some("L1") => (0.54, 12.0),
            _ if DEGRADED.contains(&operation) => (0.15, 80.0),
            _ => (0.78, 35.0),
        };
        let quality = typical + 0.1 * (random.f64() - 0.5);
        let outcome = json!({
            "mrr": quality, "hit_rate_5": quality, "precision_5": quality, "orr": quality,
            "latency_ms": latency_ms, "success": random.f64() < quality + 0.2,
        });
        let recorded = journal.record(decided.id.as_deref().unwrap_or_default(), &outcome, None)?;
        events.extend(recorded.alerts.into_iter().map(|event| (operation, event)));
    }
    Ok(events)
}

fn main() -> Result<(), Error> {
    let policy = Policy::load(concat!(env!("CARGO_MANIFEST_DIR"), "/config/math-level.yaml"))?;
    let mut journal = match std::env::args_os().nth(1) {
        Some(store) => Journal::open(&policy, store)?,
        None => Journal::in_memory(&policy)?,
    };
    println!("A simulation of {OPERATIONS} operations, in which L2 degrades during {DEGRADED:?}");
    for (operation, event) in simulate(&mut journal)? {
        println!("{operation:5}  {:9} {}", event.event, event.name);
    }
    Ok(())
}
