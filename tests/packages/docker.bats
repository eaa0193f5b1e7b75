#!/usr/bin/env bats
# The commands of the Dockerfile, the Compose file and docs/install.md#docker, run on loopback. Each
# container is a process with its own directory and loopback address. No image is built.
# shellcheck disable=SC2030,SC2031  # each test has its own variables

source "$BATS_TEST_DIRNAME/../scripts/helpers.bash"

compose_file=$project/deploy/sentinel/compose.yaml
dockerfile() { sed -e ':join' -e '/\\$/ { N; s/\\\n//; b join }' "$project/deploy/docker/Dockerfile"; }
instruction() { dockerfile | sed -n "/^FROM .{BASE}/,\$ s/^$1 //p"; }
compose() { "$COMPOSE" --file "$compose_file" config --format json; }
here() { sed "s|/usr/local|$PWD/image&|g"; }

# The last stage's files and environment, under image/. The tool is not needed here.
lay_out_image() {
    DESTDIR=image PREFIX=/usr/local HOLDFAST_TOOL=/bin/true "$project/scripts/packaging/install.sh"
    ln -s "$(command -v "${HOLDFAST_SERVER:-redis-server}")" image/usr/local/bin/redis-server
    instruction RUN | here | sh -e
    read -ra image_env < <(instruction ENV | here)
    mapfile -t image_command < <(instruction CMD | jq -r '.[]')
    network=127.$((RANDOM % 200 + 20)).$((RANDOM % 256))
    port=$((22600 + RANDOM % 2000))
    export HOLDFAST_SECRETS=$PWD/secrets
    client=(--user app)
    # Under root, the server runs as another user.
    chmod o+x "$BATS_RUN_TMPDIR"
}

# Usage: contain NAME HOST-NUMBER [ARGUMENT...]
# The container also gets `variables`.
contain() {
    local arguments=("${@:3}")
    ((${#arguments[@]})) || arguments=("${image_command[@]}")
    mkdir -p "$1" "tmp/$1"
    env -i PATH="$PWD/image/usr/local/bin:$PATH" TMPDIR="$PWD/tmp/$1" "${image_env[@]}" "${variables[@]}" \
        HOLDFAST_DIR="$PWD/$1" HOLDFAST_ADDRESS="$network.$2" HOLDFAST_PORT="$port" HOLDFAST_SECRETS="$HOLDFAST_SECRETS" \
        "${as_root[@]}" "$(instruction ENTRYPOINT | jq -r '.[0]')" "${arguments[@]}"
}

# As far as the manual uses it.
docker() {
    local volume variables=()
    [[ $1 == run ]] || return 0
    while shift && [[ $1 == -* ]]; do
        case $1 in
        -e) variables+=("$2=${!2}") && shift ;;
        -v) volume=${2%":$(instruction VOLUME)"} && shift ;;
        -p) shift ;;
        esac
    done
    [[ $volume != *:* && " ${image_env[*]} " == *" HOLDFAST_DIR=$(instruction VOLUME) "* ]]
    start_job contain "$volume" 2 "${@:2}"
    wait_until job_has_said 'Ready to accept connections'
}

# Usage: start_service NAME
start_service() {
    local host variables arguments
    service() { jq -r --arg name "$1" ".services[\$name] | $2" compose.json; }
    host=$(service "$1" '.networks.holdfast.ipv4_address | split(".")[3]')
    mapfile -t variables < <(service "$1" '.environment | to_entries[] | "\(.key)=\(.value)"' | on_loopback)
    mapfile -t arguments < <(service "$1" '.command[]')
    contain "$1" "$host" "${arguments[@]}"
}

on_loopback() { sed "s/172\.30\.79/$network/; s/ 6379$/ $port/"; }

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

at() { redis-cli "${client[@]}" -h "$network.$1" -p "$port" "${@:2}"; }
shows() { [[ $(at "$1" INFO everything 2>&1) == *"$2"* ]]; }
pid_of() { at "$1" INFO server | tr -d '\r' | sed -n 's/^process_id://p'; }
kill_server() { kill -KILL "$(pid_of "$1")"; }
assert_closed() { [[ $(unset REDISCLI_AUTH && at "$1" PING) == NOAUTH* ]]; }

run_as_the_manual_does() {
    # shellcheck disable=SC2016  # these are sed's
    eval "$(sed -n '/^## Docker/,/^## Kubernetes/ { /^```sh/,/^```$/ { /^```/!p } }' "$project/docs/install.md")"
    export REDISCLI_AUTH=$HOLDFAST_APP_PASSWORD
}

@test "the manual's container asks for its password, and its locks outlive it" {
    lay_out_image
    run_as_the_manual_does
    assert_closed 2
    token=$(at 2 LOCK.ACQUIRE k A 600000 | head -n 1)
    interrupt_job KILL

    # It makes a new password.
    run_as_the_manual_does
    (($(at 2 LOCK.CHECK k "$token") > 0))
}

