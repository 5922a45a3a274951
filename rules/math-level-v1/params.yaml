v1:
  l3:
    tasks: [reflection_deep, memory_consolidate]
    memories_over: 500
    session_over: 10
  l2:
    tasks: [reflection_deep, memory_consolidate, graph_update, context_select]
    entropy_over: 0.7
    memories_over: 20
  confidence:
    base: 0.7
    memories_over: 100
    evidence_bonus: 0.1
    success_bonus: 0.1
  minimize_entropy_over: 0.6
