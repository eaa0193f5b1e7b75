#!/usr/bin/env bash
# Usage: need.sh DEBIAN-PACKAGE...
# Installs those that are missing, says so first, and neither starts nor enables their services.
# Without apt it cannot tell what is there, so it only names them.
source "$(dirname "$0")/lib/common.sh"

if ! have apt-get; then
    say "This needs your system's equivalent of these Debian packages: $*"
    exit 0
fi

missing=()
for package; do
    status=$(dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null || true)
    grep -qx installed <<<"$status" || missing+=("$package")
done
((${#missing[@]})) || exit 0

say "Installing with apt-get: ${missing[*]}"
if ((EUID == 0)); then
    exec "$scripts/lib/apt-install.sh" "${missing[@]}" >&2
fi
have sudo || die "That takes root, and there is no sudo. As root, run: apt-get install ${missing[*]}"
exec sudo "$scripts/lib/apt-install.sh" "${missing[@]}" >&2
