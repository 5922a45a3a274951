# Chooses a model for each request to an LLM gateway, and the models to fall back on.
format: 2
name: gateway

state:
  type: object
  properties:
    tenant: {type: string, minLength: 1}
    user: {type: string, description: Who a rollout is split by. Without it the whole tenant moves together.}
    input_tokens: {type: integer, minimum: 0, maximum: 100000000}
    max_tokens: {type: integer, minimum: 1, maximum: 100000000, default: 1000, description: The longest answer to allow.}
    images: {type: boolean, default: false}
    tools: {type: boolean, default: false}
  required: [tenant, input_tokens]
  additionalProperties: false

outcome:
  type: object
  properties:
    failed: {type: boolean, description: The provider was at fault. A bad request is not a failure.}
    cost: {type: number, minimum: 0, description: Dollars.}
    latency: {type: number, minimum: 0, description: Seconds.}
  required: [failed]
  additionalProperties: false

options: gateway.models.csv
# The choice and two fallbacks.
top: 3

params: ../rules/gateway/params.yaml
params_schema: ../schemas/gateway.params.schema.yaml
rules: [../rules/gateway/]
tests: [../rules/gateway/tests.yaml]

# A score is in points of quality. A dollar costs 5 points, and staying with the session's model earns 10.
weights: {cost: 5, sticky: 10}
history: {session: 10}
