#!/usr/bin/env bash
# `make run-sentinel`: the set-up in deploy/sentinel on loopback and with no passwords, until Ctrl-C. Nothing is kept.
source "$(dirname "$0")/lib/servers.sh"

service=locks
first=$(chosen_port 7100 65530)
make_scratch

# Usage: start_from FILE READY-PATTERN PORT [SERVER-ARGUMENT...]
start_from() {
    local dir=$scratch/$3
    mkdir "$dir"
    HOLDFAST_ADDRESS=127.0.0.1 HOLDFAST_PORT=$3 HOLDFAST_PRIMARY="127.0.0.1 $first" HOLDFAST_DIR=$dir \
        "$root/deploy/configure.sh" "$root/deploy/sentinel/$1" | grep -Ev '^(protected-mode|user) ' >"$dir/$1"
    start_process "$dir" "$2" "$dir/$1" "${@:4}"
}

for port in $(seq "$first" $((first + 2))); do
    start_from redis.conf '[Rr]eady to accept connections' "$port" --repl-diskless-sync-delay 0
done
# A Sentinel that starts sooner finds the replicas only after ten seconds.
await "$first" connected_slaves:2

sentinels=$(seq $((first + 3)) $((first + 5)))
for port in $sentinels; do
    start_from sentinel.conf '\+monitor master' "$port" --sentinel
done

await "$first" lock_members:3
await "$first" lock_group_settled:1
for port in $sentinels; do
    await "$port" 'master0:.*status=ok.*slaves=2,sentinels=3'
done

echo "Holdfast is ready on 127.0.0.1. Its logs are in $scratch until it stops."
echo "The primary is on port $first, and its replicas on $((first + 1)) and $((first + 2))."
echo "Sentinels on ports $((first + 3)) to $((first + 5)) know it as \"$service\"."
echo "To bring back a node that you stopped: ${HOLDFAST_SERVER:-redis-server} $scratch/PORT/redis.conf"
suggest_commands "-p $first"
# A node may be killed to try a failover, so its end is no error.
wait
