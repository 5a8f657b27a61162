// Sorting many short rows at once, one in each lane of a vector.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace weft::backends::cpu {

template <class Key>
struct alignas(64) KeyLanes {
  static constexpr int kCount = 64 / sizeof(Key);
  std::array<Key, kCount> keys;
};

/// Puts each lane in ascending order.
void sort_lanes(std::span<KeyLanes<std::uint32_t>> entries);
void sort_lanes(std::span<KeyLanes<std::uint64_t>> entries);

}  // namespace weft::backends::cpu
