#pragma once

#include <weft/api.h>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace weft {

enum class DType : std::uint8_t {
  kBool,
  kI8,
  kU8,
  kI16,
  kU16,
  kI32,
  kU32,
  kI64,
  kU64,
  kF16,
  kBF16,
  kF32,
  kF64,
  kC64,
  kC128,
  kKey,        ///< A Threefry-2x32 key.
  kPhiloxKey,  ///< A Philox-4x32 key.
};

// NOLINTBEGIN(readability-identifier-naming): these read as the dtypes' names.
inline constexpr DType boolean = DType::kBool;
inline constexpr DType i8 = DType::kI8;
inline constexpr DType u8 = DType::kU8;
inline constexpr DType i16 = DType::kI16;
inline constexpr DType u16 = DType::kU16;
inline constexpr DType i32 = DType::kI32;
inline constexpr DType u32 = DType::kU32;
inline constexpr DType i64 = DType::kI64;
inline constexpr DType u64 = DType::kU64;
inline constexpr DType f16 = DType::kF16;
inline constexpr DType bf16 = DType::kBF16;
inline constexpr DType f32 = DType::kF32;
inline constexpr DType f64 = DType::kF64;
inline constexpr DType c64 = DType::kC64;
inline constexpr DType c128 = DType::kC128;
// NOLINTEND(readability-identifier-naming)

using Shape = std::vector<std::int64_t>;

/// All that a trace knows of an array.
struct WEFT_API Type {
  DType dtype = f32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  std::int64_t size() const;
  std::int64_t bytes() const;
  bool operator==(const Type&) const = default;
};

WEFT_API std::string to_string(DType dtype);       ///< "f32"
WEFT_API std::string to_string(const Type& type);  ///< "f32[2,3]"
WEFT_API std::ostream& operator<<(std::ostream& out, DType dtype);
WEFT_API std::ostream& operator<<(std::ostream& out, const Type& type);

}  // namespace weft
