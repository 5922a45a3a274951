# Chooses a strategy within the information-theoretic level. The profile `strategies` of math-level.yaml asks it.
format: 2
name: math-strategy-l2

state: ../schemas/math-level.state.schema.yaml
outcome: ../schemas/math-level.outcome.schema.yaml

options:
  mutual_information: {base: 0.2, tasks: [], orders_memory: false}
  information_bottleneck: {base: 0.1, tasks: [context_select], orders_memory: false}
  entropy_minimization: {base: 0.1, tasks: [], orders_memory: true}
  default: {base: 0.0, tasks: [], orders_memory: false}

params: ../rules/math-strategy/params.yaml
rules: [../rules/math-strategy/scorers.rhai, ../rules/math-strategy/reward.rhai]
tests: [../rules/math-strategy/tests-l2.yaml]

learn:
  from: [state.task_type, state.memory_count, state.memory_entropy, state.query_complexity]
