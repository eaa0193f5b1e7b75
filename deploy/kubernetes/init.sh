#!/bin/sh
# Usage: init.sh [bitnami SERVICE | valkey FILE]
# Runs in the init container. It copies the module, the command and the exporter's script into the
# volume at HOLDFAST_VOLUME, or /holdfast. With a chart's name, it also has secure.sh write the users.
#
#   bitnami SERVICE  Writes users.conf and sentinel-users.conf there, for Sentinels that watch SERVICE
#   valkey FILE      Adds the users to the file that the chart has written
set -eu

deploy=$(dirname "$(readlink -f "$0")")/..
prefix=$deploy/../../..
volume=${HOLDFAST_VOLUME:-/holdfast}

# Usage: secure FILE USER...
# secure.sh insists on a password for each user that the file already has.
secure() {
    file=$1
    shift
    printf '\nuser %s off\n' "$@" >>"$file"
    HOLDFAST_IN_CONTAINER=yes "$deploy/secure.sh" "$file"
}

case $#:${1-} in
0:) ;;
2:bitnami)
    : >"$volume/users.conf"
    secure "$volume/users.conf" admin replication sentinel exporter
    # This line only tells secure.sh what the file is for.
    echo "sentinel monitor $2" >"$volume/sentinel-users.conf"
    secure "$volume/sentinel-users.conf" admin sentinel
    # The chart's probes and hooks log in as the default user, so that one is left to the chart.
    sed -i '/^sentinel monitor /d; /^user default /d' "$volume/users.conf" "$volume/sentinel-users.conf"
    ;;
2:valkey) secure "$2" replication exporter ;;
*)
    echo "Usage: init.sh [bitnami SERVICE | valkey FILE]" >&2
    exit 2
    ;;
esac

install -m 755 "$prefix/lib/holdfast/libholdfast.so" "$prefix/bin/holdfast" "$volume"
install -m 644 "$deploy/monitoring/holdfast.lua" "$volume"
