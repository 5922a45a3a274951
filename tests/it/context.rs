//! Context selection.

use std::process::Command;

use fastrand::Rng;
use outweigh::context::{Memories, Memory, Method, Query};
use serde_json::{Value, json};

use crate::mock::Mock;
use crate::real_data::outside;
use crate::support::{Project, assert_has, repository};

pub fn text(random: &mut Rng) -> String {
    let words = [
        "launch", "budget", "plant", "printer", "March", "toner", "rota", "client", "server", "lunch",
        "train", "report.",
    ];
    (0..random.usize(1..60)).map(|_| words[random.usize(..words.len())]).collect::<Vec<_>>().join(" ")
}

fn embedding(random: &mut Rng) -> Vec<f32> {
    (0..12).map(|_| random.f32() - 0.4).collect()
}

pub fn records(random: &mut Rng, count: usize, has_embeddings: bool) -> Vec<Value> {
    let record = |at: usize| {
        let layer = ["episodic", "working", "semantic", "ltm", "reflective"][random.usize(..5)];
        let embedding = has_embeddings.then(|| if at == 3 { vec![0.0; 12] } else { embedding(random) });
        json!({"id": format!("m{at}"), "content": text(random), "importance": random.f64(), "layer": layer, "embedding": embedding, "thread": at / 50})
    };
    (0..count).map(record).collect()
}

pub fn prepared(records: &[Value]) -> Memories {
    let mut memories = Memories::default();
    records.iter().for_each(|record| memories.add(serde_json::from_value(record.clone()).unwrap()).unwrap());
    memories
}

#[test]
#[cfg_attr(not(has_python), ignore = "needs OUTWEIGH_PYTHON")]
fn ranked_matches_a_numpy_version_of_its_formulas() {
    let python = outside("OUTWEIGH_PYTHON", "python");
    let (project, mut random) = (Project::empty(), Rng::with_seed(1));
    let queries: Value = (0..10).map(|_| json!({"query": "", "embedding": embedding(&mut random)})).collect();
    project
        .write("m.json", json!(records(&mut random, 700, true)).to_string())
        .write("q.json", queries.to_string());
    for (budget, beta) in [("4000", "1"), ("300", "50"), ("1000000", "0")] {
        let ours = project
            .run(
                &format!(
                    "context select m.json --queries q.json --method ranked --budget {budget} --beta {beta}"
                ),
                "",
            )
            .succeeded()
            .lines();
        let output = Command::new(&python)
            .arg(repository("benches/context_numpy.py"))
            .args(["ranked", "m.json", "q.json", budget, beta])
            .current_dir(project.path(""))
            .output()
            .unwrap();
        let theirs: Vec<Value> = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
        assert_eq!([ours.len(), theirs.len()], [10; 2]);
        for (ours, theirs) in ours.iter().zip(theirs) {
            // Scores that differ only beyond 32 bits may come in either order.
            let sorted = |line: &Value| {
                line["selected"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(Value::to_string)
                    .collect::<std::collections::BTreeSet<_>>()
            };
            assert!(
                sorted(ours) == sorted(&theirs)
                    && ours["selected"][0] == theirs["selected"][0]
                    && ours["tokens"] == theirs["tokens"]
            );
            for key in ["relevance", "retention", "compression", "relevance_per_token"] {
                assert!(
                    (ours[key].as_f64().unwrap() - theirs[key].as_f64().unwrap()).abs() < 1e-6,
                    "{key}: {} and {}",
                    ours[key],
                    theirs[key]
                );
            }
        }
    }
}

#[test]
fn raising_beta_never_grows_the_context_and_no_budget_is_passed() {
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let count = random.usize(30..200);
        let (memories, mut query) =
            (prepared(&records(&mut random, count, seed % 2 == 0)), Query::new(text(&mut random)));
        (query.embedding, query.budget) = (Some(embedding(&mut random)), random.u64(500..3000));
        let sizes = [0.0, 0.5, 1.0, 2.0, 3.0, 1e9].map(|beta| {
            query.beta = beta;
            memories.select(&query).unwrap().tokens
        });
        assert!(
            sizes.is_sorted_by(|more, fewer| more >= fewer)
                && sizes[0] <= query.budget
                && sizes[5] < sizes[0],
            "{sizes:?}"
        );
    }
}

