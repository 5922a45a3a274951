format: 2
name: models
state: {properties: {words: {type: integer}}, required: [words]}
options: models.csv
top: 2
rules: [models.rhai]
learn: {from: [state.words]}
