#!/usr/bin/env bats
# deploy/secure.sh and deploy/make-secrets.sh. tests/manual/test_setups.py runs whole set-ups.
# shellcheck disable=SC2030,SC2031  # each test has its own variables

source "$BATS_TEST_DIRNAME/helpers.bash"

deploy=$project/deploy
server=${HOLDFAST_SERVER:-redis-server}
# shellcheck disable=SC1003,SC2016  # all of it is text
awkward='a "b" #c $HOME `d` \n\ e'\''f & %s * é\'

# Usage: copy FILE
copy() {
    export HOLDFAST_SECRETS="$PWD/it's \"secret\""
    "$deploy/make-secrets.sh"
    HOLDFAST_DIR=$PWD "$deploy/configure.sh" "$deploy/$1" >server.conf
}

secure() { "$deploy/secure.sh" server.conf; }
serve() { "$server" server.conf --port "$PORT" "$@"; }
as() { REDISCLI_AUTH=$2 redis-cli -e --user "$1" -p "$PORT" "${@:3}"; }
as_admin() { as admin "$(<"$HOLDFAST_SECRETS/admin")" "$@"; }

# Usage: assert_refused CAUSE [VARIABLE=VALUE...]
assert_refused() {
    local before
    before=$(cksum server.conf*)
    run -1 env "${@:2}" "$deploy/secure.sh" server.conf
    [[ ${lines[-1]} == *"$1"* && $output != *hush* ]] || { echo "$output"; return 1; }
    [[ $(cksum server.conf*) == "$before" ]]
}

@test "a file that is copied by hand does not start, and says what to do" {
    for file in {single,sentinel,cluster}/redis.conf sentinel/sentinel.conf; do
        copy "$file"
        mode=()
        [[ $file == */redis.conf ]] || mode=(--sentinel)
        run -1 timeout 20 "$server" server.conf --port 0 "${mode[@]}"
        [[ $output == *'run deploy/secure.sh on it'* ]]
    done
}

@test "one whose refusal is deleted lets nobody in" {
    copy single/redis.conf
    sed -i 's/^protected-mode .*/protected-mode no/' server.conf
    start_on_free_port 'Ready to accept' serve
    [[ $(redis-cli -p "$PORT" PING) == NOAUTH* ]]
}

@test "an awkward password works, also after CONFIG REWRITE" {
    copy sentinel/redis.conf
    printf '%s\n' "file $awkward" >'a file'
    HOLDFAST_APP_PASSWORD=$awkward HOLDFAST_REPLICATION_PASSWORD_FILE='a file' secure
    for _ in first rewritten; do
        start_on_free_port 'Ready to accept' serve
        [[ $(as app "$awkward" PING) == PONG && $(as replication "file $awkward" PING) == PONG ]]
        [[ $(as_admin --raw CONFIG GET masterauth | tail -n 1) == "file $awkward" ]]
        as_admin CONFIG REWRITE
        interrupt_job KILL
    done
}

