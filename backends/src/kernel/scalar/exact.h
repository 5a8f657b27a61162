// Ops that take more than an instruction, and whose results are defined to the bit.
#pragma once

#include <array>

#include "backends/src/kernel/builder.h"

namespace weft::backends::scalar {

// conversion.cpp
/// Between any two dtypes but c64 and keys.
Term convert(Term x, DType to);

// division.cpp
struct Division {
  Term quotient;
  Term remainder;
};
/// NumPy's divmod, of integers, f32 or f64.
Division floor_divide(Term x, Term y);

// integer.cpp
Term shift_left(Term x, Term count);
Term shift_right(Term x, Term count);
Term integer_power(Term x, Term y);

// hash.cpp
Term threefry(Term key, Term counter);
/// The hash's words 0:1 and 2:3.
std::array<Term, 2> philox(Term key, Term counter_high, Term counter_low);

}  // namespace weft::backends::scalar
