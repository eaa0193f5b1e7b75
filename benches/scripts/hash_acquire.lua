-- Makes the server calls of Redisson's RLock. Replies nil for a grant, else the time left.
local lock, owner, lease = KEYS[1], ARGV[1], ARGV[2]
local busy = redis.call('EXISTS', lock) == 1 and redis.call('HEXISTS', lock, owner) == 0
if busy then return redis.call('PTTL', lock) end
redis.call('HINCRBY', lock, owner, '1')
redis.call('PEXPIRE', lock, lease)
