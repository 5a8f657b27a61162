// The CPU's sorts, on each side of the sizes at which they change their method.
#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

/// `kind` 0 has every bit random, 1 has many ties, and 2 has zeros of both signs and NaNs as well.
template <class T>
std::vector<T> elements(std::int64_t count, int kind) {
  std::mt19937_64 bits(count);
  std::vector<T> values(count);
  for (T& x : values) {
    const std::uint64_t word = bits();
    std::memcpy(&x, &word, sizeof x);
    if (kind > 0 || x != x) x = static_cast<T>(static_cast<int>(word % 7) - 3);
    if constexpr (std::is_floating_point_v<T>) {
      if (kind == 2 && word % 5 == 0) x = word % 3 == 0 ? -x * 0 : std::copysign(NAN, x);
    }
  }
  return values;
}

template <class T>
void check_sorts(std::int64_t rows, std::int64_t length, int kind) {
  INFO(sizeof(T) << " bytes, " << rows << " x " << length << ", kind " << kind);
  const std::vector<T> values = elements<T>(rows * length, kind);
  std::vector<std::int32_t> order(values.size());
  std::vector<T> sorted;
  for (std::int64_t row = 0; row < rows * length; row += length) {
    const auto first = order.begin() + row;
    const T* x = &values[row];
    std::iota(first, first + length, 0);
    std::stable_sort(first, first + length,
                     [&](int i, int j) { return x[j] != x[j] ? x[i] == x[i] : x[i] < x[j]; });
    for (std::int64_t i = 0; i < length; ++i) sorted.push_back(x[first[i]]);
  }
  const Slice lowest{0, length / 20 + 1}, highest{length - length / 20 - 1, length};
  const auto sorts = [&](const Array& x) {
    const Array turned = argsort(transpose(x), 0), again = argsort(reshape(x, {rows, 1, length}));
    return Arrays{sort(x), argsort(x), turned[lowest], again[{Slice{}, 0, highest}]};
  };
  const Arrays got = jit(sorts)(reshape(array(values), {rows, length}));
  const Array want = reshape(array(order), {rows, length});
  CHECK(std::memcmp(got[0].to_vector<T>().data(), sorted.data(), sizeof(T) * sorted.size()) == 0);
  CHECK(all(got[1] == want).item<bool>());
  CHECK(all(got[2] == transpose(want)[lowest]).item<bool>());
  CHECK(all(got[3] == want[{Slice{}, highest}]).item<bool>());
}

TEST_CASE("sorts are stable, with NaN last, at every size") {
  const auto [rows, length] = GENERATE(
      table<int, int>({{1, 1}, {3, 30}, {37, 2}, {21, 77}, {2, 700}, {9, 2100}, {1, 70001}}));
  for (const int kind : {0, 1, 2}) {
    check_sorts<float>(rows, length, kind);
    check_sorts<double>(rows, length, kind);
  }
  check_sorts<std::int32_t>(rows, length, 0);
  check_sorts<std::uint64_t>(rows, length, 0);
}

TEST_CASE("a named composite keeps its kernel under vmap, and its body under grad") {
  const Array x = random::normal(random::key(0), {5, 40});
  const auto sorted = [](const Array& row) { return sort(row); };
  CHECK_THAT(jit(vmap(sorted, {.in_axes = {1}})).compile(x).plan(), WEFT_CONTAINS("call of sort"));
  const Array ranks = jit(grad([](const Array& y) { return sum(sort(y) * arange(40)); }))(x);
  CHECK(all(ranks == argsort(argsort(x))).item<bool>());
}

}  // namespace
}  // namespace weft::test
