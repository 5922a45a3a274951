// A program that was written against the first release with format 2. It runs in a copy of this folder.

import assert from "node:assert/strict";

import { InputError, Policy } from "outweigh";

const time = "2026-03-31T21:00:00Z";
const state = { tenant: "acme", words: 5000, call: { kind: "question" } };

const policy = await Policy.load("policy.bundle.json");
const decision = policy.decide(state, { session: "s", time, seed: 1, idempotencyKey: "new" });
assert.deepEqual([decision.choice, decision.then.choice], ["bot", "large"]);
assert.match(policy.explainText(state, { whyNot: "person" }), /^Chose bot/);
const attempts = [
  { option: "bot", outcome: { solved: false } },
  { option: "person", outcome: { solved: true } },
];
assert.equal(policy.recordAttempts(decision.id, attempts).reward, 1);
assert.equal(policy.amend(decision.id, { rating: 2 }).reward, 1.5);
assert.deepEqual(policy.counters({ time }), [{ name: "spent", key: "acme", value: 2.25 }]);
assert.equal(policy.setCounter("spent", "initech", 3, { reason: "moved" }), 0);
assert.throws(() => policy.decide({}), InputError);
