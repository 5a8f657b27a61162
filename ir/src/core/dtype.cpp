#include "ir/src/core/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <cstring>
#include <ostream>

#include "ir/src/core/diagnostics.h"

namespace weft::ir {
namespace {

using detail::Scalar;

struct DTypeRow {
  const char* name;
  int bytes;
  Kinds kind;
};

constexpr std::array<DTypeRow, kDTypeCount> kDTypes = {{
    {"bool", 1, kBoolKind},
    {"i8", 1, kSignedKind},
    {"u8", 1, kUnsignedKind},
    {"i16", 2, kSignedKind},
    {"u16", 2, kUnsignedKind},
    {"i32", 4, kSignedKind},
    {"u32", 4, kUnsignedKind},
    {"i64", 8, kSignedKind},
    {"u64", 8, kUnsignedKind},
    {"f16", 2, kFloatKind},
    {"bf16", 2, kFloatKind},
    {"f32", 4, kFloatKind},
    {"f64", 8, kFloatKind},
    {"c64", 8, kComplexKind},
    {"c128", 16, kComplexKind},
    {"key", 8, kKeyKind},
    {"philox_key", 8, kKeyKind},
}};

const DTypeRow& row(DType dtype) { return kDTypes.at(static_cast<std::size_t>(dtype)); }

std::uint64_t mask(DType dtype) { return ~std::uint64_t{0} >> (64 - 8 * byte_width(dtype)); }

/// The layout of a 16-bit float.
struct HalfFormat {
  explicit HalfFormat(DType dtype)
      : fraction_bits(dtype == f16 ? 10 : 7), min_exponent(dtype == f16 ? -14 : -126) {}

  std::uint64_t infinity() const { return 0x7fffU >> fraction_bits << fraction_bits; }

  int fraction_bits;
  int min_exponent;
};

std::uint64_t encode_half(float x, HalfFormat format) {
  const std::uint64_t sign = std::signbit(x) ? 0x8000 : 0;
  if (std::isnan(x)) return sign | format.infinity() | (1U << (format.fraction_bits - 1));
  if (std::isinf(x)) return sign | format.infinity();
  if (x == 0) return sign;
  const int exponent = std::max(std::ilogb(x), format.min_exponent);
  // The implicit bit of `units` carries into the exponent field, and so does rounding up.
  const double units = std::nearbyint(std::ldexp(std::fabs(x), format.fraction_bits - exponent));
  const auto field = static_cast<std::uint64_t>(exponent - format.min_exponent);
  return sign | std::min((field << format.fraction_bits) + static_cast<std::uint64_t>(units),
                         format.infinity());
}

double decode_half(std::uint64_t bits, HalfFormat format) {
  const double sign = (bits & 0x8000) != 0 ? -1 : 1;
  const std::uint64_t magnitude = bits & 0x7fff;
  if (magnitude > format.infinity()) return std::copysign(NAN, sign);
  if (magnitude == format.infinity()) return sign * INFINITY;
  const std::uint64_t field = std::max<std::uint64_t>(magnitude >> format.fraction_bits, 1) - 1;
  const auto units = static_cast<double>(magnitude - (field << format.fraction_bits));
  return sign *
         std::ldexp(units, static_cast<int>(field) + format.min_exponent - format.fraction_bits);
}

std::uint64_t saturate(double x, DType dtype) {
  if (std::isnan(x)) return 0;
  if (x <= to_scalar(lowest(dtype)).real) return lowest(dtype).bits;
  if (x >= to_scalar(highest(dtype)).real) return highest(dtype).bits;
  return x < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(x))
               : static_cast<std::uint64_t>(x);
}

/// Rounds once: a large integer does not pass through a double.
float to_float(const Scalar& x) {
  if (x.kind == Scalar::Kind::kSigned)
    return static_cast<float>(static_cast<std::int64_t>(x.integer));
  if (x.kind == Scalar::Kind::kUnsigned) return static_cast<float>(x.integer);
  return static_cast<float>(x.real);
}

std::uint64_t float_bits(float x) { return std::bit_cast<std::uint32_t>(x); }
float float_from(std::uint64_t bits) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
}

/// With a constant length, memcpy is one instruction instead of a call.
void copy_word(void* to, const void* from, std::int64_t width) {
  if (width >= 8) {
    std::memcpy(to, from, 8);
  } else if (width == 4) {
    std::memcpy(to, from, 4);
  } else {
    std::memcpy(to, from, width == 2 ? 2 : 1);
  }
}

}  // namespace

