local min, max = math.min, math.max

local AFFINITY = {
  memory_store = { 0.9, 0.3, 0.1 },
  memory_retrieve = { 0.7, 0.5, 0.3 },
  reflection_light = { 0.8, 0.4, 0.2 },
  memory_consolidate = { 0.3, 0.8, 0.7 },
  reflection_deep = { 0.2, 0.7, 0.9 },
  graph_update = { 0.4, 0.8, 0.5 },
  context_select = { 0.5, 0.9, 0.6 },
}
local POSITION = { L1 = 1, L2 = 2, L3 = 3 }

local function decide(s, decision)
  local count, task, mrr = s.memory_count, s.task_type, s.recent_mrr
  local mem, ses, ent = min(count / 1000, 1), min(s.session_length / 50, 1), s.memory_entropy / 4
  local a, previous, ok = AFFINITY[task], POSITION[s.previous_level], s.previous_level_success
  local l = decision.scores
  l[1] = 0.3 + 0.2 * (1 - mem) + 0.2 * (1 - ent) + 0.3 * a[1]
  l[2] = 0.25 * ent + 0.2 * mem + 0.25 * a[2] + 0.15 * (1 - mrr) + 0.05 * ses
  l[3] = -0.2 + 0.2 * mem + 0.15 * ent + 0.25 * a[3]
    + (mrr < 0.3 and 0.2 or 0) + (s.session_length > 20 and 0.15 or 0)

  if ok then l[previous] = l[previous] + 0.1 end
  if count < 30 then l[2], l[3] = l[2] * 0.5, l[3] * 0.3 end
  if count < 200 then l[3] = l[3] * 0.5 end
  if s.is_first_turn then l[1] = l[1] + 0.3 end
  if mrr < 0.2 and count > 50 then l[1], l[2], l[3] = l[1] - 0.3, l[2] + 0.2, l[3] + 0.1 end
  if s.memory_entropy > 1 and count > 30 then l[2] = l[2] + 0.25 end
  if task == "reflection_deep" then l[1], l[2], l[3] = l[1] - 0.2, l[2] + 0.15, l[3] + 0.2 end
  if ok and mrr > 0.7 and s.consecutive_same_level >= 3 then l[previous] = l[previous] + 0.2 end
  if task == "memory_consolidate" then l[2] = l[2] + 0.2 end

  local vetoed = s.profile ~= "research"
  if s.error_rate_recent > 0.1 then l[2], vetoed = l[2] * 0.3, true end
  if s.recent_budget_violation then l[2], vetoed = l[2] * 0.5, true end
  if s.consecutive_same_level >= 5 then l[previous] = l[previous] + 0.1 end

  local l1, l2, l3 = l[1], l[2], vetoed and -math.huge or l[3]
  local choice = (s.profile == "cheap" or (l1 >= l2 and l1 >= l3)) and 1 or l2 >= l3 and 2 or 3
  local high, low = max(l1, l2), min(l1, l2)
  local margin = max(high, l3) - max(low, min(high, l3))
  local record = ok and 0.9 or ok == false and 0.6 or 0.7
  local confidence = min(max(0.5 * min(margin / 0.5, 1) + 0.3 * min(count / 100, 1) + 0.2 * record, 0.3), 0.99)
  if confidence < 0.6 and choice ~= 1 then choice, confidence = 1, 0.7 end
  decision.vetoed[3], decision.choice, decision.confidence = vetoed, choice, confidence
end

return { ids = { "L1", "L2", "L3" }, decide = decide }
