"""The agent loop, with handlers that are Python functions."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypedDict

from . import _native
from ._connection import Connection, Location, is_external, locate
from ._context import Memories, vector
from ._errors import unreadable
from ._json import dumps, loads
from ._policy import AnyPolicy


class Task(TypedDict):
    """One action to carry out. `option` has its parameters."""

    query: str
    state: dict[str, Any]
    option: dict[str, Any]


class Handled(TypedDict, total=False):
    """What an action changes and cost. Each of `found` has a `content` and a `relevance`."""

    answer: str
    found: list[dict[str, Any]]
    memories: list[dict[str, Any]]
    scores: list[float]
    tokens: int
    usd: float


Handler = Callable[[Task], Handled | None]
Feedback = Callable[[str, dict[str, Any]], float | None]


def _handle(handler: Handler, task: str) -> str:
    return dumps(handler(json.loads(task)) or {})


def _score(feedback: Feedback, action: str, state: str) -> float | None:
    return feedback(action, json.loads(state))


class Agent:
    """Works on queries as its policy directs, with the given memories or with those in a store.

    `handlers` carry out actions, by id, and one for `call_llm` counts as a model. Otherwise `model_url`
    names an OpenAI-compatible endpoint, whose key is in the environment variable `key_env`.

    `feedback` scores a step from 0 to 1, given its action and the state after it. Otherwise `judge_model`
    grades each answer, at `judge_url` or else at `model_url`.
    """

    def __init__(
        self,
        policy: AnyPolicy,
        memories: Iterable[object] = (),
        embeddings: Any = None,
        *,
        handlers: Mapping[str, Handler] | None = None,
        model_url: str | None = None,
        key_env: str = "OPENAI_API_KEY",
        feedback: Feedback | None = None,
        judge_model: str | None = None,
        judge_url: str | None = None,
        judge_key_env: str | None = None,
        store: Location | None = None,
        tenant: str = "default",
        project: str = "default",
    ) -> None:
        given = Memories(memories, embeddings)
        if store is not None and len(given):
            raise unreadable(
                "an agent with a store has the store's memories; `outweigh agent remember` adds them"
            )
        judge = None
        if judge_model is not None or judge_url is not None:
            url = judge_url or model_url
            if url is None:
                raise unreadable("`judge_model` needs `judge_url` or `model_url`")
            judge = (url, judge_key_env or key_env, judge_model or "default")
        opener = partial(
            _native.Agent,
            policy._loaded,
            given._memories,
            None if store is None else (locate(store), tenant, project),
            [(action, partial(_handle, handler)) for action, handler in (handlers or {}).items()],
            None if model_url is None else (model_url, key_env),
            judge,
            None if feedback is None else partial(_score, feedback),
        )
        self._agent = Connection(opener, stored=is_external(store))

    def run(
        self, query: str, embedding: Any = None, *, reference: str | Iterable[str] = ()
    ) -> dict[str, Any]:
        """What `outweigh agent run --json` prints. A handler that raises is a step that failed.

        The answer is graded against `reference`, which is a right answer or several.
        """
        references = [reference] if isinstance(reference, str) else list(reference)
        return loads(self._agent.use(lambda agent: agent.run(query, vector(embedding), references)))
