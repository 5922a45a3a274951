- name: retrieval goes by relevance
  state: {task_type: memory_retrieve, memory_count: 25}
  expect: {choice: relevance_scoring}

- name: storing goes by importance
  state: {task_type: memory_store, memory_count: 25}
  expect: {choice: importance_scoring}
