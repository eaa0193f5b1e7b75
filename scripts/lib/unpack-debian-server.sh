#!/usr/bin/env bash
# Usage: unpack-debian-server.sh SUITE redis|valkey DIRECTORY
# Makes DIRECTORY/bin/redis-server or valkey-server from another Debian release's packages.
source "$(dirname "$0")/common.sh"

suite=$1
flavour=$2
prefix=$3

source "$(dirname "$0")/other-debian.sh"
private_apt install --download-only --no-install-recommends "$flavour-tools/$suite"

mkdir -p "$prefix"/{bin,usr/lib}
# Debian 12's packages have libraries under both paths.
ln -sfn usr/lib "$prefix/lib"
for package in "$state"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory "$prefix"
done

# Debian's server is its check-rdb program under another name. That release's own loader runs it.
loaders=("$prefix"/usr/lib/*/ld-linux*.so.*)
{
    echo '#!/usr/bin/env bash'
    printf 'exec %q --library-path %q --argv0 %q %q "$@"\n' \
        "${loaders[0]}" "${loaders[0]%/*}" "$flavour-server" "$prefix/usr/bin/$flavour-check-rdb"
} >"$prefix/bin/$flavour-server"
chmod 755 "$prefix/bin/$flavour-server"
