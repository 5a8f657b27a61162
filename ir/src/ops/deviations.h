#pragma once

#include "ir/src/ops/reduction.h"

namespace weft::ir {

/// Real numbers less their mean, in a unit that keeps their squares in range.
struct Deviations {
  /// The unit suits a spread of at least `floor`.
  Deviations(const Reduction& over, const Array& x, double floor = 0);

  Array unit;
  Array in_units;
  Array squares;  ///< The sum of those of `in_units`.
};

}  // namespace weft::ir
