"use strict";
const models = require("./common.js").read("history", "options");

const DAY = 86400, BUCKET_MS = 600, SLOTS = 101;

/** The 100 buckets of a minute, and the one that is being filled. Times never go back. */
class SlidingWindow {
  counts = new Int32Array(SLOTS);
  latest = 0;
  slot = 0;
  total = 0;

  advance(time) {
    const bucket = Math.floor((time * 1000) / BUCKET_MS);
    for (let steps = Math.min(bucket - this.latest, SLOTS) | 0; steps > 0; steps--) {
      this.slot = (this.slot + 1) % SLOTS;
      this.total -= this.counts[this.slot];
      this.counts[this.slot] = 0;
    }
    this.latest = bucket;
  }

  addOne() {
    this.counts[this.slot]++;
    this.total++;
  }
}

const windows = new Map(), spent = new Float64Array(models.length);
let today = -1;

function decide({ time, state: s, history }, decision) {
  let requests = windows.get(s.tenant);
  if (requests === undefined) windows.set(s.tenant, (requests = new SlidingWindow()));
  requests.advance(time);
  const day = Math.floor(time / DAY), length = history.length;
  if (day !== today) {
    today = day;
    spent.fill(0);
  }

  const previous = length > 0 ? history[length - 1].choice : "";
  let switches = 0, failuresInARow = 0, rewards = 0, rewarded = 0;
  for (let i = 1; i < length; i++) if (history[i].choice !== history[i - 1].choice) switches++;
  for (let i = length - 1; i >= 0; i--) {
    const outcome = history[i].outcome;
    if (outcome === null) continue;
    if (outcome.ok) break;
    failuresInARow++;
  }
  for (let i = Math.max(length - 5, 0); i < length; i++) {
    if (history[i].reward === null) continue;
    rewards += history[i].reward;
    rewarded++;
  }
  const recentReward = rewarded > 0 ? rewards / rewarded : 0.5;

  for (let i = 0; i < models.length; i++) {
    const model = models[i];
    let tries = 0, successes = 0, totalMs = 0;
    for (const { choice, outcome } of history) {
      if (choice !== model.id || outcome === null) continue;
      tries++;
      totalMs += outcome.latency_ms;
      if (outcome.ok) successes++;
    }
    const latency = tries > 0 ? totalMs / tries : model.latency_ms;
    let score = 1 - Math.abs(model.skill - s.difficulty) + (0.5 * (successes + 1)) / (tries + 2)
      - latency / 10000 - (0.2 * spent[i]) / model.daily_budget;
    if (previous === model.id && recentReward > 0.5) score += 0.05 + 0.01 * switches;
    if (failuresInARow >= 2) score += 0.3 * model.skill;
    const isLimited = requests.total >= 40 && model.price > 3;
    decision.scores[i] = score;
    decision.vetoed[i] = isLimited || spent[i] + s.tokens * model.price > model.daily_budget ? 1 : 0;
  }
  decision.choose();
  if (decision.choice >= 0) {
    requests.addOne();
    spent[decision.choice] += s.tokens * models[decision.choice].price;
  }
}

function prepareNextPass(states) {
  for (const state of states) state.time += DAY;
}

module.exports = { ids: models.map((it) => it.id), decide, prepareNextPass };
