#!/usr/bin/env bats
# make demo.

source "$BATS_TEST_DIRNAME/helpers.bash"

# Prints the first line of the reply to the demo's first line that matches.
reply_to() { grep -m 1 -A 1 -- "$1" job.out | sed -n '2s/^ *//p'; }

@test "the demo shows contention, a lapse and a stale token, and leaves nothing" {
    start_job project_make demo
    wait "$job"
    cat job.out

    alice=$(reply_to 'ACQUIRE lock:report alice')
    bob=$(reply_to 'ACQUIRE lock:report bob .* WAIT')
    ((${bob##* } > ${alice##* }))
    [[ $(reply_to 'ACQUIRE lock:report bob') == '(nil)' ]]
    [[ $(reply_to "bob writes .* ${bob##* }") == OK ]]
    [[ $(reply_to "alice writes .* ${alice##* }") == '(error) STALE '* ]]
    [[ $(reply_to 'RENEW lock:report alice') == '(error) NOTHELD '* ]]
    [[ $(reply_to 'RELEASE lock:report alice') == '(error) NOTHELD '* ]]
    [[ $(reply_to HGET) == '"by bob"' ]]
    [[ $(reply_to 'RELEASE lock:report bob') == '(integer) 0' ]]
    [[ $(reply_to EXISTS) == '(integer) 0' ]]

    nothing_is_running
    [[ -z $(ls tmp) ]]
}

@test "Ctrl-C in the middle of the demo leaves nothing" {
    start_job project_make demo
    wait_until job_has_said WAIT
    interrupt_job INT
    [[ -z $(ls tmp) ]]
}
