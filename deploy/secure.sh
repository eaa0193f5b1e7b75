#!/bin/sh
# Usage: secure.sh FILE
# Writes the users of users.conf, their passwords and TLS into a node's or a Sentinel's own file.
# It can run again whenever that server is stopped, and leaves other users and settings alone.
#
#   HOLDFAST_SECRETS            A directory with each password in a file of its user's name, and
#                               ca.crt, tls.crt and tls.key for TLS. By default, /etc/holdfast.
#   HOLDFAST_APP_PASSWORD       A password, in place of that file. Each user has such a variable.
#   HOLDFAST_APP_PASSWORD_FILE  Another file to read it from
#   HOLDFAST_TLS                `yes` puts every link on TLS, on the same port. `no` takes it off.
#   HOLDFAST_IN_CONTAINER       If it is set, FILE may be in a directory that everybody can enter.
#
# `app` needs a password, and so does each user that FILE has. Any other without one is left out.
set -eu
export LC_ALL=C

die() {
    printf 'secure.sh: %s\n' "$*" >&2
    exit 1
}

[ $# = 1 ] || die "name one file, such as /etc/redis/redis.conf"
[ -f "$1" ] || die "$1 is not a file"
[ -s "$1" ] || die "$1 is empty. Make it with configure.sh."
deploy=$(dirname "$(readlink -f "$0")")
file=$(readlink -f "$1")
secrets=${HOLDFAST_SECRETS:-/etc/holdfast}
case $secrets in /*) ;; *) secrets=$PWD/$secrets ;; esac
settings=$(sed 's/[[:space:]]\{1,\}/ /g; s/^ //' "$file")

quoted() { printf '"%s"' "$(printf %s "$1" | sed 's/["\\]/\\&/g')"; }
lower() { printf %s "$1" | tr '[:upper:]' '[:lower:]'; }

# Usage: values_of SETTING
# The word after it, from each line of FILE that has it.
values_of() { printf '%s\n' "$settings" | sed -n "s/^$1 \([^ ]*\).*/\1/Ip"; }

# Usage: is_on SETTING
is_on() { [ "$(lower "$(values_of "$1" | tail -n 1)")" = yes ]; }

# Usage: read_password USER
# Sets `password`, which is empty if none is given.
read_password() {
    variable=HOLDFAST_$(printf %s "$1" | tr '[:lower:]' '[:upper:]')_PASSWORD
    password=$(printenv "$variable") || true
    source=$(printenv "${variable}_FILE") || true
    [ -z "$password" ] || [ -z "$source" ] || die "set only one of $variable and ${variable}_FILE"
    if [ -z "$password$source" ] && [ -e "$secrets/$1" ]; then source=$secrets/$1; fi
    if [ "$source" ]; then
        password=$(cat "$source" 2>/dev/null) || die "cannot read the file that has the password of $1"
        [ "$password" ] || die "$source is empty"
    elif [ -z "$password" ] && { [ "$1" = app ] || [ "$(values_of "user $1")" ]; }; then
        die "$1 has no password. Put one in $secrets/$1, as make-secrets.sh does, or set $variable."
    fi
}

# Usage: check_password USER
check_password() {
    case $(lower "$password") in
    change-this* | change-me* | changeme*) die "the password of $1 is a sample. Choose one of your own." ;;
    esac
    case $password in
    *[[:cntrl:]]*) die "the password of $1 has a control character, such as a tab or Windows' line end" ;;
    ' '* | *' ') die "the password of $1 begins or ends with a space" ;;
    *[\ \"\']*) [ "$1" != sentinel ] ||
        die "the password of sentinel has a space or a quote, which Sentinel cannot save in its file" ;;
    esac
    [ ${#password} -ge 16 ] || die "the password of $1 is shorter than 16 characters"
}

# Usage: print_login USER
# The lines by which this server logs in to the others.
print_login() {
    if [ "$1" = replication ]; then
        printf 'masteruser replication\nmasterauth %s\n' "$(quoted "$password")"
    elif [ "$1" = sentinel ] && [ "$service" ]; then
        printf 'sentinel auth-user %s sentinel\nsentinel sentinel-user sentinel\n' "$service"
        printf 'sentinel auth-pass %s %s\n' "$service" "$(quoted "$password")"
        printf 'sentinel sentinel-pass %s\n' "$(quoted "$password")"
    fi
}

print_users() {
    hashes=
    while read -r word user rules; do
        [ "$word" = user ] || continue
        if [ "$user" = default ]; then
            echo "user default $rules"
            continue
        fi
        read_password "$user"
        if [ -z "$password" ]; then
            echo "secure.sh: $user has no password, and is left out" >&2
            continue
        fi
        check_password "$user"
        hash=$(printf %s "$password" | sha256sum | cut -d ' ' -f 1)
        case $hashes in *"$hash"*) die "$user has the same password as another user" ;; esac
        hashes="$hashes $hash"
        echo "user $user on #$hash $rules"
        print_login "$user"
    done <"$users"
}

print_tls() {
    for name in ca.crt tls.crt tls.key; do
        [ -r "$secrets/$name" ] || die "TLS needs $secrets/$name. Give make-secrets.sh the servers' addresses."
    done
    printf 'port 0\ntls-port %s\ntls-replication yes\ntls-cluster yes\n' "$port"
    printf 'tls-ca-cert-file %s\n' "$(quoted "$secrets/ca.crt")"
    printf 'tls-cert-file %s\ntls-key-file %s\n' "$(quoted "$secrets/tls.crt")" "$(quoted "$secrets/tls.key")"
    # Clients log in by password, unless FILE asks them for a certificate too.
    [ "$(values_of tls-auth-clients)" ] || echo 'tls-auth-clients no'
}

# Whether one of the directories above FILE keeps other users out.
is_out_of_reach() {
    directory=$file
    while directory=${directory%/*} && [ "$directory" ]; do
        [ "$(find "$directory" -prune -perm -001)" ] || return 0
    done
    return 1
}

# The file's own mode is no protection: a server that rewrites it takes the new mode from its umask.
[ "${HOLDFAST_IN_CONTAINER-}" ] || is_out_of_reach ||
    die "other users could read the passwords once the server rewrites $1. Keep it in a directory that they cannot enter: chmod o-x DIRECTORY"
[ -z "$(values_of aclfile)" ] || die "$1 has an aclfile, so it cannot have users of its own"
service=$(values_of 'sentinel monitor')
case $service in
'') users=$deploy/users.conf port=6379 ;;
*[[:space:]]*) die "$1 watches more than one service" ;;
*) users=$deploy/sentinel/users.conf port=26379 ;;
esac
port=$({ echo "$port" && values_of port && values_of tls-port; } | grep -vx 0 | tail -n 1)

added=$(echo 'protected-mode yes' && print_users)
replaced='protected-mode|requirepass|(master|primary)(user|auth)|sentinel\s+(auth|sentinel)-(user|pass)'
replaced="$replaced|user\s+($(sed -n 's/^user \([a-z]*\).*/\1/p' "$users" | paste -s -d '|'))"

case $(lower "${HOLDFAST_TLS-}" | tr -d '[:space:]') in
'')
    listening=
    ! is_on cluster-enabled || is_on tls-cluster ||
        die "a Cluster's bus takes no password. Set HOLDFAST_TLS=yes, or HOLDFAST_TLS=no if only the nodes can reach port $((port + 10000))."
    ;;
yes | true | on | 1) listening=$(print_tls) ;;
no | false | off | 0) listening="port $port" ;;
*) die "HOLDFAST_TLS must be yes or no" ;;
esac
[ -z "$listening" ] || replaced="$replaced|port|tls-(port|replication|cluster|ca-cert-file|cert-file|key-file)"

# The copy has FILE's owner, and takes its place only when it is whole.
copy=$(mktemp "$file.XXXXXX")
trap 'rm -f "$copy"' EXIT
cp -p "$file" "$copy"
chmod u+w,o-rwx "$copy"
{
    grep -Eiv "^\s*($replaced)\s" "$file" || [ $? = 1 ]
    printf '%s\n' "$added" ${listening:+"$listening"}
} >"$copy"
mv "$copy" "$file"
