// Norms, traces and cross products.
#include <weft/linalg.h>

#include <cmath>

#include "ir/src/ops/reduction.h"
#include "library/src/linalg/matrices.h"

namespace weft::linalg {
namespace {

using ir::OpScope;

/// `f` of the operand in a float dtype of at least 32 bits, rounded once to a real one.
Array measure(const Operand& x, absl::FunctionRef<Array(const Array&)> f) {
  const DType dtype = ir::at_least_float(ir::type_of(x).dtype);
  return ir::convert(f(ir::cast(x, ir::widened(dtype))), ir::real_part(dtype));
}

/// The largest or the smallest of sizes, of which there may be none.
Array extreme(const ir::Reduction& over, const Array& sizes, bool largest) {
  if (over.count() == 0 && largest) return over.sum(sizes);
  return over.apply(largest ? ir::ScalarOp::kMax : ir::ScalarOp::kMin, sizes);
}

}  // namespace

Array vector_norm(const Operand& x, double order, const Axes& axes, bool keepdims) {
  const OpScope scope("linalg::vector_norm", x.where());
  if (std::isnan(order)) ir::fail("the order is NaN.");
  if (order == 2) return norm(x, axes, keepdims);
  const ir::Reduction over(x, axes, keepdims);
  return over.finish(measure(x, [&](const Array& v) {
    const Array sizes = abs(v);
    if (order == 0) return over.sum(ir::convert(sizes != 0, sizes.dtype()));
    if (order == 1) return over.sum(sizes);
    Array peak = extreme(over, sizes, order > 0);
    if (std::isinf(order)) return peak;
    // In units of the term that counts most, no power overflows.
    const Array unit = stop_gradient(peak);
    const Array total = over.sum(power(sizes / over.spread(unit), order));
    return where(unit > 0 && unit < INFINITY, unit * power(total, 1 / order), unit);
  }));
}

Array matrix_norm(const Operand& a, MatrixNorm kind) {
  const OpScope scope("linalg::matrix_norm", a.where());
  require_matrix(a);
  if (kind == MatrixNorm::kFrobenius) return norm(a, {-2, -1});
  return measure(a, [](const Array& m) { return sum(svdvals(m), -1); });
}

Array matrix_norm(const Operand& a, double order) {
  const OpScope scope("linalg::matrix_norm", a.where());
  require_matrix(a);
  const double size = std::abs(order);
  if (size != 1 && size != 2 && !std::isinf(size)) {
    ir::fail("the order must be 1, 2, infinity or the negative of one of those, not ", order, ".");
  }
  return measure(a, [&](const Array& m) {
    const Array sizes = size == 2 ? svdvals(m) : sum(abs(m), size == 1 ? -2 : -1);
    return extreme({sizes, -1, false}, sizes, order > 0);
  });
}

Array trace(const Operand& a, std::int64_t k) {
  const OpScope scope("linalg::trace", a.where());
  return sum(diagonal(a, k), -1);
}

Array cross(const Operand& a, const Operand& b, int axis) {
  const OpScope scope("linalg::cross", a.where());
  const DType dtype = ir::common_dtype({a, b});
  const int rank = ir::count(ir::common_shape({a, b}));
  const int from_end = ir::resolve_axis(axis, {dtype, ir::common_shape({a, b})}) - rank;
  const auto components = [&](const Operand& x) {
    const ir::Along line(ir::cast(x, ir::widened(dtype)), from_end);
    if (line.length() != 3)
      ir::fail("axis ", axis, " of ", ir::type_of(x), " must have 3 elements.");
    return split(line.x, 3, line.axis);
  };
  const Arrays p = components(a);
  const Arrays q = components(b);
  const auto minor = [&](int i, int j) { return p[i] * q[j] - p[j] * q[i]; };
  return ir::convert(concatenate({minor(1, 2), minor(2, 0), minor(0, 1)}, from_end), dtype);
}

}  // namespace weft::linalg
