local common = require("common")
local floor, min, max = math.floor, math.min, math.max

local models, ids = common.read_options("history")
-- A window has the 100 buckets of a minute, and the one that is being filled. Times never go back.
local DAY, BUCKET_MS, SLOTS = 86400, 600, 101
local windows, spent, today = {}, {}, nil

local function window_at(tenant, time)
  local window = windows[tenant]
  if not window then
    window = { counts = {}, latest = 0, total = 0 }
    for slot = 0, SLOTS - 1 do window.counts[slot] = 0 end
    windows[tenant] = window
  end
  local bucket, counts = floor(time * 1000 / BUCKET_MS), window.counts
  for expired = window.latest + 1, min(bucket, window.latest + SLOTS) do
    local slot = expired % SLOTS
    window.total, counts[slot] = window.total - counts[slot], 0
  end
  window.latest = bucket
  return window
end

local function decide(input, decision)
  local s, history = input.state, input.history
  local requests, day, length = window_at(s.tenant, input.time), floor(input.time / DAY), #history
  if day ~= today then
    today = day
    for i = 1, #models do spent[i] = 0 end
  end

  local previous = length > 0 and history[length].choice
  local switches, failures_in_a_row, rewards, rewarded = 0, 0, 0, 0
  for i = 2, length do
    if history[i].choice ~= history[i - 1].choice then switches = switches + 1 end
  end
  for i = length, 1, -1 do
    local outcome = history[i].outcome
    if outcome then
      if outcome.ok then break end
      failures_in_a_row = failures_in_a_row + 1
    end
  end
  for i = max(length - 4, 1), length do
    local reward = history[i].reward
    if reward then rewards, rewarded = rewards + reward, rewarded + 1 end
  end
  local recent_reward = rewarded > 0 and rewards / rewarded or 0.5

  for i = 1, #models do
    local model, tries, successes, total_ms = models[i], 0, 0, 0
    for j = 1, length do
      local earlier = history[j]
      if earlier.choice == model.id and earlier.outcome then
        tries, total_ms = tries + 1, total_ms + earlier.outcome.latency_ms
        if earlier.outcome.ok then successes = successes + 1 end
      end
    end
    local latency = tries > 0 and total_ms / tries or model.latency_ms
    local score = 1 - math.abs(model.skill - s.difficulty) + 0.5 * (successes + 1) / (tries + 2)
      - latency / 10000 - 0.2 * spent[i] / model.daily_budget
    if previous == model.id and recent_reward > 0.5 then score = score + (0.05 + 0.01 * switches) end
    if failures_in_a_row >= 2 then score = score + 0.3 * model.skill end
    decision.scores[i] = score
    decision.vetoed[i] = (requests.total >= 40 and model.price > 3)
      or spent[i] + s.tokens * model.price > model.daily_budget
  end
  if common.choose(decision, #models) then
    local slot, choice = requests.latest % SLOTS, decision.choice
    requests.counts[slot], requests.total = requests.counts[slot] + 1, requests.total + 1
    spent[choice] = spent[choice] + s.tokens * models[choice].price
  end
end

local function prepare_next_pass(states)
  for i = 1, #states do states[i].time = states[i].time + DAY end
end

return { ids = ids, decide = decide, prepare_next_pass = prepare_next_pass }
