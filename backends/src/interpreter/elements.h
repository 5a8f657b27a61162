#pragma once

#include <cstdint>

#include "ir/src/array/value.h"

namespace weft::backends::interpreter {

/// A concrete array's elements, by row-major position. The array must outlive it.
class Elements {
 public:
  explicit Elements(const Array& array) : data_(ir::data_of(array)), dtype_(array.dtype()) {}

  ir::Literal operator[](std::int64_t i) const { return ir::load_literal(dtype_, data_, i); }

  /// Only for an array that nobody else has seen yet.
  void set(std::int64_t i, const ir::Literal& element) const {
    ir::store_literal(element, data_, i);
  }

 private:
  std::byte* data_;
  DType dtype_;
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
