#!/usr/bin/env bash
# Runs a `cargo test` command, and ends with one line for all of its suites.
set -uo pipefail

output=$(mktemp)
trap 'rm -f "$output"' EXIT

"$@" | tee "$output"
status=${PIPESTATUS[0]}
read -r passed failed < <(awk '/^test result: / { passed += $4; failed += $6 } END { print passed + 0, failed + 0 }' "$output")

if ((status == 0)); then
    echo "All $passed tests passed, in ${SECONDS}s."
elif ((failed > 0)); then
    echo "FAILED: $failed of $((passed + failed)) tests. Their output is above."
else
    echo "FAILED: the tests did not build or did not finish. The error is above."
fi
exit "$status"
