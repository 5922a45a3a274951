format: 2
name: test
state: {properties: {count: {type: integer}, note: {type: string}}}
options: [b]
