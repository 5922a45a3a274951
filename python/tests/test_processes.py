import contextlib
import json
import multiprocessing
import os
import pickle
import shutil
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor

import outweigh
import pytest


def test_a_store_gives_history_outcomes_and_explanations_despite_a_mask(path, command):
    policy = outweigh.load(path, store=path.parent / "s.db")
    first, second = policy.decide_many([{"count": 9, "text": "SECRET"}] * 2, session="s")
    assert (second.choice, second.outputs["seen"]) == ("<b>", 1)
    assert policy.record(first.id, {"n": 3})["reward"] == 3
    assert second.explain().to_dict()["outputs"] == second.outputs
    assert "SECRET" not in command("log", "--store", "s.db")
    with pytest.raises(outweigh.InputError, match="different outcome"):
        policy.record(first.id, {"n": 4})
    with pytest.raises(outweigh.StoreError, match="need a store"):
        outweigh.load(path).record(first.id, {"n": 3})
    with pytest.raises(outweigh.StoreError, match="isn't an Outweigh store"):
        outweigh.load(path, store=path).decide({"count": 1})


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system doesn't fork")
def test_forked_children_share_the_store_and_outlive_their_parents_use_of_it(path, command):
    policy, context = outweigh.load(path, store=path.parent / "s.db"), multiprocessing.get_context("fork")
    policy.decide({"count": 0}, session="s")
    halfway = context.Barrier(4)

    def work():
        for _ in range(2):
            policy.decide_many([{"count": 1}] * 5, session="s")
            halfway.wait(60)
            halfway.wait(60)

    children = [context.Process(target=work) for _ in range(3)]
    for child in children:
        child.start()
    for _ in range(2):
        halfway.wait(60)
        # Closing a connection that believes itself the last would delete the children's log.
        policy.reload()
        command("log", "--store", "s.db")
        halfway.wait(60)
    for child in children:
        child.join()
    log = [json.loads(line) for line in command("log", "--store", "s.db").splitlines()]
    assert [line["outputs"]["seen"] for line in log] == list(range(31))


def length(state, option):
    return len(option["id"]) / 100


def test_a_pickled_policy_needs_no_files(path):
    policy = outweigh.load(path, profile="strict", params={"most": 2}, scorers={"length": length})
    states = [{"count": count} for count in range(6)]
    shutil.rmtree(path.parent)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        decisions = pool.map(policy.decide, states)
    assert [it.ranking for it in decisions] == [it.ranking for it in policy.decide_many(states)]
    assert [it.choice for it in decisions] == ["a"] * 3 + ["<b>"] * 3


def test_a_pickled_policy_keeps_its_hash_its_baseline_and_its_store(tmp_path, command):
    command("init", "p", "--template", "math-level")
    policy = outweigh.load(tmp_path / "p/policy.yaml", store=tmp_path / "s.db")
    state = {"task_type": "memory_store", "memory_count": 10}
    first = policy.decide(state).to_dict()
    shutil.rmtree(tmp_path / "p")
    second = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(policy)))).decide(state).to_dict()
    assert second["policy"] == first["policy"] and second["id"].endswith("-2")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux's locks keep two copies of SQLite apart")
def test_looking_at_an_open_store_through_the_sqlite3_module_loses_nothing(path, command):
    store, given = path.parent / "s.db", []
    policy = outweigh.load(path, store=store)

    def look():
        with contextlib.closing(sqlite3.connect(store, timeout=60)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return connection.execute("SELECT count(*) FROM decisions").fetchone()[0]

    def decide():
        given.extend(policy.decide({"count": 1}).id for _ in range(300))

    decide()
    assert look() == 300
    with ThreadPoolExecutor() as pool:
        deciding = pool.submit(decide)
        while not deciding.done():
            look()
    assert [json.loads(line)["id"] for line in command("log", "--store", "s.db").splitlines()] == given
    assert len(given) == 600
