# What both versions share.

# A level must be allowed under both of these. `--profile` sets `deployment`; a settings file names
# `profile`, so neither can loosen the other.
profile: research
deployment: research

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
  quality_weights: {mrr: 0.35, hit_rate: 0.30, precision: 0.15, orr: 0.20}
  stability_weights: {memory_drift: 0.3, structural_drift: 0.3, level_churn: 0.4}
