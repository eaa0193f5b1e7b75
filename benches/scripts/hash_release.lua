-- Makes the server calls of Redisson's RLock. Replies with the holds left, or nil to a stranger.
local lock, channel, owner, lease = KEYS[1], KEYS[2], ARGV[1], ARGV[2]
if redis.call('HEXISTS', lock, owner) == 0 then return end
local holds = redis.call('HINCRBY', lock, owner, '-1')
if holds == 0 then
  redis.call('DEL', lock)
  redis.call('PUBLISH', channel, '0')
else
  redis.call('PEXPIRE', lock, lease)
end
return holds
