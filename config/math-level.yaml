# Chooses how much mathematics a memory system spends on an operation.
format: 1
name: math-level

state: ../schemas/math-level.state.schema.yaml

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

default_profile: research
profiles:
  research: {params: {deployment: research}}
  production: {params: {deployment: production}}
  cheap: {params: {deployment: cheap}}
