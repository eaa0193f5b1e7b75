# shellcheck shell=bash
# Sourced with $suite set. `private_apt` then fetches from that Debian release, through this
# machine's mirror, into $state. The machine's own apt state and libraries stay as they are.

have apt-get || die "This server comes from Debian ${suite:?}, so it needs a Debian machine."
# shellcheck disable=SC2016  # apt's own placeholder
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
[[ $mirror ]] || die "apt knows no Debian mirror. On Debian, run apt-get update first."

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
        -o APT::Sandbox::User="$(id -un)" "$@"
}
# The machine's hooks would refresh its own caches from these lists.
printf '#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n' >"$state/apt.conf"
private_apt --config-file "$state/apt.conf" update
