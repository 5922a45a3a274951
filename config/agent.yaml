# Steers `outweigh agent run`: which action comes next, and what it was worth. See docs/agent.md.
format: 1
name: agent
state: ../schemas/agent.state.schema.json

outcome:
  type: object
  properties:
    failed: {type: boolean, default: false}
    tokens: {type: integer, minimum: 0}
    latency_ms: {type: number, minimum: 0}
    usd: {type: number, minimum: 0, default: 0}
    found: {type: integer, minimum: 0, default: 0, description: Items that were added to the context.}
    relevance: {type: number, minimum: 0, maximum: 1, default: 0, description: Their mean.}
    stored: {type: integer, minimum: 0, default: 0, description: Memories that were added or changed.}
    scores: {type: array, items: {type: number, minimum: 0, maximum: 1}, default: []}
    written_chars: {type: [integer, "null"], description: The length of an answer.}
    saved_share: {type: number, minimum: 0, maximum: 1, default: 0, description: Of the context's tokens.}
    growth: {type: integer, default: 0, description: In the graph's nodes and edges.}
    feedback: {type: [number, "null"], minimum: 0, maximum: 1, description: "The grade that replaces the policy's own quality."}
    grades: {type: [object, "null"], description: "The grade from each source: `caller`, `judge` and `reference`."}
    rating: {type: [number, boolean, "null"], description: "A user's rating on any scale, for `tune --reward`."}
    graph_converged: {type: [boolean, "null"]}
    selection:
      type: [object, "null"]
      properties: {relevance: {type: number}, retention: {type: number}, relevance_per_token: {type: number}}
      required: [relevance, retention, relevance_per_token]
  required: [tokens, latency_ms]

params: ../rules/agent/params.yaml
params_schema:
  properties:
    preference: {enum: [quality, balanced, efficiency]}
    chores: {type: array, items: {type: string}}
    extras: {type: array, items: {type: string}}
    selection: {type: object, description: Constants of context selection that differ from its own.}
    routing: {type: object, description: "The router's `state`, and pointers to the `model` and `rates` in its decision."}
    rates:
      type: object
      additionalProperties:
        type: object
        properties: {input: {type: number, minimum: 0}, output: {type: number, minimum: 0}}
        required: [input, output]
    retrieve: {properties: {filters: {type: object}}}

rules: [../rules/agent/]
tests: [../rules/agent/tests.yaml]

targets:
  - {name: mean quality, figure: {mean: measures.quality}, over: 0.7}
  - {name: graded answers' quality, figure: {mean: measures.answer_quality}, over: 0.7}
  - {name: context relevance, figure: {mean: measures.relevance}, over: 0.7}
  - {name: context retention, figure: {mean: measures.retention}, under: 0.3}
  - {name: relevance a token, figure: {mean: measures.relevance_per_token}, over: 0.001}
  - {name: the graph converges, figure: {mean: measures.graph_converged}, over: 0.5}
  - {name: cumulative reward rises, figure: {mean: reward}, over: 0}
  - {name: quality per dollar rises, figure: {correlation: [sequence, measures.quality_per_dollar]}, over: 0}

profiles:
  script:
    description: Retrieve the k most similar episodic memories, and answer. It is here to be compared with.
    params: {scripted: true, retrieve: {threshold: 0.0, window_days: 1.0e9}}
  learn:
    description: Learns when it pays to gather more before answering. It needs answers that are graded.
    params:
      extras: [retrieve_episodic, retrieve_semantic, retrieve_ltm, retrieve_reflective, retrieve_hybrid, traverse_graph, expand_context]
      # A step that earned something by itself would be taken for that, so only the answer earns.
      quality: {retrieval: {relevance: 0.0, count: 0.0}, other: 0.0}
    learn:
      from: [features.may_gather, features.memories, state.context.tokens, state.progress.tried, option.estimate]
      discount: 0.95
    # A retrieval that is tried in vain costs little, and runs are too few to wait for the learner's own rare tries.
    explore: {epsilon: 0.1}
