#!/usr/bin/env bash
# `make run-cluster`: three primaries and three replicas on loopback, until Ctrl-C. Nothing is kept.
source "$(dirname "$0")/lib/servers.sh"

# Each node also listens 10,000 above its own port.
first=$(chosen_port 7000 55530)
last=$((first + 5))
make_scratch

addresses=()
for port in $(seq "$first" "$last"); do
    start_server "$scratch/$port" --port "$port" --cluster-enabled yes \
        --cluster-node-timeout 5000 --repl-diskless-sync-delay 0
    addresses+=("127.0.0.1:$port")
done

report=$(redis-cli --cluster create "${addresses[@]}" --cluster-replicas 1 --cluster-yes 2>&1) ||
    die "The cluster did not form: $report"

for port in $(seq "$first" "$last"); do
    await "$port" lock_members:2
    await "$port" '\(lock_group_settled:1\|master_link_status:up\)'
    await "$port" '\(lock_can_grant:1\|role:slave\)'
done

echo "A Holdfast cluster is ready on 127.0.0.1, ports $first to $last. Its logs are in $scratch."
suggest_commands "-c -p $first"
# A node may be killed to try a failover, so its end is no error.
wait
