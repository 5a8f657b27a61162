// Ops that combine elements along axes: all of them by default. With `keepdims` those axes stay,
// with length 1. Half types accumulate in f32.
#pragma once

#include <weft/array.h>
#include <weft/ops/axes.h>

namespace weft {

/// Integers of fewer than 32 bits widen to i32 or u32, here and in the running forms. Bool counts
/// in i32, or in i64 if there are too many elements for that.
WEFT_API Array sum(const Operand& x, const Axes& axes = {}, bool keepdims = false);
WEFT_API Array prod(const Operand& x, const Axes& axes = {}, bool keepdims = false);
/// These keep NaN, share the derivative evenly among ties, and throw for an empty axis.
WEFT_API Array max(const Operand& x, const Axes& axes = {}, bool keepdims = false);
WEFT_API Array min(const Operand& x, const Axes& axes = {}, bool keepdims = false);
/// Whether some element, or every element, is not zero.
WEFT_API Array any(const Operand& x, const Axes& axes = {}, bool keepdims = false);
WEFT_API Array all(const Operand& x, const Axes& axes = {}, bool keepdims = false);
/// How many elements are not zero.
WEFT_API Array count_nonzero(const Operand& x, const Axes& axes = {}, bool keepdims = false);
/// Whether `isclose` holds everywhere, as a bool scalar.
WEFT_API Array allclose(const Operand& a, const Operand& b, double rtol = 1e-5, double atol = 1e-8);

/// The mean, the variance (dividing by the count less `ddof`), and its square root.
WEFT_API Array mean(const Operand& x, const Axes& axes = {}, bool keepdims = false);
WEFT_API Array var(const Operand& x, const Axes& axes = {}, bool keepdims = false, int ddof = 0);
WEFT_API Array stddev(const Operand& x, const Axes& axes = {}, bool keepdims = false, int ddof = 0);
/// The Euclidean norm: sqrt(sum(|x|^2)).
WEFT_API Array norm(const Operand& x, const Axes& axes = {}, bool keepdims = false);

/// The i32 position of the first NaN, or else of the first extreme. With no axis, it is row-major.
WEFT_API Array argmax(const Operand& x, std::optional<int> axis = {}, bool keepdims = false);
WEFT_API Array argmin(const Operand& x, std::optional<int> axis = {}, bool keepdims = false);

/// Running sums, products and extremes. With no axis, `x` is flattened first.
WEFT_API Array cumsum(const Operand& x, std::optional<int> axis = {});
WEFT_API Array cumprod(const Operand& x, std::optional<int> axis = {});
WEFT_API Array cummax(const Operand& x, std::optional<int> axis = {});
WEFT_API Array cummin(const Operand& x, std::optional<int> axis = {});
/// Each element less the one before it, `order` times over. For bool, whether they differ.
WEFT_API Array diff(const Operand& x, int order = 1, int axis = -1);

WEFT_INTEGER_AFTER(argmax, const Operand&)
WEFT_INTEGER_AFTER(argmin, const Operand&)
WEFT_INTEGER_AFTER(cumsum, const Operand&)
WEFT_INTEGER_AFTER(cumprod, const Operand&)
WEFT_INTEGER_AFTER(cummax, const Operand&)
WEFT_INTEGER_AFTER(cummin, const Operand&)
WEFT_INTEGER_AFTER(diff, const Operand&)
WEFT_INTEGER_AFTER(var, const Operand&, const Axes&, bool)
WEFT_INTEGER_AFTER(stddev, const Operand&, const Axes&, bool)

}  // namespace weft
