# The simpler predecessor of math-level.yaml: the first rule that matches chooses the level.
format: 1
name: math-level-v1

state: ../schemas/math-level.state.schema.yaml
outcome: ../schemas/math-level.outcome.schema.yaml

options:
  L1: {approach: heuristic}
  L2: {approach: information-theoretic}
  L3: {approach: adaptive}

params_schema: ../schemas/math-level.params.schema.yaml
params:
  - ../rules/math-level-common/params.yaml
  - ../rules/math-level-v1/params.yaml

rules:
  - ../rules/math-level-common/
  - ../rules/math-level-v1/
tests: [../rules/math-level-v1/tests.yaml]

# More than the longest window in the params, since some decisions are still waiting for their outcomes.
history: {session: 100, all: 300}

default_profile: research
profiles:
  research: {params: {deployment: research}}
  production: {params: {deployment: production}}
  cheap: {params: {deployment: cheap}}
  # A baseline needs each profile of the policy that rolls back to it. This one asks no other policy.
  strategies: {params: {deployment: research}}
