#!/usr/bin/env bats
# The scripts and values in deploy/kubernetes, without a chart or a cluster.

source "$BATS_TEST_DIRNAME/helpers.bash"

kubernetes=$project/deploy/kubernetes

# Usage: value CHART FILTER
# A part of a values file, with the pod's paths moved into the test's directory.
value() { yq -r "$2" "$kubernetes/$1.yaml" | sed -E "s#(^| )/(holdfast|data)/#\1$PWD/\2/#g"; }

# The image's files, and the Secret as the manual makes it.
lay_out_pod() {
    DESTDIR=image PREFIX=/usr/local HOLDFAST_TOOL=/bin/true "$project/scripts/packaging/install.sh"
    grep 'holdfast-secrets deploy/make-secrets.sh' "$project/docs/install.md" | (HOME=$PWD && cd "$project" && sh -e)
    mkdir -p holdfast data/conf
}

# Usage: run_init_container ARGUMENT...
run_init_container() {
    HOLDFAST_VOLUME=$PWD/holdfast HOLDFAST_SECRETS=$PWD/holdfast-secrets \
        "image$(sed -n 's/^ENTRYPOINT //p' "$kubernetes/Dockerfile" | yq -r '.[0]')" "$@"
}

# Usage: serve FILE [ARGUMENT...]
serve() { "${HOLDFAST_SERVER:-redis-server}" "$@" --bind 127.0.0.1 --port "$PORT"; }

# Usage: as USER COMMAND...
as() { REDISCLI_AUTH=$(<"holdfast-secrets/$1") redis-cli -p "$PORT" --user "$@"; }

assert_node_is_closed() {
    [[ $(redis-cli -p "$PORT" LOCK.INFO k) == NOAUTH* ]]
    [[ $(as app LOCK.INFO k) == mode* ]]
    [[ $(as app DEL k) == NOPERM* ]]
    [[ $(as admin CONFIG GET masteruser) == *replication ]]
    [[ $(as exporter -s holdfast/server.sock --eval holdfast/holdfast.lua) == *$'holdfast_quorum_nodes\n3'* ]]
}

@test "Bitnami's node is closed, and only pod 0 is ready before there is a group" {
    lay_out_pod
    run_init_container bitnami locks
    { value bitnami-redis .commonConfiguration && echo "requirepass $(<holdfast-secrets/admin)"; } >redis.conf
    start_on_free_port 'Ready to accept connections' serve redis.conf
    assert_node_is_closed

    probe=$(value bitnami-redis '.replica.customReadinessProbe.exec.command[-1]')
    export REDIS_PASSWORD_FILE=holdfast-secrets/admin
    POD_NAME=locks-redis-node-0 run -0 bash -c "$probe"
    POD_NAME=locks-redis-node-1 run -1 bash -c "$probe"
    # Now it is the one member of a group.
    as admin CONFIG SET lock.quorum-nodes 0
    POD_NAME=locks-redis-node-1 wait_until bash -c "$probe"
}

@test "Bitnami's Sentinel tells applications the primary, and fails over only for the chart's hook" {
    lay_out_pod
    run_init_container bitnami locks
    # It watches its own port, so that it calls no other server.
    serve_sentinel() {
        printf 'sentinel monitor locks 127.0.0.1 %s 2\nrequirepass %s\n' "$PORT" "$(<holdfast-secrets/admin)" |
            cat - holdfast/sentinel-users.conf >sentinel.conf
        serve sentinel.conf --sentinel
    }
    start_on_free_port 'Sentinel ID is' serve_sentinel
    [[ $(redis-cli -p "$PORT" SENTINEL MASTERS) == NOAUTH* ]]
    [[ $(as app SENTINEL GET-MASTER-ADDR-BY-NAME locks) == 127.0.0.1* ]]
    [[ $(as app SENTINEL FAILOVER locks) == NOPERM* ]]
    [[ $(REDISCLI_AUTH=$(<holdfast-secrets/admin) redis-cli -p "$PORT" SENTINEL FAILOVER locks) == NOGOODSLAVE* ]]
    # The chart finds its primary by this word.
    [[ $(grep -c monitor sentinel.conf) == 1 ]]
}

@test "Valkey's node is closed, also after a rewrite and a restart of its container" {
    lay_out_pod
    value valkey .valkeyConfig >data/conf/valkey.conf
    mapfile -t arguments < <(value valkey '.extraInitContainers[0].args[]')
    run_init_container "${arguments[@]}"
    start_on_free_port 'Ready to accept connections' serve data/conf/valkey.conf
    assert_node_is_closed

    [[ $(as admin CONFIG REWRITE) == OK ]]
    interrupt_job KILL
    start_on_free_port 'Ready to accept connections' serve data/conf/valkey.conf
    assert_node_is_closed
}

@test "without arguments, the init container delivers the module and the command, and needs no Secret" {
    lay_out_pod
    rm -r holdfast-secrets
    run_init_container
    cmp holdfast/libholdfast.so "$HOLDFAST_MODULE"
    [[ -x holdfast/libholdfast.so && -x holdfast/holdfast ]]
}

@test "the init container fails on a sample password, a missing one or a wrong argument" {
    lay_out_pod
    run -2 run_init_container bitnami
    echo change-this-app-password >holdfast-secrets/app
    run -1 run_init_container bitnami locks
    [[ $output == *'app is a sample'* ]]
    openssl rand -hex 32 >holdfast-secrets/app
    rm holdfast-secrets/replication
    run -1 run_init_container bitnami locks
    [[ $output == *'replication has no password'* ]]
}

@test "the PodMonitor and the PrometheusRule say what deploy/monitoring does, of the charts' pods" {
    "$kubernetes/monitoring.sh" >both.yaml
    spec() { yq -c "select(.kind == \"$1\").spec${2:-}" both.yaml; }
    [[ $(spec PrometheusRule) == "$(yq -c . "$project/deploy/monitoring/alerts.yml")" ]]

    job() { yq -c ".scrape_configs[0].$1" "$project/deploy/monitoring/prometheus.yml"; }
    endpoint() { spec PodMonitor ".podMetricsEndpoints[0].$1"; }
    [[ $(endpoint metricRelabelings) != *_label* ]]
    [[ $(endpoint metricRelabelings | sed 's/Label/_label/g') == "$(job metric_relabel_configs)" ]]
    [[ $(endpoint 'relabelings[] | select(.targetLabel == "job").replacement') == "$(job job_name)" ]]

    selects="[$(spec PodMonitor .selector.matchLabels),$(endpoint port)]"
    [[ $(value bitnami-redis '.replica | [.podLabels, .sidecars[].ports[].name] | tojson') == "$selects" ]]
    [[ $(value valkey '[.podLabels, .extraContainers[].ports[].name] | tojson') == "$selects" ]]
}

@test "the manual's commands name files that exist" {
    mapfile -t files < <(grep -o 'deploy/[A-Za-z./-]*' "$project/docs/install.md")
    cd "$project"
    ls -d "${files[@]:?}"
}
