//! GoRules: the precompiled decision graph, and the same expressions straight on the VM.
use peers::{Bench, Decision, Level};
use serde_json::Value;
use zen_engine::model::GraphContent;
use zen_expression::{Variable, compile_expression, scope::Scope, vm::VM};

const GRAPH: &str = include_str!("../../policies/level.jdm.json");

fn decision(level: Option<Variable>, confidence: Option<Variable>) -> Decision {
    let confidence = confidence.unwrap().as_number().unwrap();
    (Level::parse(level.unwrap().as_str().unwrap()), confidence.try_into().unwrap())
}

fn main() {
    let load = || peers::states(|line| Variable::from(serde_json::from_str::<Value>(line).unwrap()));
    let (graph_states, direct_states) = (load(), load());

    let mut graph = zen_engine::Decision::from(serde_json::from_str::<GraphContent>(GRAPH).unwrap());
    graph.compile();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();

    // The direct path binds each result as a local, which saves the `$.` lookup.
    let document: Value = serde_json::from_str(GRAPH).unwrap();
    let steps: Vec<_> = document["nodes"][1]["content"]["expressions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| {
            let source = step["value"].as_str().unwrap().replace("$.", "");
            (Variable::key(step["key"].as_str().unwrap()), compile_expression(&source).unwrap())
        })
        .collect();
    let (mut vm, mut scope) = (VM::new(), Scope::default());

    let mut bench = Bench::default();
    bench.engine("zen-engine", |i| {
        let out = runtime.block_on(graph.evaluate(graph_states[i].shallow_clone())).unwrap().result;
        decision(out.dot("level"), out.dot("confidence"))
    });
    bench.engine("zen-expression", |i| {
        scope.set_base(direct_states[i].shallow_clone());
        for (name, expression) in &steps {
            let value = expression.evaluate_with_scope(&scope, &mut vm).unwrap();
            scope.set_local(name.clone(), value);
        }
        decision(scope.get_str("level"), scope.get_str("confidence"))
    });
    bench.serve();
}
