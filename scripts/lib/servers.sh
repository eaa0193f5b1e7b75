# shellcheck shell=bash
# Servers with the module and the project's redis.conf, which end when the script does.

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

: "${HOLDFAST_MODULE:?is not set; run this through make}"
server_pids=()
scratch=

# Stops the servers and removes the scratch directory. A second Ctrl-C must not cut that short.
clean_up() {
    trap '' INT TERM HUP
    if ((${#server_pids[@]})); then
        kill "${server_pids[@]}" 2>/dev/null || true
        wait
    fi
    [[ -z $scratch ]] || rm -rf "$scratch"
}

# Ctrl-C reaches the servers too, and one that gets our SIGTERM first takes it as "exit at once".
let_servers_stop() {
    local deadline=$((SECONDS + 5))
    while [[ $(jobs -r) ]] && ((SECONDS < deadline)); do
        sleep 0.05
    done
}

trap clean_up EXIT
trap 'exit 129' HUP
trap 'let_servers_stop; exit 130' INT
trap 'exit 143' TERM

make_scratch() { scratch=$(mktemp -d "${TMPDIR:-/tmp}/holdfast.XXXXXX"); }

# Usage: chosen_port DEFAULT HIGHEST
chosen_port() {
    local port=${PORT:-$1}
    if [[ ! $port =~ ^[1-9][0-9]{0,4}$ ]] || ((port > $2)); then
        die "PORT must be a number from 1 to $2, not $(printf %q "$port")."
    fi
    echo "$port"
}

# Usage: fail_with_log LOG-TEXT
fail_with_log() { die "The server stopped. Its log ends:"$'\n'"$(tail -n 20 <<<"$1")"; }

# Usage: start_server DIRECTORY [SERVER-ARGUMENT...]
start_server() {
    start_process "$1" '[Rr]eady to accept connections' "$root/redis.conf" "${@:2}" \
        --loadmodule "$HOLDFAST_MODULE"
}

# Usage: start_process DIRECTORY READY-PATTERN CONFIG-FILE [SERVER-ARGUMENT...]
# Readiness is read from the log, because a connection could reach a stranger on the same port.
start_process() {
    local dir=$1 log=$1/server.log ready=$2 earlier_bytes
    shift 2
    mkdir -p "$dir"
    touch "$log"
    earlier_bytes=$(wc -c <"$log")
    this_run() { tail -c "+$((earlier_bytes + 1))" "$log"; }

    "${HOLDFAST_SERVER:-redis-server}" "$@" --dir "$dir" >>"$log" 2>&1 &
    server_pid=$!
    server_pids+=("$server_pid")

    until [[ $(this_run) =~ $ready ]]; do
        if ! kill -0 "$server_pid" 2>/dev/null; then
            if [[ $(this_run) =~ :([0-9]+):\ bind:\ Address\ (already\ )?in\ use ]]; then
                die "Port ${BASH_REMATCH[1]} is in use. Stop what listens there, or choose another with PORT=."
            fi
            fail_with_log "$(this_run)"
        fi
        sleep 0.05
    done
}

# Usage: shows PORT PATTERN
# Whether a line of that server's INFO starts with the pattern.
shows() { redis-cli -p "$1" INFO everything | tr -d '\r' | grep "^$2" >/dev/null; }

# Usage: await PORT PATTERN
await() {
    local deadline=$((SECONDS + 60))
    until shows "$@"; do
        ((SECONDS < deadline)) || die "After a minute, the server on port $1 does not show $2."
        sleep 0.1
    done
}

# Usage: suggest_commands REDIS-CLI-OPTIONS
suggest_commands() {
    cat <<EOF

In another terminal, take a lock for 30 seconds, renew it and release it:

  redis-cli $1 LOCK.ACQUIRE lock:report alice 30000
  redis-cli $1 LOCK.RENEW lock:report alice 30000
  redis-cli $1 LOCK.RELEASE lock:report alice

Press Ctrl-C to stop.
EOF
}
