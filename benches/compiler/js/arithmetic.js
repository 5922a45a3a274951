"use strict";
const machines = require("./common.js").read("arithmetic", "options");

function decide(s, decision) {
  const demand = (s.requests_per_second * s.work_ms) / 1000;
  const bufferKb = Math.ceil(s.payload_kb / 64) * 64;
  const memoryMb = s.base_memory_mb + Math.floor((bufferKb * (s.queue_depth + 1)) / 1024);
  const backoffMs = Math.min(10 * s.retries * s.retries, 120);
  const surcharge = (s.hour + 16) % 24 < 10 ? 1.25 : 1;
  const variability = (1 + s.work_spread * s.work_spread) / 2;
  const coldness = Math.exp(-s.requests_per_second / 20), exposure = Math.sqrt(1 + s.queue_depth);

  for (let i = 0; i < machines.length; i++) {
    const m = machines[i];
    const utilisation = demand / (m.cores * m.speed);
    const service = s.work_ms / m.speed, busy = Math.min(utilisation, 0.99);
    const wait = (variability * service * busy) / (1 - busy) / m.cores;
    const latency = service + wait + m.cold_start_ms * coldness + backoffMs;
    let score = 1 / (1 + Math.exp((latency - s.deadline_ms) / (0.25 * s.deadline_ms)))
      - 0.6 * Math.log(1 + (m.price * surcharge) / s.hourly_budget)
      - m.failure_rate * exposure
      + 0.2 * Math.min(Math.max((m.memory_mb - memoryMb) / m.memory_mb, 0), 0.5);
    if (utilisation < 0.1) score += utilisation - 0.1;
    if (s.queue_depth > 20 * m.cores) score -= 0.002 * (s.queue_depth - 20 * m.cores);
    decision.scores[i] = score;
    decision.vetoed[i] = memoryMb > m.memory_mb || utilisation > 0.95 ? 1 : 0;
  }
  decision.confidence = 1 - Math.exp(-4 * decision.choose());
}

module.exports = { ids: machines.map((it) => it.id), decide };
