# shellcheck shell=bash
# Usage: source group-steps.sh
# Steps that change a running primary and its replicas while holders keep their locks. docs/upgrading.md says when
# to take each. Set these, and then call one function under "The steps":
#
#   GROUP      An array of each node's HOST:PORT, with today's primary first
#   SENTINELS  An array of each Sentinel's HOST:PORT. It is empty in a Cluster.
#   SERVICE    The Sentinels' name for the primary
#   LOGIN      An array of redis-cli's options for the user and TLS. The password goes in REDISCLI_AUTH.
set -e

DEPLOY=$(dirname "${BASH_SOURCE[0]}")
SECRETS=${HOLDFAST_SECRETS:-/etc/holdfast}

# --- How to act on a node, given its HOST:PORT. These suit Debian. Define your own after sourcing this file.

stop() { ssh "root@${1%:*}" systemctl stop redis-server; }
start() { ssh "root@${1%:*}" systemctl start redis-server; }
delete_journal() { ssh "root@${1%:*}" rm -f "/var/lib/redis/holdfast-${1##*:}-?.journal"; }

# Usage: edit_users NODE SED-COMMANDS
edit_users() { ssh "root@${1%:*}" sed -Ei "'/^user /{$2}'" /etc/redis/redis.conf; }

# --- The steps

# From 0.2.0. That version does not start with the new ACL rules, so each node gets them while it is stopped.
upgrade_group() {
    restart_replicas add_new_rules
    hand_over
    # The new primary has no journal yet, and would wait for any lock.grace-ms. It need not: the hand-over lost no grant.
    until shows "$NEW" lock_can_grant:1; do
        cli "$NEW" LOCK.RECOVER FORCE || true
        sleep 0.02
    done
    restart_old_primary add_new_rules
}

# lock.quorum-nodes stays, so that a primary that loses its disk still cannot grant alone.
remove_old_settings() { set_everywhere lock.grace-ms 0 lock.max-lease-ms 31622400000; }

# To 0.2.0.
roll_back_group() {
    remove_old_settings
    # That version does not start with this setting alone.
    set_everywhere lock.quorum-nodes 0
    slow_down_sentinels
    restart_replicas remove_new_parts
    hand_over
    restart_old_primary remove_new_parts
}

# Makes any password that is missing, adds the users, and has the servers log in to each other.
add_users() {
    local node sentinel
    "$DEPLOY/make-secrets.sh"
    for node in "${GROUP[@]}"; do set_users "$node" redis.conf; done
    for sentinel in "${SENTINELS[@]}"; do set_users "$sentinel" sentinel.conf; done
    for node in "${GROUP[@]}"; do
        with_password replication "$node" CONFIG SET masteruser replication masterauth
        cli "$node" CONFIG REWRITE
    done
    for sentinel in "${SENTINELS[@]}"; do
        with_password sentinel "$sentinel" SENTINEL SET "$SERVICE" auth-user sentinel auth-pass
        cli "$sentinel" SENTINEL CONFIG SET sentinel-user sentinel
        with_password sentinel "$sentinel" SENTINEL CONFIG SET sentinel-pass
    done
}

shut_out_default_user() {
    local server
    LOGIN+=(--user admin)
    REDISCLI_AUTH=$(cat "$SECRETS/admin")
    export REDISCLI_AUTH
    for server in "${GROUP[@]}" "${SENTINELS[@]}"; do
        cli "$server" ACL SETUSER default off resetpass
        cli "$server" CLIENT KILL USER default
    done
    for server in "${GROUP[@]}"; do cli "$server" CONFIG REWRITE; done
    for server in "${SENTINELS[@]}"; do cli "$server" SENTINEL FLUSHCONFIG; done
}

# --- Their parts

cli() { redis-cli -e "${LOGIN[@]}" -h "${1%:*}" -p "${1##*:}" "${@:2}"; }
shows() { cli "$1" INFO everything 2>/dev/null | grep "^$2" >/dev/null; }
await() { until shows "$@"; do sleep 0.1; done; }

# Usage: set_everywhere SETTING VALUE...
# The primary comes last.
set_everywhere() {
    local node
    for node in "${GROUP[@]:1}" "${GROUP[0]}"; do
        cli "$node" CONFIG SET "$@"
        cli "$node" CONFIG REWRITE
    done
}

