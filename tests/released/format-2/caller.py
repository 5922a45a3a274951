"""A program that was written against the first release with format 2. It runs in a copy of this folder."""

import outweigh

TIME = "2026-03-31T21:00:00Z"
state = {"tenant": "acme", "words": 5000, "call": {"kind": "question"}}

policy = outweigh.load("policy.bundle.json", store="store.db")
decision = policy.decide(state, session="s0", time=TIME, idempotency_key="new")
assert (decision.then.choice, decision.outputs["spent"], decision.outputs["turn"]) == ("large", 11, 8)
assert policy.decide(state, session="s0", time=TIME, idempotency_key="new").id == decision.id
attempts = [("bot", {"solved": False}), ("person", {"solved": True})]
assert policy.record_attempts(decision.id, attempts)["reward"] == 1
assert policy.amend(decision.id, {"rating": 2})["reward"] == 1.5
assert policy.counters("spent", time=TIME)[0] == {"name": "spent", "key": "acme", "value": 13.25}
assert policy.set_counter("spent", "initech", 3, reason="moved") == 0
