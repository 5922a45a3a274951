- name: a short ticket goes to the bot
  state: {text: Hello, plan: free, channel: {kind: mail, subject: Hi}}
  expect: {choice: bot}

- name: a long ticket goes to a person
  params: {long_text: 3}
  state: {text: Hello, plan: paid, channel: {kind: mail, subject: Hi}}
  counters: {tickets: 2}
  expect: {choice: agent, fired: [long_tickets], features: {long: true}}
