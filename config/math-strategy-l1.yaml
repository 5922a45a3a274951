# Chooses a strategy within the heuristic level. The profile `strategies` of math-level.yaml asks it.
format: 2
name: math-strategy-l1

state: ../schemas/math-level.state.schema.yaml
outcome: ../schemas/math-level.outcome.schema.yaml

options:
  relevance_scoring: {base: 0.2, tasks: [], orders_memory: false}
  importance_scoring: {base: 0.1, tasks: [memory_store, memory_consolidate], orders_memory: false}
  default: {base: 0.0, tasks: [], orders_memory: false}

params: ../rules/math-strategy/params.yaml
rules: [../rules/math-strategy/scorers.rhai, ../rules/math-strategy/reward.rhai]
tests: [../rules/math-strategy/tests-l1.yaml]

learn:
  from: [state.task_type, state.memory_count, state.memory_entropy, state.query_complexity]
