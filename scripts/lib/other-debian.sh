# shellcheck shell=bash
# Sourced with $suite set, and $architecture if that is not this machine's. `private_apt` then fetches from that
# Debian release, through this machine's mirror, into $state. The machine's own apt state and libraries stay as they are.

have apt-get || die "This comes from Debian ${suite:?}, so it needs a Debian machine."
# shellcheck disable=SC2016  # apt's own placeholder
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
[[ $mirror ]] || die "apt knows no Debian mirror. On Debian, run apt-get update first."

: "${architecture:=$(dpkg --print-architecture)}"
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial" "$state/archives/partial"
# A backport's libraries are in the release itself.
for source in {deb,deb-src}\ "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror "{"$suite","${suite%-backports}"}; do
    echo "$source main"
done | sort -u >"$state/sources.list"
# Against an empty list of installed packages, apt fetches every library, libc included.
touch "$state/status"

private_apt() {
    apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" \
        -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}
# The machine's hooks would refresh its own caches from these lists.
printf '#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n' >"$state/apt.conf"
private_apt --config-file "$state/apt.conf" update

# Usage: unpack_with_libraries PACKAGE DIRECTORY
unpack_with_libraries() {
    local package
    private_apt install --download-only --no-install-recommends "$1/$suite"
    mkdir -p "$2/usr/lib"
    # Debian 12's packages have libraries under both paths.
    ln -sfn usr/lib "$2/lib"
    for package in "$state"/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory "$2"
    done
}
