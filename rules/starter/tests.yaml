- name: a short prompt goes to the small model
  state: {prompt_chars: 120}
  expect: {choice: small, outputs: {max_tokens: 1024}}

- name: a long prompt goes to the large model
  state: {prompt_chars: 3100}
  expect: {choice: large, fired: [long_prompts], confidence: 0.72}

- name: unless the caller can't afford it
  state: {prompt_chars: 3100, budget: 1.0}
  expect:
    ranking:
      - {id: small}
      - {id: large, vetoed_by: affordable}

- name: at night, shorter prompts count as long
  profile: night
  state: {prompt_chars: 800}
  expect: {choice: large}
