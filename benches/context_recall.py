"""How much of the labelled answer each selector recalls, and the shipped agent against a fixed script.

    cargo build --release && python3 benches/context_recall.py qmsum-val.jsonl [locomo10.json]

`corpora.py` says what it reads and needs.
"""

import json
import math
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from corpora import ROOT, Conversation, embed, read

OUTWEIGH = ROOT / "target/release/outweigh"
AGENT = ROOT / "config/agent.yaml"
SCRIPT_SIZES = (10, 20, 40, 60, 80, 120, 200)
Selections = list[set[int]]


def outweigh(*arguments: object) -> list[Any]:
    printed = subprocess.run([OUTWEIGH, *map(str, arguments)], capture_output=True, check=True).stdout
    return [json.loads(line) for line in printed.splitlines()]


def write(path: Path, records: Iterable[object]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def top_k(talk: Conversation, budget: int) -> Selections:
    selections = []
    for cosines in embed(talk.queries) @ embed(talk.turns).T:
        chosen, left = set(), budget
        for position in np.argsort(-cosines).tolist():
            if talk.tokens({position}) <= left:
                chosen.add(position)
                left -= talk.tokens({position})
        selections.append(chosen)
    return selections


def observations(talk: Conversation) -> Iterable[object]:
    """A graph made without a model: each turn links its three rarest words that some other turn has too."""
    words = [set(re.findall(r"[a-z]{4,}", turn.split(": ", 1)[-1].lower())) for turn in talk.turns]
    counts = Counter(word for turn in words for word in turn)
    for position, turn in enumerate(words):
        rarest = sorted((word for word in turn if counts[word] > 1), key=lambda word: (counts[word], word))[
            :3
        ]
        for pair in combinations(rarest, 2):
            for source, target in (pair, pair[::-1]):
                yield {
                    "time": 0,
                    "source": source,
                    "relation": "with",
                    "target": target,
                    "memory": str(position),
                }


def select_all(talk: Conversation, folder: Path) -> dict[str, Selections]:
    turns = enumerate(zip(talk.turns, embed(talk.turns).tolist(), strict=True))
    memories = write(
        folder / "m.jsonl", ({"id": at, "content": text, "embedding": it} for at, (text, it) in turns)
    )
    asked = zip(talk.queries, embed(talk.queries).tolist(), strict=True)
    queries = write(folder / "q.jsonl", ({"query": query, "embedding": it} for query, it in asked))
    words_only = write(folder / "w.jsonl", ({"query": query} for query in talk.queries))
    graph, store = write(folder / "o.jsonl", observations(talk)), folder / "s.db"
    outweigh(
        "graph", "apply", ROOT / "config/knowledge-graph.yaml", graph, "--store", store, "--quiet", "--json"
    )

    def select(*flags: object, asking: Path = queries) -> Selections:
        lines = outweigh("context", "select", memories, "--queries", asking, *flags)
        return [set(map(int, line["selected"])) for line in lines]

    def run(*flags: object) -> Selections:
        lines = outweigh(
            "agent", "run", AGENT, "--memories", memories, "--queries", queries, "--json", *flags
        )
        return [set(map(int, line["context"])) for line in lines if "context" in line]

    return {
        "top-k, 1400": top_k(talk, 1400),
        "top-k, 2000": top_k(talk, 2000),
        "ranked, 1400": select("--budget", 1400, "--method", "ranked"),
        "bottleneck, 1400": select("--budget", 1400),
        "bottleneck, 1400, words alone": select("--budget", 1400, asking=words_only),
        **{f"bottleneck, 1400, beta {beta}": select("--budget", 1400, "--beta", beta) for beta in (2, 4)},
        "agent": run(),
        "agent with the graph": run("--store", store),
        **{
            f"script, k {k}": run("--profile", "script", "--set", f"params.retrieve.k={k}")
            for k in SCRIPT_SIZES
        },
    }


def report(path: Path) -> None:
    samples: dict[str, list[tuple[float, int]]] = {}
    for talk in read(path):
        with tempfile.TemporaryDirectory() as folder:
            for name, selections in select_all(talk, Path(folder)).items():
                assert len(selections) == len(talk.queries)
                measured = [
                    (talk.recall(at, chosen), talk.tokens(chosen)) for at, chosen in enumerate(selections)
                ]
                samples.setdefault(name, []).extend(measured)
    means = {name: np.mean(measured, axis=0) for name, measured in samples.items()}
    print(f"{path.name}: {len(samples['agent'])} queries")
    for name, (recall, tokens) in means.items():
        print(f"  {name:32} recall {recall:.3f} in {tokens:5.0f} tokens")
    curve = np.array([means[f"script, k {k}"] for k in SCRIPT_SIZES])
    needed = np.interp(means["agent"][0], curve[:, 0], curve[:, 1], right=math.nan)
    saved = 1 - means["agent"][1] / needed
    print(f"  for the agent's recall the script needs {needed:.0f} tokens; the agent has {saved:.0%} fewer")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        report(Path(argument))
