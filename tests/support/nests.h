// One recurrence over the rows of a large carry, inside any nesting of loops, branches and views.
#pragma once

#include <weft/array.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace weft::test {

enum class Layer : std::uint8_t {
  // Any of these three may be the outermost, which has a step for each row.
  kScan,
  kWhile,
  kCheckpoints,
  kReadingWhile,  // reads the carry before the layers inside it, and does not write it
  kCond,
  kAliasingCond,  // one branch is given the carry, and the other captures it
  kRemat,
  kJit,
  kVmap,
  kCustom,
  // The layers inside see the carry through this view.
  kRavel,
  kTranspose,
  kFlip,
  kRavelOfTranspose,
};

inline constexpr int kLayerCount = static_cast<int>(Layer::kRavelOfTranspose) + 1;

/// A number and its first two derivatives.
using Jet = std::array<double, 3>;

struct Nest {
  std::vector<Layer> layers;  // the outermost first
  std::int64_t rows = 0;

  /// The sum of the last carry, whose rows are as long as `x`. The i32 `lane` sways every branch
  /// and the trips of every while loop.
  Array operator()(const Array& x, const Array& lane) const;

  /// What one element of `x` adds to that sum, by plain C++ loops.
  Jet unrolled(double x, int lane) const;

  std::string name() const;
};

/// The nesting of this number, among those that have `depth` layers inside the outermost.
std::vector<Layer> nesting(int depth, std::int64_t number);
std::int64_t count_nestings(int depth);

}  // namespace weft::test
