- name: a decision gives the beta to select with
  params: {beta: 1.6}
  state: {}
  expect: {choice: select, outputs: {beta: 1.6}}
