local common = require("common")
local min, max, exp, log, sqrt, floor = math.min, math.max, math.exp, math.log, math.sqrt, math.floor

local machines, ids = common.read_options("arithmetic")

local function decide(s, decision)
  local demand = s.requests_per_second * s.work_ms / 1000
  local buffer_kb = math.ceil(s.payload_kb / 64) * 64
  local memory_mb = s.base_memory_mb + floor(buffer_kb * (s.queue_depth + 1) / 1024)
  local backoff_ms = min(10 * s.retries * s.retries, 120)
  local surcharge = (s.hour + 16) % 24 < 10 and 1.25 or 1
  local variability = (1 + s.work_spread * s.work_spread) / 2
  local coldness, exposure = exp(-s.requests_per_second / 20), sqrt(1 + s.queue_depth)

  for i = 1, #machines do
    local m = machines[i]
    local utilisation = demand / (m.cores * m.speed)
    local service, busy = s.work_ms / m.speed, min(utilisation, 0.99)
    local wait = variability * service * busy / (1 - busy) / m.cores
    local latency = service + wait + m.cold_start_ms * coldness + backoff_ms
    local score = 1 / (1 + exp((latency - s.deadline_ms) / (0.25 * s.deadline_ms)))
      - 0.6 * log(1 + m.price * surcharge / s.hourly_budget)
      - m.failure_rate * exposure
      + 0.2 * min(max((m.memory_mb - memory_mb) / m.memory_mb, 0), 0.5)
    if utilisation < 0.1 then score = score + (utilisation - 0.1) end
    if s.queue_depth > 20 * m.cores then score = score - 0.002 * (s.queue_depth - 20 * m.cores) end
    decision.scores[i], decision.vetoed[i] = score, memory_mb > m.memory_mb or utilisation > 0.95
  end
  local margin = common.choose(decision, #machines)
  decision.confidence = margin and 1 - exp(-4 * margin)
end

return { ids = ids, decide = decide }
