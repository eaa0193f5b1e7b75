#!/usr/bin/env bats
# The commands of the Dockerfile and the Compose file, run on loopback. Each container is a process
# with its own directory and loopback address. No image is built.

source "$BATS_TEST_DIRNAME/../scripts/helpers.bash"

dockerfile() { sed -e ':join' -e '/\\$/ { N; s/\\\n//; b join }' "$project/deploy/docker/Dockerfile"; }
compose() { "$COMPOSE" --file "$project/deploy/sentinel/compose.yaml" config --format json; }
here() { sed "s|/usr/local|$PWD/image&|g"; }

# The last stage's files and environment, under image/. The tool is not needed here.
lay_out_image() {
    DESTDIR=image PREFIX=/usr/local HOLDFAST_TOOL=/bin/true "$project/scripts/packaging/install.sh"
    ln -s "$(command -v "${HOLDFAST_SERVER:-redis-server}")" image/usr/local/bin/redis-server
    dockerfile | sed -n '/^FROM .{BASE}/,$ s/^RUN //p' | here | sh -e
    read -ra image_env < <(dockerfile | sed -n 's/^ENV //p' | here)
    network=127.$((RANDOM % 200 + 20)).$((RANDOM % 256))
    port=$((22600 + RANDOM % 2000))
}

# Usage: contain NAME HOST-NUMBER [VARIABLE=VALUE...] COMMAND...
contain() {
    mkdir -p "$1"
    PATH=$PWD/image/usr/local/bin:$PATH env "${image_env[@]}" HOLDFAST_DIR="$PWD/$1" \
        HOLDFAST_ADDRESS="$network.$2" HOLDFAST_PORT="$port" "${@:3}"
}

# Usage: start_service NAME
start_service() {
    local words
    mapfile -t words < <(jq -r --arg name "$1" --arg network "$network" --arg port "$port" '
        .services[$name]
        | (.networks.holdfast.ipv4_address | split(".")[3]),
          (.environment // {} | to_entries[]
            | "\(.key)=\(.value)" | sub("=[0-9.]+\\.(?<host>[0-9]+) 6379$"; "=\($network).\(.host) \($port)")),
          .command[]' compose.json)
    contain "$1" "${words[@]}"
}

# As `restart: unless-stopped` does. A service is stopped while there is a file NAME.stopped.
keep_services_up() {
    local name
    for name in $(jq -r '.services | keys[]' compose.json); do
        while :; do
            [[ -e $name.stopped ]] || start_service "$name" || true
            sleep 0.2
        done &
    done
    wait
}

at() { redis-cli -h "$network.$1" -p "$port" "${@:2}"; }
shows() { [[ $(at "$1" INFO everything 2>&1) == *"$2"* ]]; }
kill_server() { kill -KILL "$(at "$1" INFO server | tr -d '\r' | sed -n 's/^process_id://p')"; }

@test "the image's own command starts a server whose locks outlive it" {
    lay_out_image
    [[ -x image/usr/local/lib/redis/modules/libholdfast.so ]]
    mapfile -t command < <(dockerfile | sed -n 's/^CMD //p' | jq -r '.[]')
    start_job contain single 2 "${command[@]}"
    wait_until job_has_said 'Ready to accept connections'
    token=$(at 2 LOCK.ACQUIRE k A 600000 | head -n 1)
    interrupt_job KILL

    start_job contain single 2 "${command[@]}"
    wait_until job_has_said 'Ready to accept connections'
    (($(at 2 LOCK.CHECK k "$token") > 0))
}

@test "the Compose file builds that image, on either base" {
    build() { compose | jq -r '[.services[].build | "\(.context)/\(.dockerfile) \(.args.BASE)"] | unique[]'; }
    [[ $(build) == "$project/deploy/docker/Dockerfile $(dockerfile | sed -n 's/^ARG BASE=//p')" ]]
    [[ $(BASE=valkey/valkey:9.1 build) == *' valkey/valkey:9.1' ]]
}

@test "the Compose file's services fail over with a lock held, and keep their new roles when they restart" {
    lay_out_image
    compose >compose.json
    start_job keep_services_up
    wait_until shows 11 lock_failures_tolerated:1
    for sentinel in 21 22 23; do wait_until shows "$sentinel" slaves=2,sentinels=3; done
    token=$(at 11 LOCK.ACQUIRE k A 600000 | head -n 1)

    touch node-1.stopped
    kill_server 11
    is_promoted() {
        primary=$(at 21 SENTINEL GET-MASTER-ADDR-BY-NAME locks | sed -n '1s/.*\.//p')
        ((primary != 11)) && shows "$primary" lock_can_grant:1
    }
    wait_until is_promoted
    (($(at "$primary" LOCK.CHECK k "$token") > 0))
    (($(at "$primary" LOCK.ACQUIRE other B 1000 | head -n 1) > token))

    rm node-1.stopped
    at 21 SENTINEL FLUSHCONFIG
    kill_server 21
    wait_until shows 21 "address=$network.$primary:$port"
    wait_until shows "$primary" connected_slaves:2
    kill_server 11
    wait_until shows 11 role:
    shows 11 "master_host:$network.$primary"
}
