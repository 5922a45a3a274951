# Keeps a graph of who did what to whom, in which what isn't seen again fades. See docs/graph.md.
format: 1
name: knowledge-graph

observation:
  type: object
  properties:
    time: {type: [number, string], description: "Unix seconds, a date, or a date and time."}
    source: {type: string, minLength: 1, description: A node's label.}
    relation: {type: string, minLength: 1}
    target: {type: string, minLength: 1, description: A node's label.}
    memory: {type: [string, "null"], description: The id of the memory that it came from.}
  required: [time, source, relation, target]

graph:
  mean_life_days: 30

params:
  # Merge nodes whose labels are over `likeness` alike.
  merge: false
  likeness: 0.9
  sweep_orphans: false
  # Alert when the largest component holds less than this share of the nodes. 0 never does.
  least_connected: 0.0

rules: [../rules/knowledge-graph/]
tests: [../rules/knowledge-graph/tests.yaml]

profiles:
  tidy: {params: {merge: true, sweep_orphans: true, least_connected: 0.8}}
