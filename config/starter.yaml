# Picks a model for a prompt. Copy it with `outweigh init DIR`.
format: 1
name: starter

state:
  type: object
  properties:
    prompt_chars: {type: integer, minimum: 0}
    budget: {type: [number, "null"], description: Dollars that the caller has left; no limit if null.}
  required: [prompt_chars]
  additionalProperties: false

outcome:
  type: object
  properties: {correct: {type: boolean}}
  required: [correct]

options:
  small: {price: 0.2}
  large: {price: 5.0}

params:
  long_prompt: 2000

weights:
  thrift: 0.5

rules: [../rules/starter/]
tests: [../rules/starter/tests.yaml]

profiles:
  night: {params: {long_prompt: 500}}
