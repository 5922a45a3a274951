"""Writes the 1,000 seeded states and their reference answers to data/."""

import json
import random
from collections import Counter
from pathlib import Path

from policy import AFFINITY, State, decide


def level_states() -> list[State]:
    r = random.Random(42)
    return [
        {
            "task_type": r.choice(list(AFFINITY)),
            "profile": r.choices(["research", "production", "cheap"], [7, 2, 1])[0],
            "memory_count": r.randrange(r.choice([60, 400, 2000])),
            "session_length": r.randrange(80),
            "memory_entropy": round(r.uniform(0, 4), 4),
            "recent_mrr": round(r.random(), 4),
            "is_first_turn": r.random() < 0.1,
            "previous_level": r.choice(["L1", "L2", "L3"]),
            "previous_level_success": r.choice([True, True, False, None]),
            "consecutive_same_level": r.randrange(9),
            "error_rate_recent": round(r.uniform(0, 0.12), 4),
            "recent_budget_violation": r.random() < 0.08,
            "cost_budget": round(r.uniform(0.01, 1), 4),
            "latency_budget_ms": r.randrange(100, 5000),
        }
        for _ in range(1000)
    ]


def main() -> None:
    states = level_states()
    answers = [decide(s) for s in states]
    data = Path(__file__).parent.parent / "data"
    data.mkdir(exist_ok=True)
    for name, rows in ("states", states), ("expected", answers):
        (data / f"{name}.jsonl").write_text(
            "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
        )
    print(Counter(level for level, _ in answers), "fallbacks:", answers.count(("L1", 0.7)))


if __name__ == "__main__":
    main()
