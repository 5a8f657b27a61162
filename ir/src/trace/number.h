// Arrays that are C++ numbers still.
//
// Note [Numbers]
// An Array made from a C++ number, or computed from such Arrays alone, has met no array yet and so
// has no dtype of its own. It is held twice: `settled`, in its default dtype, and `exact`, with
// every digit. To the IR and to every pass it is just the settled array. Only `convert` and
// the front ends of ops and transforms look further, so the IR needs no weak types. Both forms are
// data, so a new value is not a new program, and a graph keeps only the form that it uses.
//
// What a number meets may be too narrow for it, and the op must then take another path. If the
// number's value is known, `fits` says so. jit notes each answer that a trace was given, and uses
// that trace only for arguments that give the same answers.
#pragma once

#include <optional>

#include "ir/src/array/value.h"

namespace weft::ir {

inline constexpr double kLeastNormalF16 = 0x1p-14;
inline constexpr double kGreatestF16 = 65504;

/// The dtype that holds every digit of a number whose default dtype is given.
inline DType exact_dtype(DType dtype) {
  return is_complex(dtype) ? c128 : is_float(dtype) ? f64 : dtype;
}

inline bool is_number(const Array& x) { return Value::number_of(x) != nullptr; }
/// Only these stay numbers on their way into or out of a transform or a loop.
inline bool is_scalar_number(const Array& x) { return is_number(x) && x.rank() == 0; }

/// These give any other array back as it is.
Array settled(const Array& x);
Array exact(const Array& x);
Array without_known_value(const Array& x);

Array make_number(const detail::Scalar& value);
/// The number that has the elements of `exact`, and `dtype` as its default.
Array as_number(const Array& exact, DType dtype);

/// Whether an integer dtype holds the integer, or the normal range of an inexact dtype holds the
/// number. Zero, infinity and NaN are in every such range.
bool fits(const detail::Scalar& value, DType dtype);
/// The same for a number in an Array; nothing if its value is not known.
std::optional<bool> fits(const Number& number, DType dtype);

}  // namespace weft::ir
