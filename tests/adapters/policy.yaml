format: 2
name: test
state: {properties: {count: {type: integer}, note: {type: string}}}
outcome: {properties: {n: {type: number}}, required: [n]}
options: [a, b, c, d]
rules: [rules.rhai]
explore: {epsilon: 1.0}
rollback: {to: baseline.yaml}
journal: {mask: [/note], on_failure: fail}
