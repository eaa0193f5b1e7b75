#!/usr/bin/env bash
# Usage: build-musl-redis.sh DIRECTORY
# Makes DIRECTORY/bin/redis-server from the source of Debian 12's Redis. It runs on musl, as Alpine's does.
source "$(dirname "$0")/common.sh"

suite=bookworm
prefix=$1

"$scripts/need.sh" musl-tools
source "$(dirname "$0")/other-debian.sh"
cd "$state" || exit
private_apt source --download-only redis
mkdir redis
tar --extract --file redis_*.orig.tar.* --strip-components 1 --directory redis
# It is only for tests, so a quick build matters more than a quick server.
make --silent --directory redis/src CC=musl-gcc MALLOC=libc USE_SYSTEMD=no OPTIMIZATION=-O0 DEBUG= redis-server
install -D redis/src/redis-server "$prefix/bin/redis-server"
