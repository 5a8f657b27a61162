#include "backends/src/cpu/sorting/network.h"

#include <algorithm>
#include <bit>

namespace weft::backends::cpu {
namespace {

template <class Key>
[[gnu::always_inline]] inline void exchange(Key* __restrict low, Key* __restrict high) {
  for (int lane = 0; lane < KeyLanes<Key>::kCount; ++lane) {
    const Key a = low[lane], b = high[lane];
    low[lane] = a < b ? a : b;
    high[lane] = a < b ? b : a;
  }
}

/// Batcher's merge exchange, which takes any length.
template <class Key>
[[gnu::always_inline]] inline void merge_exchange(KeyLanes<Key>* entries, std::size_t length) {
  const std::size_t half = std::bit_ceil(length) / 2;
  for (std::size_t run = half; run > 0; run /= 2) {
    for (std::size_t span = 2 * half; span > run; span /= 2) {
      const std::size_t first = span > half ? 0 : run;
      const std::size_t apart = span > half ? run : span - run;
      // Every other run of entries is compared with those further on.
      for (std::size_t i = 0; first + i + apart < length; i = ((i | run) + 1) & ~run) {
        exchange(entries[first + i].keys.data(), entries[first + i + apart].keys.data());
      }
    }
  }
}

#ifdef __x86_64__
#define WEFT_FOR_EACH_WIDTH [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define WEFT_FOR_EACH_WIDTH
#endif

WEFT_FOR_EACH_WIDTH void sort_narrow(KeyLanes<std::uint32_t>* entries, std::size_t length) {
  merge_exchange(entries, length);
}

WEFT_FOR_EACH_WIDTH void sort_wide(KeyLanes<std::uint64_t>* entries, std::size_t length) {
  merge_exchange(entries, length);
}

}  // namespace

void sort_lanes(std::span<KeyLanes<std::uint32_t>> entries) { sort_narrow(entries.data(), entries.size()); }

void sort_lanes(std::span<KeyLanes<std::uint64_t>> entries) { sort_wide(entries.data(), entries.size()); }

}  // namespace weft::backends::cpu
