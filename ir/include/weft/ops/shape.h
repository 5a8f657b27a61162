// Ops that rearrange elements. They work for every dtype.
#pragma once

#include <weft/array.h>
#include <weft/ops/axes.h>

namespace weft {

/// The same elements in row-major order. One length may be -1, to be inferred.
WEFT_API Array reshape(const Operand& x, const Shape& shape);
/// The elements along one axis.
WEFT_API Array ravel(const Operand& x);
/// Inserts an axis of length 1 at that position of the result.
WEFT_API Array expand_dims(const Operand& x, int axis);
/// Removes axes of length 1: those given, or all that there are.
WEFT_API Array squeeze(const Operand& x, const Axes& axes = {});
/// Repeats along new leading axes, and along axes of length 1.
WEFT_API Array broadcast_to(const Operand& x, const Shape& shape);
/// Each array in the shape that they all broadcast to.
[[nodiscard(WEFT_KEEP_RESULT)]] WEFT_API std::vector<Array> broadcast_arrays(
    const std::vector<Array>& arrays, Location where = Location::here());

/// Axis i of the result is axis `axes[i]` of `x`. By default the axes are reversed.
WEFT_API Array transpose(const Operand& x, const Axes& axes = {});
/// Exchanges two axes.
WEFT_API Array swapaxes(const Operand& x, int a, int b);
/// Exchanges the last two.
WEFT_API Array matrix_transpose(const Operand& x);
/// Moves one axis, keeping the order of the others.
WEFT_API Array moveaxis(const Operand& x, int from, int to);
/// Reverses the elements along each of the axes.
WEFT_API Array flip(const Operand& x, const Axes& axes = {});
/// Moves element i to i + shift, wrapping around: along an axis, or in row-major order.
WEFT_API Array roll(const Operand& x, std::int64_t shift, std::optional<int> axis = {});

/// Joins arrays along an axis that they have, or along a new one.
WEFT_API Array concatenate(const std::vector<Array>& parts, int axis = 0,
                           Location where = Location::here());
WEFT_API Array stack(const std::vector<Array>& parts, int axis = 0,
                     Location where = Location::here());
/// Cuts an axis into `count` equal parts.
[[nodiscard(WEFT_KEEP_RESULT)]] WEFT_API std::vector<Array> split(const Operand& x,
                                                                  std::int64_t count, int axis = 0);
/// Cuts an axis before each of the positions, as NumPy's `split` does when given a list.
[[nodiscard(WEFT_KEEP_RESULT)]] WEFT_API std::vector<Array> split_at(
    const Operand& x, const std::vector<std::int64_t>& positions, int axis = 0);
/// The inverse of `stack`.
[[nodiscard(WEFT_KEEP_RESULT)]] WEFT_API std::vector<Array> unstack(const Operand& x, int axis = 0);

/// Repeats the whole array, `counts[i]` times along axis i. The last axes are aligned.
WEFT_API Array tile(const Operand& x, const std::vector<std::int64_t>& counts);
/// Repeats each element `count` times: along an axis, or in row-major order.
WEFT_API Array repeat(const Operand& x, std::int64_t count, std::optional<int> axis = {});
/// Adds `{before, after}` copies of a scalar to each axis. A single pair applies to all axes.
WEFT_API Array pad(const Operand& x,
                   const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
                   const Operand& value = 0);

/// How `pad` goes on from `1 2 3`: with `3 3`, `2 1`, `3 2` or `1 2`.
enum class PadMode : std::uint8_t { kEdge, kReflect, kSymmetric, kWrap };

WEFT_API Array pad(const Operand& x,
                   const std::vector<std::pair<std::int64_t, std::int64_t>>& widths, PadMode mode);

WEFT_INTEGER_AFTER(expand_dims, const Operand&)
WEFT_INTEGER_AFTER(swapaxes, const Operand&)
WEFT_INTEGER_AFTER(swapaxes, const Operand&, int)
WEFT_INTEGER_AFTER(moveaxis, const Operand&)
WEFT_INTEGER_AFTER(moveaxis, const Operand&, int)
WEFT_INTEGER_AFTER(roll, const Operand&)
WEFT_INTEGER_AFTER(roll, const Operand&, std::int64_t)
WEFT_INTEGER_AFTER(concatenate, const std::vector<Array>&)
WEFT_INTEGER_AFTER(stack, const std::vector<Array>&)
WEFT_INTEGER_AFTER(split, const Operand&)
WEFT_INTEGER_AFTER(split, const Operand&, std::int64_t)
WEFT_INTEGER_AFTER(split_at, const Operand&, const std::vector<std::int64_t>&)
WEFT_INTEGER_AFTER(unstack, const Operand&)
WEFT_INTEGER_AFTER(repeat, const Operand&)
WEFT_INTEGER_AFTER(repeat, const Operand&, std::int64_t)

}  // namespace weft
