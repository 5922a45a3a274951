// Memory is flat, though the caller frees nothing.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";

import { Policy } from "outweigh";

import { BUDGET, repository } from "./support.js";

const STARTER = repository("config/starter.yaml");

/** The memory of every instance that has been made, for as long as something else holds on to it. */
const memories = [];
WebAssembly.Instance = class extends WebAssembly.Instance {
  constructor(...args) {
    super(...args);
    memories.push(new WeakRef(this.exports.memory));
  }
};
const lastSize = () => memories.at(-1).deref().buffer.byteLength;

test("deciding, explaining and failing don't grow a policy's memory", async () => {
  const scorers = { mine: (state) => (state.prompt_chars % 10 === 3 ? NaN : 0) };
  const policy = await Policy.load(STARTER, { scorers });
  const work = (rounds) => {
    for (let round = 0; round < rounds; round++) {
      const state = { prompt_chars: round % 100 === 7 ? "wrong" : round };
      if (round % 10 === 3 || round % 100 === 7) assert.throws(() => policy.decide(state));
      else if (round % 500 === 0) policy.explain(state);
      else policy.decide(state);
    }
  };
  work(1000);
  const size = lastSize();
  work(30_000);
  assert.equal(lastSize(), size);
});

test("a journal in memory stops growing well within an edge worker's 128 MB", async (t) => {
  const policy = await Policy.load(BUDGET);
  const padding = "x".repeat(2000);
  const work = (from, to) => {
    for (let round = from; round < to; round++) {
      policy.decide({ tenant: `t${round % 50}`, padding }, { session: `s${round >> 2}`, time: 1e9 + round });
    }
    return lastSize();
  };
  const [full, later] = [work(0, 20_000), work(20_000, 40_000)];
  t.diagnostic(`${full} bytes, and then ${later}`);
  assert.ok(later < 1.05 * full && later < 64e6);
});

test("a policy's memory is freed with it", async () => {
  const first = memories.length;
  for (let round = 0; round < 30; round++) (await Policy.load(STARTER)).decide({ prompt_chars: round });
  await setImmediate();
  gc();
  assert.equal(memories.length, first + 30);
  assert.ok(memories.slice(first).filter((memory) => memory.deref()).length <= 2);
});
