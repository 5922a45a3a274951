- name: routine retrieval uses heuristics
  state: {task_type: memory_retrieve, memory_count: 25}
  expect: {choice: L1, confidence: 0.7, outputs: {strategy: relevance_scoring}}

- name: a limit overrides heavy work
  state: {task_type: reflection_deep, memory_count: 800, latency_budget_ms: 50}
  expect: {choice: L1, confidence: 1.0, outputs: {strategy: default}}

- name: deep reflection on a large memory is adaptive
  state: {task_type: reflection_deep, memory_count: 800, previous_level_success: true}
  expect: {choice: L3, confidence: 0.9, outputs: {strategy: hybrid_default}}

- name: production falls back from L3 to L2
  profile: production
  state: {task_type: reflection_deep, memory_count: 800}
  expect: {choice: L2, outputs: {strategy: mutual_information}}

- name: cheap falls back to L1
  profile: cheap
  state: {task_type: context_select, memory_count: 50}
  expect: {choice: L1}

- name: high entropy needs L2
  state: {task_type: memory_store, memory_count: 21, memory_entropy: 0.8}
  expect: {choice: L2, outputs: {strategy: entropy_minimization}}
