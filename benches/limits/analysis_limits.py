"""Trials of the bounds of the commands that read logs, of learning, and of walks and timings."""

import json
import re
from collections.abc import Iterable
from typing import Any

from sandbox import Sandbox, Trials, expect, lines

trial = Trials()


def report(box: Sandbox, log: Iterable[object], flags: str = "") -> Any:
    box.write("log.jsonl", lines(log))
    box.cuts(f"report log.jsonl --json {flags}")
    return box.json


@trial("Report names")
def report_names(box: Sandbox, limit: int) -> None:
    options = report(box, ({"choice": f"o{n}"} for n in range(100_000)))["options"]
    expect((len(options), options["(other)"]["count"]), (limit + 1, 100_000 - limit))


@trial("Report alerts")
def report_alerts(box: Sandbox, limit: int) -> None:
    log = ({"choice": "a", "alerts": [{"name": "x", "event": "raised"}]} for _ in range(100_000))
    expect([alert["record"] for alert in report(box, log)["alerts"]], list(range(100_001 - limit, 100_001)))


@trial("Chart colours")
def chart_colours(box: Sandbox, limit: int) -> None:
    report(box, ({"choice": f"o{n % 40}"} for n in range(1000)), "--html page.html")
    chart = (box.folder / "page.html").read_text().split("Choices over time")[1].split("</section>")[0]
    expect(len(set(re.findall(r'<i class="(\w+)"', chart))), limit)


def replay(box: Sandbox, groups: int) -> Any:
    box.policy()
    box.write("log.jsonl", lines({"state": {}, "choice": f"o{n % groups}"} for n in range(20_000)))
    box.cuts("replay policy.yaml log.jsonl --json --allow 20000")
    expect(box.json["changed"], 20_000)
    return box.json["groups"]


@trial("Replay groups")
def replay_groups(box: Sandbox, limit: int) -> None:
    expect(len(replay(box, 20_000)), limit)


@trial("Replay examples")
def replay_examples(box: Sandbox, limit: int) -> None:
    expect(len(replay(box, 1)[0]["examples"]), limit)


def write_log(box: Sandbox, records: Iterable[tuple[object, str, float]]) -> None:
    """Each record is a state, a choice and a reward."""
    log = ({"state": it[0], "choice": it[1], "probability": 0.5, "outcome": {"r": it[2]}} for it in records)
    box.write("log.jsonl", lines(log))


def learned_inputs(box: Sandbox, states: list[Any], inputs: list[str], **keys: object) -> list[Any]:
    """Returns the inputs that the learner's model has, other than the option's id."""
    schema: object = {"properties": {name: {} for name in states[0]}}
    box.policy("reward r { outcome.r }", state=schema, learn={"from": inputs, "window": 100_000}, **keys)
    write_log(box, ((state, "ab"[n % 2], n % 3) for n, state in enumerate(states)))
    box.cuts("learn policy.yaml log.jsonl --out model.json")
    return list(json.loads((box.folder / "model.json").read_text())["model"]["columns"][1:])


def wide_states(fields: int) -> list[Any]:
    return [{name: {f"f{at}": (n + at) % 5 for at in range(fields)} for name in "xyz"} for n in range(100)]


@trial("Inputs from one entry")
def inputs_from_one_entry(box: Sandbox, limit: int) -> None:
    expect(len(learned_inputs(box, wide_states(10 * limit), ["state.x"])), limit)


