#!/usr/bin/env bash
# Usage: job_test.sh PROGRAM. Whatever befalls one rank, the job ends and says why.
set -euo pipefail
launch=$(realpath "$(dirname "$0")/launch.sh")
# shellcheck source=tests/examples/checks.sh
source "$(dirname "$0")/../examples/checks.sh"
unset WEFT_THREADS

# ends_saying WORDS ARGUMENTS...
ends_saying() {
  local status=0
  timeout 30 bash "$launch" 3 "$program" "${@:2}" >out 2>err || status=$?
  ((status != 0 && status != 124)) || fail "${*:2}: the status was $status"
  grep -q "$1" out err || fail "${*:2}: it did not say '$1'"
}

for starter in weft host; do
  bash "$launch" 2 "$program" $starter none >out 2>err || fail "$starter: a sound job failed"
  alone=$("$program" $starter none | awk '{ print $4 }')
  grep -q "rank 1 has $((alone > 1 ? alone / 2 : 1)) threads" out || fail "they did not divide $alone cores"
  ends_saying "the exception's words" $starter throws
  ends_saying "rank 1: .*job.cpp.*the assertion fails" $starter asserts
  ends_saying "rank 1 has finished" $starter leaves
  ends_saying "signal 9" $starter dies
done
