# The five scenarios.

- name: simple retrieval from a small memory
  state: {task_type: memory_retrieve, memory_count: 25, session_length: 2, recent_mrr: 0.7, memory_entropy: 0.3}
  expect: {choice: L1, scores: {L1: 0.89}, confidence: 0.715, outputs: {strategy: relevance_scoring}}

- name: poor context selection, where L2 leads too narrowly
  state: &poor_selection
    {task_type: context_select, memory_count: 500, session_length: 15, recent_mrr: 0.25, memory_entropy: 1.2}
  expect: {choice: L1, scores: {L1: 0.69, L2: 0.7775}, confidence: 0.7}

- name: the same, where an MRR under 0.3 counts as a crisis
  state: *poor_selection
  params: {rules: {quality_crisis: {mrr_under: 0.3}}}
  expect: {choice: L2, outputs: {strategy: entropy_minimization, strategy_params: {target_entropy: 0.5}}}

- name: the same, where the level asks for a strategy
  profile: strategies
  state: *poor_selection
  params: {rules: {quality_crisis: {mrr_under: 0.3}}}
  expect: {choice: L2, then: {choice: entropy_minimization}}

- name: deep reflection after L2 succeeded
  state:
    task_type: reflection_deep
    memory_count: 800
    session_length: 35
    recent_mrr: 0.45
    memory_entropy: 0.9
    previous_level: L2
    previous_level_success: true
  expect: {choice: L2, scores: {L2: 0.75875, L3: 0.56875}, confidence: 0.67}

- name: consolidation with almost no budget
  profile: production
  state: {task_type: memory_consolidate, memory_count: 300, session_length: 20, recent_mrr: 0.5, cost_budget: 0.005}
  expect: {choice: L1, confidence: 0.95, outputs: {strategy: importance_scoring}}

- name: recovering from errors
  state:
    task_type: memory_retrieve
    memory_count: 150
    session_length: 8
    recent_mrr: 0.15
    error_rate_recent: 0.15
    consecutive_errors: 2
  expect:
    confidence: 0.87285
    ranking: [{id: L1}, {id: L2}, {id: L3, vetoed_by: error_recovery}]

# The other rules.

- name: one way into L3
  state: &deep
    task_type: reflection_deep
    memory_count: 1000
    session_length: 21
    recent_mrr: 0.29
    previous_level: deterministic_heuristic
    previous_level_success: true
  expect: {choice: L3, confidence: 0.6025, outputs: {strategy: hybrid_default}}

- name: too little time
  state: {<<: *deep, latency_budget_ms: 99}
  expect: {choice: L1, confidence: 0.95, reasons: [{rule: latency_limit}]}

- name: three errors in a row
  state: {<<: *deep, consecutive_errors: 3}
  expect: {choice: L1, confidence: 0.95, reasons: [{rule: error_limit}]}

- name: cooling down after an exceeded budget
  state: {<<: *deep, ops_since_budget_violation: 9}
  expect: {choice: L1, confidence: 0.95, reasons: [{rule: budget_cooldown}]}

- name: a settings file can't loosen the profile
  profile: cheap
  params: {profile: research}
  state: *deep
  expect: {ranking: [{id: L1}, {id: L3, vetoed_by: profile}, {id: L2, vetoed_by: profile}]}

- name: a level that keeps working stays
  state:
    task_type: graph_update
    memory_count: 600
    session_length: 25
    recent_mrr: 0.8
    memory_entropy: 0.6
    previous_level: L2
    previous_level_success: true
    consecutive_same_level: 5
  expect:
    choice: L2
    fired: [stable_success_stay, stability, leader]
    outputs: {strategy: mutual_information, strategy_params: {}, level_stable: true}

- name: the first turn is fast
  state: {task_type: graph_update, memory_count: 600}
  expect: {choice: L1, fired: [first_turn_fast, leader]}

- name: a strategy that isn't available gives way to the default
  params: {strategies: {L1: {available: [relevance_scoring]}}}
  state: {task_type: memory_store, memory_count: 5}
  expect: {outputs: {strategy: relevance_scoring}}

# With triggers.

- name: triggers keep L3 from being entered
  params: &triggers {level_selection: {triggers: true}}
  state: {<<: *deep, recent_mrr: 0.29, quality_trend: 0}
  expect: {choice: L1, confidence: 0.7}

- name: a short session with good retrieval
  params: *triggers
  state: {task_type: memory_retrieve, memory_count: 1000, session_length: 2, recent_mrr: 0.9}
  expect:
    fired: [short_session, medium_session, quality_downgrade, leader]
    scores: {L1: 0.81, L2: 0.171, L3: 0.01125}

- name: disorder, a sparse graph and two recent switches
  params: *triggers
  state:
    task_type: graph_update
    memory_count: 1000
    session_length: 10
    memory_entropy: 2.0
    graph_density: 0.25
    previous_level: L2
    level_history: [L2, L1, information_theoretic, L2]
  expect: {choice: L2, scores: {L1: 0.42, L2: 1.05, L3: 0.2}}

# With a session's history.

- name: the session supplies what the caller leaves out
  state: {task_type: graph_update, memory_count: 600, session_length: 25, memory_entropy: 0.6}
  history:
    - &good {choice: L2, outcome: {mrr: 0.7}}
    - *good
    - &better {choice: L2, outcome: {mrr: 0.9}}
    - *better
    - *better
  expect:
    choice: L2
    fired: [stable_success_stay, stability, leader]
    outputs: {quality_improving: true, level_stable: true}

- name: errors in the session hold L1
  state: *deep
  history: [&failed {choice: L3, outcome: {mrr: 0, error_occurred: true}}, *failed, *failed]
  expect: {choice: L1, reasons: [{rule: error_limit}, {rule: error_recovery}]}

- name: so does a budget that was exceeded in it
  state: *deep
  history: [{choice: L2, outcome: {mrr: 0.5, budget_exceeded: true}}, {choice: L1}]
  expect: {choice: L1, reasons: [{rule: budget_cooldown}]}
