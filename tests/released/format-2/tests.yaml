- name: a large refund goes to a person
  state: {tenant: a, words: 5, call: {kind: refund, cents: 9000}}
  expect: {choice: person}
- name: only the bot fits what is left of a budget
  state: {tenant: a, words: 5000, call: {kind: question}}
  counters: {spent: 99}
  expect: {choice: bot, then: {choice: large}}
- name: a real cost replaces the estimate
  steps:
    - {state: {tenant: a, words: 5, call: {kind: question}}, outcome: {solved: true, cost: 100}}
    - {state: {tenant: a, words: 5, call: {kind: question}}, expect: {choice: null}}
    - {after: 40d, state: {tenant: a, words: 5, call: {kind: question}}, expect: {choice: bot}}
