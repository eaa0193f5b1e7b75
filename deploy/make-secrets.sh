#!/bin/sh
# Usage: make-secrets.sh [ADDRESS...]
# Makes what secure.sh reads, in HOLDFAST_SECRETS or /etc/holdfast. Each user gets a random password.
# With the IP addresses or names of all the servers, they also get a certificate for ten years, from
# an authority of their own. A later run keeps the passwords and the authority.
set -eu

die() {
    printf 'make-secrets.sh: %s\n' "$*" >&2
    exit 1
}

names=
for address; do
    case $address in
    '' | -* | *[!A-Za-z0-9.:*_-]*) die "\"$address\" is not an IP address or a host's name" ;;
    *:*:*) names=$names,IP:$address ;;
    *:*) die "give $address without its port" ;;
    *[!0-9.]*) names=$names,DNS:$address ;;
    *) names=$names,IP:$address ;;
    esac
done

# Usage: certify NAME OPTION...
certify() {
    name=$1
    shift
    report=$(openssl req -x509 -noenc -days 3650 -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
        -subj "/CN=holdfast-$name" -keyout new.key -out new.crt "$@" 2>&1) || die "$report"
    chmod 644 new.crt
    # An earlier key keeps its owner, who is the server.
    cat new.key >"$name.key"
    rm new.key
    mv new.crt "$name.crt"
}

users=$(sed -n '/^user default /d; s/^user \([a-z]*\).*/\1/p' "$(dirname "$(readlink -f "$0")")/users.conf")
secrets=${HOLDFAST_SECRETS:-/etc/holdfast}
(umask 022 && mkdir -p "$secrets")
cd "$secrets"
umask 077

for user in $users; do
    password=$(openssl rand -hex 32)
    # With no newline, which a Kubernetes Secret would keep.
    [ -s "$user" ] || printf %s "$password" >"$user"
done
if [ "$names" ]; then
    [ -e ca.crt ] || certify ca -addext keyUsage=critical,keyCertSign
    certify tls -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext "subjectAltName=${names#,}"
fi
