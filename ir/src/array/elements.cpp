#include "ir/src/array/elements.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "ir/src/array/placement.h"

namespace weft::ir {
namespace {

/// Appends at `out` the block that spans the axes from `axis` on.
template <int kWidth>
void copy_block(std::byte*& out, const std::byte* in, const Shape& shape, const Shape& strides,
                std::size_t axis) {
  const std::int64_t length = shape[axis];
  const std::int64_t step = length > 1 ? strides[axis] * kWidth : 0;
  if (axis + 1 < shape.size()) {
    for (std::int64_t i = 0; i < length; ++i) {
      copy_block<kWidth>(out, in + i * step, shape, strides, axis + 1);
    }
    return;
  }
  std::byte* const row = out;
  for (std::int64_t i = 0; i < length; ++i) std::memcpy(row + i * kWidth, in + i * step, kWidth);
  out += length * kWidth;
}

}  // namespace

std::span<std::byte> bytes_of(const Array& x) {
  return {data_of(x), static_cast<std::size_t>(x.type().bytes())};
}

Array on_default_device(const Array& x) { return moved_to(accelerator_for(default_device()), x); }

Array borrowed_array(const Type& type, const void* data, std::shared_ptr<const void> loan,
                     Accelerator* accelerator) {
  return Value::wrap({type, Storage::borrowed(data, [loan = std::move(loan)] {}, accelerator)});
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

bool is_row_major(const Shape& shape, const Shape& strides) {
  const Shape wanted = row_major_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != wanted[axis]) return false;
  }
  return true;
}

Array copy_strided(const Type& type, const std::byte* first, const Shape& strides) {
  Array result = allocate(type);
  if (type.size() == 0) return result;
  std::byte* out = data_of(result);
  const int width = byte_width(type.dtype);
  const auto copy = width == 1   ? copy_block<1>
                    : width == 2 ? copy_block<2>
                    : width == 4 ? copy_block<4>
                    : width == 8 ? copy_block<8>
                                 : copy_block<16>;
  if (is_row_major(type.shape, strides)) {
    std::memcpy(out, first, type.bytes());
  } else {
    copy(out, first, type.shape, strides, 0);
  }
  normalize_bools(result);
  return result;
}

void normalize_bools(const Array& fresh) {
  if (fresh.dtype() != boolean) return;
  for (std::byte& element : bytes_of(fresh)) {
    element = static_cast<std::byte>(element != std::byte{0});
  }
}

bool has_valid_bools(const Type& type, const void* data) {
  const auto* bytes = static_cast<const std::uint8_t*>(data);
  return type.dtype != boolean ||
         std::all_of(bytes, bytes + type.size(), [](std::uint8_t byte) { return byte <= 1; });
}

void reverse_bytes(std::span<std::byte> bytes, int width) {
  for (auto run = bytes.begin(); run != bytes.end(); run += width) std::reverse(run, run + width);
}

std::uint64_t from_little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  std::memcpy(&number, bytes.data(), bytes.size());
  return number;
}

std::string to_little_endian(std::uint64_t number, int width) {
  return {reinterpret_cast<const char*>(&number), static_cast<std::size_t>(width)};
}

}  // namespace weft::ir
