# The models to serve, out of those in the catalogue. `rpm` is calls a minute, and `rollout` a percentage of users.
models:
  small: {quality: 1}
  medium: {quality: 2}
  large: {quality: 3, rpm: 500}
  large-next: {quality: 4, rpm: 100, rollout: 10}

# A budget is in dollars a month.
tenants:
  acme: {budget: 500, rpm: 600}
  trial: {budget: 0.05, rpm: 5}

# Each tenant that isn't listed gets these. With `rpm: 0`, such tenants are refused.
defaults: {budget: 1, rpm: 20}

breaker:
  # It opens at this many failures in 30 seconds, if they are also this share of the model's outcomes.
  failures: 3
  failure_rate: 0.1
  # It closes after this many probes succeed.
  probes: 2
