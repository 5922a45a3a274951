# Allows an agent's tool call, asks a person about it, or denies it. It reads the call's text and runs nothing.
format: 2
name: guardrail

state:
  type: object
  required: [session, call]
  properties:
    session: {type: string, minLength: 1, maxLength: 200}
    # A call with an unlisted field is refused, because a field such as `cwd` changes what the call does.
    call:
      oneOf:
        - type: object
          required: [tool, command]
          properties: {tool: {const: shell}, command: {type: string}}
          additionalProperties: false
        - type: object
          required: [tool, path]
          properties: {tool: {enum: [read_file, write_file]}, path: {type: string}}
          additionalProperties: false
        - type: object
          required: [tool, method, url]
          properties: {tool: {const: http}, method: {type: string}, url: {type: string}}
          additionalProperties: false
        - type: object
          required: [tool, query]
          properties: {tool: {const: sql}, query: {type: string}}
          additionalProperties: false
        # The caller sends every other tool in this form.
        - type: object
          required: [tool, name]
          properties: {tool: {const: other}, name: {type: string}}

# The first option wins a tie, so a call that no rule decides is denied.
options: [deny, ask, allow]
on_error: deny

params: ../rules/guardrail/params.yaml
rules: [../rules/guardrail/]
tests: [../rules/guardrail/tests.yaml]

profiles:
  read-only:
    description: Every write to a file needs a person's approval.
    params: {limits: {writes_per_hour: 0}}
