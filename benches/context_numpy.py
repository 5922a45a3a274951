"""Context selection in vectorised NumPy.

`ranked MEMORIES QUERIES BUDGET BETA` prints what the reference method selects, for a test to compare.
`time COUNT` prints the seconds that a query takes on random memories, for `cargo bench --bench context`.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

Floats = NDArray[Any]
LAYER_COSTS = {"episodic": 1.0, "working": 0.9, "semantic": 0.7, "ltm": 0.6, "reflective": 0.5}


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
    return scaled


def fill(order: Floats, tokens: Floats, budget: int) -> list[int]:
    """Takes each that still fits, a run at a time."""
    chosen: list[int] = []
    while len(order := order[tokens[order] <= budget]):
        run = order[: np.searchsorted(np.cumsum(tokens[order]), budget, side="right")]
        chosen += run.tolist()
        budget, order = budget - tokens[run].sum(), order[len(run) :]
    return chosen


class Memories:
    def __init__(self, embeddings: Floats, tokens: Floats, importance: Floats, layer_costs: Floats) -> None:
        self.vectors, self.tokens, self.importance = unit(embeddings), tokens, importance
        self.has_direction = np.count_nonzero(self.vectors, axis=1) > 0
        self.costs = (tokens / tokens.sum() * layer_costs).astype(embeddings.dtype)

    def relevance(self, cosines: Floats) -> Floats:
        relevance: Floats = 0.8 * (cosines + 1) / 2 * self.has_direction + 0.04 * self.importance
        return relevance

    def ranked(self, query: Floats, budget: int, beta: float) -> dict[str, Any]:
        relevance = self.relevance(self.vectors @ unit(query))
        order = np.argsort(beta * self.costs - relevance)
        return self.figures(fill(order[relevance[order] >= 0.3], self.tokens, budget), relevance)

    def bottleneck(self, query: Floats, budget: int, beta: float) -> dict[str, Any]:
        """Without its word matching, which leaves NumPy less to do."""

        def standard(values: Floats) -> Floats:
            scaled: Floats = (values - values.mean()) / values.std()
            return scaled

        cosines = self.vectors @ unit(query)
        own = scores = standard(cosines)
        for scale in (1.5, 10):
            ways = lfilter([1], [1, -np.exp(-1 / scale)], np.stack([own, own[::-1]]))
            scores = scores + standard(ways[0] + ways[1][::-1] - own)
        order = np.flatnonzero(standard(scores) >= 0.75 * beta)
        chosen = np.array(fill(order[np.argsort(-scores[order])], self.tokens, budget))
        is_repeat = (np.tril(self.vectors[chosen] @ self.vectors[chosen].T, -1) > 0.97).any(axis=1)
        return self.figures(chosen[~is_repeat].tolist(), self.relevance(cosines))

    def figures(self, chosen: list[int], relevance: Floats) -> dict[str, Any]:
        vectors, has_direction = self.vectors[chosen], self.has_direction[chosen]
        similarity = (vectors @ vectors.T + 1) / 2 * np.outer(has_direction, has_direction)
        diversity = (1 - similarity[np.triu_indices(len(chosen), 1)]).mean() if len(chosen) > 1 else 0
        information, tokens = (
            float(0.7 * relevance[chosen].mean() + 0.3 * diversity),
            int(self.tokens[chosen].sum()),
        )
        retention = float(tokens / self.tokens.sum())
        figures = {"relevance": information, "retention": retention, "compression": 1 - retention}
        return {"selected": chosen, "tokens": tokens, "relevance_per_token": information / tokens, **figures}


def print_ranked(memories_path: str, queries_path: str, budget: str, beta: str) -> None:
    records, queries = (json.loads(Path(path).read_text()) for path in (memories_path, queries_path))
    memories = Memories(
        np.array([record["embedding"] for record in records]),
        np.array([max(len(record["content"]) // 4, 1) for record in records]),
        np.array([record["importance"] for record in records]),
        np.array([LAYER_COSTS[record["layer"]] for record in records]),
    )
    lines = [memories.ranked(np.array(query["embedding"]), int(budget), float(beta)) for query in queries]
    print(json.dumps([line | {"selected": [records[at]["id"] for at in line["selected"]]} for line in lines]))


def print_times(count: int) -> None:
    random = np.random.default_rng(1)
    embeddings = random.random((count, 384), np.float32) - 0.5
    memories = Memories(
        embeddings, random.integers(10, 90, count), np.full(count, 0.5, np.float32), np.ones(count)
    )

    def median(select: Callable[[Floats, int, float], object]) -> float:
        times = []
        for query in embeddings[:41]:
            started = time.perf_counter()
            select(query, 4000, 1.0)
            times.append(time.perf_counter() - started)
        return statistics.median(times)

    print(json.dumps([median(memories.ranked), median(memories.bottleneck)]))


if __name__ == "__main__":
    print_times(int(sys.argv[2])) if sys.argv[1] == "time" else print_ranked(*sys.argv[2:])
