# Picks the strategy and the focus of an interviewer's next question. See docs/interview.md.
format: 1
name: interview
state: ../schemas/interview.state.schema.json
params: ../rules/interview/params.yaml

combine: product
weights:
  redundancy: params.weights.redundancy
  knowledge_ceiling: params.weights.knowledge_ceiling
  momentum_alignment: params.weights.momentum_alignment
  vertical_laddering: params.weights.vertical_laddering
  branch_health: params.weights.branch_health
  coverage_quality: params.weights.coverage_quality
  recency_diversity: params.weights.recency_diversity

rules: [../rules/interview/]
tests: [../rules/interview/tests.yaml]

profiles:
  legacy:
    description: The first strategy that applies, without the three vetoes.
    select: first
    params: {vetoes: {enabled: false}}
