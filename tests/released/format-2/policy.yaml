format: 2
name: support
state:
  type: object
  properties:
    tenant: {type: string}
    words: {type: integer}
    call:
      oneOf:
        - {type: object, properties: {kind: {const: refund}, cents: {type: integer}}, required: [kind, cents]}
        - {type: object, properties: {kind: {const: question}}, required: [kind]}
  required: [tenant, words, call]
outcome: {properties: {solved: {type: boolean}, cost: {type: number}, rating: {type: integer}}, required: [solved]}
options: {bot: {policy: models.yaml, price: 0.25}, person: {price: 2.0}}
rules: [rules.rhai]
tests: [tests.yaml]
