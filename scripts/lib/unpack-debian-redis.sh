#!/usr/bin/env bash
# Usage: unpack-debian-redis.sh SUITE DIRECTORY
# Makes DIRECTORY/bin/redis-server from another Debian release's packages.
source "$(dirname "$0")/common.sh"

suite=$1
prefix=$2

source "$(dirname "$0")/other-debian.sh"
private_apt install --download-only --no-install-recommends redis-tools

mkdir -p "$prefix/bin"
for package in "$state"/archives/*.deb; do
    dpkg-deb --extract "$package" "$prefix"
done

# Debian's server is redis-check-rdb under another name. That release's own loader runs it.
loaders=("$prefix"/usr/lib/*/ld-linux*.so.*)
{
    echo '#!/usr/bin/env bash'
    printf 'exec %q --library-path %q --argv0 redis-server %q "$@"\n' \
        "${loaders[0]}" "${loaders[0]%/*}" "$prefix/usr/bin/redis-check-rdb"
} >"$prefix/bin/redis-server"
chmod 755 "$prefix/bin/redis-server"
