#!/usr/bin/env bash
# Usage: compile_test.sh COMPILER FLAG...
set -u
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
compile=("$@" -Wall -Werror=unused-result -Wno-unused-variable)
failed=0

cat >"$scratch/prelude.h" <<'END'
#include <weft/weft.h>
using namespace weft;
struct Model { Array w, b; };
END
# Both g++ and clang look for this beside a header given by -include.
"${compile[@]}" -std=c++20 -x c++-header "$scratch/prelude.h" -o "$scratch/prelude.h.gch" || exit 1

first_error() {
  echo "void use(Array x, Array i, Model m) { $2 }" >"$scratch/use.cpp"
  "${compile[@]}" -std="$1" -fsyntax-only -include "$scratch/prelude.h" "$scratch/use.cpp" 2>&1 |
    grep -m 1 'error:'
}

refused() {
  local error
  error=$(first_error c++20 "$2")
  [[ $error == *"$1"* ]] && return
  printf '%s\n  should say: %s\n  but says: %s\n' "$2" "$1" "${error:-nothing}"
  failed=1
}

accepted() {
  local error
  error=$(first_error "$1" "$2") || return 0
  printf '%s\n  should compile as %s, but: %s\n' "$2" "$1" "$error"
  failed=1
}

refused 'x = set_at(x, {i}, v)' 'x[{0, 1}] = 0.5;'
refused 'x = set_at(x, {i}, v)' 'x[i] = x[0];'
refused 'x = add_at(x, {i}, v)' 'x[i] += 1;'
refused 'write x[{i, j}]' 'x = x[i, 0, 1];'
refused 'write x[{i, j}]' 'x = x[0, i];'

refused 'assign the result' 'set_at(x, {1}, 0.5);'
refused 'assign the result' 'jit([](Model m) { return m; })(m);'
refused 'assign the result' 'grad([](Model m) { return sum(m.w); })(m);'
refused 'assign the result' 'optim::sgd(optim::init_sgd(m), m, 0.1);'

refused 'use maximum or minimum' 'x = min(x, 0.5);'
refused 'sum(x, {}, true)' 'x = sum(x, true);'
refused 'must be an integer' 'x = linspace(0, 1, 0.1);'
refused 'must be an integer' 'auto [values, at] = top_k(x, 2.5);'
refused 'must be an integer' 'x = x[Slice{0, 0.8 * x.size()}];'
refused 'must be an integer' 'ScanOptions options{.length = 1 / 0.1};'

refused 'return the Array' 'x = grad([](Array a) { return a.item<double>(); })(x);'
refused 'return the Array' 'x = jvp([](Array a) { return a.item<float>(); }, x, x).second;'

refused 'return the Array' 'x = grad(checked([](Array a) { return a.item<double>(); }))(x);'
refused 'return the Array' \
  'x = grad([](Array a) { return std::pair{a.item<double>(), a}; }, with_aux)(x).first;'
refused 'not a flag' 'x = sort(x, true);'
refused '.scale = s' 'x = attention(x, x, x, 0.125);'

refused 'std::pair{carry, y}' 'auto r = scan([](Array c, Array v) { return c + v; }, x, x);'
refused 'weft::Array(0.0)' \
  'auto r = scan([](auto c, Array v) { return std::pair{c, v}; }, std::pair{0.0, x}, x);'
refused 'take const Array&' 'x = jit([](Array& a) { return a; })(x);'
refused 'take const Array&' 'x = fori_loop(0, 3, [](Array, Array& c) { return c; }, x);'

accepted c++20 '
  for (int k = 0; k < 3; x = x + 1, ++k) block_until_ready(x + 1);
  jit([](Array a) { return cond(a, [] { return none; }, [] { return none; }); })(x);
  int calls = Slice{}.start == Slice{}.stop;
  x = jit([](Static<std::tuple<>>) { return remat([] { return 1; })(); })(Static<std::tuple<>>{});
  x = jit([&](Array a) { return ++calls, a; })(x);
  x = x[{Slice{{}, x.size()}, Slice{.step = -1}}];'
rm "$scratch/prelude.h.gch"
accepted c++2b 'x = x[i, 0, Slice{1}];'
exit $failed
