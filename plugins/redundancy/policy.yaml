# config/interview.yaml, with this plugin's scorer and rule in place of two of its own.
# Run `cargo build --release` here first.
format: 1
name: interview-native
state: ../../schemas/interview.state.schema.json
params: ../../rules/interview/params.yaml

combine: product
weights:
  redundancy: params.weights.redundancy
  knowledge_ceiling: params.weights.knowledge_ceiling
  momentum_alignment: params.weights.momentum_alignment
  vertical_laddering: params.weights.vertical_laddering
  branch_health: params.weights.branch_health
  coverage_quality: params.weights.coverage_quality
  recency_diversity: params.weights.recency_diversity

rules: [../../rules/interview/]
tests: [tests.yaml]

plugins:
  - library: target/release/redundancy
    replaces: [redundancy, no_repeats]
    settings: {synonyms: [thin watery runny]}

profiles:
  legacy:
    description: The first strategy that applies, without the three vetoes.
    select: first
    params: {vetoes: {enabled: false}}
