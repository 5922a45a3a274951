- name: the hybrid is the usual strategy
  state: {task_type: reflection_deep, memory_count: 1000}
  expect: {choice: hybrid_default}