@test "a Sentinel saves an awkward password as it is" {
    copy sentinel/sentinel.conf
    password=${awkward//[ \"\']/}
    # It watches only itself.
    watch_itself() { sed -i "s/^\(sentinel monitor .*\) [0-9]* 2$/\1 $PORT 2/" server.conf && serve --sentinel; }
    HOLDFAST_SENTINEL_PASSWORD=$password secure
    for _ in first rewritten; do
        start_on_free_port 'Sentinel ID is' watch_itself
        [[ $(as_admin --raw SENTINEL CONFIG GET sentinel-pass | tail -n 1) == "$password" ]]
        as_admin SENTINEL FLUSHCONFIG
        interrupt_job KILL
    done
}

@test "with the manual's rule, Valkey moves a slot atomically, and its lock too" {
    server=$("$project/scripts/server-path.sh" valkey-9.1)
    network=127.$((RANDOM % 200 + 20)).$((RANDOM % 256))
    PORT=$((20000 + RANDOM % 2500))
    copy cluster/redis.conf
    HOLDFAST_TLS=no secure
    serve_two() {
        for node in 1 2; do
            mkdir $node
            serve --dir $node --bind "$network.$node" --bind-source-addr "$network.$node" &
        done
        wait
    }
    on() { as_admin -h "$network.$1" "${@:2}"; }
    says() { [[ $(on "$1" "${@:3}" 2>&1) == *"$2"* ]]; }
    start_job serve_two
    for node in 1 2; do wait_until says $node PONG PING; done
    on 1 CLUSTER ADDSLOTSRANGE 0 16382
    on 2 CLUSTER ADDSLOTS 16383
    on 1 CLUSTER MEET "$network.2" "$PORT"
    for node in 1 2; do
        wait_until says $node cluster_slots_ok:16384 CLUSTER INFO
        wait_until says $node cluster_state:ok CLUSTER INFO
    done
    token=$(on 1 LOCK.ACQUIRE k A 600000 | head -n 1)

    read -ra rule < <(grep -o 'ACL SETUSER replication [^`]*' "$project/docs/install.md")
    on 2 "${rule[@]}"
    slot=$(on 1 CLUSTER KEYSLOT k)
    on 1 CLUSTER MIGRATESLOTS SLOTSRANGE "$slot" "$slot" NODE "$(on 2 CLUSTER MYID)"
    wait_until says 1 success CLUSTER GETSLOTMIGRATIONS
    wait_until says 2 "$token" LOCK.INFO k
}

@test "with the manual's options, the exporter reads a server over TLS" {
    copy single/redis.conf
    "$deploy/make-secrets.sh" 127.0.0.1
    HOLDFAST_TLS=yes secure
    ln -s "$HOLDFAST_SECRETS" secrets
    cp "$deploy/monitoring/holdfast.lua" .
    page=$project/docs/monitoring.md
    command="$(grep ' prometheus-redis-exporter ' "$page") $(grep -o -- '--tls-ca-cert-file [a-z/.]*' "$page")"
    serve_and_export() {
        eval "$(sed "s|redis://|rediss://|; s|10.0.0.1:6379|127.0.0.1:$PORT|; s|/etc/holdfast|secrets|g" <<<"$command")" \
            --web.listen-address "$web:$PORT" &
        "$server" server.conf --tls-port "$PORT"
    }
    web=127.$((RANDOM % 200 + 20)).$((RANDOM % 256)).1
    start_on_free_port 'Ready to accept' serve_and_export
    is_exported() {
        { printf 'GET /metrics HTTP/1.0\r\n\r\n' >&0 && grep 'holdfast_can_grant"} 1'; } <>"/dev/tcp/$web/$PORT"
    }
    wait_until is_exported
}

@test "a bad password or switch is refused with its cause, and changes nothing" {
    copy sentinel/redis.conf
    long=hush-0123456789-0123456789
    assert_refused 'app is a sample' HOLDFAST_APP_PASSWORD=change-this-app-password
    assert_refused 'oncall is a sample' HOLDFAST_ONCALL_PASSWORD=Change-This-hush-password
    assert_refused 'shorter than 16' HOLDFAST_APP_PASSWORD=hush
    assert_refused 'control character' HOLDFAST_APP_PASSWORD=$long$'\r'
    assert_refused 'control character' HOLDFAST_REPLICATION_PASSWORD=$long$'\nuser x on nopass'
    assert_refused 'ends with a space' HOLDFAST_APP_PASSWORD="$long "
    for character in ' ' '"' "'"; do
        assert_refused 'a space or a quote' HOLDFAST_SENTINEL_PASSWORD="$long$character$long"
    done
    assert_refused 'same password' HOLDFAST_APP_PASSWORD=$long HOLDFAST_ADMIN_PASSWORD=$long
    assert_refused 'only one of' HOLDFAST_APP_PASSWORD=$long HOLDFAST_APP_PASSWORD_FILE=/dev/null
    assert_refused 'is empty' HOLDFAST_APP_PASSWORD_FILE=/dev/null
    assert_refused 'cannot read' HOLDFAST_APP_PASSWORD_FILE=$long
    assert_refused 'yes or no' HOLDFAST_TLS=maybe
    assert_refused 'TLS needs' HOLDFAST_TLS=yes
    rm "$HOLDFAST_SECRETS/sentinel"
    assert_refused 'sentinel has no password' HOLDFAST_SENTINEL_PASSWORD=
    echo 'aclfile users.acl' >>server.conf
    assert_refused aclfile
    # As after a configure.sh that failed.
    : >server.conf
    assert_refused 'server.conf is empty'
}

@test "one server needs only the password of app, and the file is kept from others" {
    copy single/redis.conf
    rm -r "$HOLDFAST_SECRETS"
    assert_refused 'set HOLDFAST_APP_PASSWORD'
    chmod 644 server.conf
    HOLDFAST_APP_PASSWORD=$awkward secure
    [[ $(stat -c %a server.conf) == 640 ]]
    [[ $(grep '^user ' server.conf | cut -d ' ' -f 2,3 | xargs) == 'default off app on' ]]
}

@test "a file is refused where others could read it after a rewrite" {
    # The test's own directory is in one that others cannot enter.
    open=$(TMPDIR='' mktemp -d)
    chmod 755 "$open"
    mkdir "$open/conf"
    copy single/redis.conf
    mv server.conf "$open/conf"
    cd "$open/conf"
    assert_refused 'other users could read'
    chmod o-x "$open"
    secure
    rm -r "$open"
}

@test "a Cluster's node needs a choice about TLS, until it has TLS" {
    copy cluster/redis.conf
    assert_refused 'only the nodes can reach port 16379'
    "$deploy/make-secrets.sh" localhost
    HOLDFAST_TLS=yes secure
    secure
    grep -qx 'tls-cluster yes' server.conf
}

@test "a later run replaces its own lines, however they were written, and no others" {
    copy single/redis.conf
    printf '%s\r\n' '  REQUIREPASS hush' $'user\toncall on >hush' 'primaryauth hush' 'user billing off' 'Port 7000' >>server.conf
    "$deploy/make-secrets.sh" localhost ::1
    HOLDFAST_TLS=' Yes' secure
    run -1 grep hush server.conf
    grep -q '^user billing off' server.conf
    ports() { grep -i '^\(tls-\)\?port ' server.conf | xargs; }
    [[ $(ports) == 'port 0 tls-port 7000' ]]

    before=$(sort server.conf)
    for switch in '' yes; do
        HOLDFAST_TLS=$switch secure
        [[ $(sort server.conf) == "$before" ]]
    done
    HOLDFAST_TLS=no secure
    [[ $(ports) == 'port 7000' ]]
}

@test "make-secrets.sh keeps the passwords and the authority, and certifies the new addresses" {
    export HOLDFAST_SECRETS=secrets
    "$deploy/make-secrets.sh" 10.0.0.1
    kept=$(cksum secrets/{app,ca.crt,ca.key})
    "$deploy/make-secrets.sh" 10.0.0.2 locks.example
    [[ $(cksum secrets/{app,ca.crt,ca.key}) == "$kept" ]]
    openssl verify -x509_strict -CAfile secrets/ca.crt -verify_ip 10.0.0.2 -verify_hostname locks.example secrets/tls.crt
    [[ $(find secrets -type f -perm /077 | sort | xargs) == 'secrets/ca.crt secrets/tls.crt' ]]

    run -1 "$deploy/make-secrets.sh" 10.0.0.1:6379
    [[ $output == *'without its port' ]]
    run -1 "$deploy/make-secrets.sh" 10.0.0.1,10.0.0.2
    [[ $output == *'is not an IP address'* ]]
}
