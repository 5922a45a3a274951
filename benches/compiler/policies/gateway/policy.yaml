format: 2
name: gateway
description: Routes a chat request to one of 24 models.
state:
  type: object
  properties:
    tenant: {type: string}
    region: {enum: [us, eu, asia]}
    messages:
      type: array
      minItems: 1
      items:
        type: object
        properties: {role: {enum: [system, user, assistant]}, content: {type: string}}
        required: [role, content]
    max_tokens: {type: integer}
    needs: {type: array, items: {enum: [tools, vision, json, streaming]}}
    prefer: {type: string, description: The start of a model's id.}
    health:
      type: object
      description: By provider. Some don't report.
      additionalProperties:
        type: object
        properties: {error_rate: {type: number}, slowdown: {type: number}}
        required: [error_rate, slowdown]
  required: [tenant, region, messages, max_tokens, needs, health]
options: ../../data/gateway/options.json
params: ../../data/gateway/params.json
weights: {thrift: 0.4, speed: 0.2}
rules: [rules.rhai]
