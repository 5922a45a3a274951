// Node's worker, which speaks the protocol of src/lib.rs. Usage: node js/worker.js CASE
"use strict";
const fs = require("node:fs");
const readline = require("node:readline");
const { Decision, literal } = require("./common.js");

const name = process.argv[2];
const { ids, decide, prepare = (state) => state, prepareNextPass } = require(`./${name}.js`);
const lines = fs.readFileSync(`data/${name}/states.jsonl`, "utf8").trim().split("\n");
const states = literal(`[${lines.join(",")}]`).map(prepare);
const decision = new Decision(ids.length);

function answer(state) {
  decide(state, decision);
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
  return {
    choice: ids[decision.choice] ?? null,
    score: decision.scores[decision.choice] ?? null,
    confidence: decision.confidence,
    outputs: {},
    total: sum(decision.scores),
    vetoed: sum(decision.vetoed),
  };
}

function pass() {
  for (let i = 0; i < states.length; i++) decide(states[i], decision);
}

console.log(`case ${name} ${JSON.stringify(states.map(answer))}\nready`);
readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const passes = Number(line.split(" ")[1]);
  // Node has no clock for one thread, so this includes the garbage collector's other threads.
  const start = process.cpuUsage();
  for (let i = 0; i < passes; i++) {
    prepareNextPass?.(states);
    pass();
  }
  const { user, system } = process.cpuUsage(start);
  console.log(String(((user + system) * 1000) / (passes * states.length)));
});
