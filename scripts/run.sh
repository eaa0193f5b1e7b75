#!/usr/bin/env bash
# `make run`: one server on loopback, until Ctrl-C. Its locks outlive a restart.
source "$(dirname "$0")/lib/servers.sh"

port=$(chosen_port 6379 65535)
dir=${CARGO_TARGET_DIR:-$root/target}/run/$port

start_server "$dir" --port "$port"
# If the last run had a replica, or was one, its journal would wait for that group.
shows "$port" 'lock_members:1$' || redis-cli -p "$port" LOCK.RECOVER FORCE >/dev/null
echo "Holdfast is ready on 127.0.0.1:$port. Its data and its log are in $dir."
suggest_commands "-p $port"
wait "$server_pid" || fail_with_log "$(<"$dir/server.log")"
