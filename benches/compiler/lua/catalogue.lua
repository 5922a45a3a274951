local common = require("common")
local abs = math.abs

local products, ids = common.read_options("catalogue")
for _, p in ipairs(products) do p.reputation = p.rating / 5 * p.reviews / (p.reviews + 20) end

local function decide(s, decision)
  local scores, vetoed = decision.scores, decision.vetoed
  for i = 1, #products do
    local p = products[i]
    local total = p.price * s.quantity * (s.is_member and 1 - p.member_discount or 1)
    local score = (p.category == s.category and 1 or 0) + p.reputation + 0.5 * (1 - abs(total / s.budget - 0.7))
    if p.delivery_days > s.needed_in_days then score = score - 0.1 * (p.delivery_days - s.needed_in_days) end
    if p.brand == s.favourite_brand then score = score + 0.3 end
    scores[i], vetoed[i] = score, p.stock < s.quantity or total > s.budget or (p.adults_only and not s.is_adult)
  end
  common.choose(decision, #products)
end

return { ids = ids, decide = decide }
