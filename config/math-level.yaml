# Chooses how much mathematics a memory system spends on an operation.
format: 1
name: math-level

state: ../schemas/math-level.state.schema.yaml
outcome: ../schemas/math-level.outcome.schema.yaml

options:
  L1: {approach: heuristic}
  L2: {approach: information-theoretic}
  L3: {approach: adaptive}

params_schema: ../schemas/math-level.params.schema.yaml
params:
  - ../rules/math-level-common/params.yaml
  - ../rules/math-level/params.yaml

rules:
  - ../rules/math-level-common/
  - ../rules/math-level/
tests: [../rules/math-level/tests.yaml]

# More than the longest window in the params, since some decisions are still waiting for their outcomes.
history: {session: 100, all: 300}
rollback: {to: math-level-v1.yaml}

default_profile: research
profiles:
  research: {params: {deployment: research}}
  production: {params: {deployment: production}}
  cheap: {params: {deployment: cheap}}
  strategies:
    description: As `research`, and each level then asks a policy of its own for a strategy.
    params: {deployment: research}
    options:
      L1: {policy: math-strategy-l1.yaml}
      L2: {policy: math-strategy-l2.yaml}
      L3: {policy: math-strategy-l3.yaml}

targets:
  - {name: mean quality, figure: {mean: measures.quality}, over: 0.6}
  - {name: quality for its cost, figure: {ratio: [measures.quality, measures.cost]}, over: 0.3}
  - {name: churn, figure: churn, under: 0.2}
  - {name: confidence predicts success, figure: {correlation: [confidence, measures.success]}, over: 0.5}
  - {name: L1 share, option: L1, figure: share, over: 0.6, under: 0.8}
  - {name: L1 quality, option: L1, figure: {mean: measures.quality}, over: 0.5}
  - {name: L1 latency, option: L1, figure: {mean: outcome.latency_ms}, under: 20}
  - {name: L1 errors, option: L1, figure: {mean: measures.error}, under: 0.05}
  - {name: L2 share, option: L2, figure: share, over: 0.15, under: 0.35}
  - {name: L2 quality, option: L2, figure: {mean: measures.quality}, over: 0.65}
  - {name: L2 latency, option: L2, figure: {mean: outcome.latency_ms}, under: 50}
  - {name: L2 errors, option: L2, figure: {mean: measures.error}, under: 0.08}
  - {name: L3 share, option: L3, figure: share, under: 0.1}
  - {name: L3 quality, option: L3, figure: {mean: measures.quality}, over: 0.75}
  - {name: L3 latency, option: L3, figure: {mean: outcome.latency_ms}, under: 150}
  - {name: L3 errors, option: L3, figure: {mean: measures.error}, under: 0.12}
