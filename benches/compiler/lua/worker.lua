-- LuaJIT's worker, which speaks the protocol of src/lib.rs. Usage: luajit lua/worker.lua CASE
package.path = "lua/?.lua"

-- With the default limits, code with many branches runs out of traces, and falls back to the interpreter.
jit.opt.start("maxtrace=20000", "maxside=10000", "maxrecord=16000", "maxmcode=40960")

local case = arg[1]
local policy = require(case)
local decide, ids, prepare_next_pass = policy.decide, policy.ids, policy.prepare_next_pass
local states, decision = {}, { scores = {}, vetoed = {} }
for line in io.lines("data/" .. case .. "/states.lua") do
  states[#states + 1] = assert(loadstring(line))()
end

local function json(value)
  if value == nil then return "null" end
  return string.format(type(value) == "string" and '"%s"' or "%.17g", value)
end

local function answer()
  local total, vetoed = 0, 0
  for i = 1, #ids do
    total, vetoed = total + decision.scores[i], vetoed + (decision.vetoed[i] and 1 or 0)
  end
  return string.format(
    '{"choice":%s,"score":%s,"confidence":%s,"outputs":{},"total":%s,"vetoed":%d}',
    json(ids[decision.choice]), json(decision.scores[decision.choice]), json(decision.confidence), json(total), vetoed
  )
end

local function pass()
  for i = 1, #states do decide(states[i], decision) end
end

local answers = {}
for i, state in ipairs(states) do
  decide(state, decision)
  answers[i] = answer()
end
-- The traces so far run into the code that writes answers, so the timed loop gets its own.
jit.flush()
io.stdout:setvbuf("line")
print("case " .. case .. " [" .. table.concat(answers, ",") .. "]")
print("ready")

for line in io.lines() do
  local passes = tonumber(line:match("%d+$"))
  local start = os.clock()
  for _ = 1, passes do
    if prepare_next_pass then prepare_next_pass(states) end
    pass()
  end
  print((os.clock() - start) * 1e9 / (passes * #states))
end
