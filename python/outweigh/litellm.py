"""A plugin for LiteLLM's `Router`: a policy ranks the deployments, and is told how each attempt went.

LiteLLM asks a plugin for one deployment per attempt, and reports attempts to a process-wide callback. The two
are joined by a ticket in the request's metadata.
"""

import asyncio
import logging
import random
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import litellm
from litellm.integrations.custom_logger import CustomLogger

from ._errors import OutweighError
from ._native import Decision
from ._policy import AnyPolicy

__all__ = ["Attempt", "Refused", "gateway_state", "register"]

Request = Mapping[str, Any]
_Deployment = Mapping[str, Any]

_TICKET = "outweigh_ticket"
# LiteLLM reports nothing for a call that is cancelled, so a request is forgotten after this long.
_MOST_SECONDS = 3600.0
_CALLER_FAULTS = {400, 413, 422}
# LiteLLM retries after these statuses, and after any from 500 up.
_RETRIED = {401, 403, 408, 409, 429}


class Refused(OutweighError):
    """The policy chose no option that has a deployment. The decision's `ranking` says why."""

    def __init__(self, message: str, decision: Decision | None = None) -> None:
        super().__init__(message)
        self.decision = decision


@dataclass(frozen=True)
class Attempt:
    """One call of a model. `cost` is in dollars, or None if LiteLLM has no price. `latency` is in seconds."""

    option: str
    failed: bool
    cost: float | None
    latency: float
    response: Any
    error: BaseException | None


def gateway_state(request: Request) -> dict[str, Any]:
    """The state that the `gateway` template takes, from the arguments of `completion`."""
    messages, tools = request["messages"], request.get("tools")
    parts = [part for it in messages if isinstance(it.get("content"), list) for part in it["content"]]
    state = {
        "tenant": request["metadata"].get("tenant", "default"),
        "user": request.get("user"),
        # Measuring an image would mean downloading it.
        "input_tokens": litellm.token_counter(
            messages=messages, tools=tools, use_default_image_token_count=True
        ),
        "max_tokens": request.get("max_completion_tokens") or request.get("max_tokens"),
        "images": any(part.get("type") == "image_url" for part in parts),
        "tools": bool(tools or request.get("functions")),
    }
    return {key: value for key, value in state.items() if value is not None}


def register(
    router: litellm.Router,
    policy: AnyPolicy,
    *,
    state: Callable[[Request], object] = gateway_state,
    outcome: Callable[[Attempt], object] | None = None,
    on_record: Callable[[dict[str, Any], Request], object] | None = None,
) -> None:
    """Has the policy pick the deployment for each of the router's chat completions, and for each retry.

    `state` makes the policy's state from a request's arguments. `outcome` makes an attempt's outcome, which
    is otherwise those of `failed`, `cost` and `latency` that the policy's schema has. `on_record` is given
    the result of `Policy.record_attempts`, and the request's metadata.
    """
    litellm.logging_callback_manager.add_litellm_callback(_RECORDER)
    # LiteLLM's base class declares that its methods return None, and adds nothing else.
    plugin: Any = _Plugin(router, policy, state, outcome, on_record)
    router.register_plugin(plugin)


def _names(deployment: _Deployment) -> set[str]:
    """The option ids that stand for a deployment: its id, and its model with or without the provider."""
    model = deployment["litellm_params"]["model"]
    return {deployment["model_info"]["id"], model, model.partition("/")[2]}


