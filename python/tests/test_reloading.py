import gc
import json
import multiprocessing
import os
import pickle
import shutil
import threading
import time

import outweigh
import pytest


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def candidate(path):
    """It chooses `<b>` for a count of 3, where the policy chooses `a`."""
    other = shutil.copy(path, path.with_name("next.yaml"))
    edit(other, "most: 5", "most: 2")
    return other


def test_a_candidate_in_shadow_is_journalled_and_never_served(path, candidate, command):
    for store in [None, path.parent / "s.db"]:
        decision = outweigh.load(path, candidate=candidate, store=store).decide({"count": 3})
        assert (decision.choice, decision.shadow["choice"], decision.arm) == ("a", "<b>", None)
        assert decision.explain().to_dict()["choice"] == "a"
    assert json.loads(command("log", "--store", "s.db"))["shadow"]["choice"] == "<b>"
    assert outweigh.load(path).decide({"count": 3}).shadow is None


def test_a_share_of_sessions_keep_the_candidate_through_a_pickle(path, candidate):
    def decide(policy):
        decisions = [policy.decide({"count": 3}, session=f"s{it}") for it in range(200)]
        assert all(it.explain().to_dict()["choice"] == it.choice for it in decisions[:20])
        return [(it.arm, it.choice) for it in decisions]

    policy = outweigh.load(path, candidate=candidate, share=25, store=":memory:")
    first = decide(policy)
    assert set(first) == {("control", "a"), ("candidate", "<b>")}
    assert 25 < first.count(("candidate", "<b>")) < 75
    pickled = pickle.dumps(policy)
    os.remove(candidate)
    assert decide(pickle.loads(pickled)) == first
    for share, other in [(101, path), (float("nan"), path), (10, None)]:
        with pytest.raises(ValueError, match="percentage"):
            outweigh.load(path, candidate=other, share=share)


def test_a_bundle_loads_reloads_and_pickles_with_the_hash_of_its_sources(tmp_path, command):
    command("init", "router")
    command("bundle", "router", "--out", "router.json")
    sources, bundle = (outweigh.load(tmp_path / it, store=":memory:") for it in ["router", "router.json"])
    shutil.rmtree(tmp_path / "router")
    bundle.reload(test=True)
    policies = [sources, bundle, pickle.loads(pickle.dumps(bundle))]
    assert len({it.decide({"prompt_chars": 1}).to_dict()["policy"] for it in policies}) == 1


def test_watching_follows_edits_keeps_the_last_good_version_and_ends_with_the_policy(path, candidate, caplog):
    policy = outweigh.load(path, candidate=candidate, watch=True)
    edit(candidate, "most: 2", "most: 4")
    eventually(lambda: policy.decide({"count": 3}).shadow["choice"] == "a")
    edit(path, "rules.rhai", "missing.rhai")
    eventually(lambda: "missing.rhai" in caplog.text)
    assert policy.reload_error.diagnostics[0].code == "file"
    assert policy.decide({"count": 3}).choice == "a"
    path.with_name("missing.rhai").write_text('rule no { veto("a"); }')
    eventually(lambda: policy.reload_error is None)
    assert policy.decide({"count": 3}).choice == "<b>"

    policy = None
    gc.collect()
    eventually(lambda: all(it.name != "outweigh-watch" for it in threading.enumerate()))


def test_with_test_a_version_that_fails_its_cases_is_never_served(path):
    path.with_name("rules.rhai").write_text("scorer thrift { -option.price }")
    policy = outweigh.load(path, watch=True, test=True)
    edit(path.with_name("rules.rhai"), "-option", "option")
    eventually(lambda: policy.reload_error)
    assert policy.decide({"count": 0}).choice == "a"
    with pytest.raises(outweigh.PolicyError, match="few"):
        outweigh.load(path, test=True)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system doesn't fork")
def test_a_forked_child_goes_on_watching(path):
    policy = outweigh.load(path, watch=True)
    child = multiprocessing.get_context("fork").Process(
        target=eventually, args=[lambda: policy.decide({"count": 3}).choice == "<b>"]
    )
    child.start()
    edit(path, "most: 5", "most: 2")
    child.join()
    assert child.exitcode == 0
