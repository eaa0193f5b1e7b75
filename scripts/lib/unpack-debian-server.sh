#!/usr/bin/env bash
# Usage: unpack-debian-server.sh SUITE redis|valkey DIRECTORY [arm64]
# Makes DIRECTORY/bin/redis-server or valkey-server from another Debian release's packages. One for arm64 is emulated.
source "$(dirname "$0")/common.sh"

suite=$1
flavour=$2
prefix=$3
architecture=${4:-}

emulator=
if [[ $architecture == arm64 ]]; then
    emulator=qemu-aarch64
    "$scripts/need-command.sh" "$emulator" qemu-user
fi

source "$(dirname "$0")/other-debian.sh"
unpack_with_libraries "$flavour-tools" "$prefix"
mkdir -p "$prefix/bin"

# Debian's server is its check-rdb program under another name. That release's own loader runs it.
loaders=("$prefix"/usr/lib/*/ld-linux*.so.*)
{
    echo '#!/usr/bin/env bash'
    printf 'exec %s %q --library-path %q --argv0 %q %q "$@"\n' \
        "$emulator" "${loaders[0]}" "${loaders[0]%/*}" "$flavour-server" "$prefix/usr/bin/$flavour-check-rdb"
} >"$prefix/bin/$flavour-server"
chmod 755 "$prefix/bin/$flavour-server"
