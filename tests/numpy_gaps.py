"""Prints the spectral gap of each graph in a file of JSON Lines, by a dense solver."""

import json
import sys
from pathlib import Path

import numpy as np

gaps = []
for line in Path(sys.argv[1]).read_text().splitlines():
    graph = json.loads(line)
    matrix = np.zeros((len(graph["nodes"]),) * 2)
    for edge in graph["edges"]:
        matrix[int(edge["source"]), int(edge["target"])] += edge["weight"]
    *_, second, first = np.sort(np.abs(np.linalg.eigvals(matrix)))
    gaps.append(first - second)
print(json.dumps(gaps))
