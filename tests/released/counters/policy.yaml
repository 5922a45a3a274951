format: 2
name: budget
state: {properties: {tenant: {type: string}, user: {type: integer}}, required: [tenant, user]}
outcome: {properties: {cost: {type: number}, failed: {type: boolean}, rating: {type: integer}}}
options: {large: {price: 0.1}, small: {price: 0.02}}
rules: [rules.rhai]
journal: {mask: [/user]}
