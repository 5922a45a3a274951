"""A reduced math-level policy in plain Python, and the reference for every peer.

The budget and latency limits are left out, so that every state takes the full path.
"""

from typing import Any

State = dict[str, Any]
Decision = tuple[str, float]

AFFINITY = {
    "memory_store": (0.9, 0.3, 0.1),
    "memory_retrieve": (0.7, 0.5, 0.3),
    "reflection_light": (0.8, 0.4, 0.2),
    "memory_consolidate": (0.3, 0.8, 0.7),
    "reflection_deep": (0.2, 0.7, 0.9),
    "graph_update": (0.4, 0.8, 0.5),
    "context_select": (0.5, 0.9, 0.6),
}
ALLOWED = {"research": ("L1", "L2", "L3"), "production": ("L1", "L2"), "cheap": ("L1",)}
HISTORY = {True: 0.9, False: 0.6, None: 0.7}


def decide(s: State) -> Decision:
    count, task, mrr = s["memory_count"], s["task_type"], s["recent_mrr"]
    previous, ok = s["previous_level"], s["previous_level_success"]
    mem = min(count / 1000, 1.0)
    ses = min(s["session_length"] / 50, 1.0)
    ent = s["memory_entropy"] / 4.0
    a1, a2, a3 = AFFINITY[task]
    score = {
        "L1": 0.3 + 0.2 * (1.0 - mem) + 0.2 * (1.0 - ent) + 0.3 * a1,
        "L2": 0.25 * ent + 0.2 * mem + 0.25 * a2 + 0.15 * (1.0 - mrr) + 0.05 * ses,
        "L3": -0.2
        + 0.2 * mem
        + 0.15 * ent
        + 0.25 * a3
        + 0.2 * (mrr < 0.3)
        + 0.15 * (s["session_length"] > 20),
    }
    if ok:
        score[previous] += 0.1
    if count < 30:
        score["L2"] *= 0.5
        score["L3"] *= 0.3
    if count < 200:
        score["L3"] *= 0.5

    if s["is_first_turn"]:
        score["L1"] += 0.3
    if mrr < 0.2 and count > 50:
        score["L1"] -= 0.3
        score["L2"] += 0.2
        score["L3"] += 0.1
    if s["memory_entropy"] > 1.0 and count > 30:
        score["L2"] += 0.25
    if task == "reflection_deep":
        score["L1"] -= 0.2
        score["L2"] += 0.15
        score["L3"] += 0.2
    if ok and mrr > 0.7 and s["consecutive_same_level"] >= 3:
        score[previous] += 0.2
    if task == "memory_consolidate":
        score["L2"] += 0.2

    if s["profile"] != "research":
        score["L3"] = -999.0
    if s["error_rate_recent"] > 0.1:
        score["L2"] *= 0.3
        score["L3"] = -999.0
    if s["recent_budget_violation"]:
        score["L2"] *= 0.5
        score["L3"] = -999.0
    if s["consecutive_same_level"] >= 5:
        score[previous] += 0.1

    best = max(ALLOWED[s["profile"]], key=score.__getitem__)
    _, second, top = sorted(score.values())
    confidence = 0.5 * min((top - second) / 0.5, 1.0) + 0.3 * min(count / 100, 1.0) + 0.2 * HISTORY[ok]
    confidence = min(max(confidence, 0.3), 0.99)
    if confidence < 0.6 and best != "L1":
        return "L1", 0.7
    return best, confidence
