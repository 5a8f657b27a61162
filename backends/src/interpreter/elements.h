#pragma once

#include <cstdint>
#include <cstring>

#include "ir/src/value.h"

namespace weft::backends::interpreter {

/// A concrete array's elements, by row-major position. The array must outlive it.
class Elements {
 public:
  explicit Elements(const Array& array)
      : data_(ir::data_of(array)), dtype_(array.dtype()), width_(ir::byte_width(dtype_)) {}

  ir::Literal operator[](std::int64_t i) const {
    ir::Literal element{dtype_};
    copy(&element.bits, data_ + i * width_);
    return element;
  }

  /// Only for an array that nobody else has seen yet.
  void set(std::int64_t i, const ir::Literal& element) const {
    copy(data_ + i * width_, &element.bits);
  }

 private:
  /// With a constant length, memcpy is one instruction instead of a call.
  void copy(void* to, const void* from) const {
    if (width_ == 4) {
      std::memcpy(to, from, 4);
    } else if (width_ == 8) {
      std::memcpy(to, from, 8);
    } else {
      std::memcpy(to, from, width_ == 2 ? 2 : 1);
    }
  }

  std::byte* data_;
  DType dtype_;
  std::int64_t width_;
};

/// The array whose element at row-major position `i` is `element(i)`.
template <class F>
Array tabulate(const Type& type, F&& element) {
  Array result = ir::allocate(type);
  const Elements elements(result);
  for (std::int64_t i = 0, size = type.size(); i < size; ++i) elements.set(i, element(i));
  return result;
}

}  // namespace weft::backends::interpreter
