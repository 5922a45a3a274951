- name: an observation adds both ends and the edge
  observations:
    - {time: 2030-01-01, source: Ada, relation: knows, target: Bob}
  expect:
    fired: [relate]
    changes: [added Ada (n1), added Bob (n2), "added Ada -[knows]-> Bob, at 0.700"]

- name: seen again, in any letter case, an edge decays and then gains
  observations:
    - {time: 2030-01-01, source: Ada, relation: knows, target: Bob}
    - {time: 2030-01-31, source: ADA, relation: knows, target: bob}
  expect:
    nodes: 2
    graph: {edges: [{weight: 0.35751560882, evidence_count: 2}]}

- name: an edge that has faded starts anew, and its ends stay
  observations:
    - {time: 2030-01-01, source: Ada, relation: knows, target: Bob}
    - {time: 2030-01-01, source: Ada, relation: knows, target: Cy}
    - {time: 2030-03-01, source: Ada, relation: knows, target: Bob}
  expect:
    orphans: 1
    graph: {edges: [{weight: 0.7, evidence_count: 1}]}

- name: a late observation adds its evidence, and undoes no decay
  observations:
    - {time: 2030-01-31, source: Ada, relation: knows, target: Bob}
    - {time: 2030-01-01, source: Ada, relation: knows, target: Bob}
  expect: {total_weight: 0.8}

- name: both ends hold the memory
  observations:
    - {time: 2030-01-01, source: Ada, relation: knows, target: Bob, memory: m1}
  expect:
    graph: {nodes: [{memories: [m1]}, {memories: [m1]}]}

- name: a time that isn't one is refused
  observations:
    - {time: last week, source: Ada, relation: knows, target: Bob}
  expect: {error: isn't a time}

- name: by default, near labels stay apart
  observations: &near
    - {time: 2030-01-01, source: Ministry of Health, relation: funds, target: Clinic}
    - {time: 2030-01-01, source: Ministry of Helth, relation: funds, target: Clinic}
  expect: {nodes: 3, edges: 2}

- name: tidy merges them, with their evidence
  profile: tidy
  observations: *near
  expect:
    graph:
      nodes: [{label: Ministry of Health, aliases: [Ministry of Helth]}, {label: Clinic}]
      edges: [{weight: 1.0, evidence_count: 2}]

- name: tidy sweeps what has faded
  profile: tidy
  observations:
    - {time: 2030-01-01, source: Ada, relation: knows, target: Bob}
    - {time: 2030-06-01, source: Ada, relation: knows, target: Cy}
  expect: {nodes: 2, orphans: 0, alerts: []}

- name: tidy alerts when the tie between two groups fades
  profile: tidy
  observations:
    - {time: 2030-01-01, source: Bob, relation: knows, target: Cy}
    - {time: 2030-02-01, source: Ada, relation: knows, target: Bob}
    - {time: 2030-02-01, source: Cy, relation: knows, target: Di}
    - {time: 2030-03-15, source: Ada, relation: knows, target: Bob}
  expect:
    components: 2
    alerts: [{name: split, event: raised, severity: warning}]
