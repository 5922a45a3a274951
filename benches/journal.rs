//! The store: a batch against bare SQLite inserts, and the cost of one record against the store's size.
//!
//! With a folder as its argument, it leaves the large store there as `large.db`.

#![allow(missing_docs, clippy::unwrap_used, reason = "a benchmark has no interface, and fails by panicking")]

mod timing;

use std::path::Path;
use std::process::{Command, Stdio};

use outweigh::{Journal, Policy, RequestContext};
use serde_json::json;
use timing::{median, seconds};

const POLICY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/config/math-level.yaml");
const BATCH: usize = 50_000;
const ROUNDS: usize = 5;

fn state(number: usize) -> serde_json::Value {
    let task = ["memory_retrieve", "graph_update", "reflection_deep"][number % 3];
    json!({"task_type": task, "memory_count": number * 37 % 2000, "session_length": number % 40, "memory_entropy": 1.5})
}

fn outweigh(arguments: &[&str], store: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_outweigh"));
    command.args(arguments).arg("--store").arg(store);
    command
}

fn fill(store: &Path, count: usize) -> f64 {
    let states = store.with_extension("jsonl");
    std::fs::write(&states, (0..count).map(|number| format!("{}\n", state(number))).collect::<String>())
        .unwrap();
    seconds(|| {
        assert!(
            outweigh(&["decide", POLICY], store)
                .arg(&states)
                .stdout(Stdio::null())
                .status()
                .unwrap()
                .success()
        )
    })
}

/// The same lines into one table, with the same durability and a commit as often.
fn bare_inserts(store: &Path, lines: &[&str]) -> f64 {
    seconds(|| {
        let mut sql = rusqlite::Connection::open(store).unwrap();
        sql.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE lines (line TEXT)",
        )
        .unwrap();
        for chunk in lines.chunks(2500) {
            let transaction = sql.transaction().unwrap();
            for line in chunk {
                transaction.prepare_cached("INSERT INTO lines VALUES (?)").unwrap().execute([line]).unwrap();
            }
            transaction.commit().unwrap();
        }
    })
}

/// Microseconds for a decision and for an outcome, each in a transaction of its own.
fn one_at_a_time(journal: &mut Journal, round: usize) -> [f64; 2] {
    const COUNT: usize = 400;
    let mut times = [0.0; 2];
    for number in 0..COUNT {
        let (occasion, mut id) = (RequestContext::session(format!("{round}-{}", number % 20)), None);
        times[0] += seconds(|| id = journal.decide(&state(number), &occasion).unwrap().id);
        times[1] +=
            seconds(|| drop(journal.record(&id.unwrap(), &json!({"mrr": 0.8, "orr": 0.9}), None).unwrap()));
    }
    times.map(|time| time * 1e6 / COUNT as f64)
}

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let kept = std::env::args().nth(1).filter(|argument| !argument.starts_with('-'));
    let path = |name: &str| scratch.path().join(name);

    let round = |round: usize| {
        let store = path(&format!("batch{round}.db"));
        let ours = fill(&store, BATCH);
        let log = String::from_utf8(outweigh(&["log"], &store).output().unwrap().stdout).unwrap();
        (ours, bare_inserts(&path(&format!("bare{round}.db")), &log.lines().collect::<Vec<_>>()))
    };
    let (ours, bare): (Vec<f64>, Vec<f64>) = (0..ROUNDS).map(round).unzip();
    let [ours, bare] = [ours, bare].map(|times| BATCH as f64 / median(times));
    println!("decide --store: {ours:.0} a second; bare inserts: {bare:.0}; ratio {:.2}", ours / bare);

    let policy = Policy::load(POLICY).unwrap();
    let large = kept.map_or(path("large.db"), |folder| Path::new(&folder).join("large.db"));
    let mut journals = [(path("small.db"), 10_000), (large, 1_000_000)].map(|(store, count)| {
        fill(&store, count);
        Journal::open(&policy, store).unwrap()
    });
    let rounds: Vec<_> =
        (0..ROUNDS).map(|round| journals.each_mut().map(|journal| one_at_a_time(journal, round))).collect();
    for (step, name) in ["a decision", "an outcome"].into_iter().enumerate() {
        let [small, large] =
            [0, 1].map(|size| median(rounds.iter().map(|round| round[size][step]).collect()));
        println!(
            "{name}: {small:.0} µs with 10,000 stored, {large:.0} µs with 1,000,000; ratio {:.2}",
            large / small
        );
    }
}
