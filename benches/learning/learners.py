"""Outweigh's learner, its Thompson sampling and Vowpal Wabbit, behind one interface."""

import json
import math
import random
import tempfile
from pathlib import Path
from typing import Any, Protocol

import outweigh
import vowpalwabbit
from streams import State

REWARD = "reward value { outcome.correct - decision.option.price }"


class Learner(Protocol):
    def choose(self, state: State) -> int: ...
    def learn(self, correct: bool) -> None: ...


def write_policy(
    folder: Path, prices: dict[str, float], example: State, keys: dict[str, Any], rules: str
) -> Path:
    fields = {name: {"type": "string" if isinstance(it, str) else "number"} for name, it in example.items()}
    policy = {
        "format": 2,
        "name": "router",
        "state": {"type": "object", "properties": fields, "required": list(fields)},
        "outcome": {"type": "object", "properties": {"correct": {"type": "number"}}, "required": ["correct"]},
        "options": {name: {"price": price} for name, price in prices.items()},
        "rules": ["rules.rhai"],
    }
    (folder / "rules.rhai").write_text(f"{REWARD}\n{rules}")
    (folder / "policy.json").write_text(json.dumps(policy | keys))
    return folder / "policy.json"


def learn_key(example: State) -> dict[str, Any]:
    return {"learn": {"from": [f"state.{name}" for name in example]}}


class Outweigh:
    def __init__(
        self,
        prices: dict[str, float],
        example: State,
        keys: dict[str, Any],
        seed: int,
        rules: str = "",
        store: str = ":memory:",
    ) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.path = write_policy(Path(self.folder.name), prices, example, keys, rules)
        self.policy = outweigh.load(self.path, store=store)
        self.options, self.seed = list(prices), seed

    def choose(self, state: State) -> int:
        self.decision = self.policy.decide(state, seed=self.seed)
        return self.options.index(self.decision.choice or "")

    def learn(self, correct: bool) -> None:
        self.policy.record(self.decision.id, {"correct": int(correct)})


class Wabbit:
    """Each input interacts with the option's id and price.

    Vowpal Wabbit doesn't bin numbers, so it gets each as a scaled logarithm and also as a category, the
    power of two that it lies under.
    """

    def __init__(self, prices: dict[str, float], exploration: str, seed: int) -> None:
        self.model = vowpalwabbit.Workspace(
            f"--cb_explore_adf -q sa --quiet --random_seed {seed} {exploration}"
        )
        self.prices, self.draw = list(prices.values()), random.Random(seed)
        self.actions = [f"|a id={name} price:{price}" for name, price in prices.items()]

    def lines(self, state: State) -> list[str]:
        features = []
        for name, value in state.items():
            if isinstance(value, str):
                features.append(f"{name}={value.replace(' ', '_').replace(':', '_')}")
            else:
                features.append(f"{name}:{math.copysign(math.log1p(abs(value)), value) / 10:.4f}")
                features.append(f"{name}_under={value < 0}{math.frexp(value)[1] if value else 'zero'}")
        return [f"shared |s {' '.join(features)}", *self.actions]

    def choose(self, state: State) -> int:
        self.example = self.lines(state)
        self.chances = self.model.predict(self.example)
        self.choice = self.draw.choices(range(len(self.chances)), self.chances)[0]
        return self.choice

    def learn(self, correct: bool) -> None:
        cost = self.prices[self.choice] - correct
        self.example[1 + self.choice] = f"0:{cost}:{self.chances[self.choice]} {self.actions[self.choice]}"
        self.model.learn(self.example)