add_new_rules() { edit_users "$1" 's/ \+psync/& +lock.follow/; s/ \+lock.break/& +lock.history +lock.shardhistory/'; }

remove_new_parts() {
    delete_journal "$1"
    edit_users "$1" 's/ [+-]lock.(follow|history|shardhistory|forget|recover)//g'
}

# Under 0.2.0 a needless failover can lose locks, so its set-up waited for 2 s of silence.
slow_down_sentinels() {
    local sentinel wait
    for sentinel in "${SENTINELS[@]}"; do
        wait=$(cli "$sentinel" SENTINEL MASTER "$SERVICE" | sed -n '/^down-after-milliseconds$/{n;p}')
        ((wait >= 2000)) || cli "$sentinel" SENTINEL SET "$SERVICE" down-after-milliseconds 2000
    done
}

# Usage: await_replica REPLICA PRIMARY
# Waits until the primary counts on every replica again.
await_replica() {
    local replicas=$((${#GROUP[@]} - 1))
    await "$1" master_link_status:up
    await "$2" "slave$((replicas - 1)):.*state=online"
    if shows "$2" lock_group_settled; then
        await "$2" lock_group_settled:1
    elif shows "$2" 'lock_quorum_nodes:[1-9]'; then
        await "$2" "lock_quorum_links_counted:$replicas"
    fi
}

# Usage: restart_replicas WHAT-TO-DO-WHILE-STOPPED
restart_replicas() {
    local node
    for node in "${GROUP[@]:1}"; do
        stop "$node"
        "$1" "$node"
        start "$node"
        await_replica "$node" "${GROUP[0]}"
    done
}

# Waits until a former replica is a primary, and sets NEW to it.
find_new_primary() {
    local node
    NEW=
    until [[ $NEW ]]; do
        sleep 0.02
        for node in "${GROUP[@]:1}"; do
            if shows "$node" role:master; then NEW=$node; fi
        done
    done
}

# Promotes a replica.
hand_over() {
    local node
    if ((${#SENTINELS[@]})); then
        # Version 0.2.0 would go on granting beside the new primary. As it shuts down, it lets its replicas catch up.
        stop "${GROUP[0]}"
        cli "${SENTINELS[0]}" SENTINEL FAILOVER "$SERVICE" || true
    else
        cli "${GROUP[1]}" CLUSTER FAILOVER
    fi
    find_new_primary
    if ((${#SENTINELS[@]} == 0)); then
        # Redis 8.8 can leave the other replicas following the old primary.
        for node in "${GROUP[@]:2}"; do
            until cli "$node" CLUSTER REPLICATE "$(cli "$NEW" CLUSTER MYID)"; do sleep 0.02; done
        done
    fi
}

# Usage: restart_old_primary WHAT-TO-DO-WHILE-STOPPED
restart_old_primary() {
    local old=${GROUP[0]} sentinel
    stop "$old"
    "$1" "$old"
    for sentinel in "${SENTINELS[@]}"; do
        # The Sentinels may have failed over a second time.
        until shows "$sentinel" "master.*address=$NEW,"; do find_new_primary; done
    done
    start "$old"
    if ((${#SENTINELS[@]})); then
        cli "$old" REPLICAOF "${NEW%:*}" "${NEW##*:}"
        cli "$old" CONFIG REWRITE
    fi
    await_replica "$old" "$NEW"
}

# Usage: set_users SERVER SAMPLE-FILE
set_users() {
    local copy words
    copy=$(mktemp -d)/$2
    cp "$DEPLOY/sentinel/$2" "$copy"
    "$DEPLOY/secure.sh" "$copy"
    grep '^user [a-z]* on ' "$copy" | while read -ra words; do cli "$1" ACL SETUSER "${words[@]:1}"; done
    rm -r "${copy%/*}"
}

# Usage: with_password USER SERVER COMMAND...
# The password is the command's last word. It goes through a pipe, so that `ps` cannot show it.
with_password() { printf %s "$(cat "$SECRETS/$1")" | cli "$2" -x "${@:3}"; }
