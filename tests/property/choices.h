// A stream of random decisions that is the same for the same seed with any standard library.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "ir/src/core/lists.h"

namespace weft::test::property {

class Choices {
 public:
  explicit Choices(std::uint64_t seed) : state_(seed) {}

  /// SplitMix64, whose state is one word and so is cheap to copy.
  std::uint64_t seed() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  template <class Int>
  Int below(Int count) {
    return static_cast<Int>(seed() % static_cast<std::uint64_t>(count));
  }
  /// Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high) { return low + below(high - low + 1); }
  bool percent(int chance) { return below(100) < chance; }

  template <class T>
  T one_of(const std::vector<T>& list) {
    return list[below(list.size())];
  }

  std::vector<int> permutation(int count) {
    std::vector<int> order = ir::range(0, count);
    for (int i = count - 1; i > 0; --i) std::swap(order[i], order[below(i + 1)]);
    return order;
  }

 private:
  std::uint64_t state_;
};

}  // namespace weft::test::property
