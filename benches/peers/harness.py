"""Starts workers and times them in shuffled turns on one core."""

import os
import random
import subprocess
import sys
from statistics import median
from typing import TypeVar

SAMPLE_NS = 30e6

Key = TypeVar("Key")


class Worker:
    """A process that speaks the protocol of src/lib.rs."""

    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.process.stdin and self.process.stdout
        self.requests, self.answers = self.process.stdin, self.process.stdout
        self.reports: dict[str, str] = {}
        while (line := self.answers.readline()) != "ready\n":
            if not line:
                sys.exit(f"{' '.join(command)} stopped early")
            _, case, report = line.rstrip().split(maxsplit=2)
            self.reports[case] = report

    def sample(self, case: str, passes: int) -> float:
        print(case, passes, file=self.requests, flush=True)
        return float(self.answers.readline())


def use_one_core() -> None:
    """Workers that start later inherit the core."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def passes_for(decision_ns: float, states: int) -> int:
    """How many passes over the states fill one sample."""
    return max(1, round(SAMPLE_NS / states / decision_ns))


def medians_in_turns(jobs: dict[Key, tuple[Worker, str, int]], rounds: int) -> dict[Key, float]:
    """The median ns per decision of each job, which is a worker, a case and a number of passes."""
    times: dict[Key, list[float]] = {key: [] for key in jobs}
    for _ in range(rounds):
        for key in random.sample(list(jobs), len(jobs)):
            worker, case, passes = jobs[key]
            times[key].append(worker.sample(case, passes))
    return {key: median(samples) for key, samples in times.items()}
