local common = require("common")

local models, ids = common.read_options("gateway")
local params = dofile("data/gateway/params.lua")
local HEALTHY = { error_rate = 0, slowdown = 1 }

for _, model in ipairs(models) do
  model.capabilities, model.regions = common.set_of(model.capabilities), common.set_of(model.regions)
end
for _, tenant in pairs(params.tenants) do tenant.blocked = common.set_of(tenant.blocked) end
params.default_tenant.blocked = common.set_of(params.default_tenant.blocked)

local function starts_with(text, prefix) return text:sub(1, #prefix) == prefix end

local function mentions(text, words)
  for i = 1, #words do
    if text:find(words[i], 1, true) then return true end
  end
  return false
end

local function has_all(set, items)
  for i = 1, #items do
    if not set[items[i]] then return false end
  end
  return true
end

local function decide(s, decision)
  local tenant = params.tenants[s.tenant] or params.default_tenant
  local prompt_tokens, question, is_sensitive = 0, "", false
  for _, message in ipairs(s.messages) do
    prompt_tokens = prompt_tokens + (4 + #message.content / 4)
    if message.role == "user" then question = message.content end
    is_sensitive = is_sensitive or message.content:find("CONFIDENTIAL", 1, true) ~= nil
  end
  question = question:lower()
  local task = mentions(question, params.keywords.code) and "code"
    or mentions(question, params.keywords.maths) and "maths"
    or starts_with(question, "summarise") and "summary"
    or "chat"

  for i = 1, #models do
    local model = models[i]
    local cost = (prompt_tokens * model.input_price + s.max_tokens * model.output_price) / 1e6
    local health = s.health[model.provider] or HEALTHY
    local score = model.quality[task] * tenant.quality_weight - 0.4 * (cost / tenant.max_cost)
      - 0.2 * (model.latency_ms * health.slowdown / 1000)
    if health.error_rate > 0.05 then score = score - 2 * health.error_rate end
    if s.prefer and starts_with(model.id, s.prefer) then score = score + 0.25 end
    decision.scores[i] = score
    decision.vetoed[i] = prompt_tokens + s.max_tokens > model.context
      or not has_all(model.capabilities, s.needs)
      or not model.regions[s.region]
      or (is_sensitive and model.retains_data)
      or tenant.blocked[model.provider]
      or cost > tenant.max_cost
      or health.error_rate > 0.2
  end
  local margin = common.choose(decision, #models)
  decision.confidence = margin and math.min(0.5 + 2 * margin, 1)
end

return { ids = ids, decide = decide }
