#!/usr/bin/env bash
# Usage: gpt2_test.sh PROGRAM. Training on any number of ranks is one and the same run.
set -euo pipefail
launch=$(realpath "$(dirname "$0")/launch.sh")
# shellcheck source=tests/examples/checks.sh
source "$(dirname "$0")/../examples/checks.sh"

gpt2=$program
program=bash
on() { ends_with loss "$launch" "$1" "$gpt2" train "${@:2}"; }
tiny=(--layers=2 --width=32 --heads=2 --context=16 --batch=8 --accumulate=2)

on 1 "${tiny[@]}" --steps=12
alone=("$first" "$last")
is_as_alone() {
  holds "$first == ${alone[0]} && ($last - ${alone[1]})^2 < 1e-7"
  (($(grep -c '^loss' out) == 1)) || fail "more than one rank printed"
}
for ranks in 2 4; do
  on $ranks "${tiny[@]}" --steps=12
  is_as_alone
done
on 2 "${tiny[@]}" --steps=12 --stop-after=5 --save=paused
on 3 --resume=paused
is_as_alone

bash "$launch" 2 "$gpt2" train "${tiny[@]}" --steps=1000000 --save=killed --save-every=5 >out 2>err &
job=$!
until [[ -e killed/run.safetensors ]]; do
  kill -0 $job || fail "it never saved"
  sleep 0.1
done
kill -KILL "$(pgrep --newest --parent "$(pgrep --parent $job)")"
SECONDS=0
wait $job && fail "the job succeeded"
((SECONDS < 10)) || fail "the job took $SECONDS s to end"
"$gpt2" train --resume=killed --steps=1 >out 2>err && fail "it has no steps left, but went on"
[[ $(<err) =~ at\ step\ ([0-9]+) ]] || fail "the last save does not open"
on 3 --resume=killed --stop-after=$((BASH_REMATCH[1] + 2))
