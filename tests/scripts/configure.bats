#!/usr/bin/env bats
# deploy/configure.sh.

@test "a last line with no newline is kept" {
    printf 'port 6379\ntimeout 0' >"$BATS_TEST_TMPDIR/redis.conf"
    output=$(HOLDFAST_PORT=7000 "$BATS_TEST_DIRNAME/../../deploy/configure.sh" "$BATS_TEST_TMPDIR/redis.conf")
    [[ $output == $'port 7000\ntimeout 0' ]]
}

@test "the first primary is not made its own replica" {
    replicaof() {
        HOLDFAST_ADDRESS=$1 HOLDFAST_PORT=$2 HOLDFAST_PRIMARY='10.0.0.1 6379' \
            "$BATS_TEST_DIRNAME/../../deploy/configure.sh" "$BATS_TEST_DIRNAME/../../deploy/sentinel/redis.conf" | sed -n 's/^replicaof //p'
    }
    [[ -z $(replicaof 10.0.0.1 '') ]]
    [[ $(replicaof 10.0.0.1 6380) == '10.0.0.1 6379' ]]
    [[ $(replicaof 10.0.0.2 '') == '10.0.0.1 6379' ]]
}
