"""A knowledge graph that a policy keeps up."""

from functools import partial
from typing import Any

from . import _native
from ._connection import Connection, Location, is_external, locate
from ._json import dumps, loads
from ._policy import AnyPolicy


class Graph:
    """In a store if one is named, or else in memory. Results are as `outweigh graph --json` prints."""

    def __init__(
        self,
        policy: AnyPolicy,
        *,
        store: Location | None = None,
        tenant: str = "default",
        project: str = "default",
    ) -> None:
        place = None if store is None else locate(store)
        opener = partial(_native.Graph, policy._loaded, place, tenant, project)
        self._graph = Connection(opener, stored=is_external(place))

    def apply(self, observation: object) -> dict[str, Any]:
        """Runs the policy's actions on an observation, and makes all their changes or none."""
        return loads(self._graph.use(lambda graph: graph.apply(dumps(observation))))

    def statistics(self) -> dict[str, Any]:
        return loads(self._graph.use(_native.Graph.statistics))

    def walk(self, query: str) -> dict[str, Any]:
        """The memories that a query leads to."""
        return loads(self._graph.use(lambda graph: graph.walk(query)))

    def convergence(self) -> dict[str, Any]:
        """Whether the graph has settled."""
        return loads(self._graph.use(_native.Graph.convergence))
