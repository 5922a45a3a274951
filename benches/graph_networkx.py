"""The work of config/knowledge-graph.yaml, written for NetworkX. `cargo bench --bench graph` runs it."""

import json
import math
import sys
import time
from datetime import date
from pathlib import Path

import networkx as nx

MEAN_LIFE_DAYS = 30
PRUNE_BELOW = 0.1


def decayed(edge: dict[str, float], day: int) -> float:
    return edge["weight"] * math.exp(-(day - edge["day"]) / MEAN_LIFE_DAYS)


def sweep(graph: nx.MultiDiGraph, day: int) -> None:
    edges = graph.edges(keys=True, data=True)
    graph.remove_edges_from([(s, t, r) for s, t, r, edge in edges if decayed(edge, day) < PRUNE_BELOW])


def snapshot(graph: nx.MultiDiGraph) -> tuple[int, int, float]:
    simple = nx.Graph()
    simple.add_nodes_from(graph)
    simple.add_edges_from((source, target) for source, target in graph.edges() if source != target)
    return graph.number_of_nodes(), graph.number_of_edges(), nx.average_clustering(simple)


def replay(lines: list[str], takes_snapshots: bool) -> tuple[nx.MultiDiGraph, int]:
    graph, today, snapshots = nx.MultiDiGraph(), 0, []
    for line in lines:
        event = json.loads(line)
        day = date.fromisoformat(event["time"]).toordinal()
        if day > today:
            if takes_snapshots and today:
                snapshots.append(snapshot(graph))
            sweep(graph, day)
            today = day
        ends = [event[end].casefold() for end in ("source", "target")]
        for node, end in zip(ends, ("source", "target"), strict=True):
            if node not in graph:
                graph.add_node(node, label=event[end])
        edge = graph.get_edge_data(*ends, event["relation"])
        if edge is None:
            graph.add_edge(*ends, event["relation"], weight=0.7, day=day, evidence=1)
        else:
            edge.update(weight=min(decayed(edge, day) + 0.1, 1.0), day=day, evidence=edge["evidence"] + 1)
    return graph, today


def main() -> None:
    lines = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()
    figures: dict[str, float] = {}
    for key, takes_snapshots in [("seconds_without_snapshots", False), ("seconds", True)]:
        started = time.perf_counter()
        graph, today = replay(lines, takes_snapshots)
        figures[key] = time.perf_counter() - started
    figures["nodes"], figures["edges"] = graph.number_of_nodes(), graph.number_of_edges()
    figures["total_weight"] = sum(decayed(edge, today) for _, _, edge in graph.edges(data=True))
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
