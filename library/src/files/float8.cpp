#include "library/src/files/float8.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "ir/src/array/value.h"
#include "ir/src/core/dtype.h"
#include "ir/src/core/lists.h"

namespace weft::library {

using namespace ir;

namespace {

constexpr int kCodeCount = 256;

double value_of(int code, const Float8Format& format) {
  using enum Float8Format::Specials;
  const auto& [exponent_bits, fraction_bits, bias, specials] = format;
  const int all_ones = (1 << (exponent_bits + fraction_bits)) - 1;
  const int magnitude = code & all_ones;
  const double sign = code == magnitude ? 1 : -1;
  const int exponent = magnitude >> fraction_bits;
  const int fraction = magnitude - (exponent << fraction_bits);
  if (specials == kAllOnes && magnitude == all_ones) return NAN;
  if (specials == kNegativeZero && magnitude == 0 && sign < 0) return NAN;
  if (specials == kIeee && exponent == all_ones >> fraction_bits) {
    return fraction == 0 ? sign * INFINITY : NAN;
  }
  // A format with no fraction has neither subnormals nor a zero.
  const bool is_subnormal = exponent == 0 && fraction_bits > 0;
  return sign * (is_subnormal ? std::ldexp(fraction, 1 - bias - fraction_bits)
                              : std::ldexp(fraction + (1 << fraction_bits),
                                           exponent - bias - fraction_bits));
}

}  // namespace

DType widened_dtype(const Float8Format& format, std::optional<DType> wanted) {
  if (!wanted || !is_float(*wanted)) return bf16;
  const auto is_held = [&, dtype = *wanted](int code) {
    const double value = value_of(code, format);
    return std::isnan(value) || to_scalar(make_literal(dtype, value)).real == value;
  };
  return std::ranges::all_of(range(0, kCodeCount), is_held) ? *wanted : bf16;
}

void widen_in_place(const Float8Format& format, const Array& fresh) {
  const std::vector<Literal> values = each(range(0, kCodeCount), [&](int code) {
    return make_literal(fresh.dtype(), value_of(code, format));
  });
  std::byte* const data = data_of(fresh);
  // Backwards, so that an element covers only codes that have been read.
  for (std::int64_t i = fresh.size() - 1; i >= 0; --i) {
    store_literal(values[std::to_integer<int>(data[i])], data, i);
  }
}

}  // namespace weft::library
