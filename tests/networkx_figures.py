"""Prints what NetworkX makes of a GraphML file."""

import json
import sys

import networkx as nx

graph = nx.read_graphml(sys.argv[1], force_multigraph=True)
simple = nx.DiGraph(graph)
simple.remove_edges_from(list(nx.selfloop_edges(simple)))
figures = {
    "labels": [label for _, label in graph.nodes(data="label")],
    "nodes": graph.number_of_nodes(),
    "edges": graph.number_of_edges(),
    "total_weight": graph.size(weight="weight"),
    "components": nx.number_weakly_connected_components(graph),
    "clustering": nx.average_clustering(nx.Graph(simple)),
    "density": nx.density(simple),
    "page_rank": max(nx.pagerank(graph, tol=1e-13, max_iter=1000).values()),
}
print(json.dumps(figures))
