"""config/math-level.yaml in plain Python, with its shipped params, its default profile and no history."""

from typing import Any

State = dict[str, Any]
# The choice, the confidence, the outputs, each level's score, and whether L3 is vetoed.
Decision = tuple[str, float, dict[str, Any], dict[str, float], bool]

AFFINITY = {
    "memory_store": (0.9, 0.3, 0.1),
    "memory_retrieve": (0.7, 0.5, 0.3),
    "reflection_light": (0.8, 0.4, 0.2),
    "memory_consolidate": (0.3, 0.8, 0.7),
    "reflection_deep": (0.2, 0.7, 0.9),
    "graph_update": (0.4, 0.8, 0.5),
    "context_select": (0.5, 0.9, 0.6),
}
LEVELS: dict[str | None, str] = {
    "L1": "L1",
    "L2": "L2",
    "L3": "L3",
    "deterministic_heuristic": "L1",
    "information_theoretic": "L2",
    "adaptive_hybrid": "L3",
}
RECORD = {True: 0.9, False: 0.6, None: 0.7}
STRATEGY_PARAMS: dict[str, dict[str, float]] = {
    "relevance_scoring": {
        "recency_decay_days": 7,
        "semantic_weight": 0.6,
        "recency_weight": 0.3,
        "importance_weight": 0.1,
    },
    "importance_scoring": {},
    "entropy_minimization": {"target_entropy": 0.5, "max_iterations": 100, "convergence_threshold": 0.001},
    "information_bottleneck": {"beta": 1.0, "max_iterations": 50, "context_budget": 4096},
    "mutual_information": {},
    "hybrid_default": {"l1_weight": 0.5, "l2_weight": 0.5, "exploration_rate": 0.1},
}


def is_limited(s: State) -> bool:
    money, time = s.get("cost_budget"), s.get("latency_budget_ms")
    since_violation = s.get("ops_since_budget_violation")
    return (
        (money is not None and money < 0.01)
        or (time is not None and time < 100)
        or (s.get("consecutive_errors") or 0) >= 3
        or (since_violation is not None and since_violation < 10)
    )


def strategy(level: str, task: str, entropy: float) -> str:
    if level == "L1":
        return "importance_scoring" if task in ("memory_store", "memory_consolidate") else "relevance_scoring"
    if level == "L3":
        return "hybrid_default"
    if entropy > 0.7:
        return "entropy_minimization"
    return "information_bottleneck" if task == "context_select" else "mutual_information"


def decide(s: State) -> Decision:
    task, count = s["task_type"], s["memory_count"]
    length, entropy = s.get("session_length") or 0, s.get("memory_entropy") or 0.0
    previous, succeeded = LEVELS.get(s.get("previous_level")), s.get("previous_level_success")
    in_a_row, trend = s.get("consecutive_same_level") or 0, s.get("quality_trend") or 0.0
    if (mrr := s.get("recent_mrr")) is None:
        mrr = 0.5
    if (is_first_turn := s.get("is_first_turn")) is None:
        is_first_turn = length == 0

    memory, session, disorder = min(count / 1000, 1.0), min(length / 50, 1.0), min(entropy / 4, 1.0)
    a1, a2, a3 = AFFINITY[task]
    score = {
        "L1": 0.3 + 0.2 * (1.0 - memory) + 0.2 * (1.0 - disorder) + 0.3 * a1,
        "L2": 0.2 * memory + 0.25 * disorder + 0.25 * a2 + 0.15 * (1.0 - mrr) + 0.05 * session,
        "L3": -0.2 + 0.2 * memory + 0.15 * disorder + 0.25 * a3 + 0.2 * (mrr < 0.3) + 0.15 * (length > 20),
    }
    if previous and succeeded:
        score[previous] += 0.1
    if count < 30:
        score["L2"] *= 0.5
        score["L3"] *= 0.3
    if count < 200:
        score["L3"] *= 0.5
    if is_first_turn:
        score["L1"] += 0.3
    if mrr < 0.2 and count > 50:
        score["L1"] -= 0.3
        score["L2"] += 0.2
        score["L3"] += 0.1
    if entropy > 1.0 and count > 30:
        score["L2"] += 0.25
    if task == "reflection_deep":
        score["L1"] -= 0.2
        score["L2"] += 0.15
        score["L3"] += 0.2
    if previous and succeeded and mrr > 0.7 and in_a_row >= 3:
        score[previous] += 0.2
    if task == "memory_consolidate":
        score["L2"] += 0.2
    if is_recovering := (s.get("error_rate_recent") or 0.0) > 0.1:
        score["L2"] *= 0.3
    if in_a_row >= 5:
        score[previous or "L1"] += 0.1

    if is_limited(s):
        choice, confidence = "L1", 0.95
    else:
        eligible = ("L1", "L2") if is_recovering else ("L1", "L2", "L3")
        ranked = sorted(eligible, key=score.__getitem__, reverse=True)
        choice = ranked[0]
        margin = score[choice] - score[ranked[1]]
        confidence = 0.5 * min(margin / 0.5, 1.0) + 0.3 * min(count / 100, 1.0) + 0.2 * RECORD[succeeded]
        confidence = min(max(confidence, 0.3), 0.99)
        if choice != "L1" and confidence < 0.6:
            choice, confidence = "L1", 0.7

    name = strategy(choice, task, entropy)
    outputs = {
        "strategy": name,
        "strategy_params": STRATEGY_PARAMS[name],
        "quality_declining": trend < -0.1,
        "quality_improving": trend > 0.1,
        "level_stable": in_a_row >= 5,
        "needs_reflection": (s.get("time_since_reflection") or 0) > 100,
    }
    return choice, confidence, outputs, score, is_recovering
