//! CEL: chained expressions, each result bound as a variable for the next.
use cel::{Context, Env, Value, objects::Key};
use peers::{Bench, Level};
use serde_json::{Value as Json, json};
use std::sync::Arc;

fn main() {
    let env = Arc::new(Env::stdlib());
    let mut steps: Vec<_> = include_str!("../../policies/level.cel")
        .split("\n\n")
        .skip(1)
        .map(|step| step.split_once(" := ").unwrap())
        .map(|(name, source)| (name, env.compile(source).unwrap()))
        .collect();
    let (_, result) = steps.pop().unwrap();

    let mut root = Context::with_env(env);
    let affinity = json!({
        "memory_store": [0.9, 0.3, 0.1],
        "memory_retrieve": [0.7, 0.5, 0.3],
        "reflection_light": [0.8, 0.4, 0.2],
        "memory_consolidate": [0.3, 0.8, 0.7],
        "reflection_deep": [0.2, 0.7, 0.9],
        "graph_update": [0.4, 0.8, 0.5],
        "context_select": [0.5, 0.9, 0.6],
    });
    root.add_variable("affinity", affinity).unwrap();
    let states = peers::states(|line| {
        let mut state = root.new_inner_scope();
        for (name, value) in serde_json::from_str::<serde_json::Map<String, Json>>(line).unwrap() {
            match value.as_i64() {
                Some(int) => state.add_variable_from_value(name, int), // not CEL's uint
                None => state.add_variable(name, value).unwrap(),
            }
        }
        state
    });

    let (level, confidence) = (Key::from("level"), Key::from("confidence"));
    let mut bench = Bench::default();
    bench.engine("cel", |i| {
        let mut scope = states[i].new_inner_scope();
        for (name, program) in &steps {
            let value = program.execute(&scope).unwrap();
            scope.add_variable_from_value(*name, value);
        }
        let Value::Map(out) = result.execute(&scope).unwrap() else { panic!("not a map") };
        match (&out.map[&level], &out.map[&confidence]) {
            (Value::String(level), Value::Float(confidence)) => (Level::parse(level), *confidence),
            other => panic!("unexpected result {other:?}"),
        }
    });
    bench.serve();
}
