// Sums of squares that neither overflow nor vanish.
//
// The terms are divided by a power of two near the largest of them. That is exact, so a result has
// the bits of the plain formula wherever the plain formula stays in range.
#pragma once

#include <optional>

#include "ir/src/trace/build.h"

namespace weft::ir {

/// The power of two in which to measure numbers no larger than `peak`. Its derivative is zero.
Array unit_for(const Array& peak);

/// The Euclidean length of vectors whose elements lie in several float or complex arrays, along
/// `axes` of each, or with none given, along all. No array may be of a half type.
struct Length {
  Length(const Arrays& parts, const std::optional<AxisList>& axes);

  Array unit;
  Array in_units;  ///< Finite even where its product with the unit is not.
};

/// That length as one number, with slope zero at the origin.
Array euclidean_norm(const Arrays& parts, const std::optional<AxisList>& axes);

}  // namespace weft::ir
