$schema: https://json-schema.org/draft/2020-12/schema
title: The state of a memory system before an operation
type: object
required: [task_type, memory_count]
additionalProperties: false
properties:
  task_type:
    enum: [memory_store, memory_retrieve, reflection_light, memory_consolidate, reflection_deep, graph_update,
           context_select]
  memory_count: {type: integer, minimum: 0}

  # 0 if missing or null.
  session_length: {$ref: "#/$defs/count"}
  memory_entropy: {$ref: "#/$defs/amount"}
  graph_density: {$ref: "#/$defs/amount"}
  graph_connectivity: {$ref: "#/$defs/amount"}
  recent_scs: {type: [number, "null"]}
  recent_gcs: {type: [number, "null"]}
  query_complexity: {$ref: "#/$defs/amount"}
  time_since_reflection: {$ref: "#/$defs/amount", description: Operations since the last reflection.}

  # No limit if missing or null. An overdrawn budget is negative.
  cost_budget: {type: [number, "null"], description: Dollars.}
  latency_budget_ms: {type: [number, "null"]}

  # Worked out if missing or null: see rules/math-level-common/inputs.rhai.
  is_first_turn: {type: [boolean, "null"]}
  recent_mrr: {$ref: "#/$defs/share"}
  quality_trend: {type: [number, "null"]}
  error_rate_recent: {$ref: "#/$defs/share"}
  previous_level: {anyOf: [{$ref: "#/$defs/level"}, {type: "null"}]}
  previous_level_success: {type: [boolean, "null"]}
  consecutive_same_level: {$ref: "#/$defs/count"}
  consecutive_errors: {$ref: "#/$defs/count"}
  ops_since_budget_violation: {$ref: "#/$defs/count"}
  level_history: {type: [array, "null"], items: {$ref: "#/$defs/level"}, description: Oldest first.}

  custom: {type: [object, "null"], description: Anything that your own rules read.}

$defs:
  count: {type: [integer, "null"], minimum: 0}
  amount: {type: [number, "null"], minimum: 0}
  share: {type: [number, "null"], minimum: 0, maximum: 1}
  level:
    enum: [L1, L2, L3, deterministic_heuristic, information_theoretic, adaptive_hybrid]
