#!/usr/bin/env bash
# Usage: training_test.sh PROGRAM CASE. Short runs of the smaller examples.
set -euo pipefail
# shellcheck source=tests/examples/checks.sh
source "$(dirname "$0")/checks.sh"

accuracy() { sed -n 's/^accuracy \([0-9.]*\)%.*/\1/p' out; }

s5_learns() {
  ends_with loss --layers=2 --length=100 --steps=120
  grep -q "^compiled 2 layers in [0-9.]* s$" out || fail "no compile time"
  holds "$(accuracy) > 90"
}

s5_flags() {
  has_common_flags
  is_refused "--layers must be from 1 to 200" --layers=201
  is_refused "--rate must be" --rate=nan
  is_refused "unexpected argument" file
}

ppo_learns() {
  ends_with return --runs=2 --updates=40
  holds "$first < 30 && $last >= 475"
}

ppo_flags() {
  has_common_flags
  is_refused "--runs must be" --runs=0
}

# cell ROW COLUMN, of a table in the output
cell() { awk -v row="$1" -v column="$2" '$1 == row { print $column }' out; }

kalman_fits() {
  "$program" >out 2>err || fail "it was refused"
  for column in 3 5 7; do
    holds "($(cell fitted "$column") / $(cell true "$column") - 1) ^ 2 < 0.05 ^ 2"
  done
}

kalman_flags() {
  has_common_flags
  is_refused "--tracks must be" --tracks=0
}

# By quadrature over tau, the posterior has means 4.40 and 3.60, and deviations 3.32 and 3.22.
nuts_mixes() {
  "$program" --chains=32 >out 2>err || fail "it was refused"
  holds "($(cell mu 2) - 4.40) ^ 2 + ($(cell tau 2) - 3.60) ^ 2 < 0.12 ^ 2"
  holds "($(cell mu 3) - 3.32) ^ 2 + ($(cell tau 3) - 3.22) ^ 2 < 0.15 ^ 2"
  holds "$(cell tau 4) < 1.01 && $(cell tau 5) > 8000 && $(cell tau 5) < 64000"
}

nuts_flags() {
  has_common_flags
  is_refused "--draws must be" --draws=1
}

private_sgd_learns() {
  ends_with loss --generate=3000 --batch=135 --steps=80 --seed=0
  holds "$(accuracy) > 60"
  grep -q "^privacy: epsilon 3.08 at delta 1e-05" out || fail "not dp-accounting's epsilon"
}

# npy FILE DTYPE SHAPE: writes standard input as the elements.
npy() {
  printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' \
    "{'descr': '$2', 'fortran_order': False, 'shape': ($3), }" >"$1"
  cat >>"$1"
}

# repeat COUNT BYTES
repeat() { for _ in $(seq "$1"); do printf '%b' "$2"; done; }

private_sgd_files() {
  # Images of 1 by 2 pixels: two dark ones of class 0, then a bright one of class 1, and so on.
  repeat 20 '\x00\x00\x00\x00\xff\xff' | npy images.npy '|u1' '60, 1, 2'
  repeat 20 '\x00\x00\x01' | npy labels.npy '|u1' '60,'
  ends_with loss --images=images.npy --labels=labels.npy --classes=2 --steps=30 --seed=0
  holds "$(accuracy) == 100"

  is_refused "go together" --images=images.npy
  is_refused "missing.npy" --images=missing.npy --labels=labels.npy
  is_refused "images are [count, height, width]" --images=labels.npy --labels=labels.npy
  is_refused "one label for each of the 60" --images=images.npy --labels=images.npy
  repeat 60 '\x0a' | npy tens.npy '|u1' '60,'
  is_refused "from 0 to 9" --images=images.npy --labels=tens.npy
  repeat 60 '\x00\x00\xc0\x7f' | npy nan.npy '<f4' '60, 1, 1'
  is_refused "NaN or infinite" --images=nan.npy --labels=labels.npy
  truncate --size=-1 images.npy
  is_refused "images.npy" --images=images.npy --labels=labels.npy
}

private_sgd_hides() {
  repeat 200 '\x00\xff' | npy images.npy '|u1' '400, 1, 1'
  repeat 200 '\x00\x01' | npy labels.npy '|u1' '400,'
  local run=(--images=images.npy --labels=labels.npy --classes=2 --batch=20 --steps=20 --noise=8)
  ends_with loss "${run[@]}" --seed=1
  mv out before
  ends_with loss "${run[@]}" --seed=1
  cmp -s before out || fail "it printed something that the clock decides"
  ends_with loss "${run[@]}" --seed=2
  [[ $(head -n 1 before) != "$(head -n 1 out)" ]] || fail "it counted the examples exactly"
  # Epsilon is near 0.2, for which a count that is published ten times needs this much.
  holds "$(sed -n 's/.*noise of \([0-9.]*\) images.*/\1/p' out) > 50"
}

private_sgd_flags() {
  has_common_flags
  is_refused "--noise must be" --noise=-1
  is_refused "--clip must be" --clip=0
}

"$2"
