// Prints the milliseconds, elapsed and of CPU, that a new process takes for each step up to its first decision.

import { readFileSync } from "node:fs";

const local = (path) => new URL(path, import.meta.url);
const times = {};

async function timed(step, work) {
  const [start, usage] = [performance.now(), process.cpuUsage()];
  const result = await work();
  const { user, system } = process.cpuUsage(usage);
  times[step] = { elapsed: performance.now() - start, cpu: (user + system) / 1000 };
  return result;
}

const { Policy } = await timed("import", () => import("outweigh"));
const wasm = await timed("compile", () => WebAssembly.compile(readFileSync(local("../dist/outweigh.wasm"))));
const load = () => Policy.load(local("../../config/starter.yaml"), { wasm });
const policy = await timed("load", load);
await timed("decide", () => policy.decide({ prompt_chars: 3100 }));
await timed("load another", load);
console.log(JSON.stringify(times));
