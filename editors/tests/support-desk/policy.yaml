# Routes a support ticket. The language server's tests work on copies of this policy.
format: 2
name: support-desk

state: schemas/ticket.json
outcome:
  properties:
    solved: {type: boolean, description: Whether the customer was satisfied.}
  required: [solved]

options:
  bot: {cost: 0.1}
  agent: {cost: 4.0}
  expert: {cost: 20.0}

params:
  long_text: 400
  thrift: 0.05
  plans:
    free: {bonus: 0.0}
    paid: {bonus: 0.5}
params_schema: schemas/params.yaml

weights:
  cheap: params.thrift
tune:
  thrift: {min: 0, max: 1}
learn:
  from: [features.long, state.plan]

rules: [rules/]
tests: [tests/]

profiles:
  night:
    params: {long_text: 900}
    weights: {cheap: 0.2}