@trial("Shared inputs")
def shared_inputs(box: Sandbox, limit: int) -> None:
    expect(len(learned_inputs(box, wide_states(limit // 2), ["state.x", "state.y", "state.z"])), limit)


@trial("Inputs of options")
def inputs_of_options(box: Sandbox, limit: int) -> None:
    options = {name: {f"f{at}": f"{name}{at}" for at in range(2 * limit)} for name in "ab"}
    inputs = learned_inputs(box, [{"x": n % 5} for n in range(100)], ["state.x"], options=options)
    expect(sum(it["is_per_option"] for it in inputs), limit)


@trial("Learner categories")
def learner_categories(box: Sandbox, limit: int) -> None:
    inputs = learned_inputs(box, [{"x": f"c{n // 3}"} for n in range(6 * limit)], ["state.x"])
    expect(len(inputs[0]["levels"]["categories"]), limit)


@trial("Learner ranges")
def learner_ranges(box: Sandbox, limit: int) -> None:
    inputs = learned_inputs(box, [{"x": n} for n in range(5000)], ["state.x"])
    expect(len(inputs[0]["levels"]["cuts"]) + 1, limit)


@trial("Learned options shown")
def learned_options_shown(box: Sandbox, limit: int) -> None:
    options = [f"o{n}" for n in range(2 * limit)]
    box.policy("reward r { outcome.r }", options=options, learn={"from": ["state"]})
    write_log(box, (({}, options[n % len(options)], n % 3) for n in range(1000)))
    box.accepts("learn policy.yaml log.jsonl --store journal.db")
    box.cuts("learned policy.yaml --store journal.db --json")
    expect(len(box.json["learners"][0]["options"]), limit)


def estimate(box: Sandbox, records: Iterable[tuple[object, str, float]]) -> float:
    """The doubly robust estimate, which is the one that uses the reward model."""
    write_log(box, records)
    box.cuts("evaluate policy.yaml log.jsonl --json")
    return round(float(box.json["dr"]["value"]), 9)


@trial("Reward model fields")
def reward_model_fields(box: Sandbox, limit: int) -> None:
    def with_last_field(position: int, is_telling: bool) -> float:
        others = {f"f{at:03}": 0 for at in range(position - 1)}
        states = [{**others, "last": n % 3 if is_telling else 0} for n in range(400)]
        return estimate(box, ((state, "ab"[n % 7 % 2], n % 3) for n, state in enumerate(states)))

    box.policy("reward r { outcome.r }")
    for position in [limit, limit + 1]:
        expect(with_last_field(position, True) != with_last_field(position, False), position == limit)


@trial("Reward model categories")
def reward_model_categories(box: Sandbox, limit: int) -> None:
    def with_last_value(position: int, is_telling: bool) -> float:
        # A value that appears only once tells the model nothing.
        values = [f"v{n}" for n in range(position - 1)]
        values += ["last" if is_telling else f"w{n}" for n in range(100)]
        return estimate(box, (({"x": it}, "ab"[n % 7 % 2], n >= position) for n, it in enumerate(values)))

    box.policy("reward r { if outcome.r { 1 } else { 0 } }")
    for position in [limit, limit + 1]:
        expect(with_last_value(position, True) != with_last_value(position, False), position == limit)


@trial("Reward model choices")
def reward_model_choices(box: Sandbox, limit: int) -> None:
    def with_last_choices(position: int, are_distinct: bool) -> float:
        # Naming two choices alike changes the estimate only if the model tells them apart.
        choices = ["a"] * 50 + [f"o{n}" for n in range(position - 2)]
        choices += ["y", "z" if are_distinct else "y"] * 50
        return estimate(box, (({}, it, n % 2) for n, it in enumerate(choices)))

    box.policy("reward r { outcome.r }", options=["a", "y", "z", *(f"o{n}" for n in range(limit))])
    for position in [limit, limit + 1]:
        expect(with_last_choices(position, True) != with_last_choices(position, False), position == limit)


@trial("Walk words")
def walk_words(box: Sandbox, limit: int) -> None:
    box.accepts("init graph --template knowledge-graph")
    seen = {"time": 0, "source": "Ada", "relation": "wrote", "target": "Parser", "memory": "m1"}
    box.write("seen.jsonl", lines([seen]))
    box.accepts("graph apply graph/policy.yaml seen.jsonl --store graph.db")
    for words, run in [(limit, box.accepts), (limit + 1, box.cuts)]:
        query = "".join(f"w{n}," for n in range(words - 1)) + "Ada"
        run(f"graph walk graph/policy.yaml --store graph.db --json {query}")
        expect('"m1"' in box.output, words == limit)


@trial("Timed states")
def timed_states(box: Sandbox, limit: int) -> None:
    box.policy()
    box.write("states.jsonl", "{}\n" * (2 * limit))
    box.cuts("bench policy.yaml states.jsonl --json")
    expect(box.json["states"], limit)
