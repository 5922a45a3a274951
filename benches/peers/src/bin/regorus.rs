//! Regorus (Rego): the interpreter and the RVM bytecode machine.
use peers::{Bench, Decision, Level};
use regorus::{Engine, Value, languages::rego::compiler::Compiler, rvm::vm::RegoVM};

const RULE: &str = "data.level.decision";

fn main() {
    let states = peers::states(|line| Value::from_json_str(line).unwrap());
    let (level, confidence) = (Value::from("level"), Value::from("confidence"));
    let decision = |out: Value| -> Decision {
        (Level::parse(out[&level].as_string().unwrap()), out[&confidence].as_f64().unwrap())
    };

    let mut engine = Engine::new();
    engine.add_policy("level.rego".into(), include_str!("../../policies/level.rego").into()).unwrap();
    let policy = engine.clone().compile_with_entrypoint(&RULE.into()).unwrap();
    let mut vm = RegoVM::new();
    vm.load_program(Compiler::compile_from_policy(&policy, &[RULE]).unwrap());

    let mut bench = Bench::default();
    bench.engine("regorus-interpreter", |i| {
        engine.set_input(states[i].clone());
        decision(engine.eval_rule(RULE.into()).unwrap())
    });
    bench.engine("regorus-compiled-policy", |i| decision(policy.eval_with_input(states[i].clone()).unwrap()));
    bench.engine("regorus-rvm", |i| {
        vm.set_input(states[i].clone());
        decision(vm.execute_entry_point_by_index(0).unwrap())
    });
    bench.serve();
}