@dataclass
class _Plugin:
    router: litellm.Router
    policy: AnyPolicy
    state: Callable[[Request], object]
    outcome: Callable[[Attempt], object] | None
    on_record: Callable[[dict[str, Any], Request], object] | None

    async def async_get_available_deployment(self, **arguments: Any) -> _Deployment:
        # Counting tokens and waiting for the store would hold up the event loop.
        return await asyncio.to_thread(self.get_available_deployment, **arguments)

    def get_available_deployment(self, model: str, request_kwargs: dict[str, Any], **_: Any) -> _Deployment:
        try:
            return self._pick(model, request_kwargs)
        except Exception as error:
            # LiteLLM would otherwise ask again, and each refusal would be journalled several times.
            error.num_retries = 0  # type: ignore[attr-defined]
            raise

    def _pick(self, group: str, request: dict[str, Any]) -> _Deployment:
        metadata = request.get("metadata") or {}
        walk = _RECORDER.find(metadata)
        if walk and not (walk.group == group and walk.untried):
            _RECORDER.finish(walk)
            walk = None
        walk = walk or self._decide(group, {**request, "metadata": metadata})
        option, deployments = walk.untried.pop(0)
        # The caller may share its own metadata between requests, so the ticket goes into a copy.
        request["metadata"] = {**metadata, _TICKET: [walk.key, option]}
        return random.choice(deployments)

    def _decide(self, group: str, request: Request) -> "_Walk":
        if request.get("messages") is None:
            raise Refused("a policy routes only chat completions: give other calls a router of their own")
        deployments: list[Any] = self.router.registry().deployments(group) or []
        deployments = [it for it in deployments if not it["model_info"].get("blocked")]
        if not deployments:
            raise Refused(f"the router has no deployment for `{group}`")
        session = request.get("litellm_session_id") or request["metadata"].get("session_id")
        decision = self.policy.decide(self.state(request), session=session)
        eligible = [it["id"] for it in decision.ranking if "vetoed_by" not in it]
        if decision.choice is None:
            vetoes = dict.fromkeys(it["vetoed_by"] for it in decision.ranking if "vetoed_by" in it)
            raise Refused(f"`{self.policy.name}` allows no model: {', '.join(vetoes)}", decision)
        ranked = [(option, [it for it in deployments if option in _names(it)]) for option in eligible]
        untried = [(option, served) for option, served in ranked if served]
        if not untried:
            raise Refused(f"`{group}` has no deployment whose id or model is among {eligible}", decision)
        return _RECORDER.start(_Walk(self, group, decision.id, request["metadata"], untried))

    def record(self, walk: "_Walk") -> None:
        attempts = [(it.option, (self.outcome or self._plain_outcome)(it)) for it in walk.attempts]
        recorded = self.policy.record_attempts(walk.decision_id, attempts)
        if self.on_record:
            self.on_record(recorded, walk.metadata)

    def _plain_outcome(self, attempt: Attempt) -> dict[str, object]:
        known = {"failed": attempt.failed, "cost": attempt.cost, "latency": attempt.latency}
        fields = self.policy._loaded.outcome_fields() or known
        return {key: value for key, value in known.items() if key in fields and value is not None}


@dataclass
class _Walk:
    """One request's walk down a decision's ranking."""

    plugin: _Plugin
    group: str
    decision_id: str | None
    metadata: Request
    untried: list[tuple[str, list[_Deployment]]]
    attempts: list[Attempt] = field(default_factory=list)
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    started: float = field(default_factory=time.monotonic)


class _Recorder(CustomLogger):
    """Collects attempts. One serves every router, since LiteLLM keeps only one callback of a class."""

    def __init__(self) -> None:
        super().__init__()
        self._walks: dict[str, _Walk] = {}
        self._lock = threading.Lock()

    def start(self, walk: _Walk) -> _Walk:
        with self._lock:
            self._walks[walk.key] = walk
        while (oldest := self._oldest()) and oldest.started + _MOST_SECONDS < walk.started:
            self.finish(oldest)
        return walk

    def _oldest(self) -> _Walk | None:
        with self._lock:
            return next(iter(self._walks.values()), None)

    def find(self, metadata: Request) -> _Walk | None:
        return self._walks.get(metadata[_TICKET][0]) if _TICKET in metadata else None

    def finish(self, walk: _Walk) -> None:
        """Records the walk's attempts, once. A failure to do so must not fail the request."""
        with self._lock:
            is_open = self._walks.pop(walk.key, None) is not None
        try:
            if is_open and walk.attempts and walk.decision_id:
                walk.plugin.record(walk)
        except Exception:
            logging.getLogger("outweigh").exception("recording the outcome of %s failed", walk.decision_id)

    def _add(self, call: Request, response: Any, latency: float, error: BaseException | None) -> None:
        metadata = call["litellm_params"].get("metadata") or {}
        if not (walk := self.find(metadata)):
            return
        status = getattr(error, "status_code", None) or 500
        failed = error is not None and status not in _CALLER_FAULTS
        # LiteLLM also gives 0 for a model whose price it doesn't know.
        cost = call.get("response_cost") or (0.0 if error or call.get("cache_hit") else None)
        walk.attempts.append(Attempt(metadata[_TICKET][1], failed, cost, max(latency, 0.0), response, error))
        # A decision takes its attempts all at once, so they are held back while LiteLLM will retry.
        has_retries = metadata.get("attempted_retries", 0) < metadata.get("max_retries", 0)
        is_retried = (
            failed and (status in _RETRIED or status >= 500) and not call.get("completion_start_time")
        )
        if not (is_retried and has_retries and walk.untried):
            self.finish(walk)

    def log_success_event(
        self, kwargs: Any, response_obj: Any, start_time: datetime, end_time: datetime
    ) -> None:
        self._add(kwargs, response_obj, (end_time - start_time).total_seconds(), None)

    def log_failure_event(
        self, kwargs: Any, response_obj: Any, start_time: datetime, end_time: datetime
    ) -> None:
        self._add(kwargs, None, (end_time - start_time).total_seconds(), kwargs["exception"])

    async def async_log_success_event(self, *arguments: Any, **named: Any) -> None:
        await asyncio.to_thread(self.log_success_event, *arguments, **named)

    async def async_log_failure_event(self, *arguments: Any, **named: Any) -> None:
        await asyncio.to_thread(self.log_failure_event, *arguments, **named)


_RECORDER = _Recorder()
