#!lua flags=no-writes,allow-stale
-- Hands INFO lock to redis_exporter, which runs this with --script. The flags above let it run on a
-- server that is paused, full, or cut off from its primary.
--
-- The exporter gives each result one label, so a result is named "METRIC" or "METRIC LABEL=VALUE",
-- and prometheus.yml makes a metric of that.

local COUNTERS = {
  "grants", "reentries", "refusals", "renewals", "releases", "minimum_holds", "lapses", "notheld",
  "breaks", "destroyed", "timeouts", "deadlocks", "clock_steps", "noquorum_errors", "unconfirmed_errors",
  "recoveries", "panics",
}
local GAUGES = {
  "waiters", "observers", "tracked_keys", "can_grant", "token_floor",
  "quorum_nodes", "epoch", "is_member", "following",
  "members", "members_present", "group_settled", "failures_tolerated", "journal_bytes",
}
local MILLISECONDS = {
  "cannot_grant", "grace_left", "floor_lead", "shortest_lease",
  "max_lease", "grace", "quorum_timeout", "cluster_node_timeout",
}
local HISTOGRAMS = { "wait", "hold", "confirm" }

local info = {}
local text = redis.call("INFO", "lock", "replication", "clients")
for name, value in string.gmatch(text, "([%w_]+):([^\r\n]*)") do
  info[name] = value
end

local results = {}

-- An older module lacks some fields, and they are left out.
local function add(name, value)
  if value then
    table.insert(results, "holdfast_" .. name)
    table.insert(results, value)
  end
end

-- Lua would round the number to 14 digits. The exporter reads an exponent exactly.
local function scaled(digits, exponent)
  return digits and digits .. exponent
end

add("primary", info.role == "master" and "1" or "0")
add("max_clients", info.maxclients)
for _, name in ipairs(COUNTERS) do
  add(name .. "_total", info["lock_" .. name])
end
for _, name in ipairs(GAUGES) do
  add(name, info["lock_" .. name])
end
for _, name in ipairs(MILLISECONDS) do
  add(name .. "_seconds", scaled(info["lock_" .. name .. "_ms"], "e-3"))
end
if info.lock_can_grant == "0" then
  add("cannot_grant reason=" .. info.lock_cannot_grant_reason, "1")
end
if info.lock_warning and info.lock_warning ~= "none" then
  add("warning reason=" .. info.lock_warning, "1")
end

for _, name in ipairs(HISTOGRAMS) do
  local histogram, metric = info["lock_" .. name .. "_histogram_us"] or "", name .. "_seconds"
  for micros, count in string.gmatch(histogram, "le_(%d+)=(%d+)") do
    add(metric .. "_bucket le=" .. micros / 1e6, count)
  end
  local count, sum = string.match(histogram, "count=(%d+),sum=(%d+)")
  add(metric .. "_bucket le=+Inf", count)
  add(metric .. "_count", count)
  add(metric .. "_sum", scaled(sum, "e-6"))
end

return results
