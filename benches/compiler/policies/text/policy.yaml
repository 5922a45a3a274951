format: 2
name: text
description: Sends a support ticket to a team.
state:
  type: object
  properties:
    subject: {type: string}
    body: {type: string}
    sender: {type: string}
    page: {type: string}
    tags: {type: string, description: Separated by commas.}
  required: [subject, body, sender, page, tags]
options: options.json
rules: [rules.rhai]
