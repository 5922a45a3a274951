"use strict";
const { read, toMap } = require("./common.js");

const models = read("gateway", "options"), params = read("gateway", "params");
const tenants = toMap(params.tenants);
const HEALTHY = { error_rate: 0, slowdown: 1 };

function prepare({ tenant, region, messages, max_tokens, needs, prefer = null, health }) {
  return { tenant, region, messages, max_tokens, needs, prefer, health: toMap(health) };
}

function taskOf(question) {
  const mentions = (words) => words.some((word) => question.includes(word));
  if (mentions(params.keywords.code)) return "code";
  if (mentions(params.keywords.maths)) return "maths";
  return question.startsWith("summarise") ? "summary" : "chat";
}

function qualityAt(quality, task) {
  switch (task) {
    case "code": return quality.code;
    case "maths": return quality.maths;
    case "summary": return quality.summary;
    default: return quality.chat;
  }
}

function decide(s, decision) {
  const tenant = tenants.get(s.tenant) ?? params.default_tenant;
  let promptTokens = 0, question = "", isSensitive = false;
  for (const { role, content } of s.messages) {
    promptTokens += 4 + content.length / 4;
    if (role === "user") question = content;
    isSensitive ||= content.includes("CONFIDENTIAL");
  }
  const task = taskOf(question.toLowerCase());

  for (let i = 0; i < models.length; i++) {
    const model = models[i];
    const cost = (promptTokens * model.input_price + s.max_tokens * model.output_price) / 1e6;
    const health = s.health.get(model.provider) ?? HEALTHY;
    let score = qualityAt(model.quality, task) * tenant.quality_weight - 0.4 * (cost / tenant.max_cost)
      - 0.2 * ((model.latency_ms * health.slowdown) / 1000);
    if (health.error_rate > 0.05) score -= 2 * health.error_rate;
    if (s.prefer !== null && model.id.startsWith(s.prefer)) score += 0.25;
    const vetoed = promptTokens + s.max_tokens > model.context
      || !s.needs.every((need) => model.capabilities.includes(need))
      || !model.regions.includes(s.region)
      || (isSensitive && model.retains_data)
      || tenant.blocked.includes(model.provider)
      || cost > tenant.max_cost
      || health.error_rate > 0.2;
    decision.scores[i] = score;
    decision.vetoed[i] = vetoed ? 1 : 0;
  }
  decision.confidence = Math.min(0.5 + 2 * decision.choose(), 1);
}

module.exports = { ids: models.map((it) => it.id), prepare, decide };
