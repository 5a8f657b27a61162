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

WEFT_INTEGER_AFTER(linspace, const Operand&, const Operand&)
WEFT_INTEGER_AFTER(eye)
WEFT_INTEGER_AFTER(eye, std::int64_t)
WEFT_INTEGER_AFTER(eye, std::int64_t, std::int64_t)

}  // namespace weft
