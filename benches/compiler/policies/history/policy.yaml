format: 2
name: history
description: Chooses a model from how the session has gone, within a rate limit and daily budgets.
state:
  type: object
  properties:
    tenant: {type: string}
    tokens: {type: integer}
    difficulty: {type: number}
  required: [tenant, tokens, difficulty]
outcome:
  type: object
  properties:
    ok: {type: boolean}
    latency_ms: {type: number}
  required: [ok, latency_ms]
options: options.json
history: {session: 20}
rules: [rules.rhai]
