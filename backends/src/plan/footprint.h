// Whether two pieces of a plan must keep their order.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "backends/src/plan/plan.h"

namespace weft::backends {

/// The buffers that some work reads and writes.
class Footprint {
 public:
  Footprint() = default;
  /// With the steps inside it.
  explicit Footprint(const Step& step);

  void add(int buffer, bool written) { buffers_[buffer] |= written; }
  void add(const Footprint& other);
  bool empty() const { return buffers_.empty(); }
  bool touches(int buffer) const { return buffers_.contains(buffer); }
  bool writes(int buffer) const { return touches(buffer) && buffers_.at(buffer); }

  /// Whether either writes a buffer that the other touches.
  bool conflicts_with(const Footprint& other) const;
  /// The same, once different buffers may `overlap`.
  bool conflicts_with(const Footprint& other, absl::FunctionRef<bool(int, int)> overlap) const;

 private:
  absl::flat_hash_map<int, bool> buffers_;  // whether each is written
};

}  // namespace weft::backends
