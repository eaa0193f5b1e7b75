#!/usr/bin/env bash
# Usage, as root: apt-install.sh DEBIAN-PACKAGE...
# Debian starts and enables a package's service as it installs it. This does neither.
source "$(dirname "$0")/common.sh"

# Packages ask this program whether they may start a service. An administrator's own one stays.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
    trap 'rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod 755 "$policy"
fi

services() { ls /etc/init.d 2>/dev/null || true; }
services_before=$(services)

export DEBIAN_FRONTEND=noninteractive
# One unreachable source fails the update, though the others may have all that we need.
apt-get update -qq || true
apt-get install -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" >/dev/null

for service in $(services); do
    if grep -qxF "$service" <<<"$services_before"; then
        continue
    fi
    invoke-rc.d --quiet "$service" stop || true
    update-rc.d "$service" disable
    say "The $service service is off. To turn it on: systemctl enable --now $service"
done
