"""Checks `evaluate` and `tune` on simulated traffic, over prompts for which both models' results are known.

    cargo build --release && python3 benches/routing.py prompts.csv

The file has the columns subject, prompt_chars, digit_share, cheap_correct and strong_correct.
"""

import csv
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
ROUTER = ROOT / "config/model-router.yaml"
MODELS = ("cheap", "strong")
LOGS, LOG_SIZE = 200, 2000
SPLITS, FITTED = 20, 6000


class Prompt(NamedTuple):
    state: dict[str, Any]
    rewards: dict[str, float]


def read(path: Path) -> list[Prompt]:
    return [
        Prompt(
            {
                "subject": row["subject"],
                "prompt_chars": int(row["prompt_chars"]),
                "digit_share": float(row["digit_share"]),
            },
            {
                "cheap": float(row["cheap_correct"] == "True"),
                "strong": (row["strong_correct"] == "True") - 0.15,
            },
        )
        for row in csv.DictReader(path.read_text().splitlines())
    ]


def outweigh(records: list[Any], command: str, *flags: object) -> list[Any]:
    call = [str(part) for part in (ROOT / "target/release/outweigh", command, ROUTER, *flags)]
    lines = "".join(json.dumps(record) + "\n" for record in records)
    printed = subprocess.run(call, input=lines, text=True, capture_output=True, check=True).stdout
    return [json.loads(line) for line in printed.splitlines()]


def logged(prompts: list[Prompt], *flags: object) -> list[dict[str, Any]]:
    decisions = outweigh([prompt.state for prompt in prompts], "decide", *flags)
    return [
        {
            "state": prompt.state,
            "choice": it["choice"],
            "probability": it["probability"],
            "reward": prompt.rewards[it["choice"]],
        }
        for prompt, it in zip(prompts, decisions, strict=True)
    ]


def truth(prompts: list[Prompt], *flags: object) -> float:
    return fmean(line["reward"] for line in logged(prompts, *flags))


def coverage(prompts: list[Prompt]) -> None:
    target = ("--set", "params.length=0.1", "--set", "params.subjects.gsm8k=0.3")
    true, covered = truth(prompts, *target), dict.fromkeys(("ips", "snips", "dr"), 0)
    for seed in range(LOGS):
        traffic = random.Random(seed).choices(prompts, k=LOG_SIZE)
        log = logged(traffic, "--set", "explore.epsilon=0.4", "--seed", seed)
        [result] = outweigh(log, "evaluate", "--json", *target)
        for name in covered:
            covered[name] += result[name]["low"] <= true <= result[name]["high"]
    print(f"of {LOGS} logs, the intervals cover the truth in", covered, flush=True)


def table_reward(log: list[dict[str, Any]], unseen: list[Prompt]) -> float:
    """For each subject, the model with the higher mean reward in the log."""
    seen = defaultdict(list)
    for line in log:
        seen[line["state"]["subject"], line["choice"]].append(line["reward"])
    return fmean(
        prompt.rewards[max(MODELS, key=lambda model: fmean(seen[prompt.state["subject"], model] or [0]))]
        for prompt in unseen
    )


def tuning(prompts: list[Prompt], tuned: Path) -> None:
    gains, table_gains = [], []
    for seed in range(SPLITS):
        shuffled = random.Random(seed).sample(prompts, len(prompts))
        log, unseen = logged(shuffled[:FITTED], "--profile", "explore", "--seed", seed), shuffled[FITTED:]
        start = time.perf_counter()
        outweigh(log, "tune", "--json", "--out", tuned)
        seconds = time.perf_counter() - start
        single = max(fmean(prompt.rewards[model] for prompt in unseen) for model in MODELS)
        gains.append(truth(unseen, "--params", tuned) - single)
        table_gains.append(table_reward(log, unseen) - single)
        print(
            f"split {seed}: tuned {gains[-1]:+.4f}, table {table_gains[-1]:+.4f}, in {seconds:.1f} s",
            flush=True,
        )
    print(f"over the better single model: tuned {fmean(gains):+.4f}, table {fmean(table_gains):+.4f}")


if __name__ == "__main__":
    everything = read(Path(sys.argv[1]))
    with tempfile.TemporaryDirectory() as folder:
        tuning(everything, Path(folder) / "tuned.json")
    coverage(everything)
