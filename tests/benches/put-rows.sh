#!/bin/sh
# Usage: put-rows.sh COMMAND...
# Runs a client's benchmark, which prints table rows. Each replaces the row of the docs that has the same first cell.
set -eu

pages="docs/performance.md docs/dev/benchmarks.md"
rows=$("$@")
printf '%s\n' "$rows"
printf '%s\n' "$rows" | while IFS= read -r row; do
    start="${row%% | *} | "
    # shellcheck disable=SC2086 # It is a list.
    page=$(grep -lF -e "$start" $pages) || { echo "No page has a row for: $row" >&2; exit 1; }
    text=$(START=$start ROW=$row awk '{ print index($0, ENVIRON["START"]) == 1 ? ENVIRON["ROW"] : $0 }' "$page")
    printf '%s\n' "$text" >"$page"
done
