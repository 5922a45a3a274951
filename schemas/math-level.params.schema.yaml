# The params of both math-level policies. One that isn't named here has the type of its shipped value.
$schema: https://json-schema.org/draft/2020-12/schema
title: Params of the math-level policies
type: object
properties:
  profile: &profile {enum: [research, production, cheap]}
  deployment: *profile

  reward:
    properties:
      weights:
        properties: {quality: &weight {type: number, minimum: 0}, cost: *weight, stability: *weight}
      quality_weights:
        properties:
          mrr: &share {type: number, minimum: 0, maximum: 1}
          hit_rate: *share
          precision: *share
          orr: *share
      stability_weights:
        properties: {memory_drift: *share, structural_drift: *share, level_churn: *share}
      penalties:
        properties:
          {zero_mrr: *weight, error: *weight, budget_violation: *weight, quality_collapse: *weight, timeout: *weight}

  features:
    properties:
      weights:
        properties:
          task_type: *weight
          memory_count: *weight
          entropy: *weight
          session_length: *weight
          recent_mrr: *weight
          previous_success: *weight
          graph_density: *weight
      history:
        properties:
          mrr_window: &window {type: integer, minimum: 1}
          level_window: *window
          error_window: *window

  level_selection:
    properties:
      triggers: {type: boolean}
      allowed_levels:
        properties:
          research: &levels {type: array, items: {enum: [L1, L2, L3]}}
          production: *levels
          cheap: *levels
      memory_thresholds:
        properties: {l2_min: &count {type: integer, minimum: 0}, l3_min: *count}
      session_thresholds:
        properties: {l2_min: *count, l3_min: *count}
      entropy_thresholds:
        properties: {l2_trigger: *weight, l3_trigger: *weight}
      quality_thresholds:
        properties: {mrr_upgrade: *share, mrr_downgrade: *share}
      confidence_thresholds:
        properties: {l2_min: *share, l3_min: *share}
      min_score_advantage: *weight

  safety:
    properties:
      l2_blacklist_profiles: &profiles {type: array, items: *profile}
      l3_blacklist_profiles: *profiles
      error_threshold: *share
      error_rate_threshold: {<<: *share, description: What a version 1 settings file calls `error_threshold`.}
      max_exploration_rate: &exploration
        deprecated: true
        description: "exploration belongs to the engine; set `explore: {epsilon: 0.1}` in the policy file or a profile"
      consecutive_error_limit: *window
      budget_violation_cooldown: *count
      stability_bonus: *weight
      churn_penalty: *weight
      rollback:
        properties: {enabled: {type: boolean}, quality_drop_threshold: *share, min_observations: *window}

  strategies:
    properties:
      L1: &strategies
        type: object
        properties:
          available: {type: array, items: {type: string}}
          default: {type: string}
          params: {type: object, additionalProperties: {type: object}, description: By strategy.}
      L2: *strategies
      L3: *strategies
      # A version 1 settings file lists each level's available strategies under the level's long name.
      deterministic_heuristic: &strategy_names {type: array, items: {type: string}, minItems: 1}
      information_theoretic: *strategy_names
      adaptive_hybrid: *strategy_names

  monitoring:
    properties:
      alerts:
        properties:
          {low_quality_threshold: *share, high_error_rate_threshold: *share, low_confidence_threshold: *share}
      metrics:
        deprecated: true
        description: the engine keeps its own figures; `outweigh report` shows them
      dashboard_refresh_seconds:
        deprecated: true
        description: run `outweigh report` as often as you need it

  version:
    deprecated: true
    description: the policy file is the version; choose math-level.yaml or math-level-v1.yaml
  logging: &logging
    deprecated: true
    description: use `--store FILE`, and the policy file's `journal` for what to include and how long to keep it
  telemetry:
    deprecated: true
    description: the engine opens a `tracing` span named `decide`; your subscriber adds attributes

  # The other keys of a version 1 settings file. Each section may be missing or empty.
  default_level: &level
    enum: [L1, L2, L3, deterministic_heuristic, information_theoretic, adaptive_hybrid]
  allowed_levels: &level_names {type: [array, "null"], items: *level}
  thresholds: &thresholds
    type: [object, "null"]
    additionalProperties: false
    properties:
      l2_memory_threshold: *count
      l2_entropy_threshold: *weight
      l3_memory_threshold: *count
      l3_session_threshold: *count
      gcs_low: &elsewhere
        deprecated: true
        description: it configures another part of the memory system, and has no effect on the choice of level
      gcs_target: *elsewhere
      gcs_high: *elsewhere
      scs_low: *elsewhere
      scs_target: *elsewhere
      mdi_moderate: *elsewhere
      mdi_critical: *elsewhere
      orr_poor: *elsewhere
      orr_good: *elsewhere
      importance_threshold: *elsewhere
  strategy_params: {type: [object, "null"], additionalProperties: {type: object}, description: By strategy.}
  profiles:
    type: [object, "null"]
    additionalProperties: false
    properties:
      research: &overrides
        type: [object, "null"]
        additionalProperties: false
        properties:
          default_level: *level
          allowed_levels: *level_names
          thresholds: *thresholds
          logging: *logging
          safety: {type: [object, "null"], additionalProperties: false, properties: {max_exploration_rate: *exploration}}
      production: *overrides
      cheap: *overrides
