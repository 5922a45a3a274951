format: 2
name: arithmetic
description: Chooses a size of machine for a workload, from a queueing model.
state:
  type: object
  properties:
    requests_per_second: {type: number}
    work_ms: {type: number}
    work_spread: {type: number}
    queue_depth: {type: integer}
    payload_kb: {type: integer}
    base_memory_mb: {type: integer}
    deadline_ms: {type: integer}
    hourly_budget: {type: number}
    hour: {type: integer}
    retries: {type: integer}
  required: [requests_per_second, work_ms, work_spread, queue_depth, payload_kb, base_memory_mb, deadline_ms,
             hourly_budget, hour, retries]
options: options.json
weights: {thrift: 0.6, headroom: 0.2}
rules: [rules.rhai]
