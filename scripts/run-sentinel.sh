#!/usr/bin/env bash
# `make run-sentinel`: the set-up in deploy/sentinel on loopback, until Ctrl-C. Nothing is kept.
source "$(dirname "$0")/lib/servers.sh"

service=locks
first=$(chosen_port 7100 65530)
make_scratch

# Usage: start_from FILE READY-PATTERN PORT [SERVER-ARGUMENT...]
start_from() {
    local dir=$scratch/$3 primary=
    mkdir "$dir"
    (($3 == first)) || primary="127.0.0.1 $first"
    HOLDFAST_ADDRESS=127.0.0.1 HOLDFAST_PORT=$3 HOLDFAST_PRIMARY=$primary HOLDFAST_DIR=$dir \
        "$root/deploy/configure.sh" "$root/deploy/sentinel/$1" >"$dir/$1"
    start_process "$dir" "$2" "$dir/$1" "${@:4}"
}

for port in $(seq "$first" $((first + 2))); do
    start_from redis.conf '[Rr]eady to accept connections' "$port"
done

sentinels=$(seq $((first + 3)) $((first + 5)))
for port in $sentinels; do
    start_from sentinel.conf '\+monitor master' "$port" --sentinel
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

echo "Holdfast is ready in majority mode on 127.0.0.1. Its logs are in $scratch until it stops."
echo "The primary is on port $first, and its replicas on $((first + 1)) and $((first + 2))."
echo "Sentinels on ports $((first + 3)) to $((first + 5)) know it as \"$service\"."
echo "To bring back a node that you stopped: ${HOLDFAST_SERVER:-redis-server} $scratch/PORT/redis.conf"
suggest_commands "-p $first" 15
# A node may be killed to try a failover, so its end is no error.
wait
