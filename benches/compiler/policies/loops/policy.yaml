format: 2
name: loops
description: Screens a card payment against the card's earlier ones.
state:
  type: object
  properties:
    amount: {type: number}
    country: {$ref: "#/$defs/country"}
    payments:
      type: array
      description: Oldest first.
      items:
        type: object
        properties:
          amount: {type: number}
          minutes_ago: {type: integer}
          country: {$ref: "#/$defs/country"}
          declined: {type: boolean}
        required: [amount, minutes_ago, country, declined]
    device_risks: {type: array, items: {type: number}}
  required: [amount, country, payments, device_risks]
  $defs:
    country: {enum: [US, GB, DE, FR, BR, JP]}
options: [approve, challenge, review, decline]
rules: [rules.rhai]
