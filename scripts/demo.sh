#!/usr/bin/env bash
# `make demo`: two clients and one lock, on a private server. Every reply shown is the server's.
source "$(dirname "$0")/lib/servers.sh"

make_scratch
start_server "$scratch" --port 0 --unixsocket demo.sock
cd "$scratch" || exit

# A resource that checks tokens: it takes a write only if it has seen no later token.
fenced_write='
if tonumber(ARGV[1]) < tonumber(redis.call("HGET", KEYS[1], "token") or 0) then
    return redis.error_reply("STALE a later holder has written")
end
redis.call("HSET", KEYS[1], "token", ARGV[1], "text", ARGV[2])
return redis.status_reply("OK")'

step() { printf '\n# %s\n' "$*"; }

# Sends a command, shows the reply and leaves it in $reply.
send() {
    reply=$(redis-cli -s demo.sock --no-raw "$@")
    echo "    ${reply//$'\n'/$'\n    '}"
}

# Usage: as CLIENT COMMAND...
as() {
    echo "$1> ${*:2}"
    send "${@:2}"
}

# Usage: write_report CLIENT TOKEN
write_report() {
    echo "$1 writes the report with token $2"
    send EVAL "$fenced_write" 1 report "$2" "by $1"
}

granted_token() { awk 'NR == 1 { print $3 }' <<<"$reply"; }

step "Alice takes the lock for 3 seconds. The reply is her token, holds, ms left and ms waited."
as alice LOCK.ACQUIRE lock:report alice 3000
alice_token=$(granted_token)

step "Bob is refused while she holds it."
as bob LOCK.ACQUIRE lock:report bob 30000

step "Alice stalls, and Bob queues. As her lease lapses he is handed the lock, with a higher token."
as bob LOCK.ACQUIRE lock:report bob 30000 WAIT 10000
bob_token=$(granted_token)
write_report bob "$bob_token"

step "Alice wakes up, believing that she holds the lock. Her stale token is refused everywhere."
write_report alice "$alice_token"
as alice LOCK.RENEW lock:report alice 3000 TOKEN "$alice_token"
as alice LOCK.RELEASE lock:report alice TOKEN "$alice_token"

step "Bob's work stands. He releases the lock, which leaves no key behind."
as bob HGET report text
as bob LOCK.RELEASE lock:report bob TOKEN "$bob_token"
as bob EXISTS lock:report
