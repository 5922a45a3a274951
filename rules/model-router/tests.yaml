- name: untuned, it takes the cheap model
  state: {subject: gsm8k, prompt_chars: 240, digit_share: 0.03}
  expect: {choice: cheap, probability: 1.0}

- name: a subject's param sends it to the strong one
  params: {subjects: {gsm8k: 0.1}}
  state: {subject: gsm8k, prompt_chars: 240, digit_share: 0.03}
  expect: {choice: strong}

- name: an unknown subject counts as other
  params: {subjects: {other: 0.1}}
  state: {subject: beekeeping, prompt_chars: 240, digit_share: 0.0}
  expect: {choice: strong}

- name: length and digits add up
  params: {length: 0.1, digits: -0.1}
  state: {subject: anatomy, prompt_chars: 1200, digit_share: 0.05}
  expect: {scores: {strong: 0.15, cheap: 0.0}}

- name: exploring, either is as likely
  profile: explore
  state: {subject: anatomy, prompt_chars: 100, digit_share: 0.0}
  expect: {probability: 0.5}
