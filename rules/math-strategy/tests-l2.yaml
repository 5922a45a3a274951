- name: retrieval goes by mutual information
  state: {task_type: memory_retrieve, memory_count: 500}
  expect: {choice: mutual_information}

- name: selecting a context uses the bottleneck
  state: {task_type: context_select, memory_count: 500, memory_entropy: 0.7}
  expect: {choice: information_bottleneck}

- name: a disordered memory is put in order first
  state: {task_type: context_select, memory_count: 500, memory_entropy: 1.2}
  expect: {choice: entropy_minimization}
