# The policy of py/policy.py, for Outweigh.
format: 1
name: level
state:
  type: object
  additionalProperties: false
  properties:
    task_type:
      enum: [memory_store, memory_retrieve, reflection_light, memory_consolidate, reflection_deep, graph_update,
             context_select]
    profile: {enum: [research, production, cheap]}
    memory_count: {type: integer, minimum: 0}
    session_length: {type: integer, minimum: 0}
    memory_entropy: {type: number}
    recent_mrr: {type: number}
    is_first_turn: {type: boolean}
    previous_level: {enum: [L1, L2, L3]}
    previous_level_success: {type: [boolean, "null"]}
    consecutive_same_level: {type: integer, minimum: 0}
    error_rate_recent: {type: number}
    recent_budget_violation: {type: boolean}
    cost_budget: {type: number}
    latency_budget_ms: {type: integer}
  required: [task_type, profile, memory_count, session_length, memory_entropy, recent_mrr, is_first_turn,
             previous_level, consecutive_same_level, error_rate_recent, recent_budget_violation]
options: [L1, L2, L3]
params:
  affinity:
    memory_store: {L1: 0.9, L2: 0.3, L3: 0.1}
    memory_retrieve: {L1: 0.7, L2: 0.5, L3: 0.3}
    reflection_light: {L1: 0.8, L2: 0.4, L3: 0.2}
    memory_consolidate: {L1: 0.3, L2: 0.8, L3: 0.7}
    reflection_deep: {L1: 0.2, L2: 0.7, L3: 0.9}
    graph_update: {L1: 0.4, L2: 0.8, L3: 0.5}
    context_select: {L1: 0.5, L2: 0.9, L3: 0.6}
rules: [rules.rhai]
