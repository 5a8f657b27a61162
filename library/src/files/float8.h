// 8-bit floats, which files hold and arrays do not.
#pragma once

#include <weft/array.h>

#include <cstdint>
#include <optional>

namespace weft::library {

/// A sign bit if there is room for one, then the exponent, then the fraction.
struct Float8Format {
  /// Which codes are not finite numbers.
  enum class Specials : std::uint8_t {
    kIeee,          // the top exponent holds infinities and NaNs
    kAllOnes,       // the greatest magnitude is NaN
    kNegativeZero,  // what would be -0 is NaN
  };

  int exponent_bits = 0;
  int fraction_bits = 0;
  int bias = 0;
  Specials specials{};
};

inline constexpr Float8Format kE4M3{4, 3, 7, Float8Format::Specials::kAllOnes};
inline constexpr Float8Format kE5M2{5, 2, 15, Float8Format::Specials::kIeee};
inline constexpr Float8Format kE4M3Fnuz{4, 3, 8, Float8Format::Specials::kNegativeZero};
inline constexpr Float8Format kE5M2Fnuz{5, 2, 16, Float8Format::Specials::kNegativeZero};
inline constexpr Float8Format kE8M0{8, 0, 127, Float8Format::Specials::kAllOnes};

/// `wanted` if it is a float that holds every value of the format, and otherwise bf16, which does.
DType widened_dtype(const Float8Format& format, std::optional<DType> wanted);

/// Turns the codes at the start of a new array's memory into its elements.
void widen_in_place(const Float8Format& format, const Array& fresh);

}  // namespace weft::library
