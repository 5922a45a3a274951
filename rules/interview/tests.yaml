- name: with nothing to go on, it sows the seeds in turn
  state:
    graph: {}
    turns:
      - &plain {strategy: other, question: Go on., response: It keeps me going through the whole morning.}
      - {<<: *plain, strategy: introduce_seed}
  expect: {choice: introduce_seed, outputs: {question_template: 'Can you recall the last time that this came up?'}}

- name: coverage_quality lifts a topic that was never asked
  state:
    graph: {}
    elements: [{id: e, text: made with enzymes, gap: true}]
  expect: {choice: ensure_coverage, option: {focus: [e]}, scores: {ensure_coverage: 1.8660659831, introduce_seed: 0.01}}

- name: coverage_quality sinks one that gave no edge twice
  state:
    graph: {}
    elements: [{id: e, text: made with enzymes, gap: true}]
    turns: [{<<: *plain, focus: [e]}, {<<: *plain, focus: [e]}]
  expect: {scores: {ensure_coverage: 0.1813352073}}

- name: coverage_quality remembers an old signal
  state:
    graph: {}
    elements: [{id: e, text: made with enzymes, gap: true}]
    turns: [{<<: *plain, focus: [e], response: "I guess that is how they all do it."}, *plain, *plain, *plain]
  expect: {scores: {ensure_coverage: 0.4383832906}}

- name: a topic is spent after three turns
  state:
    graph: {}
    elements: [{id: e, text: made with enzymes, gap: true}]
    turns: [{<<: *plain, focus: [e]}, {<<: *plain, focus: [e]}, {<<: *plain, focus: [e]}]
  expect: {ranking: [{id: introduce_seed}]}

- name: knowledge_ceiling hears a signal by its sentence
  state:
    graph:
      nodes: [{id: a, label: enzyme, type: attribute}]
    turns: [{<<: *plain, response: "Fine. I DON’T KNOW what enzymes are."}]
  expect: {scores: {connect_isolate: 0.1}}

- name: knowledge_ceiling ignores the other sentences, and parts of words
  state:
    graph:
      nodes: [{id: a, label: enzyme, type: attribute}]
    turns: [{<<: *plain, response: "I am not sure why. I guessed that an enzyme helps."}]
  expect: {scores: {connect_isolate: 1.0}}

- name: knowledge_ceiling ignores a word that many labels have
  state:
    graph:
      nodes:
        - {id: a, label: oat milk, type: attribute}
        - {id: b, label: soy milk, type: attribute}
        - {id: c, label: goat milk, type: attribute}
        - {id: d, label: foam, type: attribute}
        - {id: e, label: price, type: attribute}
        - {id: f, label: taste, type: attribute}
        - {id: g, label: shop, type: attribute}
        - {id: h, label: habit, type: attribute}
    turns: [{<<: *plain, response: "I have no idea about any of that milk."}]
  expect: {scores: {connect_isolate: 1.0}}

- name: redundancy marks the template of a recent turn, and a rule vetoes it
  state:
    graph:
      nodes: [{id: a, label: foam, type: attribute}]
    turns: [{<<: *plain, strategy: connect_isolate, focus: [a]}]
  expect: {choice: introduce_seed, fired: [no_repeats, seed_waits], scores: {connect_isolate: 0.1614688751}}

- name: redundancy marks the question that was really asked
  state:
    graph:
      nodes: [{id: a, label: foam, type: attribute}]
    turns: [{<<: *plain, question: "So how does the foam connect to the rest?"}]
  expect: {scores: {connect_isolate: 0.2}}

- name: momentum_alignment favours breadth when it is low
  state:
    graph:
      nodes: [{id: a, label: foam, type: attribute}, {id: b, label: energy, type: functional_consequence}]
      edges: [{source: b, target: a, relation: leads_to}]
    momentum: low
  expect: {choice: explore_breadth, scores: {explore_breadth: 1.5, resolve_schema_tension: 0.5}}

- name: momentum_alignment favours depth when it is high
  state:
    graph:
      nodes:
        - {id: a, label: foam, type: attribute}
        - {id: b, label: energy, type: functional_consequence, properties: {turn: 1}}
      edges: [{source: a, target: b, relation: leads_to, properties: {turn: 1}}]
    momentum: high
    turns: [*plain]
  expect: {choice: deepen_branch, scores: {deepen_branch: 1.3, upward_linking: 1.3}}

- name: vertical_laddering pushes up from a graph without values
  state:
    graph:
      nodes:
        - {id: a, label: foam, type: attribute}
        - {id: b, label: energy, type: functional_consequence}
        - {id: c, label: price, type: attribute}
        - {id: d, label: taste, type: attribute}
        - {id: e, label: shop, type: attribute}
      edges: [{source: a, target: b, relation: leads_to}]
  expect: {choice: upward_linking, outputs: {focus_labels: [energy]}, scores: {upward_linking: 1.3831618672}}

