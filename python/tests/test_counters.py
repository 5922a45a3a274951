"""Counters, attempts and amendments through the package."""

from concurrent.futures import ThreadPoolExecutor

import outweigh
import pytest

POLICY = """
format: 2
name: budget
state: {properties: {tenant: {type: string}}, required: [tenant]}
outcome: {properties: {cost: {type: number}, rating: {type: integer}}}
options: [a, b]
rules: [rules.rhai]
tests: [tests.yaml]
"""
RULES = """
counter spent by state.tenant over "1d" = outcome?.cost ?? 1;
rule budget when counters.spent >= 100 { veto(option.id); }
reward rated { outcome.rating ?? 0 }
"""


@pytest.fixture(params=[None, "s.db"])
def policy(request, tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    (tmp_path / "rules.rhai").write_text(RULES)
    (tmp_path / "tests.yaml").write_text(
        "- {name: spent, state: {tenant: x}, counters: {spent: 100}, expect: {choice: null}}"
    )
    return outweigh.load(tmp_path, store=request.param and tmp_path / request.param)


def test_threads_share_one_budget_which_outlasts_a_reload(policy):
    with ThreadPoolExecutor(16) as pool:
        choices = list(pool.map(lambda _: policy.decide({"tenant": "x"}).choice, range(160)))
    assert choices.count("a") == 100
    policy.reload()
    assert policy.decide({"tenant": "x"}).explain().to_dict()["counters"] == {"spent": 100}
    assert policy.set_counter("spent", "x", 99, reason="a refund") == 100
    assert [it.choice for it in policy.decide_many([{"tenant": "x"}] * 2)] == ["a", None]
    with pytest.raises(outweigh.InputError, match="no counter `spend`"):
        policy.set_counter("spend", "x", 0)


def test_attempts_and_amendments_replace_the_estimate(policy):
    decision = policy.decide({"tenant": "x"})
    recorded = policy.record_attempts(decision.id, [("a", {"cost": 2}), ("b", {"cost": 3})])
    assert [it["option"] for it in recorded["attempts"]] == ["a", "b"]
    assert policy.amend(decision.id, {"cost": 5, "rating": 4})["reward"] == 4
    assert policy.counters() == [{"name": "spent", "key": "x", "value": 7}]
    assert policy.counters("spent", time=0) == []


def test_a_reload_that_fails_its_tests_keeps_the_old_policy(policy, tmp_path):
    (tmp_path / "rules.rhai").write_text(RULES.replace(">= 100", ">= 1000"))
    policy.set_counter("spent", "x", 100)
    with pytest.raises(outweigh.PolicyError, match="1 failed"):
        policy.reload(test=True)
    assert policy.decide({"tenant": "x"}).choice is None
    policy.reload()
    assert policy.decide({"tenant": "x"}).choice == "a"
