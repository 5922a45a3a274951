local common = require("common")

local clusters, ids = common.read_options("maps")
local params = dofile("data/maps/params.lua")
local clear = require("table.clear")
local NONE = {}
-- These are reused, to spare the garbage collector. `names` lists the keys, because LuaJIT doesn't compile `pairs`.
local units, names = {}, {}

local function decide(s, decision)
  local tenant, labels = params.tenants[s.tenant] or params.default_tenant, s.labels
  local urgency = params.priorities[labels.priority or "normal"] or 1
  local count, list_price = 0, 0
  clear(units)
  for i = 1, #s.tasks do
    local task = s.tasks[i]
    local so_far = units[task.resource]
    if not so_far then
      count = count + 1
      names[count] = task.resource
    end
    units[task.resource] = (so_far or 0) + task.units
  end
  for i = 1, count do list_price = list_price + units[names[i]] * (params.prices[names[i]] or 0.05) end
  local gpus, latencies = units.gpu or 0, params.latency_ms[s.region] or NONE
  local load_limit, pinned, residency = params.load_limits[tenant.plan] or 0.8, labels.cluster, labels.residency

  for i = 1, #clusters do
    local cluster = clusters[i]
    local load = s.load[cluster.id] or 0.5
    local score = -urgency * (latencies[cluster.id] or 150) / 100
      - 0.1 * list_price * cluster.markup * (1 - tenant.discount) + (1 - load)
    if tenant.home == cluster.id then score = score + 0.3 end
    if pinned == cluster.id then score = score + 1 end
    decision.scores[i] = score
    decision.vetoed[i] = (residency ~= nil and residency ~= cluster.zone) or load > load_limit or gpus > cluster.gpus
  end
  common.choose(decision, #clusters)
end

return { ids = ids, decide = decide }
