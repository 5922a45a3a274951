"""Policies inside policies, through the package."""

import pickle

import outweigh
import pytest

OUTER = """
format: 2
name: outer
state: {properties: {hard: {type: boolean}}, required: [hard]}
options: {model: {policy: inner.yaml}, cache: {}}
rules: [outer.rhai]
"""
INNER = """
format: 2
name: inner
state: {properties: {words: {type: integer}}, required: [words]}
options: [small, large]
rules: [inner.rhai]
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "policy.yaml").write_text(OUTER)
    (tmp_path / "outer.rhai").write_text(
        'rule easy when !state.hard { force("cache"); } reward n { outcome.n }'
    )
    (tmp_path / "inner.yaml").write_text(INNER)
    (tmp_path / "inner.rhai").write_text('rule long when state.words > 9 { veto("small"); }')
    return tmp_path


@pytest.mark.parametrize("store", [None, ":memory:"])
def test_a_decision_holds_the_inner_one(folder, store):
    policy = outweigh.load(folder, store=store)
    decision = policy.decide({"hard": True, "words": 10})
    assert (decision.then.choice, decision.then.fired, decision.then.then) == ("large", ["long"], None)
    assert decision.explain().to_dict()["then"]["flips"][0]["value"] == 9
    assert pickle.loads(pickle.dumps(decision)).then.choice == "large"
    assert policy.decide({"hard": False}).then is None


def test_one_outcome_rewards_both_levels_of_a_pickled_policy(folder):
    policy = pickle.loads(pickle.dumps(outweigh.load(folder, store=folder / "s.db")))
    decision = policy.decide({"hard": True, "words": 1})
    assert policy.record(decision.id, {"n": 2})["then_rewards"] == [2]