#[test]
fn the_bottleneck_skips_duplicates_keeps_to_threads_and_sees_what_is_added() {
    let mut memories = Memories::default();
    let mut add = |id: &str, thread: &str, content: &str| {
        let mut memory = Memory::new(id, content);
        memory.thread = Some(thread.to_owned());
        memories.add(memory).unwrap();
    };
    (0..40).for_each(|at| add(&format!("filler {at}"), "other", &format!("Nothing of note, number {at}.")));
    add("question", "a", "When is the launch?");
    add("stranger", "b", "The printer is broken.");
    add("answer", "a", "In March.");
    add("copy", "c", "when is the LAUNCH");
    let mut query = Query::new("launch date");
    assert_eq!(memories.select(&query).unwrap().selected, ["question", "answer"]);
    memories.add(Memory::new("later", "The launch date is fixed.")).unwrap();
    query.method = Method::Ranked;
    assert_eq!(memories.select(&query).unwrap().selected[0], "later");
    assert!(memories.select(&Query::new("zebra")).unwrap().selected.is_empty());
}

#[test]
fn bad_memories_and_queries_get_a_clear_answer() {
    let (project, first) = (Project::empty(), r#"{"id": "a", "content": "x", "embedding": [1, 0]}"#);
    for (second, cause) in [
        (
            r#"{"id": "b", "content": "y", "embedding": [1, 0, 0]}"#,
            "3 dimensions, and record 1 has an embedding of 2",
        ),
        (r#"{"id": "b", "content": "y"}"#, "has no embedding"),
        (r#"{"id": "b", "content": "y", "embedding": [NaN, 0]}"#, "JSON has no NaN"),
        (r#"{"id": "b", "content": "y", "embedding": [null, 0]}"#, "only finite numbers"),
        (r#"{"id": "b", "content": "y", "embedding": [1e300, 0]}"#, "must be finite"),
        (r#"{"id": "a", "content": "y", "embedding": [0, 1]}"#, "another memory has the id `a`"),
        (r#"{"id": "b", "text": "y"}"#, "missing field `content`"),
        (r#"{"id": "b", "content": "y", "embedding": [0, 1], "importance": 5}"#, "between 0 and 1"),
    ] {
        let ran = project
            .write("m.jsonl", format!("{first}\n{second}"))
            .run("context select m.jsonl --query x", "")
            .failed_with(cause);
        assert_has(ran.err, "m.jsonl:2:");
    }
    let ran = project.write("m.jsonl", first).run(
        "context select m.jsonl --queries - --explain",
        r#"{"query": "x", "embedding": [1]} {"query": "x"}"#,
    );
    let lines = ran.failed_with("its words are matched").lines();
    assert_has(&lines[0]["error"]["message"], "has 1 dimensions, and the memories' have 2");
    assert_eq!(lines[1]["why"][0]["because"], "it is the best match");
    let ran = project.write("m.jsonl", "").run("context select m.jsonl --query x", "").succeeded();
    assert_has(&ran.err, "there are no memories");
    assert_eq!(json!([ran.lines()[0]["selected"], ran.lines()[0]["relevance"]]), json!([[], 0.0]));
}

#[test]
fn an_endpoint_embeds_memories_and_queries() {
    let mock = Mock::new(|_, body| {
        let embed = |(index, text): (usize, &Value)| json!({"index": index, "embedding": if text == "feline" || text == "cat" { [1, 0] } else { [0, 1] }});
        Some(("200 OK", json!({"data": body["input"].as_array().unwrap().iter().enumerate().rev().map(embed).collect::<Value>()}).to_string()))
    });
    let records: Value = (0..100).map(|at| json!({"id": at, "content": if at == 70 { "feline".to_owned() } else { format!("thing {at}") }})).collect();
    let ran = Project::empty()
        .write("m.json", records.to_string())
        .run(&format!("context select m.json --query cat --embed-url {}", mock.url), "");
    assert_eq!(ran.succeeded().lines()[0]["selected"][0], "70");
    assert_eq!(mock.requests().iter().filter(|it| it.head.starts_with("POST /v1/embeddings ")).count(), 3);
}
