// Facts about dtypes, and single elements as bit patterns.
#pragma once

#include <weft/array.h>
#include <weft/type.h>

#include <array>
#include <cstdint>

namespace weft::ir {

inline constexpr int kDTypeCount = static_cast<int>(DType::kPhiloxKey) + 1;

/// Kinds of dtype, as bits that combine into sets.
enum Kinds : std::uint8_t {
  kBoolKind = 1,
  kUnsignedKind = 2,
  kSignedKind = 4,
  kFloatKind = 8,
  kComplexKind = 16,
  kKeyKind = 32,
  kIntegerKinds = kUnsignedKind | kSignedKind,
  kInexactKinds = kFloatKind | kComplexKind,
  kBitwiseKinds = kBoolKind | kIntegerKinds,
  kRealKinds = kIntegerKinds | kFloatKind,
  kOrderedKinds = kBoolKind | kRealKinds,
  kNumberKinds = kRealKinds | kComplexKind,
  kValueKinds = kBoolKind | kNumberKinds,
  kAllKinds = kValueKinds | kKeyKind,
};

Kinds kind_of(DType dtype);
int byte_width(DType dtype);

inline bool is(DType dtype, Kinds kinds) { return (kind_of(dtype) & kinds) != 0; }
inline bool is_integer(DType dtype) { return is(dtype, kIntegerKinds); }
inline bool is_float(DType dtype) { return is(dtype, kFloatKind); }
inline bool is_half(DType dtype) { return dtype == f16 || dtype == bf16; }
inline bool is_complex(DType dtype) { return is(dtype, kComplexKind); }
inline bool is_key(DType dtype) { return is(dtype, kKeyKind); }
/// Float or complex: the dtypes that have derivatives.
inline bool is_inexact(DType dtype) { return is(dtype, kInexactKinds); }

/// The dtype of each part of a complex number; any other dtype as it is.
inline DType real_part(DType dtype) { return dtype == c64 ? f32 : dtype == c128 ? f64 : dtype; }
/// The complex dtype whose parts hold a float.
inline DType complex_of(DType part) { return part == f64 ? c128 : c64; }

/// What the address of an element must be a multiple of. Nothing is loaded in wider pieces.
inline int alignment_of(DType dtype) { return byte_width(dtype == c128 ? f64 : dtype); }

/// One element: its bytes in memory, zero-extended. A bool is 0 or 1; a complex number has its real
/// part first; a key is its first word times 2^32 plus its second.
struct Literal {
  DType dtype = f32;
  std::uint64_t bits = 0;
  std::uint64_t high_bits = 0;  // the imaginary part of a c128

  bool operator==(const Literal&) const = default;
};

/// Element `i` of an array in host memory.
Literal load_literal(DType dtype, const void* elements, std::int64_t i = 0);
void store_literal(const Literal& value, void* elements, std::int64_t i = 0);

/// The real and imaginary parts of a complex number, bit for bit, and the inverse.
std::array<Literal, 2> parts_of(const Literal& z);
Literal complex_literal(const Literal& real, const Literal& imag);

/// The number as an element of `dtype`: floats round to nearest even, integers wrap, and a float
/// saturates into an integer, with NaN as 0.
Literal make_literal(DType dtype, const detail::Scalar& number);
/// The inverse of `make_literal`; a key reads as an unsigned integer.
detail::Scalar to_scalar(const Literal& literal);

/// The ends of an ordered dtype's range: infinities for floats.
Literal lowest(DType dtype);
Literal highest(DType dtype);

/// Fails unless an integer dtype holds each position along an axis of this length.
void check_positions_fit(std::int64_t length, DType dtype);

/// A dtype of 32 or 64 bits that keeps every value of an ordered `dtype`, and their order.
inline DType sort_key_dtype(DType dtype) {
  if (byte_width(dtype) >= 4) return dtype;
  return is_float(dtype) ? f32 : i32;
}

}  // namespace weft::ir
