format: 2
name: brevity

state:
  type: object
  properties: {request: {type: string}}
  required: [request]

options:
  brief: {suits_long: false}
  thorough: {suits_long: true}

plugins:
  - library: brevity
    settings: {long_request: 40}

tests: [tests.yaml]
