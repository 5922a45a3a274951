-- What the policies share. Each fills a reused decision: `scores`, `vetoed`, `choice` and `confidence`.
local common = {}

-- Returns a case's options and their ids.
function common.read_options(case)
  local options, ids = dofile("data/" .. case .. "/options.lua"), {}
  for i, option in ipairs(options) do ids[i] = option.id end
  return options, ids
end

function common.set_of(items)
  local set = {}
  for _, item in ipairs(items) do set[item] = true end
  return set
end

-- Chooses the first of the best eligible options. Returns its lead over the next, if there is a choice.
function common.choose(decision, count)
  local scores, vetoed = decision.scores, decision.vetoed
  local choice, best, second = nil, -math.huge, -math.huge
  for i = 1, count do
    if not vetoed[i] then
      local score = scores[i]
      if score > best then
        choice, best, second = i, score, best
      elseif score > second then
        second = score
      end
    end
  end
  decision.choice = choice
  return choice and best - second
end

return common
