// How JavaScript's values reach the rules.

import assert from "node:assert/strict";
import { test } from "node:test";

import { InputError, Policy } from "outweigh";

import { sources } from "./support.js";

const policy = await Policy.load(sources("output x = state.x; output time = now;"));
const echo = (x) => policy.decide({ x }).outputs.x;
const nested = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], 0);

test("values arrive in their JSON form", () => {
  class Point {
    x = 1;
    y = undefined;
  }
  assert.deepEqual(echo({ a: [1, 0.1, null, true], b: undefined }), { a: [1, 0.1, null, true] });
  assert.deepEqual(echo([new Point(), new Date(0), 7n]), [{ x: 1 }, "1970-01-01T00:00:00.000Z", 7]);
  assert.deepEqual(echo(new Float32Array([0.5, 2])), [0.5, 2]);
  assert.deepEqual(echo(nested(90)), nested(90));
  for (const text of ["", "\ufeffé 日本 🙂\0\n", "\\ud83d", "日".repeat(1 << 16), "日".repeat(1 << 20)]) {
    assert.equal(echo(text), text);
  }
  assert.equal(echo("cut 🙂".slice(0, -1)), "cut \ufffd");
  assert.match(policy.decideJson('{"x": 9007199254740993}'), /"x":9007199254740993/);
});

test("a value that JSON would change is refused, with its place", () => {
  for (const value of [
    NaN,
    -Infinity,
    new Map([[1, 2]]),
    new Set(),
    Promise.resolve(),
    new Date("?"),
    () => 1,
    2n ** 60n,
  ]) {
    assert.throws(() => echo({ list: [0, value] }), {
      name: "InputError",
      message: /^`x.list\[1\]` in the state is /,
    });
  }
  assert.throws(() => policy.decide(), InputError);
});

test("a deep state is refused", () => {
  const cycle = {};
  cycle.left = cycle.right = cycle;
  for (const value of [nested(101), nested(100_000), cycle])
    assert.throws(() => echo(value), { code: "too-large" });
  assert.throws(() => policy.decideJson("[".repeat(1_000_000)), { code: "too-large" });
  assert.equal(echo(1), 1);
});

test("the time is the clock's, unless it is given", () => {
  const time = (time) => policy.decide({ x: 1 }, { time }).outputs.time;
  assert.deepEqual([time(86_400), time(new Date(86_400_000)), time("1970-01-02")], [86_400, 86_400, 86_400]);
  const [before, now, after] = [Date.now() / 1000, time(), Date.now() / 1000];
  assert.ok(before <= now && now <= after);
});

test("without a seed, exploration is random", async () => {
  const random = await Policy.load(sources("", { explore: { epsilon: 1 } }));
  assert.equal(new Set(Array.from({ length: 64 }, () => random.decide({}).choice)).size, 2);
});
