type: object
properties:
  budget: {type: number}
  deadline: {type: number}
  least_quality: {type: number}
  risk: {type: number}
  size: {type: integer}
  tier: {type: integer}
  zone: {type: integer}
  urgent: {type: boolean}
required: [budget, deadline, least_quality, risk, size, tier, zone, urgent]
