// New arrays. To copy values from the host, see `array` in <weft/array.h>.
#pragma once

#include <weft/array.h>

namespace weft {

/// An array of zeros, or of ones.
WEFT_API Array zeros(const Shape& shape, DType dtype = f32, Location where = Location::here());
WEFT_API Array ones(const Shape& shape, DType dtype = f32, Location where = Location::here());
/// `value` broadcast to `shape`, in its own dtype unless one is given.
WEFT_API Array full(const Shape& shape, const Operand& value, std::optional<DType> dtype = {});

/// The same, with the shape and dtype of `x`.
WEFT_API Array zeros_like(const Operand& x);
WEFT_API Array ones_like(const Operand& x);
WEFT_API Array full_like(const Operand& x, const Operand& value);

/// start, start + step, ... short of `stop`. The bounds fix the shape, so they are C++ numbers.
/// Integers of any type give i32 by default, or i64 if a value needs it.
WEFT_API Array arange(const Operand& stop, std::optional<DType> dtype = {});
WEFT_API Array arange(const Operand& start, const Operand& stop, const Operand& step = 1,
                      std::optional<DType> dtype = {});
/// `count` evenly spaced values along a new first axis, both ends included.
WEFT_API Array linspace(const Operand& start, const Operand& stop, std::int64_t count,
                        std::optional<DType> dtype = {});

/// A matrix with ones on the main diagonal, or on the `k`th above it.
WEFT_API Array eye(std::int64_t size, DType dtype = f32, Location where = Location::here());
WEFT_API Array eye(std::int64_t rows, std::int64_t columns, std::int64_t k = 0, DType dtype = f32,
                   Location where = Location::here());

/// An array for each vector, which varies along one axis of their grid. As in NumPy, the first two
/// are a picture's x and y, unless `in_order` gives vector i axis i.
[[nodiscard(WEFT_KEEP_RESULT)]] WEFT_API std::vector<Array> meshgrid(
    const std::vector<Array>& vectors, bool in_order = false, Location where = Location::here());

namespace detail {

template <class T>
using Rows = std::initializer_list<std::initializer_list<T>>;

/// The length that all the lists have.
WEFT_API std::int64_t common_length(const std::vector<std::size_t>& lengths, Location where);

}  // namespace detail

/// A matrix from its rows, in T's dtype: `array({{1.0, 2.0}, {3.0, 4.0}})`.
template <detail::Number T>
Array array(detail::Rows<T> rows, Location where = Location::here()) {
  std::vector<T> values;
  std::vector<std::size_t> lengths;
  for (const auto& row : rows) {
    values.insert(values.end(), row);
    lengths.push_back(row.size());
  }
  const auto height = static_cast<std::int64_t>(rows.size());
  return array(values, Shape{height, detail::common_length(lengths, where)}, where);
}
/// Rows that mix integers and floats are f64.
inline Array array(detail::Rows<double> rows, Location where = Location::here()) {
  return array<double>(rows, where);
}
/// Rows that hold arrays are stacked: `array({{cos(t), -sin(t)}, {0, 1}})`.
WEFT_API Array array(detail::Rows<Array> rows, Location where = Location::here());

WEFT_INTEGER_AFTER(linspace, const Operand&, const Operand&)
WEFT_INTEGER_AFTER(eye)
WEFT_INTEGER_AFTER(eye, std::int64_t)
WEFT_INTEGER_AFTER(eye, std::int64_t, std::int64_t)

}  // namespace weft
