"""What must hold of a store after a soak."""

import json
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

# The gateway's sliding windows, in seconds. Its other counter, `spent`, is by the month.
WINDOWS = {
    "tenant_calls": 60,
    "model_calls": 60,
    "failures": 30,
    "successes": 30,
    "pending": 30,
    "past_failures": 300,
}

# By the time at which a counter is read, its name and its key.
Sums = defaultdict[tuple[float, str, str], Decimal]


@dataclass
class Acknowledged:
    """What the servers have answered for, by the decision's id."""

    choices: dict[str, str | None] = field(default_factory=dict)
    attempts: dict[str, list[dict[str, Any]]] = field(default_factory=dict)


def month(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m}"


def counts_at(counter: str, decided: float, read: float) -> bool:
    """A sliding window keeps an amount until the hundredth of the window that it fell in has left."""
    if counter not in WINDOWS:
        return month(decided) == month(read)
    length, time, now = (round(seconds * 1e6) for seconds in (WINDOWS[counter], decided, read))
    start = time - time % (length // 100)
    return now - length - length // 100 < start <= now


def check(
    outweigh: str, policy: Path, store: str, acknowledged: Acknowledged, span: tuple[float, float]
) -> list[str]:
    """Gives a line for each problem."""

    def run(*arguments: str | Path) -> str:
        return subprocess.run(
            [outweigh, *arguments, "--store", store], stdout=subprocess.PIPE, text=True
        ).stdout

    # Sums outlast their window by an hour, so the last 50 minutes can still be read. So can the first month.
    readings = [span[1] - 300 * step for step in range(10)]
    problems, missing = [], dict(acknowledged.choices)
    sums: Sums = defaultdict(Decimal)
    with subprocess.Popen([outweigh, "log", "--store", store], stdout=subprocess.PIPE, text=True) as log:
        for line in map(json.loads, log.stdout or []):
            if missing.pop(line["id"], "unknown") != line["choice"]:
                problems.append(f"{line['id']} is stored, but isn't what was acknowledged")
            attempts = [{"option": it["option"], "outcome": it["outcome"]} for it in line.get("attempts", [])]
            if attempts != acknowledged.attempts.get(line["id"], []):
                problems.append(f"the outcome of {line['id']} isn't the one that was acknowledged")
            for counted in line.get("recounted", line.get("counted", [])):
                name = counted["name"]
                for read in readings if name in WINDOWS else span:
                    if counts_at(name, line["time"], read):
                        sums[read, name, counted["key"]] += round(Decimal(counted["amount"]), 12)
    problems += [f"{lost} was acknowledged, and is lost" for lost in missing]

    stored = {}
    for read in [span[0], *readings]:
        for it in map(json.loads, run("counters", policy, "--time", str(read)).splitlines()):
            if read in (readings if it["name"] in WINDOWS else span):
                stored[read, it["name"], it["key"]] = it["value"]
    for key in stored.keys() | sums.keys():
        if abs(stored.get(key, 0) - float(sums[key])) > 1e-9:
            problems.append(
                f"the counter {key} is {stored.get(key, 0)}, but the journal's sum is {sums[key]}"
            )
    if {month(read) for read, name, _ in stored if name == "spent"} != set(map(month, span)):
        problems.append("a month has no spending")

    replayed = run("replay", policy)
    if not replayed.startswith(f"{len(acknowledged.choices)} records: 0 changed, 0 unreplayable, 0 failed"):
        problems.append(f"replay says: {replayed}")
    learned = json.loads(run("learned", policy, "--json"))["learners"][0]["outcomes"]
    if not learned:
        problems.append("nothing was learned")
    attempts_made = sum(map(len, acknowledged.attempts.values()))
    refused = sum(choice is None for choice in acknowledged.choices.values())
    print(
        f"checked {len(acknowledged.choices)} decisions ({refused} refusals), {attempts_made} attempts",
        end="",
    )
    print(f" and {len(stored)} values of counters; the model rests on {learned} outcomes")
    return problems
