#!lua name=fence
-- A fence for data in Redis. Load it with: redis-cli -x FUNCTION LOAD REPLACE < fenced_set.lua
--
-- FCALL fenced_set 1 KEY TOKEN VALUE stores the value in the hash KEY, and replies 1.
-- If a holder with a higher token has written there, it changes nothing, and replies 0.
redis.register_function("fenced_set", function(keys, arguments)
  local key, token, value = keys[1], arguments[1], arguments[2]
  if tonumber(token) < tonumber(redis.call("HGET", key, "token") or 0) then
    return 0
  end
  redis.call("HSET", key, "token", token, "value", value)
  return 1
end)
