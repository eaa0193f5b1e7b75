#!/usr/bin/env bats
# The tarball for musl, outside the checkout, on the server that HOLDFAST_SERVER names.

source "$BATS_TEST_DIRNAME/../scripts/helpers.bash"

unpack() {
    local tarballs=("$project"/dist/holdfast-*-musl.tar.gz)
    tar --extract --file "${tarballs[-1]}" --strip-components 1
}

start_server() {
    HOLDFAST_MODULE=$PWD/lib/holdfast/libholdfast.so HOLDFAST_DIR=$PWD HOLDFAST_PORT=$PORT \
        share/holdfast/deploy/configure.sh share/holdfast/deploy/single/redis.conf >redis.conf
    share/holdfast/deploy/secure.sh redis.conf
    "$HOLDFAST_SERVER" redis.conf
}

@test "it needs musl and no other library" {
    unpack
    for file in lib/holdfast/libholdfast.so bin/holdfast "$HOLDFAST_SERVER"; do
        [[ $(objdump --private-headers "$file" | awk '$1 == "NEEDED" { print $2 }') == libc.so ]]
    done
}

@test "its command takes a lock from its module" {
    unpack
    export HOLDFAST_SECRETS=$PWD/secrets
    share/holdfast/deploy/make-secrets.sh
    start_on_free_port 'Ready to accept connections' start_server
    REDISCLI_AUTH=$(<secrets/app)
    export REDISCLI_AUTH REDIS_URL=redis://app:$REDISCLI_AUTH@127.0.0.1:$PORT
    # shellcheck disable=SC2016  # the command's own shell expands these
    run -0 bin/holdfast run job -- \
        sh -c 'redis-cli --user app -p "$PORT" LOCK.CHECK job "$HOLDFAST_TOKEN"'
    ((output > 0))
    REDIS_URL=redis://oncall:$(<secrets/oncall)@127.0.0.1:$PORT bin/holdfast doctor
}
