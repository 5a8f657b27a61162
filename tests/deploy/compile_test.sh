#!/usr/bin/env bash
# Usage: compile_test.sh WEFT-COMPILE
set -euo pipefail
here=$(realpath "$(dirname "$0")")
# shellcheck source=tests/examples/checks.sh
source "$here/../examples/checks.sh"

compile=("$here/counter.weft" --name counter --out "new folder")
"$program" "${compile[@]}" --donate 0 --inputs total,x >out 2>err || fail "it was refused"
cc -Wall -Wextra -Werror -I "new folder" "$here/counter_main.c" "new folder/counter.o" -lm -o counter
./counter || fail "the program gave other values"

is_refused "no code generator" "${compile[@]}" --target riscv64-linux-gnu
is_refused 'processor called "abacus"' "${compile[@]}" --cpu abacus
is_refused "donate lists argument 2" "${compile[@]}" --donate 2
is_refused "missing.weft" missing.weft --name counter --out .
is_refused "cannot make the folder" "$here/counter.weft" --name counter --out counter/inside
"$program" "$here/counter.weft" >out 2>err && fail "it needs no name"
grep -q Usage err || fail "it did not show its usage"
