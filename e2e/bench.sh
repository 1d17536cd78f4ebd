#!/bin/bash
# Runs the benchmarks that match $1, one at a time. Ends with the targets that were
# missed and the benchmarks that failed or were skipped, and fails if there is one.
set -uo pipefail
cd "$(dirname "$0")/.."
log=$(mktemp)
trap 'rm -f "$log"' EXIT

go test -p 1 -v -run '^$' -bench "${1:-Target}" -benchtime 1x -timeout 90m "${2:-./...}" 2>&1 | tee "$log" |
	grep --line-buffered -Ev '^(PASS|ok|\?|goos|goarch|pkg|cpu|Benchmark[^[:space:]]*$)'
status=${PIPESTATUS[0]}

missed=$(sed -nE 's/^.*: MISSED Benchmark(Target)?/  /p; s/^ *--- FAIL: Benchmark(Target)?(.*)/  \2 failed/p; s/^ *--- SKIP: Benchmark(Target)?(.*)/  \2 was skipped/p; s/^FAIL\t(\S+).*/  the package \1 failed/p' "$log")
if [ -n "$missed" ]; then
	printf '\nMissed targets:\n%s\n' "$missed"
elif [ "$status" != 0 ] || ! grep -q '^Benchmark' "$log"; then
	printf '\nNo benchmark matches, or they could not all be run.\n'
else
	printf '\nEvery target was met.\n'
	exit 0
fi
exit 1
