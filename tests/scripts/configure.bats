#!/usr/bin/env bats
# deploy/configure.sh.

@test "a last line with no newline is kept" {
    printf 'port 6379\ntimeout 0' >"$BATS_TEST_TMPDIR/redis.conf"
    output=$(HOLDFAST_PORT=7000 "$BATS_TEST_DIRNAME/../../deploy/configure.sh" "$BATS_TEST_TMPDIR/redis.conf")
    [[ $output == $'port 7000\ntimeout 0' ]]
}
