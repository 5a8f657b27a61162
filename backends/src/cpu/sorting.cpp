// Each entry becomes an unsigned key followed by its position. No two are then equal, so any sort
// is stable, and so is a partial one.
#include "backends/src/cpu/sorting.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "ir/src/core/dtype.h"
#include "ir/src/core/memory_limit.h"

namespace weft::backends::cpu {
namespace {

/// A heap beats a full sort when it holds at most this share of the row.
constexpr std::int64_t kPartialSortRatio = 8;

template <class T>
auto ordered_bits(T x) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<Bits>(x == 0 ? T{0} : x);
    return std::isnan(x) ? ~Bits{0} : (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else {
    return std::is_signed_v<T> ? static_cast<Bits>(x) ^ kSign : static_cast<Bits>(x);
  }
}

using WideEntry = std::pair<std::uint64_t, std::uint32_t>;

std::uint64_t entry(std::uint32_t key, std::uint32_t position) {
  return std::uint64_t{key} << 32 | position;
}
WideEntry entry(std::uint64_t key, std::uint32_t position) { return {key, position}; }
std::int32_t position_of(std::uint64_t packed) { return static_cast<std::int32_t>(packed); }
std::int32_t position_of(const WideEntry& wide) { return static_cast<std::int32_t>(wide.second); }

template <class Entry>
void order_ranks(std::vector<Entry>& entries, const Argsort& ranks) {
  const std::int64_t length = std::ssize(entries);
  if (ranks.end * kPartialSortRatio <= length) {
    std::partial_sort(entries.begin(), entries.begin() + ranks.end, entries.end());
  } else if ((length - ranks.begin) * kPartialSortRatio <= length) {
    std::partial_sort(entries.rbegin(), entries.rend() - ranks.begin, entries.rend(),
                      std::greater<>());
  } else {
    std::sort(entries.begin(), entries.end());
  }
}

template <class T>
void argsort_as(const Argsort& sort, const std::byte* bytes, std::int32_t* order) {
  const T* keys = reinterpret_cast<const T*>(bytes);
  const std::int64_t length = sort.length;
  std::vector<decltype(entry(ordered_bits(T{}), 0))> entries;
  ir::reporting_exhaustion([&] { entries.resize(length); });
  for (std::int64_t first = 0; first < sort.rows * length; first += length) {
    for (std::int64_t i = 0; i < length; ++i) {
      entries[i] = entry(ordered_bits(keys[first + i]), static_cast<std::uint32_t>(i));
    }
    order_ranks(entries, sort);
    for (std::int64_t i = sort.begin; i < sort.end; ++i) {
      order[first + i] = position_of(entries[i]);
    }
  }
}

}  // namespace

void argsort_rows(const Argsort& sort, const std::byte* keys, std::int32_t* order) {
  if (sort.dtype == f32) return argsort_as<float>(sort, keys, order);
  if (sort.dtype == f64) return argsort_as<double>(sort, keys, order);
  if (sort.dtype == i32) return argsort_as<std::int32_t>(sort, keys, order);
  if (sort.dtype == u32) return argsort_as<std::uint32_t>(sort, keys, order);
  if (sort.dtype == i64) return argsort_as<std::int64_t>(sort, keys, order);
  argsort_as<std::uint64_t>(sort, keys, order);
}

}  // namespace weft::backends::cpu