Kinds kind_of(DType dtype) { return row(dtype).kind; }
int byte_width(DType dtype) { return row(dtype).bytes; }

Literal load_literal(DType dtype, const void* elements, std::int64_t i) {
  const std::int64_t width = byte_width(dtype);
  const std::byte* element = static_cast<const std::byte*>(elements) + i * width;
  Literal value{dtype};
  copy_word(&value.bits, element, width);
  if (dtype == c128) copy_word(&value.high_bits, element + 8, 8);
  return value;
}

void store_literal(const Literal& value, void* elements, std::int64_t i) {
  const std::int64_t width = byte_width(value.dtype);
  std::byte* element = static_cast<std::byte*>(elements) + i * width;
  copy_word(element, &value.bits, width);
  if (value.dtype == c128) copy_word(element + 8, &value.high_bits, 8);
}

std::array<Literal, 2> parts_of(const Literal& z) {
  if (z.dtype == c128) return {{{f64, z.bits}, {f64, z.high_bits}}};
  return {{{f32, z.bits & mask(f32)}, {f32, z.bits >> 32}}};
}

Literal complex_literal(const Literal& real, const Literal& imag) {
  if (real.dtype == f64) return {c128, real.bits, imag.bits};
  return {c64, real.bits | imag.bits << 32};
}

Literal make_literal(DType dtype, const Scalar& number) {
  if (dtype == boolean) return {dtype, number.real != 0 || number.imag != 0 ? 1U : 0U};
  if (is_half(dtype)) return {dtype, encode_half(to_float(number), HalfFormat(dtype))};
  if (dtype == f32) return {dtype, float_bits(to_float(number))};
  if (dtype == f64) return {dtype, std::bit_cast<std::uint64_t>(number.real)};
  if (is_complex(dtype)) {
    const DType part = real_part(dtype);
    return complex_literal(make_literal(part, number), make_literal(part, number.imag));
  }
  const bool inexact = number.kind >= Scalar::Kind::kFloat;
  return {dtype, (inexact ? saturate(number.real, dtype) : number.integer) & mask(dtype)};
}

Scalar to_scalar(const Literal& literal) {
  const auto [dtype, bits, high_bits] = literal;
  if (dtype == boolean) return bits != 0;
  if (is_half(dtype)) return decode_half(bits, HalfFormat(dtype));
  if (dtype == f32) return float_from(bits);
  if (dtype == f64) return std::bit_cast<double>(bits);
  if (dtype == c64) return std::complex(float_from(bits), float_from(bits >> 32));
  if (dtype == c128) {
    return std::complex(std::bit_cast<double>(bits), std::bit_cast<double>(high_bits));
  }
  if (dtype == i8) return static_cast<std::int8_t>(bits);
  if (dtype == i16) return static_cast<std::int16_t>(bits);
  if (dtype == i32) return static_cast<std::int32_t>(bits);
  if (dtype == i64) return static_cast<std::int64_t>(bits);
  return bits;
}

Literal lowest(DType dtype) {
  if (is_float(dtype)) return make_literal(dtype, -INFINITY);
  return {dtype, is(dtype, kSignedKind) ? mask(dtype) / 2 + 1 : 0};
}

Literal highest(DType dtype) {
  if (is_float(dtype)) return make_literal(dtype, INFINITY);
  if (dtype == boolean) return {dtype, 1};
  return {dtype, is(dtype, kSignedKind) ? mask(dtype) / 2 : mask(dtype)};
}

void check_positions_fit(std::int64_t length, DType dtype) {
  if (length <= 0 || static_cast<std::uint64_t>(length - 1) <= highest(dtype).bits) return;
  fail("the positions along an axis of length ", length, " do not fit ", dtype,
       ".\n  Use a wider dtype where the op takes one, or work on the axis in parts.");
}

}  // namespace weft::ir

namespace weft {

std::int64_t Type::size() const {
  // Unsigned, because a shape that the user got wrong may overflow before it is checked.
  std::uint64_t count = 1;
  for (const std::int64_t length : shape) count *= static_cast<std::uint64_t>(length);
  return static_cast<std::int64_t>(count);
}

std::int64_t Type::bytes() const { return size() * ir::byte_width(dtype); }

std::string to_string(DType dtype) { return ir::row(dtype).name; }
std::string to_string(const Type& type) { return ir::cat(type.dtype, type.shape); }
std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }
std::ostream& operator<<(std::ostream& out, const Type& type) { return out << to_string(type); }

}  // namespace weft
