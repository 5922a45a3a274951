// The package and the command give the same bytes.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { appendFileSync, cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Client, OutweighError, Policy } from "outweigh";

import { Generator } from "./generate.js";
import { COMMAND, outweigh, repository, serve, temporaryFolder } from "./support.js";

const STATES = 1000;
const TIME = 1_900_000_000;
/** Its top bit is set, and it doesn't fit in a double. */
const SEED = 0xfedc_ba98_7654_3211n;
/** A forced choice is never explored. */
const ALWAYS_FORCE = ["agent.yaml", "guardrail.yaml"];

const files = readdirSync(repository("config")).filter((name) => name.endsWith(".yaml"));
const shipped = (file) => repository(`config/${file}`);
const server = await serve(["--store", ":memory:", ...files.map(shipped)]);

/** A copy of a shipped policy that explores in this way. */
function exploring(file, explore) {
  const folder = temporaryFolder();
  for (const part of ["config", "rules", "schemas"]) {
    cpSync(repository(part), join(folder, part), { recursive: true });
  }
  appendFileSync(join(folder, "config", file), `\nexplore: ${JSON.stringify(explore)}\n`);
  return join(folder, "config", file);
}

async function describe(file) {
  return (await fetch(`${server}/v1/policies/${file.replace(".yaml", "")}`)).json();
}

async function generatedStates(file, count) {
  const [{ state_schema, examples }, generator] = [await describe(file), new Generator(12345)];
  const state = () => generator.value(state_schema, generator.pick(examples)?.state);
  return Array.from({ length: count }, () => JSON.stringify(state()));
}

/** An id starts with a random part. */
const withoutId = (line) => line.replace(/^\{"id":"[^"]+",/, "{");

/** Each decision's JSON, or the code of its error, from the package and from the command. */
async function bothDecide(path, states, profile) {
  const policy = await Policy.load(path, { store: ":memory:", profile });
  const ours = states.map((state) => {
    try {
      return withoutId(policy.decideJson(state, { seed: SEED, time: TIME, session: "s" }));
    } catch (error) {
      if (error instanceof OutweighError) return error.code;
      throw error;
    }
  });
  const flags = `--store :memory: --session s --seed ${SEED} --time ${TIME}${profile ? ` --profile ${profile}` : ""}`;
  const { stdout, stderr } = spawnSync(COMMAND, ["decide", path, ...flags.split(" ")], {
    input: states.join("\n"),
    encoding: "utf8",
    maxBuffer: 1 << 30,
  });
  const lines = stdout.trimEnd().split("\n");
  assert.equal(lines.length, states.length, stderr);
  return [
    ours,
    lines.map((line) => (line.startsWith('{"error"') ? JSON.parse(line).error.code : withoutId(line))),
  ];
}

async function assertSameDecisions(path, file, profile) {
  const [ours, theirs] = await bothDecide(path, await generatedStates(file, 2 * STATES), profile);
  ours.forEach((line, index) =>
    assert.equal(line, theirs[index], `state ${index}: ${line}\n${theirs[index]}`),
  );
  const decisions = ours.filter((line) => line.startsWith("{")).map((line) => JSON.parse(line));
  assert.ok(decisions.length >= STATES, `only ${decisions.length} states are valid`);
  return decisions;
}

for (const file of files) {
  const { decides, options } = await describe(file);

  test(`${file} loads with the same params`, async () => {
    assert.deepEqual((await Policy.load(shipped(file))).params, (await describe(file)).params);
  });
  if (!decides) continue;

  test(`${file} decides and explores alike`, async () => {
    const decisions = await assertSameDecisions(exploring(file, { epsilon: 0.3 }), file);
    assert.ok(
      options.length === 1 || ALWAYS_FORCE.includes(file) || decisions.some((it) => it.probability < 0.3),
      "nothing was explored",
    );
  });

  test(`${file} explains alike`, async () => {
    const [policy, client] = [
      await Policy.load(shipped(file)),
      new Client(server, file.replace(".yaml", "")),
    ];
    for (const { state } of (await describe(file)).examples.slice(0, 3)) {
      const options = { seed: 1, time: TIME };
      assert.deepEqual(policy.explain(state, options), await client.explain(state, options));
    }
  });
}

test("policies inside a policy decide alike", async () => {
  const decisions = await assertSameDecisions(shipped("math-level.yaml"), "math-level.yaml", "strategies");
  assert.ok(decisions.some((it) => it.then));
});

test("the agent explores alike in its profile that learns", async () => {
  const decisions = await assertSameDecisions(shipped("agent.yaml"), "agent.yaml", "learn");
  assert.ok(decisions.some((it) => it.probability < 0.3));
});

test("Thompson sampling draws alike", async () => {
  await assertSameDecisions(exploring("starter.yaml", { thompson: 0.5 }), "starter.yaml");
});

test("a seed gives the same decision without a store", async () => {
  const [path, state] = [exploring("starter.yaml", { epsilon: 1 }), '{"prompt_chars":10}'];
  const policy = await Policy.load(path);
  for (const seed of [0, 1, 2, 3, 2 ** 32, 2 ** 53 - 1, SEED]) {
    assert.equal(
      `${policy.decideJson(state, { seed })}\n`,
      outweigh(["decide", path, "--seed", `${seed}`], { input: state }),
    );
  }
});

// The C library's `exp` isn't always correctly rounded, so the last digit of a probability may differ.
test("softmax makes the same choices, with the same probabilities in nearly all", async (t) => {
  const states = await generatedStates("math-level.yaml", 2 * STATES);
  const [ours, theirs] = await bothDecide(exploring("math-level.yaml", { softmax: 0.5 }), states);
  const different = ours.map((line, index) => [line, theirs[index]]).filter(([a, b]) => a !== b);
  for (const [a, b] of different.map((pair) => pair.map((line) => JSON.parse(line)))) {
    assert.ok(Math.abs(a.probability - b.probability) < 1e-15);
    assert.deepEqual({ ...a, probability: 0 }, { ...b, probability: 0 });
  }
  t.diagnostic(`${different.length} of ${states.length} differ`);
  assert.ok(different.length < states.length / 100);
});

test("a policy learns the same from the same outcomes", async () => {
  const path = shipped("math-strategy-l2.yaml");
  const policy = await Policy.load(path);
  const client = new Client(await serve([path]), policy.name);
  const [generator, probabilities] = [new Generator(99), new Set()];
  for (const [index, state] of (await generatedStates("math-strategy-l2.yaml", 300)).entries()) {
    const options = { seed: 5, time: TIME + index };
    const [ours, theirs] = [policy.decideJson(state, options), await client.decideJson(state, options)];
    assert.equal(withoutId(ours), withoutId(theirs));
    const { id, probability, choice } = JSON.parse(ours);
    const outcome = { mrr: generator.uniform() * (choice.length % 2 ? 1 : 0.5) };
    assert.equal(
      policy.record(id, outcome).reward,
      (await client.record(JSON.parse(theirs).id, outcome)).reward,
    );
    probabilities.add(probability);
  }
  assert.ok(probabilities.size > 10);
});
