#!/bin/sh
# Usage: start.sh FILE [SERVER-ARGUMENT...]
# Starts a container's server on a set-up's file, such as single/redis.conf.
#
# The server keeps its role in its own copy of the file, so the copy is made only once. The base
# image's entrypoint must not see `redis-server`: on Redis 8 it adds a --loadmodule for each module,
# which a rewritten file then names again, and the next start fails.
set -eu

deploy=$(dirname "$(readlink -f "$0")")/..
copy=$HOLDFAST_DIR/server.conf

if [ ! -f "$copy" ]; then
    "$deploy/configure.sh" "$deploy/$1" >"$copy.new"
    mv "$copy.new" "$copy"
fi
shift
exec redis-server "$copy" "$@"
