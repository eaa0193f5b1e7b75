#!/usr/bin/env bash
# Usage: with-lock.sh KEY COMMAND...
# Runs COMMAND under a lock, with the fencing token in HOLDFAST_TOKEN. Nothing renews the lease,
# so COMMAND is stopped before it ends. Settings: REDIS_URL, LEASE_SECONDS, WAIT_SECONDS.
# Exits as COMMAND does, or with 75 if the lock is busy, 69 if Redis fails, 124 if time ran out.
# COMMAND cannot read from a terminal. For TLS, put the path of ca.crt in SSL_CERT_FILE.
# An acquire is not resent after NOQUORUM or UNCONFIRMED. For that, or for renewals, use `holdfast run`.
set -euo pipefail

lease=${LEASE_SECONDS:-60}
wait=${WAIT_SECONDS:-10}
if (($# < 2)) || ! [[ $lease =~ ^[1-9][0-9]*$ && $wait =~ ^(0|[1-9][0-9]*)$ ]] || ((lease < 5)); then
    echo "usage: [LEASE_SECONDS=5 or more] [WAIT_SECONDS=0 or more] $0 KEY COMMAND..." >&2
    exit 64
fi
key=$1
shift

url=${REDIS_URL:-redis://127.0.0.1:6379}
# redis-cli would skip ?db=2, and take another lock than the other clients do.
if [[ ${url#*@} == *[?\&]db=* ]]; then
    echo "redis-cli ignores db= in REDIS_URL: name a database as in redis://host/2" >&2
    exit 64
fi

# Other users of the machine can see arguments, so the login comes out of the URL.
decoded() { local text=${1//\\/\\\\}; printf %b "${text//%/\\x}"; }
user='' password=${REDISCLI_AUTH-}
if [[ $url =~ ^([^/]*//)(([^:]*):)?(.*)@(.*)$ ]]; then
    url=${BASH_REMATCH[1]}${BASH_REMATCH[5]} user=$(decoded "${BASH_REMATCH[3]}")
    [[ -z ${BASH_REMATCH[4]} ]] || password=$(decoded "${BASH_REMATCH[4]}")
fi

# -e turns an error reply into a failure, and ORFAIL turns "busy" into an error reply.
redis() (
    [[ -z $user$password ]] || export REDISCLI_AUTH=$password
    exec redis-cli -u "$url" ${user:+--user "$user"} -e --raw "$@"
)

# A fresh owner for each run: with a host name, two runs on one host would both get in.
owner=$(redis LOCK.NEWOWNER) || exit 69
token=

# A failover can undo a release that was not confirmed, so this resends it for about five seconds.
# Until there is a token, it cancels the wait.
release() {
    local reply give_up_at=$((SECONDS + 6))
    until reply=$(redis LOCK.RELEASE "$key" "$owner" HOLDS 0 ${token:+TOKEN "$token"} 2>&1); do
        case $reply in NOTHELD* | WRONGTYPE* | NOPERM*) break ;; esac
        if ((SECONDS >= give_up_at)); then
            echo "the lock may stay held until its lease ends: $reply" >&2
            break
        fi
        sleep 0.1
    done
}
trap release EXIT

asked_at=$SECONDS
if ! grant=$(redis LOCK.ACQUIRE "$key" "$owner" $((lease * 1000)) \
    WAIT $((wait * 1000)) HOLDS 1 ORFAIL 2>&1); then
    echo "$grant" >&2
    [[ $grant == LOCKED* ]] && exit 75
    exit 69
fi
{ read -r token; read -r _; read -r ttl_ms; read -r waited_ms; } <<<"$grant"

# One second is for SECONDS' rounding, and one is for the command to stop after SIGTERM.
time_left=$((asked_at + (waited_ms + ttl_ms) / 1000 - SECONDS - 2))
((time_left > 0)) || exit 124

stop_command() {
    # Until timeout has gone to sleep, a signal can end it alone, and leave the command running.
    while grep -qs '^State:.[RD]' "/proc/$!/status"; do :; done
    kill "$!" 2>/dev/null || true
}

# A signal goes to the command, and the lock is released only once the command has ended.
trap stop_command HUP INT TERM
HOLDFAST_TOKEN=$token timeout --kill-after 1 "$time_left" "$@" <&0 &
while kill -0 "$!" 2>/dev/null; do wait "$!" || true; done
wait "$!"
