// The policy of benches/peers for json-rules-engine.
//
// That engine has conditions but no arithmetic. So it decides which rules fire, and plain JavaScript does the rest.

import { Engine } from "json-rules-engine";

const AFFINITY = {
  memory_store: [0.9, 0.3, 0.1],
  memory_retrieve: [0.7, 0.5, 0.3],
  reflection_light: [0.8, 0.4, 0.2],
  memory_consolidate: [0.3, 0.8, 0.7],
  reflection_deep: [0.2, 0.7, 0.9],
  graph_update: [0.4, 0.8, 0.5],
  context_select: [0.5, 0.9, 0.6],
};

const is = (fact, operator, value) => ({ fact, operator, value });
const succeeded = is("previous_level_success", "equal", true);

/** Each rule's conditions and its effects, in the order in which the effects apply. */
const RULES = [
  [[succeeded], { add: { previous: 0.1 } }],
  [[is("memory_count", "lessThan", 30)], { scale: { L2: 0.5, L3: 0.3 } }],
  [[is("memory_count", "lessThan", 200)], { scale: { L3: 0.5 } }],
  [[is("is_first_turn", "equal", true)], { add: { L1: 0.3 } }],
  [
    [is("recent_mrr", "lessThan", 0.2), is("memory_count", "greaterThan", 50)],
    { add: { L1: -0.3, L2: 0.2, L3: 0.1 } },
  ],
  [[is("memory_entropy", "greaterThan", 1), is("memory_count", "greaterThan", 30)], { add: { L2: 0.25 } }],
  [[is("task_type", "equal", "reflection_deep")], { add: { L1: -0.2, L2: 0.15, L3: 0.2 } }],
  [
    [
      succeeded,
      is("recent_mrr", "greaterThan", 0.7),
      is("consecutive_same_level", "greaterThanInclusive", 3),
    ],
    { add: { previous: 0.2 } },
  ],
  [[is("task_type", "equal", "memory_consolidate")], { add: { L2: 0.2 } }],
  [[is("profile", "notEqual", "research")], { veto: "L3" }],
  [[is("profile", "equal", "cheap")], { force: "L1" }],
  [[is("error_rate_recent", "greaterThan", 0.1)], { scale: { L2: 0.3 }, veto: "L3" }],
  [[is("recent_budget_violation", "equal", true)], { scale: { L2: 0.5 }, veto: "L3" }],
  [[is("consecutive_same_level", "greaterThanInclusive", 5)], { add: { previous: 0.1 } }],
];

const engine = new Engine(
  RULES.map(([all], position) => ({ conditions: { all }, event: { type: `${position}` } })),
);

function baseScores(state) {
  const [memory, entropy] = [Math.min(state.memory_count / 1000, 1), state.memory_entropy / 4];
  const [session, [a1, a2, a3]] = [Math.min(state.session_length / 50, 1), AFFINITY[state.task_type]];
  const struggling = (state.recent_mrr < 0.3 ? 0.2 : 0) + (state.session_length > 20 ? 0.15 : 0);
  return {
    L1: 0.3 + 0.2 * (1 - memory) + 0.2 * (1 - entropy) + 0.3 * a1,
    L2: 0.25 * entropy + 0.2 * memory + 0.25 * a2 + 0.15 * (1 - state.recent_mrr) + 0.05 * session,
    L3: -0.2 + 0.2 * memory + 0.15 * entropy + 0.25 * a3 + struggling,
  };
}

export async function decide(state) {
  const { events } = await engine.run(state);
  const scores = baseScores(state);
  let forced;
  for (const position of events.map((event) => Number(event.type)).sort((a, b) => a - b)) {
    const { add, scale, veto, force } = RULES[position][1];
    for (const level in add) scores[level === "previous" ? state.previous_level : level] += add[level];
    for (const level in scale) scores[level] *= scale[level];
    if (veto) scores[veto] = -Infinity;
    forced ??= force;
  }
  const [first, second] = Object.keys(scores).sort((a, b) => scores[b] - scores[a]);
  const record = { true: 0.9, false: 0.6, null: 0.7 }[state.previous_level_success];
  const margin = Math.min((scores[first] - scores[second]) / 0.5, 1);
  const sum = 0.5 * margin + 0.3 * Math.min(state.memory_count / 100, 1) + 0.2 * record;
  const [choice, confidence] = [forced ?? first, Math.min(Math.max(sum, 0.3), 0.99)];
  return confidence < 0.6 && choice !== "L1" ? { choice: "L1", confidence: 0.7 } : { choice, confidence };
}
