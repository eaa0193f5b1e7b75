#!/usr/bin/env bash
# Usage: unpack-debian-redis.sh SUITE DIRECTORY
# Makes DIRECTORY/bin/redis-server from another Debian release's packages, which it fetches from
# this machine's Debian mirror. The machine's own apt state and libraries stay as they are.
source "$(dirname "$0")/common.sh"

suite=$1
prefix=$2

have apt-get || die "This server comes from Debian $suite, so it needs a Debian machine."
# shellcheck disable=SC2016  # apt's own placeholder
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
[[ $mirror ]] || die "apt knows no Debian mirror. On Debian, run apt-get update first."

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial" "$state/archives/partial"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
# Against an empty list of installed packages, apt fetches every library, libc included.
touch "$state/status"

private_apt() {
    apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}
# The machine's hooks would refresh its own caches from these lists.
printf '#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n' >"$state/apt.conf"
private_apt --config-file "$state/apt.conf" update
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
