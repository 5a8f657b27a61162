// The spacing and range of a float dtype, for formulas that work near their limits.
#pragma once

#include <weft/array.h>

#include <cmath>

namespace weft::ir {

class FloatFormat {
 public:
  /// Of a float dtype, or of each part of a complex one.
  explicit FloatFormat(DType dtype);

  int fraction_bits() const { return fraction_bits_; }
  /// The distance from 1 to the next float.
  double epsilon() const { return std::ldexp(1, -fraction_bits_); }
  double below_one() const { return 1 - epsilon() / 2; }
  double smallest_normal() const { return std::ldexp(1, 1 - max_exponent_); }
  double largest() const { return std::ldexp(2 - epsilon(), max_exponent_); }
  /// The power of two whose exponent is about this share of the largest one.
  double power_of_two(double share) const {
    return std::ldexp(1, static_cast<int>(share * max_exponent_));
  }

 private:
  int fraction_bits_;
  int max_exponent_;
};

/// Whether `x` is neither zero, subnormal, infinite nor NaN.
Array is_normal(const Array& x);

/// |x| rounded down to a power of two, for f32 and f64: 0 if it is subnormal, and infinite if it is
/// not finite. Its derivative is zero.
Array binade(const Array& x);

/// The next float above `x`, or with a direction of -1, below. Its derivative is zero.
Array neighbour(const Array& x, int direction);

}  // namespace weft::ir