- name: vertical_laddering deepens towards something abstract
  state:
    graph:
      nodes:
        - {id: c, label: pride, type: psychosocial_consequence}
        - {id: b, label: energy, type: functional_consequence}
        - {id: a, label: foam, type: attribute, properties: {turn: 1}}
      edges:
        - {source: a, target: b, relation: leads_to, properties: {turn: 1}}
        - {source: b, target: c, relation: leads_to}
    turns: [*plain]
  expect: {scores: {deepen_branch: 1.600361165}}

- name: vertical_laddering deepens an abstract tip most
  state:
    graph:
      nodes: [{id: c, label: pride, type: psychosocial_consequence, properties: {turn: 1}}]
    turns: [*plain]
  expect: {scores: {deepen_branch: 1.7411011266}}

- name: branch_health leaves a branch after two turns without an edge
  state:
    graph:
      nodes:
        - {id: a, label: foam, type: attribute}
        - {id: b, label: energy, type: functional_consequence}
        - {id: c, label: price, type: attribute}
      edges: [{source: b, target: a, relation: leads_to}]
    turns: [*plain, *plain]
  expect: {scores: {explore_breadth: 1.5090052598, resolve_schema_tension: 0.4305116202, connect_isolate: 0.6155722067}}

- name: branch_health starts afresh after four
  state:
    graph:
      nodes: [{id: a, label: foam, type: attribute}, {id: b, label: energy, type: functional_consequence}]
      edges: [{source: b, target: a, relation: leads_to}]
    turns: [*plain, *plain, *plain, *plain]
  expect: {scores: {introduce_seed: 1.5090052598, resolve_schema_tension: 0.1995262315}}

- name: recency_diversity counts each use in the last two turns
  state:
    graph:
      nodes: [{id: a, label: foam, type: attribute, properties: {ambiguous: true}}]
    turns:
      - {<<: *plain, strategy: resolve_ambiguity, focus: [x]}
      - {<<: *plain, strategy: resolve_ambiguity, focus: [y]}
      - {<<: *plain, strategy: resolve_ambiguity, focus: [z]}
  expect: {scores: {resolve_ambiguity: 0.6518049406}}

- name: a pair is spent after two turns, in either order
  state:
    graph:
      nodes: [{id: a, label: foam, type: attribute}, {id: b, label: energy, type: functional_consequence}]
      edges: [{source: b, target: a, relation: leads_to, properties: {turn: 2}}]
    turns: [{<<: *plain, focus: [b, a]}, {<<: *plain, focus: [a, b]}]
  expect: {choice: upward_linking}

- name: two admissions veto a focus
  state:
    graph: {}
    elements: [{id: e, text: made with enzymes, gap: true}]
    turns:
      - {<<: *plain, focus: [e], response: "I have no idea how that would work."}
      - {<<: *plain, response: "I am not familiar with any enzyme, sorry."}
      - *plain
  expect: {ranking: [{id: introduce_seed}, {id: ensure_coverage, vetoed_by: no_badgering}]}

- name: seven uses veto a strategy, and then the interview ends
  state:
    graph: {}
    turns:
      - {<<: *plain, strategy: introduce_seed}
      - {<<: *plain, strategy: introduce_seed}
      - {<<: *plain, strategy: introduce_seed}
      - {<<: *plain, strategy: introduce_seed}
      - {<<: *plain, strategy: introduce_seed}
      - {<<: *plain, strategy: introduce_seed}
      - {<<: *plain, strategy: introduce_seed}
  expect: {choice: null, fired: [no_monotony], outputs: {focus_labels: [], question_template: null}}

- name: two thin answers are fatigue
  state:
    graph: {}
    turns:
      - {<<: *plain, response: "Nothing."}
      - {<<: *plain, response: "I suppose that it is all right, more or less."}
  expect: {choice: introduce_seed, outputs: {fatigued: true}}

- name: so are three low turns
  state:
    graph: {}
    turns: [{<<: *plain, momentum: low}, {<<: *plain, momentum: low}, {<<: *plain, momentum: low}]
  expect: {outputs: {fatigued: true}}

- name: and so is saying that it was covered
  state:
    graph: {}
    turns: [{<<: *plain, response: "I have nothing to add to what I said before."}]
  expect: {outputs: {fatigued: true}}

- name: legacy takes the first that applies, however it went
  profile: legacy
  state:
    graph:
      nodes: [{id: a, label: foam, type: attribute}]
    elements: [{id: e, text: made with enzymes, gap: true}]
    turns:
      - {<<: *plain, strategy: ensure_coverage, focus: [e], response: "No idea."}
      - {<<: *plain, strategy: ensure_coverage, focus: [e], response: "No idea."}
  expect: {choice: ensure_coverage}
