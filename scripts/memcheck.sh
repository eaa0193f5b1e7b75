#!/usr/bin/env bash
# Usage: memcheck.sh LOG-DIRECTORY COMMAND...
# Runs every server that the command's tests start under valgrind, and fails on what it reports.
source "$(dirname "$0")/lib/common.sh"

export MEMCHECK_LOGS=$1
shift
mkdir -p "$MEMCHECK_LOGS"
rm -f "$MEMCHECK_LOGS"/*.log

# valgrind sees only allocations that it can intercept, which a built-in jemalloc's are not.
server=${HOLDFAST_SERVER:-redis-server}
if [[ $("$server" --version) != *malloc=libc* && $(ldd "$(command -v "$server")") != *libjemalloc* ]]; then
    die "$server has its allocator built in, where valgrind is blind. Use Debian's redis-server."
fi

marker=MEMCHECK-ERROR
# Redis points into the middle of its strings, which makes "possible" leaks of them all.
export HOLDFAST_SERVER_WRAPPER="valgrind --log-file=%q{MEMCHECK_LOGS}/%p.log --error-markers=$marker
    --soname-synonyms=somalloc=*jemalloc* --fair-sched=yes --keep-debuginfo=yes --num-callers=30
    --leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite
    --suppressions=scripts/memcheck.supp"
# Setting the title overwrites the environment, where a forked child's valgrind looks for its log.
export HOLDFAST_SERVER_ARGS="${HOLDFAST_SERVER_ARGS:-} --set-proc-title no"

status=0
"$@" || status=$?

logs_with() { grep -rl -- "$1" "$MEMCHECK_LOGS" || true; }
count() { logs_with "$1" | wc -l; }

# Leaks are looked for at exit, which a process that a test kills never reaches.
echo "memcheck: $(count Memcheck) processes, $(count 'HEAP SUMMARY') searched for leaks, $(count $marker) with errors"
(($(count $marker) == 0)) || die "$(logs_with $marker)"
(($(count 'HEAP SUMMARY') > 0)) || die "No server ran to its end under valgrind."
exit "$status"
