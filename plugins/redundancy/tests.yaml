- name: a reworded question is caught
  state:
    graph: &graph
      nodes:
        - {id: a, label: watery oat milk, type: attribute}
        - {id: b, label: bitter coffee, type: functional_consequence}
      edges: [{source: b, target: a, relation: leads_to}]
    turns:
      - strategy: clarification
        question: Earlier you said your coffee is bitter. Could you walk me through how that led to the thin oat milk?
        response: It was the only one that the shop on my street had.
  expect:
    choice: upward_linking
    fired: [no_repeats, seed_waits]
    reasons: [{rule: no_repeats, option: resolve_schema_tension}]
    scores: {resolve_schema_tension: 0.2}

- name: another question about the same things is not
  state:
    graph: *graph
    turns:
      - strategy: clarification
        question: What exactly do you mean by bitter coffee, and by watery oat milk?
        response: It was the only one that the shop on my street had.
  expect: {choice: resolve_schema_tension, scores: {resolve_schema_tension: 1.0}}
