#!/usr/bin/env bats
# A Node project outside the checkout takes a lock, with the package in dist/ or with the last commit.

source "$BATS_TEST_DIRNAME/../scripts/helpers.bash"

# Usage: install_as_printed WORD LIBRARY
# Runs the command in docs/node.md that has this word, with this library.
install_as_printed() {
    local command
    command=$(grep -o "npm install [^\`]*$1[^\`]*" "$project/docs/node.md")
    command=${command% ioredis}
    command=${command/\/path\/to\/holdfast/$project}
    echo '{"private":true}' >package.json
    bash -c "$command $2 --no-audit --no-fund"
}

# Usage: assert_takes_a_lock FILE IMPORTS CLIENT
assert_takes_a_lock() {
    cat >"$1" <<EOF
$2
new Holdfast($3).request("job", { minHold: 3600000 }, ({ token }) => console.log(token));
EOF
    start_testbed_server '{"op":"server"}'
    run -0 node "$1" "redis://127.0.0.1:$PORT"
    redis-cli -p "$PORT" LOCK.INFO job | grep -qx "${output:?}"
}

@test "the package takes a lock with require and ioredis, and brings in no node-redis" {
    install_as_printed tgz ioredis
    assert_takes_a_lock main.cjs \
        'const { Holdfast } = require("holdfast-lock"), Redis = require("ioredis");' \
        'new Redis(process.argv[2], { lazyConnect: true })'
    [[ ! -e node_modules/redis && -f node_modules/holdfast-lock/dist/redlock.d.ts ]]
}

@test "an install from git takes a lock with import and node-redis, and brings in no ioredis" {
    install_as_printed git+file redis
    assert_takes_a_lock main.mjs \
        'import { Holdfast } from "holdfast-lock"; import { createClient } from "redis";' \
        'createClient({ url: process.argv[2] })'
    [[ ! -e node_modules/ioredis && -f node_modules/holdfast-lock/clients/node/dist/index.d.mts ]]
}
