$schema: https://json-schema.org/draft/2020-12/schema
title: What came of an operation
type: object
required: [mrr]
additionalProperties: false
properties:
  mrr: {type: number, minimum: 0, maximum: 1}
  hit_rate_5: &share {type: number, minimum: 0, maximum: 1, default: 0}
  precision_5: *share
  orr: *share
  baseline_mrr: *share
  latency_ms: &amount {type: number, minimum: 0, default: 0}
  memory_drift: *amount
  structural_drift: *amount
  expected_results: {type: boolean, default: true}
  error_occurred: &flag {type: boolean, default: false}
  budget_exceeded: *flag
  timed_out: *flag
  success:
    type: [boolean, "null"]
    description: If missing, none of the three flags above, and no zero MRR where results were expected.
