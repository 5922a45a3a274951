features:
  # Each scales one scorer, by its ratio to `scores.at_weight`.
  weights:
    task_type: 0.25
    memory_count: 0.20
    entropy: 0.18
    session_length: 0.15
    recent_mrr: 0.15
    previous_success: 0.12
    graph_density: 0.12 # only with `triggers`
  history: {mrr_window: 10, level_window: 20, error_window: 50}
  # The amounts that count as 1.
  full: {memory_count: 1000.0, session_length: 50.0, entropy: 4.0}
  unknown_mrr: 0.5
  clear_trend: 0.1
  stable_after: 5
  reflect_after: 100.0

scores:
  at_weight:
    {task_type: 0.25, memory_count: 0.20, entropy: 0.18, session_length: 0.15, recent_mrr: 0.15, previous_success: 0.12}
  base: {L1: 0.3, L2: 0.0, L3: -0.2}
  memory_count: {L1: 0.2, L2: 0.2, L3: 0.2}
  entropy: {L1: 0.2, L2: 0.25, L3: 0.15}
  task_type: {L1: 0.3, L2: 0.25, L3: 0.25}
  recent_mrr: {L2: 0.15, L3: 0.2, l3_under: 0.3}
  session_length: {L2: 0.05, L3: 0.15, l3_over: 20}
  previous_success: 0.1
  affinity:
    memory_store: {L1: 0.9, L2: 0.3, L3: 0.1}
    memory_retrieve: {L1: 0.7, L2: 0.5, L3: 0.3}
    reflection_light: {L1: 0.8, L2: 0.4, L3: 0.2}
    memory_consolidate: {L1: 0.3, L2: 0.8, L3: 0.7}
    reflection_deep: {L1: 0.2, L2: 0.7, L3: 0.9}
    graph_update: {L1: 0.4, L2: 0.8, L3: 0.5}
    context_select: {L1: 0.5, L2: 0.9, L3: 0.6}

rules:
  small_memory: {L2: 0.5, L3: 0.3}
  medium_memory: {L3: 0.5}
  first_turn: {L1: 0.3}
  quality_crisis: {mrr_under: 0.2, memories_over: 50, gives: {L1: -0.3, L2: 0.2, L3: 0.1}}
  high_entropy: {entropy_over: 1.0, memories_over: 30, L2: 0.25}
  deep_reflection: {L1: -0.2, L2: 0.15, L3: 0.2}
  stable_success: {mrr_over: 0.7, in_a_row: 3, bonus: 0.2}
  consolidation: {L2: 0.2}
  error_recovery: {L2: 0.3}
  trigger_bonus: 0.1

level_selection:
  memory_thresholds: {l2_min: 30, l3_min: 200}
  confidence_thresholds: {l2_min: 0.6, l3_min: 0.75}
  # `l3_min` above, and everything below, acts only when this is true.
  triggers: false
  session_thresholds: {l2_min: 3, l3_min: 10}
  entropy_thresholds: {l2_trigger: 0.7, l3_trigger: 1.5}
  quality_thresholds: {mrr_upgrade: 0.4, mrr_downgrade: 0.8}
  min_score_advantage: 0.15

safety:
  error_threshold: 0.1
  consecutive_error_limit: 3
  budget_violation_cooldown: 10
  stability_bonus: 0.1
  churn_penalty: 0.05 # only with `triggers`
  rollback:
    enabled: true
    quality_drop_threshold: 0.3 # how far L2's quality may fall below L1's, as a share of it
    min_observations: 5
    least_l3_quality: 0.3
    least_reward: -0.5
    resume_over: 0.6

monitoring:
  window: 100 # outcomes
  alerts:
    low_quality_threshold: 0.3
    high_error_rate_threshold: 0.15
    low_confidence_threshold: 0.5
    recent: 20
    least_for_error_rate: 50
    oscillation: {switches: 6, choices: 10}

confidence:
  weights: {margin: 0.5, evidence: 0.3, record: 0.2}
  full_margin: 0.5
  full_evidence: 100.0
  record: {success: 0.9, failure: 0.6, unknown: 0.7}
  least: 0.3
  most: 0.99
  after_fallback: 0.7

minimize_entropy_over: 0.7
strategies:
  L1:
    available: [default, relevance_scoring, importance_scoring]
    default: relevance_scoring
    params:
      relevance_scoring: {recency_decay_days: 7, semantic_weight: 0.6, recency_weight: 0.3, importance_weight: 0.1}
  L2:
    available: [default, entropy_minimization, information_bottleneck, mutual_information]
    default: entropy_minimization
    params:
      entropy_minimization: {target_entropy: 0.5, max_iterations: 100, convergence_threshold: 0.001}
      information_bottleneck: {beta: 1.0, max_iterations: 50, context_budget: 4096}
  L3:
    available: [hybrid_default, weighted_combination]
    default: hybrid_default
    params:
      hybrid_default: {l1_weight: 0.5, l2_weight: 0.5, exploration_rate: 0.1}
