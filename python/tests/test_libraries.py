import json

import numpy
import outweigh
import pytest

MEMORIES = [{"id": "a", "content": "The launch moved to March."}, {"id": "b", "content": "Lunch was late."}]


def test_a_graph_in_a_store_is_the_commands(tmp_path, command):
    command("init", "p", "--template", "knowledge-graph")
    graph = outweigh.Graph(outweigh.load(tmp_path / "p/policy.yaml"), store=tmp_path / "s.db", tenant="t")
    seen = {"time": 0, "source": "Ada", "relation": "knows", "target": "Bob"}
    assert graph.apply(seen)["actions"]
    printed = command("graph", "stats", "p/policy.yaml", "--store", "s.db", "--tenant", "t", "--json")
    assert graph.statistics() == json.loads(printed) and graph.statistics()["edges"] == 1
    assert "Bob" in str(graph.walk("Ada")) and graph.convergence()
    with pytest.raises(outweigh.InputError, match="target"):
        graph.apply({**seen, "target": 3})


def test_selection_follows_the_rows_of_any_array():
    columns = numpy.array([[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]])
    memories = outweigh.Memories(MEMORIES, columns.T)
    assert memories.select("", [0.0, 1.0, 0.0], method="ranked")["selected"] == ["b", "a"]
    assert outweigh.Memories(MEMORIES).select("When is the launch?")["selected"] == ["a"]
    for wrong, cause in [
        (columns, "3 embeddings"),
        (columns[0], "1 dimensions"),
        (columns.T * numpy.nan, "finite"),
    ]:
        with pytest.raises(outweigh.InputError, match=cause):
            outweigh.Memories(MEMORIES, wrong)


def test_a_handler_answers_is_charged_and_may_fail(tmp_path, command):
    command("init", "p", "--template", "agent")
    policy = outweigh.load(tmp_path / "p/policy.yaml")

    def answer(task):
        return {"answer": task["state"]["context"]["items"][0]["content"], "tokens": 40, "usd": 0.001}

    episode = outweigh.Agent(policy, MEMORIES, handlers={"call_llm": answer}).run("When is the launch?")
    [call] = [step for step in episode["steps"] if step["action"] == "call_llm"]
    assert (episode["answer"], call["cost"]["usd"]) == ("The launch moved to March.", 0.001)
    failed = outweigh.Agent(policy, MEMORIES, handlers={"call_llm": lambda task: 1 / 0}).run(
        "When is the launch?"
    )
    assert failed["answer"] is None and "ZeroDivisionError" in str(failed["steps"])


def test_an_answer_is_graded_by_the_caller_or_against_a_reference(tmp_path, command):
    command("init", "p", "--template", "agent")
    policy = outweigh.load(tmp_path / "p/policy.yaml")

    def quality(reference=(), **grading):
        handlers = {"call_llm": lambda task: {"answer": "In March."}}
        agent = outweigh.Agent(policy, MEMORIES, handlers=handlers, **grading)
        return agent.run("When is the launch?", reference=reference)["steps"][1]["terms"]["quality"]

    assert [quality("March"), quality(["May", "June"]), quality()] == [1.0, 0.0, 0.6]
    assert quality("March", feedback=lambda action, state: state["progress"]["answer"] and 0.25) == 0.25
    with pytest.raises(ZeroDivisionError):
        quality(feedback=lambda action, state: 1 / 0)
    with pytest.raises(outweigh.InputError, match="needs `judge_url`"):
        quality(judge_model="strong")
