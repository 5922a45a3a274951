import asyncio
import json
from typing import Annotated

import outweigh
import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState
from langgraph.types import Command
from outweigh.langgraph import edge, guard

THREAD = {"configurable": {"thread_id": "t"}}


def calling(*commands):
    calls = [{"name": "shell", "args": {"command": it}, "id": str(at)} for at, it in enumerate(commands)]
    return {"messages": [AIMessage("", tool_calls=calls, id="request")]}


def guard_state(call, _, config):
    session = config["configurable"].get("thread_id", "none")
    return {"session": session, "call": {"tool": "shell", "command": call["args"]["command"]}}


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    def run(graph, input, config=THREAD):
        is_sync = request.param == "sync"
        return graph.invoke(input, config) if is_sync else asyncio.run(graph.ainvoke(input, config))

    return run


@pytest.fixture
def ran():
    return []


@pytest.fixture
def guarded(tmp_path, command, ran):
    """Makes a graph with a newly loaded policy, as another process would."""
    command("init", "guard", "--template", "guardrail")

    def shell(command: str, messages: Annotated[list, InjectedState("messages")]) -> str:
        """Notes the command, and runs nothing."""
        ran.append(command)
        return f"ran after {len(messages)}"

    def build(checkpointer, store=None):
        node = guard(outweigh.load(tmp_path / "guard", store=store), [shell], guard_state)
        graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools")
        return graph.compile(checkpointer=checkpointer)

    return build


def replies(result):
    return [it.content for it in result["messages"] if isinstance(it, ToolMessage)]


def test_each_call_is_decided_and_run_once_however_often_it_is_resumed(
    guarded, invoke, ran, tmp_path, command
):
    saver, store = InMemorySaver(), tmp_path / "s.db"
    result = invoke(guarded(saver, store), calling("ls", "rm a", "ls; ls", "rm b", "rm c", "rm d"))
    for asked, answer in [("rm a", True), ("rm b", False), ("rm c", "keep c"), ("rm d", {"yes": True})]:
        [question] = result["__interrupt__"]
        assert (question.value["call"]["args"]["command"], ran) == (asked, [])
        assert question.value["reasons"] and question.value["decision_id"]
        result = invoke(guarded(saver, store), Command(resume=answer))
    assert sorted(ran) == ["ls", "rm a"]
    assert replies(result) == [
        "ran after 1",
        "ran after 1",
        "Denied: it isn't one plain command",
        "Denied: it wasn't approved",
        "Denied: keep c",
        "Denied: it wasn't approved",
    ]
    assert [json.loads(it)["session"] for it in command("log", "--store", "s.db").splitlines()] == ["t"] * 6
    counters = outweigh.load(tmp_path / "guard", store=store).counters()
    assert {it["name"]: it["value"] for it in counters} == {"calls": 5, "denials": 1}


def test_an_approval_holds_neither_for_an_edited_call_nor_for_a_later_one(guarded, invoke, ran):
    graph = guarded(InMemorySaver())
    invoke(graph, calling("rm a"))
    result = invoke(graph, Command(resume=True, update=calling("rm -r b")))
    assert (ran, replies(result)) == ([], ["Denied: the call has changed since its check"])
    assert invoke(graph, calling("rm a"))["__interrupt__"] and ran == []


def test_an_error_denies_and_only_asking_needs_a_checkpointer(guarded, invoke, ran, caplog):
    request = calling("ls", 7, "")
    request["messages"][0].tool_calls[2]["args"] = {}
    result = invoke(guarded(None), request, {})
    assert (ran, replies(result)[1:]) == (["ls"], ["Denied: the call couldn't be checked"] * 2)
    assert "KeyError" in caplog.text


def test_an_edge_follows_the_choice_within_the_threads_session(tmp_path, invoke):
    (tmp_path / "policy.yaml").write_text(
        "{format: 2, name: loop, state: {}, options: [work, review], rules: [rules.rhai]}"
    )
    (tmp_path / "rules.rhai").write_text(
        'rule tired when history.session.len() >= 2 { veto("work"); }\n'
        'rule done when history.session.len() >= 3 { veto("review"); }'
    )

    def build(**options):
        route = edge(outweigh.load(tmp_path), lambda _: {}, **options)
        graph = StateGraph(MessagesState).add_conditional_edges(START, route)
        for name in ["work", "review"]:
            graph.add_node(name, lambda _, name=name: {"messages": [name]}).add_conditional_edges(name, route)
        return graph.compile()

    seen = []
    result = invoke(build(default=END, on_decision=lambda it, _: seen.append(it.choice)), {"messages": []})
    assert [it.content for it in result["messages"]] == ["work", "work", "review"] == seen[:-1]
    with pytest.raises(outweigh.DecisionError, match="chose no option"):
        invoke(build(), {"messages": []})
