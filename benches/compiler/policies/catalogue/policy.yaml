format: 2
name: catalogue
description: Recommends one of 1,000 products.
state:
  type: object
  properties:
    category: {enum: [audio, books, garden, kitchen, office, outdoor, tools, toys]}
    budget: {type: number}
    quantity: {type: integer}
    needed_in_days: {type: integer}
    favourite_brand: {type: string}
    is_member: {type: boolean}
    is_adult: {type: boolean}
  required: [category, budget, quantity, needed_in_days, favourite_brand, is_member, is_adult]
options: ../../data/catalogue/options.json
top: 5
weights: {value: 0.5}
rules: [rules.rhai]
