#!/usr/bin/env bash
# Usage: server-path.sh NAME
# Prints the path of that server's binary, and first installs it if it is missing.
source "$(dirname "$0")/lib/common.sh"

name=${1:-}
flavour=${name%-*}
version=${name#*-}
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/holdfast/$name
binary=$prefix/bin/$flavour-server

from_conda_forge() { conda_install "$name" "$flavour-server=$version" "$prefix"; }

from_debian() {
    say "Unpacking $name from Debian's $suite into $prefix"
    "$scripts/lib/unpack-debian-server.sh" "$suite" "$flavour" "$prefix" "${architecture:-}" >&2
}

on_musl() {
    say "Building Debian 12's Redis on musl into $prefix"
    "$scripts/lib/build-musl-redis.sh" "$prefix" >&2
}

install=from_conda_forge
case $name in
redis-7.0)
    # Debian 12 and Ubuntu 24.04 ship this version.
    "$scripts/need-command.sh" redis-server redis-server
    if [[ $(version_of redis-server) == 7.0.* ]]; then
        binary=$(command -v redis-server)
    fi
    ;;
redis-8.0 | valkey-8.1) install=from_debian suite=trixie ;;
valkey-8.0) install=from_debian suite=bookworm-backports ;;
redis-arm64) install=from_debian suite=bookworm architecture=arm64 ;;
redis-musl) install=on_musl ;;
redis-6.2 | redis-7.0.4 | redis-7.0.11 | redis-7.2 | redis-7.4 | redis-8.8 | valkey-9.0 | valkey-9.1) ;;
*) die "Usage: server-path.sh redis-{6.2,7.0.4,7.0.11,7.0,7.2,7.4,8.0,8.8,musl,arm64}|valkey-{8.0,8.1,9.0,9.1}" ;;
esac

[[ -x $binary ]] || "$install"
echo "$binary"
