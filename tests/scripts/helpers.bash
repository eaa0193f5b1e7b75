# Starts a command as a terminal would, and looks at what it leaves behind.

bats_require_minimum_version 1.5.0

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# These tests are not part of the make that started them.
unset MAKEFLAGS MAKELEVEL MFLAGS

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir tmp
    export TMPDIR=$PWD/tmp
    job=
}

teardown() {
    [[ -z $job ]] || { kill -KILL -- "-$job" && wait "$job"; } 2>/dev/null || true
}

project_make() { make --silent --directory "$project" "$@"; }

wait_until() {
    local deadline=$((SECONDS + 90))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "timed out: $*"; cat job.out; return 1; }
        sleep 0.05
    done
}

# Starts a command in a process group of its own, $job, with its output in job.out.
start_job() {
    : >job.out
    set -m
    "$@" >>job.out 2>&1 </dev/null 3>&- &
    job=$!
    set +m
}

job_has_ended() { ! kill -0 "$job" 2>/dev/null; }
job_has_said() { grep -q "$1" job.out; }
job_has_said_or_ended() { job_has_said "$1" || job_has_ended; }
nothing_is_running() { ! kill -0 -- "-$job" 2>/dev/null; }

# Usage: start_on_free_port READY-TEXT COMMAND...
# The command finds its port in $PORT. It is never probed: a taken port shows in the output.
start_on_free_port() {
    for _ in 1 2 3 4 5; do
        export PORT=$((20000 + RANDOM % 2500))
        start_job "${@:2}"
        wait_until job_has_said_or_ended "$1"
        job_has_said 'in use' || break
    done
    job_has_said "$1" || { cat job.out; return 1; }
}

# Usage: start_testbed_server ORDER
# Leaves its port in $PORT. The server ends with the test's shell.
start_testbed_server() {
    local reply
    coproc testbed { "$HOLDFAST_TESTBED" 3>&-; }
    echo "$1" >&"${testbed[1]}"
    read -r reply <&"${testbed[0]}"
    [[ $reply =~ \"port\":([0-9]+) ]] || { echo "$reply"; return 1; }
    export PORT=${BASH_REMATCH[1]}
}

# Usage: interrupt_job SIGNAL
# As Ctrl-C does, signals the whole group.
interrupt_job() {
    kill "-$1" -- "-$job"
    wait_until nothing_is_running
}
