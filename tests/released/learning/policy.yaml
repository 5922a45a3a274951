format: 2
name: router
state:
  type: object
  properties: {task: {enum: [chat, code]}, size: {type: integer}}
  required: [task, size]
outcome: {type: object, properties: {correct: {type: boolean}}, required: [correct]}
options: {small: {price: 0.0}, large: {price: 0.2}}
rules: [rules.rhai]

learn:
  from: [state.task, state.size]
