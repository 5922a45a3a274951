- name: a short request gets the brief answer
  state: {request: What time is it?}
  expect: {choice: brief, scores: {brief: 1.0, thorough: 0.0}}

- name: a long request gets the thorough one
  state: {request: "Compare these three plans, and tell me which of them I should pick."}
  expect: {choice: thorough, scores: {brief: 0.0}}
