- name: the best model leads, and the others are its fallbacks
  state: &request {tenant: acme, input_tokens: 1000}
  expect: {choice: large, ranking: [{id: large}, {id: medium}, {id: small}]}

- name: a long prompt makes the best model too costly to be worth it
  state: {tenant: acme, input_tokens: 100000}
  expect: {choice: medium}

- name: a model of the catalogue that the params don't list is never used
  state: *request
  expect: {fired: [not_served, no_price, rollout]}

- name: a model without a price is never used
  params: {models: {local: {quality: 9}}}
  state: *request
  expect: {choice: large, fired: [no_price, rollout]}

# Capabilities

- name: images need a model with vision
  state: {<<: *request, images: true}
  counters: &large_is_busy {model_calls: {large: 500}}
  expect: {choice: null}

- name: tools need a model that can call them
  state: {<<: *request, tools: true}
  counters: {failures: {large: 3, medium: 3}}
  expect: {choice: null}

- name: a prompt may fill the context
  state: {tenant: acme, input_tokens: 200000}
  expect: {choice: large}

- name: a prompt may not exceed the context
  state: {tenant: acme, input_tokens: 200001}
  expect: {choice: null}

- name: a long answer needs a model that can write it
  state: {<<: *request, max_tokens: 8001}
  counters: *large_is_busy
  expect: {choice: null}

# Budgets and rate limits

- name: near its budget, a tenant gets a cheaper model
  state: *request
  counters: {spent: 499.98}
  expect: {choice: medium}

- name: the last cent can be spent
  state: *request
  counters: {spent: 499.997}
  expect: {choice: small}

- name: a spent budget refuses the request
  state: *request
  counters: {spent: 500}
  expect: {choice: null}

- name: a tenant that isn't listed has the default budget
  state: {tenant: newcomer, input_tokens: 1000}
  counters: {spent: 1}
  expect: {choice: null}

- name: a default rate of 0 refuses tenants that aren't listed
  params: {defaults: {rpm: 0}}
  state: {tenant: newcomer, input_tokens: 1000}
  expect: {choice: null}

- name: a tenant at its rate limit is refused
  state: *request
  counters: {tenant_calls: 600}
  expect: {choice: null}

- name: a model at its rate limit is passed over
  state: *request
  counters: *large_is_busy
  expect: {choice: medium}

# The breaker

- name: three failures open the breaker
  state: *request
  counters: {failures: {large: 3}, past_failures: {large: 3}, successes: {large: 20}}
  expect: {choice: medium}

- name: a few failures among many successes leave it closed
  state: *request
  counters: {failures: {large: 3}, past_failures: {large: 30}, successes: {large: 200}, pending: {large: 9}}
  expect: {choice: large}

- name: after the cool-down, a probe goes through
  state: *request
  counters: {past_failures: {large: 3}}
  expect: {choice: large}

- name: only one probe goes at a time
  state: *request
  counters: {past_failures: {large: 3}, pending: {large: 1}}
  expect: {choice: medium}

- name: a failed probe opens the breaker again
  state: *request
  counters: {past_failures: {large: 4}, failures: {large: 1}}
  expect: {choice: medium}

- name: two successful probes close it
  state: *request
  counters: {past_failures: {large: 4}, successes: {large: 2}, pending: {large: 9}}
  expect: {choice: large}

- name: with every model down, nothing is chosen
  state: *request
  counters: {failures: 3}
  expect: {choice: null}

# Sessions and rollouts

- name: a session stays with the model that answered it
  state: *request
  history: [{choice: large, outcome: {failed: true}}, {choice: medium, outcome: {failed: false}}]
  expect: {choice: medium}

- name: a session leaves a model that can't take the request
  state: {<<: *request, tools: true}
  history: [{choice: small}]
  expect: {choice: large}

- name: a user in the rollout gets the new model
  state: {<<: *request, user: bob}
  expect: {choice: large-next}

- name: a rollout of 100 gives it to everyone
  params: {models: {large-next: {rollout: 100}}}
  state: *request
  expect: {choice: large-next}

- name: a rollout of 0 takes the new model away, even within a session
  params: {models: {large-next: {rollout: 0}}}
  state: {<<: *request, user: bob}
  history: [{choice: large-next}]
  expect: {choice: large}
