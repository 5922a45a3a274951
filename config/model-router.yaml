# Sends a prompt to a cheap model or a strong one. It ships untuned: docs/tuning.md tunes it.
format: 1
name: model-router

state:
  type: object
  properties:
    subject: {type: string}
    prompt_chars: {type: integer, minimum: 0}
    digit_share: {type: number, minimum: 0, maximum: 1}
  required: [subject, prompt_chars, digit_share]

outcome:
  type: object
  properties: {correct: {type: boolean}}
  required: [correct]

# A cost is in correct answers: the strong model must be right 15 points more often to be worth it.
options:
  cheap: {cost: 0.0}
  strong: {cost: 0.15}

params: ../rules/model-router/params.yaml
rules: [../rules/model-router/]
tests: [../rules/model-router/tests.yaml]

tune:
  subjects: {min: -0.5, max: 0.5}
  length: {min: -0.2, max: 0.2}
  digits: {min: -0.2, max: 0.2}

profiles:
  explore:
    description: Either model, at random. This gives the best log to tune on.
    explore: {epsilon: 1.0}
  adapt:
    description: Learns from every outcome which prompts are worth the strong model.
    learn: {from: [state.subject, state.prompt_chars, state.digit_share]}
  learn:
    description: Learns each subject apart, by Thompson sampling. `adapt` earns more.
    explore: {thompson: 0.5, epsilon: 0.05, by: /subject}
