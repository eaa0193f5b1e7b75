# shellcheck shell=bash
# The words in which docs/upgrading.md gives its steps. A server is written as IP:PORT.
# GROUP has a primary and then its replicas, and SENTINELS has their Sentinels, if any.

set -e

# Usage: cli SERVER REDIS-CLI-ARGUMENT...
cli() { redis-cli -e -h "${1%:*}" -p "${1##*:}" "${@:2}"; }

# Usage: on_sentinels COMMAND...
on_sentinels() {
    local sentinel
    for sentinel in "${SENTINELS[@]}"; do cli "$sentinel" "$@"; done
}

# Usage: on_nodes COMMAND...
# The primary comes last.
on_nodes() {
    local node
    for node in "${GROUP[@]:1}" "${GROUP[0]}"; do cli "$node" "$@"; done
}

# Usage: set_on_nodes NAME VALUE...
set_on_nodes() {
    on_nodes CONFIG SET "$@"
    on_nodes CONFIG REWRITE
}

# Usage: shows SERVER PATTERN
# Whether a line of its INFO starts with the pattern.
shows() { cli "$1" INFO everything 2>/dev/null | grep "^$2" >/dev/null; }

# Usage: await SERVER PATTERN
await() {
    local deadline=$((SECONDS + 120))
    until shows "$@"; do
        ((SECONDS < deadline)) || { echo "After two minutes, $1 does not show $2" >&2; return 1; }
        sleep 0.1
    done
}

# Waits until the group grants, and could lose any one node.
settle() {
    local server replicas=$((${#GROUP[@]} - 1))
    shows "${GROUP[0]}" role:master || { echo "${GROUP[0]} is not the primary" >&2; return 1; }
    for server in "${GROUP[@]:1}"; do await "$server" master_link_status:up; done
    await "${GROUP[0]}" "slave$((replicas - 1)):.*state=online"
    await "${GROUP[0]}" lock_grace_left_ms:0
    if shows "${GROUP[0]}" 'lock_quorum_nodes:[1-9]'; then
        await "${GROUP[0]}" "lock_quorum_links_counted:$replicas"
    fi
    for server in "${SENTINELS[@]}"; do
        await "$server" "master.*status=ok,address=${GROUP[0]},slaves=$replicas,sentinels=${#SENTINELS[@]}"
    done
}

# Usage: hurry REPLICA
# FAILOVER pauses writes until the replica acknowledges them, which it does unasked only once a
# second. The request gets no reply, for which only --pipe does not wait.
hurry() { cli "$1" --pipe --pipe-timeout 1 <<<'REPLCONF GETACK *' >/dev/null || true; }

# Usage: rewrite_files NODE
rewrite_files() {
    await "$1" rdb_bgsave_in_progress:0
    cli "$1" SAVE
    if shows "$1" aof_enabled:1; then
        await "$1" aof_rewrite_in_progress:0
        cli "$1" BGREWRITEAOF
        await "$1" aof_rewrite_scheduled:0
        await "$1" aof_rewrite_in_progress:0
        await "$1" aof_last_bgrewrite_status:ok
    fi
}
