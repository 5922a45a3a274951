// Scorers in JavaScript, and what is left after a fault.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { DecisionError, OutweighError, Policy } from "outweigh";

import { BUDGET, sources, writeSources } from "./support.js";

test("a scorer sees the state and the option, and can be weighted", async () => {
  const scorers = { near: (state, option) => -Math.abs(state.size - option.size) };
  const settings = { options: { a: { size: 1 }, b: { size: 9 } }, weights: { near: 2 } };
  const policy = await Policy.load(sources("", settings), { scorers });
  assert.deepEqual(policy.decide({ size: 8 }).ranking, [
    { id: "b", score: -2 },
    { id: "a", score: -14 },
  ]);
  assert.match(policy.explainText({ size: 8 }), /^Chose b[^]*near/);
});

test("a scorer that fails costs only its own decision", async () => {
  let score;
  const policy = await Policy.load(BUDGET, { scorers: { mine: () => score() } });
  const other = await Policy.load(sources(""));
  const decide = (scorer) => {
    score = scorer;
    return policy.decide({ tenant: "t" });
  };
  const recurse = () => recurse() + 1;
  decide(() => other.decide({}).probability);

  for (const cause of [new Error("no network"), Object.create(null)]) {
    const fail = () => {
      throw cause;
    };
    assert.throws(
      () => decide(fail),
      (it) => it instanceof DecisionError && it.cause === cause && /mine/.test(it.message),
    );
  }
  assert.throws(() => decide(async () => 1), /finite number, not a Promise/);
  assert.throws(() => decide(() => NaN), /not NaN/);
  assert.throws(() => decide(() => "1"), /not string/);
  assert.throws(() => decide(recurse), /call stack/);
  assert.throws(
    () => decide(() => policy.decide({ tenant: "t" })),
    /can't call the policy that is running it/,
  );

  assert.equal(decide(() => 0).choice, "large");
  assert.equal(policy.counters()[0].value, 0.2);
});

test("`on_error` answers for a scorer that throws", async () => {
  const policy = await Policy.load(sources("", { on_error: "b" }), { scorers: { mine: () => null.score } });
  const { choice, error } = policy.decide({});
  assert.deepEqual([choice, error.code], ["b", "fault"]);
});

test("a policy decides again after a trap, from the files that it first read", async (t) => {
  const folder = writeSources(BUDGET);
  const [policy, other] = [await Policy.load(folder), await Policy.load(folder)];
  other.decide({ tenant: "t" });
  policy.decide({ tenant: "t" });
  writeFileSync(join(folder, "rules.rhai"), "no longer a policy");

  // The module reads the clock in the middle of a transaction, so this ends the call as a trap there would.
  const clock = t.mock.method(Date, "now", () => {
    throw new WebAssembly.RuntimeError("unreachable");
  });
  assert.throws(() => policy.decide({ tenant: "t" }), { name: "DecisionError", message: /starts again/ });
  clock.mock.restore();

  assert.deepEqual(policy.counters(), []);
  assert.equal(policy.decide({ tenant: "t" }).choice, "large");
  assert.equal(other.counters()[0].value, 0.1);
});

test("a policy decides again after a call with too little stack", async () => {
  const policy = await Policy.load(
    sources("fn f(n) { if n == 0 { 0 } else { f(n - 1) + 1 } } output x = f(state.n);"),
  );
  // Decides with ever more stack to spare, until a call runs out of it inside the module.
  let trap;
  const descend = (depth) => {
    try {
      descend(depth + 1);
    } catch {
      // The stack ends here.
    }
    try {
      if (!trap && depth % 50 === 0) policy.decideJson('{"n": 40}');
    } catch (error) {
      if (error instanceof OutweighError) trap = error;
    }
  };
  descend(0);
  assert.deepEqual([trap.code, trap.cause.name], ["limit", "RangeError"]);
  assert.equal(policy.decide({ n: 40 }).outputs.x, 40);
});

const numbered = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join("\n");
const STATE = { state: { properties: { n: { type: "integer" } }, required: ["n"] } };

test("deep rules load, decide and explain", async () => {
  const sum = (count, last) => `${"state.n + (".repeat(count)}${last}${")".repeat(count)}`;
  const programs = [
    [`output x = ${Array(190).fill("state.n").join(" + ")};`, 190],
    [`output x = ${sum(60, "0")};`, 60],
    [
      `${numbered(9, (n) => `fn f${n}() { ${sum(60, n === 8 ? "0" : `f${n + 1}()`)} }`)} output x = f0();`,
      540,
    ],
    [
      `${numbered(250, (n) => `feature f${n} = features.f${n + 1} + 1;`)} feature f250 = state.n; output x = features.f0;`,
      251,
    ],
    [`output x = ${numbered(990, (n) => `if state.n == ${990 - n} { ${n} } else`)} { -1 };`, 989],
    [
      "fn down(n) { if n == 0 { 0 } else { [n].map(|it| it)[0] - n + 1 + down(n - 1) } } output x = down(44 + state.n);",
      45,
    ],
  ];
  for (const [rules, expected] of programs) {
    const policy = await Policy.load(sources(rules, STATE));
    assert.equal(policy.decide({ n: 1 }).outputs.x, expected);
    assert.equal(policy.explain({ n: 1 }).outputs.x, expected);
  }
});

test("rules past the limits fail without a trap", async () => {
  const withoutTrap = (error) => error instanceof OutweighError && error.cause === undefined;
  const deep = 100_000;
  await assert.rejects(
    Policy.load(sources(`output x = ${"(".repeat(deep)}1${")".repeat(deep)};`)),
    withoutTrap,
  );
  await assert.rejects(Policy.load({ files: { "policy.yaml": `state: ${"[".repeat(deep)}` } }), withoutTrap);
  const runaways = [
    "fn f(n) { loop {} }",
    "fn f(n) { f(n + 1) + 1 }",
    `fn f(n) { ${"1 + (".repeat(60)}f(n + 1)${")".repeat(60)} }`,
    `fn f(n) { ${"[n].map(|n| ".repeat(20)}f(n + 1)${")[0]".repeat(20)} }`,
  ];
  for (const runaway of runaways) {
    const policy = await Policy.load(
      sources(`${runaway} output x = if state.n > 0 { f(state.n) } else { 0 };`, STATE),
    );
    assert.throws(
      () => policy.decide({ n: 1 }),
      (error) => withoutTrap(error) && error.code === "limit",
      runaway,
    );
    assert.equal(policy.decide({ n: 0 }).outputs.x, 0);
  }
});
