type: object
properties:
  models:
    description: The models to serve, by their ids in the catalogue.
    type: object
    additionalProperties:
      type: object
      properties:
        quality: {type: number, description: How much you prefer it.}
        rpm: {type: integer, minimum: 0, description: "The most calls a minute, from all tenants together."}
        rollout: {type: number, minimum: 0, maximum: 100, description: The percentage of users who may get it.}
      required: [quality]
      additionalProperties: false
  tenants:
    description: Limits by tenant. Whatever is left out comes from `defaults`.
    type: object
    additionalProperties: {$ref: "#/$defs/limits"}
  defaults:
    type: object
    properties:
      budget: {type: number, minimum: 0}
      rpm: {type: integer, minimum: 0}
    required: [budget, rpm]
    additionalProperties: false
  breaker:
    type: object
    properties:
      failures: {type: integer, minimum: 1}
      failure_rate: {type: number, minimum: 0, maximum: 1}
      probes: {type: integer, minimum: 1}
    required: [failures, failure_rate, probes]
    additionalProperties: false
required: [models, tenants, defaults, breaker]
additionalProperties: false
$defs:
  limits:
    type: object
    properties:
      budget: {type: number, minimum: 0, description: Dollars a month.}
      rpm: {type: integer, minimum: 0, description: The most calls a minute.}
    additionalProperties: false
