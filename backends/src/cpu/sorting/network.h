// Sorting many short rows at once, one in each lane of a vector.
#pragma once

#include <bit>
#include <cstddef>
#include <utility>

namespace weft::backends::cpu {

template <class Key>
inline constexpr int kKeyLanes = 64 / sizeof(Key);

template <class Key>
void exchange(Key* __restrict low, Key* __restrict high) {
#pragma GCC unroll 1
  for (int lane = 0; lane < kKeyLanes<Key>; ++lane) {
    const Key a = low[lane], b = high[lane];
    low[lane] = a < b ? a : b;
    high[lane] = a < b ? b : a;
  }
}

/// Batcher's merge exchange, which takes any length.
template <class Key>
void merge_exchange(Key* columns, std::size_t length) {
  const std::size_t half = std::bit_ceil(length) / 2;
  for (std::size_t run = half; run > 0; run /= 2) {
    for (std::size_t span = 2 * half; span > run; span /= 2) {
      const std::size_t first = span > half ? 0 : run;
      const std::size_t second = span > half ? run : span;
      // Every other run of entries is compared with those further on.
      for (std::size_t i = 0; second + i < length; i = ((i | run) + 1) & ~run) {
        exchange(columns + (first + i) * kKeyLanes<Key>, columns + (second + i) * kKeyLanes<Key>);
      }
    }
  }
}

/// Interleaves the two halves, or undoes that. Done log2(n) times, it transposes n rows.
template <bool Undo, class Key>
void riffle(const Key* __restrict from, Key* __restrict to, std::size_t half) {
  for (std::size_t i = 0; i < half; ++i) {
    to[Undo ? i : 2 * i] = from[Undo ? 2 * i : i];
    to[Undo ? half + i : 2 * i + 1] = from[Undo ? 2 * i + 1 : half + i];
  }
}

/// Sorts each of kKeyLanes rows. `spare` has room for as many.
template <class Key>
void sort_side_by_side(Key* rows, Key* spare, std::size_t length) {
  const std::size_t half = length * kKeyLanes<Key> / 2;
  for (int n = 1; n < kKeyLanes<Key>; n *= 2, std::swap(rows, spare))
    riffle<false>(rows, spare, half);
  merge_exchange(rows, length);
  for (int n = 1; n < kKeyLanes<Key>; n *= 2, std::swap(rows, spare))
    riffle<true>(rows, spare, half);
}

}  // namespace weft::backends::cpu
