local common = require("common")

local teams, ids = common.read_options("text")
local GENERAL, BILLING, TECHNICAL, SALES = 1, 2, 3, 5
local PERSONAL = common.set_of({ "mail.example", "post.example" })

local function starts_with(text, prefix) return text:sub(1, #prefix) == prefix end

local function count_matches(text, pattern)
  local _, count = text:gsub(pattern, "")
  return count
end

local function hits(text, words)
  local count = 0
  for i = 1, #words do
    if text:find(words[i], 1, true) then count = count + 1 end
  end
  return count
end

local function decide(s, decision)
  local subject, body = s.subject:lower(), s.body:lower()
  local domain = s.sender:sub(s.sender:find("@", 1, true) + 1):lower()
  local tags = {}
  for tag in s.tags:gmatch("[^,]+") do tags[tag] = true end

  local scores = decision.scores
  for i = 1, #teams do
    local team = teams[i]
    scores[i] = 0.5 * hits(subject, team.keywords) + 0.2 * hits(body, team.keywords)
      + (starts_with(s.page, team.section) and 0.4 or 0) + (tags[team.id] and 0.6 or 0)
  end
  if s.body:find("ERR%-%d%d%d+") then scores[TECHNICAL] = scores[TECHNICAL] + 0.7 end
  scores[BILLING] = scores[BILLING] + 0.25 * math.min(count_matches(s.body, "%$%d+%.%d%d"), 3)
  if starts_with(subject, "re:") or starts_with(subject, "fwd:") then scores[GENERAL] = scores[GENERAL] + 0.15 end
  if count_matches(s.body, "%S+") < 15 then scores[GENERAL] = scores[GENERAL] + 0.3 end
  if subject:find("urgent", 1, true) or tags.vip then scores[GENERAL] = scores[GENERAL] * 0.5 end
  decision.vetoed[SALES] = PERSONAL[domain] or domain:sub(-4) == ".edu"
  common.choose(decision, #teams)
end

return { ids = ids, decide = decide }
