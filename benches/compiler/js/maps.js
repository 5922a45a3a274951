"use strict";
const { read, toMap } = require("./common.js");

const clusters = read("maps", "options"), params = read("maps", "params");
const tenants = toMap(params.tenants), priorities = toMap(params.priorities);
const prices = toMap(params.prices), loadLimits = toMap(params.load_limits);
const latencyMs = new Map(Object.entries(params.latency_ms).map(([region, row]) => [region, toMap(row)]));

function prepare({ tenant, region, labels, load, tasks }) {
  return { tenant, region, labels: toMap(labels), load: toMap(load), tasks };
}

function decide(s, decision) {
  const tenant = tenants.get(s.tenant) ?? params.default_tenant;
  const urgency = priorities.get(s.labels.get("priority") ?? "normal") ?? 1;
  const units = new Map();
  for (const task of s.tasks) units.set(task.resource, (units.get(task.resource) ?? 0) + task.units);
  let listPrice = 0;
  for (const [name, count] of units) listPrice += count * (prices.get(name) ?? 0.05);
  const gpus = units.get("gpu") ?? 0, latencies = latencyMs.get(s.region);
  const loadLimit = loadLimits.get(tenant.plan) ?? 0.8;
  const pinned = s.labels.get("cluster"), residency = s.labels.get("residency");

  for (let i = 0; i < clusters.length; i++) {
    const cluster = clusters[i];
    const load = s.load.get(cluster.id) ?? 0.5;
    let score = (-urgency * (latencies?.get(cluster.id) ?? 150)) / 100
      - 0.1 * listPrice * cluster.markup * (1 - tenant.discount) + (1 - load);
    if (tenant.home === cluster.id) score += 0.3;
    if (pinned === cluster.id) score += 1;
    const isElsewhere = residency !== undefined && residency !== cluster.zone;
    decision.scores[i] = score;
    decision.vetoed[i] = isElsewhere || load > loadLimit || gpus > cluster.gpus ? 1 : 0;
  }
  decision.choose();
}

module.exports = { ids: clusters.map((it) => it.id), prepare, decide };
