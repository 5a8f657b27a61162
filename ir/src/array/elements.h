// An array's elements as other programs lay them out.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "ir/src/array/value.h"

namespace weft::ir {

static_assert(std::endian::native == std::endian::little, "files hold elements as they lie");

/// The bytes of a concrete array in host memory.
std::span<std::byte> bytes_of(const Array& x);

/// Where this thread's new arrays go.
Array on_default_device(const Array& x);

inline bool is_aligned(const void* address, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(address) % alignment == 0;
}

/// An array over someone else's memory, which stays valid for as long as `loan` lives.
Array borrowed_array(const Type& type, const void* data, std::shared_ptr<const void> loan,
                     Accelerator* accelerator);

/// In elements.
Shape row_major_strides(const Shape& shape);

/// Whether elements at these strides lie as an array's own do.
bool is_row_major(const Shape& shape, const Shape& strides);

/// Copies elements of any alignment from host memory. Strides count elements, and may be negative.
Array copy_strided(const Type& type, const std::byte* first, const Shape& strides);

/// Kernels rely on a bool being 0 or 1, while elsewhere any other byte is true as well.
void normalize_bools(const Array& fresh);
/// True for every other dtype.
bool has_valid_bools(const Type& type, const void* data);

/// Reverses each run of `width` bytes.
void reverse_bytes(std::span<std::byte> bytes, int width);

std::uint64_t from_little_endian(std::string_view bytes);
std::string to_little_endian(std::uint64_t number, int width);

}  // namespace weft::ir
