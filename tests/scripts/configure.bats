#!/usr/bin/env bats
# deploy/configure.sh.

deploy=$BATS_TEST_DIRNAME/../../deploy

@test "a last line with no newline is kept" {
    printf 'port 6379\ntimeout 0' >"$BATS_TEST_TMPDIR/redis.conf"
    output=$(HOLDFAST_PORT=7000 "$deploy/configure.sh" "$BATS_TEST_TMPDIR/redis.conf")
    [[ $output == $'port 7000\ntimeout 0' ]]
}

@test "the first primary is not made its own replica" {
    replicaof() {
        HOLDFAST_ADDRESS=$1 HOLDFAST_PORT=$2 HOLDFAST_PRIMARY='10.0.0.1 6379' \
            "$deploy/configure.sh" "$deploy/sentinel/redis.conf" | sed -n 's/^replicaof //p'
    }
    [[ -z $(replicaof 10.0.0.1 '') ]]
    [[ $(replicaof 10.0.0.1 6380) == '10.0.0.1 6379' ]]
    [[ $(replicaof 10.0.0.2 '') == '10.0.0.1 6379' ]]
}

@test "an address means the same however it is typed" {
    configure() {
        for file in redis sentinel; do
            HOLDFAST_ADDRESS=$1 HOLDFAST_PRIMARY=$2 "$deploy/configure.sh" "$deploy/sentinel/$file.conf"
        done
    }
    for address in 10.0.0.1 10.0.0.2; do
        for primary in 10.0.0.1:6379 10.0.0.1 $' 10.0.0.1\t 6379\r'; do
            [[ $(configure "$address " "$primary") == "$(configure "$address" '10.0.0.1 6379')" ]]
        done
    done
    for primary in fd00::1 'fd00::1 6379'; do
        [[ $(configure fd00::2 "$primary") == *$'\nreplicaof fd00::1 6379\n'* ]]
    done
}

@test "an installed copy names its own module, and leaves another module alone" {
    prefix="$(readlink -f "$BATS_TEST_TMPDIR")/my prefix"
    PREFIX=$prefix HOLDFAST_TOOL=/bin/true "$deploy/../scripts/packaging/install.sh"
    cd "$prefix/share/holdfast"
    echo 'loadmodule /other.so' >>deploy/single/redis.conf
    output=$(HOLDFAST_MODULE='' deploy/configure.sh deploy/single/redis.conf | grep ^loadmodule)
    [[ $output == "loadmodule \"$prefix/lib/holdfast/libholdfast.so\""$'\nloadmodule /other.so' ]]
}
