"""CPython's worker, which speaks the protocol of src/lib.rs. Its one case is math-level."""

import json
import sys
import time
from pathlib import Path
from typing import Any

from math_level import State, decide


def answer(state: State) -> dict[str, Any]:
    choice, confidence, outputs, scores, is_l3_vetoed = decide(state)
    return {
        "choice": choice,
        "score": scores[choice],
        "confidence": confidence,
        "outputs": outputs,
        "total": sum(scores.values()),
        "vetoed": int(is_l3_vetoed),
    }


def main() -> None:
    states = [json.loads(line) for line in Path("data/math-level/states.jsonl").read_text().splitlines()]
    print("case math-level", json.dumps([answer(state) for state in states]))
    print("ready", flush=True)
    for line in sys.stdin:
        batch = states * int(line.split()[1])
        start = time.thread_time_ns()
        for state in batch:
            decide(state)
        print((time.thread_time_ns() - start) / len(batch), flush=True)


main()
