"""Checks that the engines make the same decisions, times them in turns, and prints Markdown tables."""

import argparse
import json
import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from make_data import SWEEP_SIZES

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "peers"))

from harness import Worker, medians_in_turns, passes_for, use_one_core  # noqa: E402

POLICIES = ["level", "arithmetic", "text", "loops", "maps", "history", "gateway", "catalogue"]
OTHERS = ["math-level", "level-json"]
SWEEP = {f"sweep-{size}": size for size in SWEEP_SIZES}
CASES = [*POLICIES, *OTHERS, *SWEEP]
SWEEP_RULES = 20
# These policies have `top`, so Outweigh doesn't list every option.
PARTLY_RANKED = {"catalogue", *SWEEP}
TOLERANCE = 1e-9

Times = dict[tuple[str, str], float]


@dataclass
class Engine:
    command: list[str]
    cases: list[str]
    warm_up_samples: int = 2


ENGINES = {
    "native": Engine(["bin/worker-outweigh", "native"], CASES),
    "bytecode": Engine(["bin/worker-outweigh", "bytecode"], CASES),
    "rust": Engine(["bin/worker-rust"], [case for case in CASES if case != "math-level"]),
    "luajit": Engine(["luajit", "lua/worker.lua"], POLICIES, warm_up_samples=30),
    "node": Engine(["node", "js/worker.js"], POLICIES, warm_up_samples=30),
    "cpython": Engine([sys.executable, "py/cpython_worker.py"], ["math-level"]),
}


def agree(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(agree(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(agree, one, other))
    if isinstance(one, int | float) and isinstance(other, int | float):
        return abs(one - other) <= TOLERANCE
    return bool(one == other)


def answers_of(worker: Worker, case: str) -> list[Any]:
    answers: list[Any] = json.loads(worker.reports[case])
    if case in PARTLY_RANKED:
        for answer in answers:
            del answer["total"], answer["vetoed"]
    return answers


def check(case: str, answers: dict[str, list[Any]]) -> None:
    """Exits unless every engine's answers are those of the first."""
    (first, expected), *others = answers.items()
    for label, given in others:
        wrong = [index for index, pair in enumerate(zip(expected, given, strict=True)) if not agree(*pair)]
        if wrong:
            sys.exit(
                f"{case}: {label} disagrees with {first} on {len(wrong)} states. On line {wrong[0] + 1}:\n"
                f"  {first}: {expected[wrong[0]]}\n  {label}: {given[wrong[0]]}"
            )


def warm_up(worker: Worker, case: str, states: int, samples: int) -> int:
    """Returns how many passes fill a sample once the worker is warm."""
    passes = 1
    for _ in range(samples):
        passes = passes_for(worker.sample(case, passes), states)
    return passes


def measure(engines: dict[str, Engine], cases: list[str], rounds: int) -> Times:
    jobs = {}
    for case in cases:
        # Each case has a process of its own, so that no policy affects how a JIT compiles another.
        workers = {label: Worker([*it.command, case]) for label, it in engines.items() if case in it.cases}
        answers = {label: answers_of(worker, case) for label, worker in workers.items()}
        if answers:
            check(case, answers)
        for label, worker in workers.items():
            passes = warm_up(worker, case, len(answers[label]), engines[label].warm_up_samples)
            jobs[case, label] = worker, case, passes
    times = medians_in_turns(jobs, rounds)
    for worker, _, _ in jobs.values():
        worker.process.communicate()
    return times


def print_table(
    title: str, cases: list[str], labels: list[str], times: Times, with_mean: bool = False
) -> None:
    """Each cell has a time, and its ratio to the time of the first engine."""
    base = labels[0]
    cases = [case for case in cases if (case, base) in times]
    labels = [label for label in labels if any((case, label) in times for case in cases)]
    if not cases:
        return

    def cell(over: list[str], label: str) -> str:
        if any((case, label) not in times for case in over):
            return ""
        time, base_time = (geometric_mean(times[case, it] for case in over) for it in (label, base))
        figure = f"{time:,.{0 if time >= 100 else 1 if time >= 10 else 2}f}"
        return figure if label == base else f"{figure} ({time / base_time:.2f}×)"

    rows = {case: [case] for case in cases} | ({"geometric mean": cases} if with_mean else {})
    print(f"| {title} | {' | '.join(labels)} |\n|---|{'--:|' * len(labels)}")
    for name, over in rows.items():
        print(f"| {name} | {' | '.join(cell(over, label) for label in labels)} |")
    print()


def parse_arguments() -> tuple[dict[str, Engine], list[str], int]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument(
        "--only", metavar="CASE,...", help=f"of {', '.join(CASES)}, or sweep for all its sizes"
    )
    parser.add_argument("--engines", metavar="LABEL,...", help="the others are compared with the first")
    parser.add_argument(
        "--worker",
        metavar="LABEL=COMMAND",
        action="append",
        default=[],
        help="adds a build of Outweigh's worker, or replaces an engine's command",
    )
    arguments = parser.parse_args()
    engines = dict(ENGINES)
    for worker in arguments.worker:
        label, _, command = worker.partition("=")
        engines.setdefault(label, Engine([], CASES)).command = shlex.split(command)
    labels = arguments.engines.split(",") if arguments.engines else list(engines)
    names = arguments.only.split(",") if arguments.only else CASES
    cases = [case for name in names for case in (SWEEP if name == "sweep" else [name])]
    if unknown := (set(labels) - set(engines)) | (set(cases) - set(CASES)):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    return {label: engines[label] for label in labels}, cases, arguments.rounds


def main() -> None:
    engines, cases, rounds = parse_arguments()
    os.chdir(HERE)
    use_one_core()
    times, labels = measure(engines, cases, rounds), list(engines)
    print_table("ns per decision", POLICIES, labels, times, with_mean=True)
    print_table("ns per decision", OTHERS, labels, times)
    per_rule = {
        (case, label): time / (SWEEP_RULES * SWEEP[case])
        for (case, label), time in times.items()
        if case in SWEEP
    }
    print_table("ns per rule and option", list(SWEEP), labels, per_rule, with_mean=True)


main()
