# What both versions share.

# A level must be allowed under both of these. `--profile` sets `deployment`; a settings file names
# `profile`, so neither can loosen the other.
profile: research
deployment: research

# The level to use when no rule matches (version 1), or when no level is a clear choice (version 2).
default_level: L1

level_selection:
  allowed_levels:
    research: [L1, L2, L3]
    production: [L1, L2]
    cheap: [L1]

safety:
  l2_blacklist_profiles: [cheap]
  l3_blacklist_profiles: [production, cheap]

# With less than this left, only L1 is affordable.
limits:
  min_cost_budget: 0.01
  min_latency_budget_ms: 100.0
  confidence: 0.95

reward:
  weights: {quality: 1.0, cost: 0.3, stability: 0.2}
  quality_weights: {mrr: 0.35, hit_rate: 0.30, precision: 0.15, orr: 0.20}
  stability_weights: {memory_drift: 0.3, structural_drift: 0.3, level_churn: 0.4}
  penalties: {zero_mrr: 2.0, error: 3.0, budget_violation: 5.0, quality_collapse: 1.5, timeout: 2.5}
  level_costs: {L1: 1.0, L2: 2.5, L3: 4.0}
  cost_scale: 0.1
  # By the share of the latency budget that was used.
  lateness: {free_up_to: 0.8, overrun: 1.0, overrun_slope: 2.0}
  churn_window: 10
  collapse_under: 0.5 # of the baseline MRR
