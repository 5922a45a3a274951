- name: an empty context is filled first, with a beta that suits the query and the budget
  state: &start
    identity: &identity {tenant: t, project: p, session: s, time: 0, query: "When is the launch?", last_action: null}
    context: {items: [], tokens: 0}
    memory:
      working: &none
        {count: 0, mean_importance: 0, mean_age_seconds: 0, ages: [0, 0, 0, 0, 0], coverage: 0, active: 0, mean_accesses: 0,
         buffer_tokens: 0, clusters: 0, consolidations_in_last_day: 0, last_consolidation: null, mean_stability: 0, novelty: 0,
         newest: null, deeper: 0}
      episodic: {<<: *none, count: 40}
      semantic: *none
      ltm: *none
      reflective: *none
    budget: &budget {tokens: 100000, usd: 10, latency_ms: 30000, calls: 100}
    graph: {nodes: 0, edges: 0, mean_centrality: 0, components: 0}
    progress: &progress {tried: [], answer: null, has_model: true, has_router: false}
  expect: {choice: retrieve_hybrid, option: {beta: 1.04, estimate: {tokens: 3000, latency_ms: 300}}}

- name: a query about recent things starts with episodic memories
  state: {<<: *start, identity: {<<: *identity, query: "What did we decide yesterday?"}}
  expect: {choice: retrieve_episodic, option: {estimate: {tokens: 1000, latency_ms: 50}}}

- name: so does the script
  profile: script
  state: *start
  expect: {choice: retrieve_episodic, option: {threshold: 0}}

- name: then it answers, at the model's rates
  params: {rates: {default: {input: 2.0, output: 10.0}}}
  state: &gathered
    <<: *start
    context: {items: [{content: In March., importance: 0.5, relevance: 0.8, memory: m, tokens: 894}], tokens: 894}
    progress: {<<: *progress, tried: [retrieve_hybrid]}
  expect: {choice: call_llm, option: {estimate: {tokens: 1400, usd: 0.006, latency_ms: 21000}}}

- name: through the router, if there is one
  state: {<<: *gathered, progress: {<<: *progress, has_router: true}}
  expect: {choice: call_llm_with_routing}

- name: it asks for a shorter answer when there is no time for a long one
  params: {call: {max_tokens: 4096}}
  state: *gathered
  expect: {choice: call_llm, option: {max_tokens: 579}}

- name: it stops when an answer would take too long
  state: {<<: *gathered, budget: {<<: *budget, latency_ms: 5000}}
  expect: {choice: stop}

- name: it prunes when tokens are scarce
  state: {<<: *gathered, budget: {<<: *budget, tokens: 999}}
  expect: {choice: prune_context, option: {target: 500}}

- name: chores come after the answer
  params: {chores: [update_memory]}
  state: {<<: *gathered, progress: {<<: *progress, tried: [call_llm], answer: In March.}}
  expect: {choice: update_memory, option: {content: "When is the launch? In March."}}

- name: with extras, it may gather more before it answers, but not stop
  params: {extras: [expand_context]}
  state: *gathered
  expect: {choice: call_llm, fired: [once, gather, done]}
