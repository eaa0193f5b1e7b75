#!/usr/bin/env bash
# `make run-sentinel`: three nodes in majority mode and three Sentinels on loopback, until Ctrl-C.
# Nothing is kept.
source "$(dirname "$0")/lib/servers.sh"

service=locks
first=$(chosen_port 7100 65530)
make_scratch

for port in $(seq "$first" $((first + 2))); do
    dir=$scratch/$port
    mkdir "$dir"
    # Sentinel has each node rewrite its file, so each gets a copy, with the mode's lines turned on.
    sed 's/^# \(lock\.[a-z-]* [0-9]*\)$/\1/' "$root/redis.conf" >"$dir/redis.conf"
    ((port == first)) || echo "replicaof 127.0.0.1 $first" >>"$dir/redis.conf"
    start_process "$dir" '[Rr]eady to accept connections' "$dir/redis.conf" --port "$port" \
        --repl-diskless-sync-delay 0 --loadmodule "$HOLDFAST_MODULE"
done

sentinels=$(seq $((first + 3)) $((first + 5)))
for port in $sentinels; do
    dir=$scratch/$port
    mkdir "$dir"
    cat >"$dir/sentinel.conf" <<EOF
bind 127.0.0.1
port $port
sentinel monitor $service 127.0.0.1 $first 2
sentinel down-after-milliseconds $service 2000
sentinel failover-timeout $service 10000
sentinel parallel-syncs $service 2
EOF
    start_process "$dir" '\+monitor master' "$dir/sentinel.conf" --sentinel
done

is_ready() {
    local port
    [[ $(redis-cli -p "$first" INFO lock) == *lock_quorum_links_counted:2* ]] || return
    for port in $sentinels; do
        [[ $(redis-cli -p "$port" INFO sentinel) == *status=ok*slaves=2,sentinels=3* ]] || return
    done
}

echo "A new group grants nothing until its links are lock.grace-ms old. Waiting for that..."
deadline=$((SECONDS + 60))
until is_ready; do
    ((SECONDS < deadline)) || die "The group was not ready within a minute."
    sleep 0.2
done

echo "Holdfast is ready in majority mode on 127.0.0.1. Its logs are in $scratch."
echo "The primary is on port $first, and its replicas on $((first + 1)) and $((first + 2))."
echo "Sentinels on ports $((first + 3)) to $((first + 5)) know it as \"$service\"."
suggest_commands "-p $first" 15
# A node may be killed to try a failover, so its end is no error.
wait
