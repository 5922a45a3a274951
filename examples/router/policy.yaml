format: 2
name: router
state:
  properties: {customer: {type: string}, tokens: {type: integer, minimum: 0}}
  required: [customer, tokens]
outcome:
  properties: {cents: {type: number}, failed: {type: boolean, default: false}}
options: # A price is in cents for 1,000 tokens.
  small: {price: 0.1, quality: 0.6, context: 16000}
  medium: {price: 0.5, quality: 0.8, context: 128000}
  large: {price: 3.0, quality: 0.9, context: 200000}
params: {monthly_cents: 5000}
rules: [rules.rhai]
