# Holds the settings of `outweigh context select`, so that `tune --reward` can fit beta to ratings. See docs/context.md.
format: 1
name: context

state: {type: object}

# A line that `context select` printed, with a user's `rating` if there is one.
outcome:
  type: object
  properties:
    benefit: {type: number}
    size: {type: number, minimum: 0}
    rating: {type: [number, boolean, "null"]}
  required: [benefit, size]

options: [select]

params:
  beta: 1.0

rules: [../rules/context/]
tests: [../rules/context/tests.yaml]
