// Effects as they happen, on the host, for every back end alike.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "ir/src/array/value.h"
#include "ir/src/core/primitive.h"

namespace weft::ir {

using HostBuffers = std::span<std::byte* const>;

/// The inputs of one run of a kEffect. Lanes are numbered in row-major order, and outside vmap
/// there is one.
class EffectCall {
 public:
  /// The operands are the inputs from number `first` on.
  EffectCall(const Types& types, HostBuffers buffers, int first);

  /// Ascending, and never empty for a call that reaches a handler.
  const std::vector<std::int64_t>& active_lanes() const { return active_; }
  /// The lane's position in each vmap, the outermost first.
  std::vector<std::int64_t> coordinates(std::int64_t lane) const;

  int num_operands() const;
  /// A host copy of what one lane sees of an operand.
  Array operand(int k, std::int64_t lane) const;
  Arrays operands(std::int64_t lane) const;
  /// An operand that is a scalar of T's dtype.
  template <class T>
  T scalar(int k, std::int64_t lane) const {
    T value{};
    std::memcpy(&value, example(k, lane), sizeof value);
    return value;
  }
  /// A copy of an operand with an axis in front for each vmap.
  Array in_every_lane(int k) const;

 private:
  Type example_type(int k) const;
  const std::byte* example(int k, std::int64_t lane) const;

  const Types& types_;
  HostBuffers buffers_;
  int first_;
  std::vector<std::int64_t> active_;
};

/// Performs a kEffect whose inputs are row-major in host memory, which it only reads. May throw.
void run_effect(const EffectAttrs& attrs, const Types& types, HostBuffers buffers);

/// The coordinates of the element that is number `index` in row-major order.
std::vector<std::int64_t> coordinates_of(std::int64_t index, const Shape& shape);

}  // namespace weft::ir
