#!/usr/bin/env bats
# make run, make run-cluster and make run-sentinel.

source "$BATS_TEST_DIRNAME/helpers.bash"

# The server's data goes to the test's own directory.
local_make() { CARGO_TARGET_DIR=$BATS_TEST_TMPDIR/target project_make "$@"; }

start() { start_on_free_port 'Press Ctrl-C' local_make "$@"; }

shows() { redis-cli -p "$1" INFO everything | tr -d '\r' | grep -x "$2" >/dev/null; }
kill_server() { kill -KILL "$(redis-cli -p "$1" INFO server | tr -d '\r' | sed -n 's/^process_id://p')"; }

assert_suggested_commands_work() {
    grep '^  redis-cli ' job.out >suggested.sh
    run -0 bash suggested.sh
    # A token, 1 hold, the lease and no wait; the time left; no holds left.
    [[ ${lines[*]} =~ ^[0-9]{16}\ 1\ 30000\ 0\ 30000\ 0$ ]]
}

@test "run suggests three commands that work" {
    start run
    assert_suggested_commands_work
}

@test "run listens on loopback only, and a lock outlives a restart" {
    start run
    [[ $(redis-cli -p "$PORT" CONFIG GET bind) == $'bind\n127.0.0.1' ]]
    token=$(redis-cli -p "$PORT" LOCK.ACQUIRE k A 600000 | head -n 1)
    interrupt_job INT

    start_job local_make run
    wait_until job_has_said 'Press Ctrl-C'
    (($(redis-cli -p "$PORT" LOCK.CHECK k "$token") > 0))
}

@test "run grants alone, with its locks, though its last run had a replica" {
    start run
    primary=$PORT
    start_testbed_server '{"op":"server","config":"replicaof 127.0.0.1 '"$primary"'"}'
    wait_until shows "$primary" lock_members:2
    token=$(redis-cli -p "$primary" LOCK.ACQUIRE k A 600000 | head -n 1)
    kill_server "$PORT"
    interrupt_job INT

    PORT=$primary start_job local_make run
    wait_until job_has_said 'Press Ctrl-C'
    assert_suggested_commands_work
    (($(redis-cli -p "$primary" LOCK.CHECK k "$token") > 0))
}

@test "Ctrl-C, a closed terminal and kill each leave nothing running" {
    for signal in INT HUP TERM; do
        start run
        interrupt_job "$signal"
        grep -q 'ready to exit' "target/run/$PORT/server.log"
    done
}

@test "SHUTDOWN ends run without an error" {
    start run
    redis-cli -p "$PORT" SHUTDOWN
    wait "$job"
}

@test "a server that dies ends run with an error and its log" {
    start run
    kill_server "$PORT"
    wait "$job" || status=$?
    ((status == 2))
    job_has_said 'The server stopped. Its log ends:'
}

@test "a busy port is named, and its server is left alone" {
    start run
    for target in run run-cluster run-sentinel; do
        run -2 local_make "$target"
        [[ ${lines[0]} == "Port $PORT is in use."*PORT=* ]]
    done
    [[ $(redis-cli -p "$PORT" PING) == PONG ]]
    grep -q 'Ready to accept connections' "target/run/$PORT/server.log"
    [[ -z $(ls tmp) ]]
}

@test "a bad PORT is refused before anything starts" {
    for port in 0 -1 65536 99999999999999999999 080 12.5 abc '1 2' '1;touch x' $'\e[2J'; do
        run -2 local_make run PORT="$port"
        [[ ${lines[0]} == 'PORT must be a number from 1 to 65535, not '* && $output != *$'\e'* ]]
    done
    run -2 local_make run-cluster PORT=55531
    [[ ${lines[0]} == 'PORT must be a number from 1 to 55530, not 55531.' ]]
    [[ ! -e target ]]
}

@test "a module that is missing or does not load is named" {
    run -2 local_make demo HOLDFAST_MODULE="$PWD/absent.so"
    [[ ${lines[0]} == "HOLDFAST_MODULE is not a file: $PWD/absent.so" ]]

    install -m 755 /dev/null empty.so
    run -2 local_make demo HOLDFAST_MODULE="$PWD/empty.so"
    [[ $output == *"Module $PWD/empty.so failed to load"* ]]
}

@test "run works from paths with spaces and quotes" {
    mkdir "it's a \"dir\""
    cd "it's a \"dir\""
    cp "$HOLDFAST_MODULE" module.so
    export HOLDFAST_MODULE=$PWD/module.so CARGO_TARGET_DIR=$PWD
    start_on_free_port 'Press Ctrl-C' project_make run
    assert_suggested_commands_work
}

@test "run-cluster has three primaries with a replica each, and Ctrl-C leaves nothing" {
    start run-cluster
    assert_suggested_commands_work
    for port in $(seq "$PORT" $((PORT + 5))); do
        redis-cli -p "$port" INFO replication lock | tr -d '\r'
    done >roles
    (($(grep -cx connected_slaves:1 roles) == 3))
    (($(grep -cx master_link_status:up roles) == 3))
    (($(grep -cx lock_failures_tolerated:1 roles) == 3))

    interrupt_job INT
    [[ -z $(ls tmp) ]]
}

@test "run-sentinel keeps a lock through the loss of its primary, and Ctrl-C leaves nothing" {
    before=$(cksum "$project/redis.conf")
    start run-sentinel
    assert_suggested_commands_work
    shows "$PORT" lock_failures_tolerated:1
    token=$(redis-cli -p "$PORT" LOCK.ACQUIRE k A 600000 | head -n 1)
    kill_server "$PORT"

    next_holder_has_a_higher_token() {
        local next
        port=$(redis-cli -p $((PORT + 3)) SENTINEL GET-MASTER-ADDR-BY-NAME locks | tail -n 1)
        next=$(redis-cli -p "$port" LOCK.ACQUIRE other B 1000 | head -n 1)
        [[ $next =~ ^[0-9]+$ ]] && ((next > token))
    }
    wait_until next_holder_has_a_higher_token
    (($(redis-cli -p "$port" LOCK.CHECK k "$token") > 0))

    interrupt_job INT
    [[ -z $(ls tmp) && $(cksum "$project/redis.conf") == "$before" ]]
}
