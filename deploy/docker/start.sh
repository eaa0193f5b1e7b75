#!/bin/sh
# Usage: start.sh [FILE] [SERVER-ARGUMENT...]
# Starts a container's server on a set-up's file, by default single/redis.conf. Any other command,
# such as `sh` or `holdfast`, runs as it is.
#
# Each start has secure.sh write the users into the server's file, unless HOLDFAST_KEEP_USERS is `yes`. With that, an
# open group can be upgraded one container at a time, and then closed while it runs.
set -eu

# The server's user in both base images.
server_user=999
as_server() { exec setpriv --reuid $server_user --regid $server_user --clear-groups -- "$@"; }
is_root() { [ "$(id -u)" = 0 ]; }

deploy=$(dirname "$(readlink -f "$0")")/..
setup=$deploy/single/redis.conf
copy=$HOLDFAST_DIR/server.conf

# A plain server would have no password.
case /${1-} in */redis-server | */valkey-server | */holdfast-start) shift ;; esac
case ${1:--} in
-*) ;;
*.conf)
    if [ -f "$deploy/$1" ]; then setup=$deploy/$1; else setup=$1; fi
    shift
    ;;
*) exec "$@" ;;
esac
# The server rewrites its file, passwords included, with the mode that this allows.
umask 077

# The server keeps its role in its own copy of the file, so the copy is made only once.
if [ ! -f "$copy" ]; then
    "$deploy/configure.sh" "$setup" >"$copy.new"
    mv "$copy.new" "$copy"
fi

# A mounted key belongs to a user of the host, so the server may need a copy.
if is_root && [ -f "$HOLDFAST_SECRETS/tls.key" ] && ! (as_server test -r "$HOLDFAST_SECRETS/tls.key"); then
    readable=${TMPDIR:-/tmp}/holdfast-secrets
    rm -rf "$readable"
    cp -RL "$HOLDFAST_SECRETS" "$readable"
    chown $server_user "$readable" "$readable"/*.crt "$readable/tls.key"
    export HOLDFAST_SECRETS="$readable"
fi
[ "${HOLDFAST_KEEP_USERS-}" = yes ] || HOLDFAST_IN_CONTAINER=yes "$deploy/secure.sh" "$copy"

is_root || exec redis-server "$copy" "$@"
find "$HOLDFAST_DIR" ! -user $server_user -exec chown -h $server_user:$server_user {} +
as_server redis-server "$copy" "$@"
