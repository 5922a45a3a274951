// Times Outweigh, ZEN and json-rules-engine from a state object to a result object, on the policy and the states of
// benches/peers. It fails unless each engine gives the reference's answers. `--rounds 1` is enough to check that.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";

import { ZenEngine } from "@gorules/zen-engine";
import { Policy } from "outweigh";

import * as jsonRules from "./json-rules.js";

const rounds = Number(parseArgs({ options: { rounds: { type: "string", default: "31" } } }).values.rounds);
const local = (path) => fileURLToPath(new URL(path, import.meta.url));
const peers = (path) => local(`../../benches/peers/${path}`);
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

execFileSync("python3", [peers("py/generate.py")]);
const [states, expected] = ["states", "expected"].map((name) =>
  readFileSync(peers(`data/${name}.jsonl`), "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line)),
);

const policy = await Policy.load(peers("policies/outweigh"));
const graph = new ZenEngine().createDecision(readFileSync(peers("policies/level.jdm.json")));
const zen = async (state) => {
  const { result } = await graph.evaluate(state);
  return { choice: result.level, confidence: result.confidence };
};
const inTurn = (decide) => async () => {
  const results = [];
  for (const state of states) results.push(await decide(state));
  return results;
};
const engines = Object.entries({
  Outweigh: () => states.map((state) => policy.decide(state)),
  "ZEN, one at a time": inTurn(zen),
  "ZEN, 1,000 at once": () => Promise.all(states.map(zen)),
  "json-rules-engine": inTurn(jsonRules.decide),
}).map(([name, decideAll]) => ({ name, decideAll, elapsed: [], cpu: [] }));

for (const { name, decideAll } of engines) {
  (await decideAll()).forEach(({ choice, confidence }, index) => {
    const [level, reference] = expected[index];
    assert.ok(
      choice === level && Math.abs(confidence - reference) < 1e-9,
      `${name} differs on state ${index}`,
    );
  });
}

// V8 optimises both JavaScript and WebAssembly only once they are hot, so as many rounds come first to warm up.
for (let round = -rounds; round < rounds; round++) {
  for (const engine of round % 2 ? engines : engines.toReversed()) {
    const [start, usage] = [performance.now(), process.cpuUsage()];
    await engine.decideAll();
    const [elapsed, { user, system }] = [performance.now() - start, process.cpuUsage(usage)];
    if (round < 0) continue;
    engine.elapsed.push((1000 * elapsed) / states.length);
    engine.cpu.push((user + system) / states.length);
  }
}

const rounded = (value) => Number(value.toFixed(1));
const row = (engine) => ({
  "µs a decision": rounded(median(engine.elapsed)),
  "× Outweigh": rounded(median(engine.elapsed) / median(engines[0].elapsed)),
  "µs of CPU": rounded(median(engine.cpu)),
  "× Outweigh's CPU": rounded(median(engine.cpu) / median(engines[0].cpu)),
});
console.table(Object.fromEntries(engines.map((engine) => [engine.name, row(engine)])));

const starts = Array.from({ length: rounds }, () =>
  JSON.parse(execFileSync(process.execPath, [local("start.js")])),
);
const step = (name) => ({
  ms: rounded(median(starts.map((it) => it[name].elapsed))),
  "ms of CPU": rounded(median(starts.map((it) => it[name].cpu))),
});
console.table(Object.fromEntries(Object.keys(starts[0]).map((name) => [name, step(name)])));

const module = readFileSync(local("../dist/outweigh.wasm"));
console.log(`The module has ${module.length} bytes, and ${gzipSync(module).length} gzipped.`);