@test "a mount that root owns is taken over, and the server does not run as root" {
    lay_out_image
    ((EUID == 0)) || as_root=(fakeroot)
    # Only a process under the same fakeroot sees who runs the server, and who owns the files.
    mv image/usr/local/bin/{redis,real}-server
    install -m 755 /dev/stdin image/usr/local/bin/redis-server <<'END'
#!/bin/sh
echo "user $(id -u), group $(id -g), files of others: $(find "$HOLDFAST_DIR" ! -uid 999 | wc -l)"
exec real-server "$@"
END
    mkdir -m 700 holdfast holdfast/lost+found
    run_as_the_manual_does
    [[ $(at 2 LOCK.ACQUIRE k A 600000 | head -n 1) =~ ^[0-9]+$ ]]
    job_has_said '^user 999, group 999, files of others: 0$'
    [[ $(stat -c %a holdfast/server.conf) == 600 ]]
}

@test "no way to start the server does without a password, or takes a sample" {
    lay_out_image
    for words in '' '--appendonly yes' redis-server "$PWD/image/usr/local/bin/redis-server --port 0" 'holdfast-start single/redis.conf' 'sentinel/sentinel.conf --sentinel'; do
        read -ra arguments <<<"$words"
        run -1 contain "refused-$((++count))" 2 "${arguments[@]}"
        [[ $output == *'has no password'* ]]
    done
    variables=(HOLDFAST_APP_PASSWORD=change-this-app-password)
    run -1 contain sample 2
    [[ $output == *'is a sample'* ]]
    [[ $(contain other 2 echo hello) == hello ]]
}

make_volume_of_last_release() {
    mkdir holdfast
    git -C "$project" show cc2c120:deploy/single/redis.conf >old.conf
    env "${image_env[@]}" HOLDFAST_DIR="$PWD/holdfast" HOLDFAST_ADDRESS="$network.2" HOLDFAST_PORT="$port" \
        "$project/deploy/configure.sh" old.conf >holdfast/server.conf
}

@test "a volume from the last release is closed, and keeps its settings" {
    lay_out_image
    make_volume_of_last_release
    run_as_the_manual_does
    assert_closed 2
    shows 2 aof_enabled:1
}

@test "HOLDFAST_KEEP_USERS leaves an open volume open, and opens no new one" {
    lay_out_image
    variables=(HOLDFAST_KEEP_USERS=yes)
    run -1 contain new 2
    [[ $output == *'no passwords yet'* ]]

    make_volume_of_last_release
    start_job contain holdfast 2
    wait_until job_has_said 'Ready to accept connections'
    [[ $(at 2 LOCK.ACQUIRE k A 1000 | head -n 1) =~ ^[0-9]+$ ]]
}

@test "the Compose file builds that image, on either base, and mounts the data and the secrets" {
    build() { compose | jq -r '[.services[].build | "\(.context)/\(.dockerfile) \(.args.BASE)"] | unique[]'; }
    [[ $(build) == "$project/deploy/docker/Dockerfile $(dockerfile | sed -n 's/^ARG BASE=//p')" ]]
    [[ $(BASE=valkey/valkey:9.1 build) == *' valkey/valkey:9.1' ]]
    mounts=$(HOLDFAST_SECRETS=/here compose | jq -r '[.services[].volumes | "\(.[0].target) \(.[1].source):\(.[1].target)"] | unique[]')
    [[ $mounts == "$(instruction VOLUME) /here:$(instruction ENV | sed 's/.*HOLDFAST_SECRETS=//')" ]]
}

@test "the Compose file's services fail over on TLS with a lock held, and keep their new roles when they restart" {
    lay_out_image
    (cd "$project" && eval "$(sed -n 's/^# *sudo //p' "$compose_file" | on_loopback)")
    HOLDFAST_TLS=yes compose >compose.json
    client+=(--tls --cacert secrets/ca.crt)
    REDISCLI_AUTH=$(<secrets/app)
    export REDISCLI_AUTH
    start_job keep_services_up
    wait_until shows 11 lock_failures_tolerated:1
    for sentinel in 21 22 23; do wait_until shows "$sentinel" slaves=2,sentinels=3; done
    for host in 11 12 13 21 22 23; do assert_closed "$host"; done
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
    wait_until grep -q "^sentinel monitor locks $network.$primary " sentinel-1/server.conf
    kill_server 21
    wait_until shows 21 "status=ok,address=$network.$primary:$port"
    wait_until shows "$primary" connected_slaves:2
    kill_server 11
    wait_until shows 11 role:
    shows 11 "master_host:$network.$primary"
}
