#!/usr/bin/env bats
# The last line of make test.

tally() { "$BATS_TEST_DIRNAME/../../scripts/tally.sh" "$@"; }
suite() { echo "test result: $1. $2 passed; $3 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.10s"; }
export -f suite

@test "the passes of all suites are added up" {
    run tally bash -c 'suite ok 2 0; suite ok 40 0'
    ((status == 0))
    [[ ${lines[-1]} == 'All 42 tests passed, in '* ]]
}

@test "a failed test is counted, and the exit status is kept" {
    run tally bash -c 'suite FAILED 2 1; suite ok 40 0; exit 101'
    ((status == 101))
    [[ ${lines[-1]} == 'FAILED: 1 of 43 tests.'* ]]
}

@test "a run that stops early is no pass" {
    run tally bash -c 'suite ok 2 0; exit 101'
    ((status == 101))
    [[ ${lines[-1]} == 'FAILED: the tests did not build or did not finish.'* ]]
}
