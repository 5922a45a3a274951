"""Adapters for LangGraph: a conditional edge, and a node that guards tool calls."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypedDict

from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.config import patch_config
from langchain_core.tools import BaseTool
from langgraph.func import task
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import interrupt

from ._errors import DecisionError
from ._native import Decision
from ._policy import AnyPolicy

__all__ = ["edge", "guard"]

_VERDICTS = "__outweigh_verdicts"


def _session(config: RunnableConfig) -> str | None:
    thread = config.get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def edge(
    policy: AnyPolicy,
    state: Callable[[Any], object],
    *,
    default: str | None = None,
    on_decision: Callable[[Decision, Any], object] | None = None,
) -> Callable[[Any, RunnableConfig], str]:
    """Returns a function for `add_conditional_edges`, which gives the policy's choice.

    `state` makes the policy's state from the graph's. If nothing is chosen, the result is `default`, and
    without one `DecisionError` is raised. `on_decision` is given each decision and the graph's state.
    """

    def route(graph_state: Any, config: RunnableConfig) -> str:
        decision = policy.decide(state(graph_state), session=_session(config))
        if on_decision:
            on_decision(decision, graph_state)
        choice = default if decision.choice is None else decision.choice
        if choice is None:
            raise DecisionError(f"`{policy.name}` chose no option, and its edge has no `default`")
        return choice

    return route


class _Verdict(TypedDict):
    """It is plain data, so that any checkpointer can store it."""

    call: ToolCall
    choice: str | None
    reasons: list[str]
    decision_id: str | None


def guard(
    policy: AnyPolicy,
    tools: Sequence[BaseTool | Callable[..., Any]],
    state: Callable[[ToolCall, Any, RunnableConfig], object],
    *,
    messages_key: str = "messages",
    **options: Any,
) -> Runnable[Any, Any]:
    """Returns a node to use in place of `ToolNode(tools, **options)`.

    `state` makes the policy's state from a tool call, the graph's state and the config. The choice "allow"
    runs the call, "ask" interrupts the graph, and anything else denies it, as does any error.
    """
    tool_node = ToolNode(
        tools, messages_key=messages_key, wrap_tool_call=_run, awrap_tool_call=_arun, **options
    )

    def decide(call: ToolCall, graph_state: Any, config: RunnableConfig) -> _Verdict:
        try:
            decision = policy.decide(state(call, graph_state, config), session=_session(config))
        except Exception:
            logging.getLogger("outweigh").exception(
                "a call of `%s` got no decision, and is denied", call["name"]
            )
            return _Verdict(
                call=call, choice=None, reasons=["the call couldn't be checked"], decision_id=None
            )
        reasons = [it["text"] for it in decision.reasons]
        return _Verdict(call=call, choice=decision.choice, reasons=reasons, decision_id=decision.id)

    def decide_all(graph_state: Any, config: RunnableConfig) -> Any:
        # A node starts again when it is resumed, but a task's result is checkpointed. So each call is decided
        # and counted once, even if another process resumes the graph.
        @task
        def outweigh_guard() -> list[_Verdict]:
            return [decide(call, graph_state, config) for call in _calls(graph_state, messages_key)]

        return outweigh_guard()

    def node(graph_state: Any, config: RunnableConfig) -> Any:
        verdicts = decide_all(graph_state, config).result()
        return tool_node.invoke(graph_state, _settled(verdicts, config))

    async def async_node(graph_state: Any, config: RunnableConfig) -> Any:
        verdicts = await decide_all(graph_state, config)
        return await tool_node.ainvoke(graph_state, _settled(verdicts, config))

    return RunnableLambda(node, async_node, name=tool_node.name)


def _calls(graph_state: Any, key: str) -> list[ToolCall]:
    if isinstance(graph_state, list):
        messages = graph_state
    else:
        messages = graph_state[key] if isinstance(graph_state, Mapping) else getattr(graph_state, key)
    return next((it.tool_calls for it in reversed(messages) if isinstance(it, AIMessage)), [])


def _settled(verdicts: list[_Verdict], config: RunnableConfig) -> RunnableConfig:
    """Gets every answer before any tool runs, since a tool that ran before an interrupt would run again."""
    settled = [_ask(it) if it["choice"] == "ask" else it for it in verdicts]
    return patch_config(config, configurable={_VERDICTS: settled})


def _ask(verdict: _Verdict) -> _Verdict:
    answer = interrupt({key: value for key, value in verdict.items() if key != "choice"})
    # An answer such as "no" is truthy, and must not count as approval.
    if answer is True:
        return {**verdict, "choice": "allow"}
    return {**verdict, "reasons": [answer if isinstance(answer, str) and answer else "it wasn't approved"]}


def _denial(request: ToolCallRequest) -> ToolMessage | None:
    # Resuming can also edit the graph's state, so a verdict holds only for the call as it was decided.
    call = request.tool_call
    own = [it for it in request.runtime.config["configurable"][_VERDICTS] if _is_same(it["call"], call)]
    if own and all(it["choice"] == "allow" for it in own):
        return None
    reasons = (
        [text for it in own for text in it["reasons"]] if own else ["the call has changed since its check"]
    )
    content = f"Denied: {'; '.join(reasons) or 'the policy does not allow this call'}"
    return ToolMessage(content, name=call["name"], tool_call_id=call["id"], status="error")


def _is_same(left: ToolCall, right: ToolCall) -> bool:
    return (left["id"], left["name"], left["args"]) == (right["id"], right["name"], right["args"])


def _run(request: ToolCallRequest, execute: Callable[[ToolCallRequest], Any]) -> Any:
    return _denial(request) or execute(request)


async def _arun(request: ToolCallRequest, execute: Callable[[ToolCallRequest], Awaitable[Any]]) -> Any:
    return _denial(request) or await execute(request)
