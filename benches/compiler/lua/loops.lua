local common = require("common")
local min, max = math.min, math.max

local function decide(s, decision)
  local payments, risks = s.payments, s.device_risks
  local settled, sum, spent_today, recent_declines, tiny, hops, knows_country = 0, 0, 0, 0, 0, 0, false
  for i = 1, #payments do
    local it = payments[i]
    if not it.declined then
      settled, sum = settled + 1, sum + it.amount
      if it.minutes_ago < 1440 then spent_today = spent_today + it.amount end
      if it.country == s.country then knows_country = true end
    elseif it.minutes_ago < 720 then
      recent_declines = recent_declines + 1
    end
    if it.amount < 2 then tiny = tiny + 1 end
  end
  for i = 2, #payments do
    local earlier, later = payments[i - 1], payments[i]
    if earlier.country ~= later.country and earlier.minutes_ago - later.minutes_ago < 120 then hops = hops + 1 end
  end
  local usual, squares = sum / max(settled, 1), 0
  for i = 1, #payments do
    local it = payments[i]
    if not it.declined then squares = squares + (it.amount - usual) * (it.amount - usual) end
  end
  local surprise = (s.amount - usual) / (math.sqrt(squares / max(settled, 1)) + 1)
  local device_risk, worst_risk = 0, 0
  for i = 1, #risks do
    device_risk, worst_risk = 0.8 * device_risk + 0.2 * risks[i], max(worst_risk, risks[i])
  end

  local approve, challenge = 1 - device_risk, 0.3 + device_risk
  local review, decline = 0.1 * min(max(surprise, 0), 8), 0.25 * recent_declines
  if not knows_country then challenge, approve = challenge + 0.3, approve - 0.2 end
  if hops >= 2 then review = review + 0.15 * hops end
  if tiny >= 4 then decline = decline + 0.5 end
  local scores, vetoed = decision.scores, decision.vetoed
  scores[1], scores[2], scores[3], scores[4] = approve, challenge, review, decline
  vetoed[1], vetoed[2], vetoed[3], vetoed[4] = spent_today + s.amount > 1500, false, false, worst_risk < 0.4
  decision.confidence = min(0.5 + common.choose(decision, 4), 1)
end

return { ids = { "approve", "challenge", "review", "decline" }, decide = decide }
