"""The streams of requests that learners are compared on: two sets of real prompts, and simulations."""

import csv
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

State = dict[str, str | float | bool]
TASKS = ["chat", "code", "math", "search", "summary", "translation"]
MODELS = ["small", "medium", "large", "special"]

# A price is in correct answers. These are made up, in about the order of the models' list prices.
PRICES = {
    "gemini-1.5-pro": 0.06,
    "gemini-1.5-flash": 0.002,
    "deepseek-coder-v2": 0.003,
    "llama-3.1-70b": 0.012,
    "llama-3.1-8b": 0.002,
    "phi-3-mini": 0.002,
    "mathstral-7b": 0.003,
    "jamba-1.5-large": 0.045,
}


@dataclass
class Request:
    state: State
    # For each option, the chance of a correct answer. It is 0 or 1 for a real prompt.
    chances: list[float]
    # The answer is correct if this is below the chance.
    luck: float


@dataclass
class Stream:
    prices: dict[str, float]
    # The field by which Thompson sampling learns apart.
    by: str
    requests: Callable[[random.Random, int], Iterator[Request]]


def real(path: Path, prices: dict[str, float], columns: list[str], texts: list[str]) -> Stream:
    """Draws prompts at random, with replacement."""
    rows = list(csv.DictReader(path.read_text().splitlines()))

    def requests(draw: random.Random, count: int) -> Iterator[Request]:
        for row in draw.choices(rows, k=count):
            state: State = {name: row[name] for name in texts}
            state |= {name: float(row[name]) for name in ("prompt_chars", "digit_share")}
            yield Request(state, [float(row[column] in ("1", "True")) for column in columns], 0.5)

    return Stream(prices, texts[0], requests)


def table(draw: random.Random) -> dict[str, list[float]]:
    return {task: [draw.uniform(0.3, 0.85) for _ in MODELS] for task in TASKS}


def simulated(draw: random.Random) -> tuple[str, float, State]:
    task, size = draw.choice(TASKS), float(round(math.exp(draw.uniform(4, 9))))
    return task, size, {"task": task, "size": size}


def threshold(draw: random.Random, count: int) -> Iterator[Request]:
    """Small models do well up to some size."""
    limit = draw.uniform(300, 3000)
    for _ in range(count):
        _, size, state = simulated(draw)
        yield Request(
            state, [0.8, 0.72, 0.6, 0.5] if size < limit else [0.35, 0.55, 0.72, 0.5], draw.random()
        )


def drift(draw: random.Random, count: int) -> Iterator[Request]:
    """Halfway, every model's skill at every task changes."""
    before, after = table(draw), table(draw)
    for number in range(count):
        task, _, state = simulated(draw)
        yield Request(state, (before if 2 * number < count else after)[task], draw.random())


def irrelevant(draw: random.Random, count: int) -> Iterator[Request]:
    """Only the task matters, among eleven inputs."""
    skills = table(draw)
    for _ in range(count):
        task, _, state = simulated(draw)
        state |= {f"label{it}": f"v{draw.randrange(10)}" for it in range(4)}
        state |= {f"number{it}": draw.gauss(0, 10**it) for it in range(4)}
        state["user"] = f"u{draw.randrange(500)}"
        yield Request(state, skills[task], draw.random())


def together(draw: random.Random, count: int) -> Iterator[Request]:
    """The best model depends on the task and the size together."""
    short, long, limit = table(draw), table(draw), draw.uniform(300, 3000)
    for _ in range(count):
        task, size, state = simulated(draw)
        yield Request(state, (short if size < limit else long)[task], draw.random())


def unseen(draw: random.Random, count: int) -> Iterator[Request]:
    """A model that was poor becomes the best, and nothing else changes."""
    for number in range(count):
        _, _, state = simulated(draw)
        yield Request(state, [0.65, 0.55, 0.5, 0.4 if 2 * number < count else 0.85], draw.random())


def streams(data: Path) -> dict[str, Stream]:
    free = dict.fromkeys(MODELS, 0.0)
    return {
        "eight models": real(data / "eight-models.csv", PRICES, list(PRICES), ["category", "source"]),
        "two models": real(
            data / "prompts.csv",
            {"cheap": 0.0, "strong": 0.15},
            ["cheap_correct", "strong_correct"],
            ["subject"],
        ),
        **{it.__name__: Stream(free, "task", it) for it in (threshold, drift, irrelevant, together, unseen)},
    }
