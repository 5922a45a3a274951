"use strict";

function affinity(task) {
  switch (task) {
    case "memory_store": return AFFINITY[0];
    case "memory_retrieve": return AFFINITY[1];
    case "reflection_light": return AFFINITY[2];
    case "memory_consolidate": return AFFINITY[3];
    case "reflection_deep": return AFFINITY[4];
    case "graph_update": return AFFINITY[5];
    default: return AFFINITY[6];
  }
}

const AFFINITY = [
  [0.9, 0.3, 0.1],
  [0.7, 0.5, 0.3],
  [0.8, 0.4, 0.2],
  [0.3, 0.8, 0.7],
  [0.2, 0.7, 0.9],
  [0.4, 0.8, 0.5],
  [0.5, 0.9, 0.6],
];

function decide(s, decision) {
  const count = s.memory_count, task = s.task_type, mrr = s.recent_mrr;
  const mem = Math.min(count / 1000, 1), ses = Math.min(s.session_length / 50, 1), ent = s.memory_entropy / 4;
  const a = affinity(task), ok = s.previous_level_success === true;
  const previous = s.previous_level === "L1" ? 0 : s.previous_level === "L2" ? 1 : 2;
  const l = decision.scores;
  l[0] = 0.3 + 0.2 * (1 - mem) + 0.2 * (1 - ent) + 0.3 * a[0];
  l[1] = 0.25 * ent + 0.2 * mem + 0.25 * a[1] + 0.15 * (1 - mrr) + 0.05 * ses;
  l[2] = -0.2 + 0.2 * mem + 0.15 * ent + 0.25 * a[2] + (mrr < 0.3 ? 0.2 : 0) + (s.session_length > 20 ? 0.15 : 0);

  if (ok) l[previous] += 0.1;
  if (count < 30) { l[1] *= 0.5; l[2] *= 0.3; }
  if (count < 200) l[2] *= 0.5;
  if (s.is_first_turn) l[0] += 0.3;
  if (mrr < 0.2 && count > 50) { l[0] -= 0.3; l[1] += 0.2; l[2] += 0.1; }
  if (s.memory_entropy > 1 && count > 30) l[1] += 0.25;
  if (task === "reflection_deep") { l[0] -= 0.2; l[1] += 0.15; l[2] += 0.2; }
  if (ok && mrr > 0.7 && s.consecutive_same_level >= 3) l[previous] += 0.2;
  if (task === "memory_consolidate") l[1] += 0.2;

  let vetoed = s.profile !== "research";
  if (s.error_rate_recent > 0.1) { l[1] *= 0.3; vetoed = true; }
  if (s.recent_budget_violation) { l[1] *= 0.5; vetoed = true; }
  if (s.consecutive_same_level >= 5) l[previous] += 0.1;
  decision.vetoed[2] = vetoed ? 1 : 0;

  const l1 = l[0], l2 = l[1], l3 = vetoed ? -Infinity : l[2];
  const best = s.profile === "cheap" || (l1 >= l2 && l1 >= l3) ? 0 : l2 >= l3 ? 1 : 2;
  const high = Math.max(l1, l2), low = Math.min(l1, l2);
  const margin = Math.max(high, l3) - Math.max(low, Math.min(high, l3));
  const record = ok ? 0.9 : s.previous_level_success === false ? 0.6 : 0.7;
  const sum = 0.5 * Math.min(margin / 0.5, 1) + 0.3 * Math.min(count / 100, 1) + 0.2 * record;
  const confidence = Math.min(Math.max(sum, 0.3), 0.99);
  const unsure = confidence < 0.6 && best !== 0;
  decision.choice = unsure ? 0 : best;
  decision.confidence = unsure ? 0.7 : confidence;
}

module.exports = { ids: ["L1", "L2", "L3"], decide };
