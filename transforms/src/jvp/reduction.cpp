// The derivatives of reductions, collectives and products.
#include "ir/src/ops/ops.h"

#include "ir/src/ops/operands.h"
#include "ir/src/trace/accumulation.h"
#include "ir/src/trace/named_axes.h"
#include "transforms/src/jvp/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// The mean of `dx` where `chosen` holds, so that ties share the derivative evenly. A half type
/// could not count them.
Array mean_of_chosen(const Array& chosen, const Array& dx,
                     absl::FunctionRef<Array(const Array&)> total) {
  const DType dtype = widened(dx.dtype());
  const Array ties = convert(total(convert(chosen, i32)), dtype);
  return convert(unscale(total(where(chosen, convert(dx, dtype), 0)), ties), dx.dtype());
}

Array jvp_extremum(const AxisList& axes, const Array& x, const Array& dx, const Array& y) {
  return mean_of_chosen(x == ir::spread(y, x.shape(), axes), dx,
                        [&](const Array& a) { return ir::reduce(ScalarOp::kAdd, a, axes); });
}

/// At each place along axis 0, the product of the elements before it.
Array product_before(const Array& x) {
  const Array one = filled(stacked(unstacked(x.type()), 1), 1);
  return cumprod(ir::concat({one, slice_axis(x, 0, 0, x.shape()[0] - 1)}, 0), 0);
}

/// Each element's slope is the product of the others. As y / x it would fail at a zero. The
/// partial products are in f64, as they may leave the range that the whole ones are in.
Array jvp_product(const AxisList& axes, const Array& x, const Array& dx, const Array& y) {
  const std::int64_t n = x.size() / y.size();
  const DType wide = promote(x.dtype(), f64);
  const auto in_line = [&](const Array& a) {
    return ir::reshape(ir::transpose(convert(a, wide), join(axes, other_axes(x.rank(), axes))),
                       inserted(y.shape(), 0, n));
  };
  const auto reversed = [&](const Array& a) { return slice_axis(a, 0, n - 1, n, -1); };
  const Array factors = in_line(x);
  const Array others = product_before(factors) * reversed(product_before(reversed(factors)));
  return convert(ir::reduce(ScalarOp::kAdd, scale(in_line(dx), others), {0}), x.dtype());
}

}  // namespace

Array jvp_reduce(const ReduceAttrs& attrs, const Array& x, const Array& dx, const Array& y) {
  if (x.size() == 0) return {};
  if (attrs.op == ScalarOp::kAdd) return ir::reduce(ScalarOp::kAdd, dx, attrs.axes);
  if (attrs.op == ScalarOp::kMul) return jvp_product(attrs.axes, x, dx, y);
  return jvp_extremum(attrs.axes, x, dx, y);
}

Array jvp_collective(const CollectiveAttrs& attrs, const Duals& in, const Array& y) {
  const Array& dx = in.tangents[0];
  if (reduction_of(attrs.kind) == ScalarOp::kAdd) return collective(attrs.kind, attrs, {dx});
  return mean_of_chosen(in.primals[0] == y, dx, [&](const Array& a) {
    return collective(CollectiveAttrs::Kind::kSum, attrs, {a});
  });
}

Array jvp_dot(const DotAttrs& attrs, const Duals& in, Purpose purpose) {
  DotAttrs scaling = attrs;
  scaling.zero_wins = true;
  if (!has_value(in.tangents[1])) return ir::dot(in.tangents[0], in.primals[1], scaling);
  if (!has_value(in.tangents[0])) return ir::dot(in.primals[0], in.tangents[1], scaling);
  // The two terms may cancel. In reverse mode they are never added, and the factors must be seen
  // to be of a half type for the cotangent to be rounded to it.
  const auto product = [&](const Array& a, const Array& b) {
    return purpose == Purpose::kTranspose ? ir::dot(a, b, scaling)
                                          : ir::dot(accumulable(a), accumulable(b), scaling);
  };
  const Array from_left = product(in.tangents[0], in.primals[1]);
  return convert(from_left + product(in.primals[0], in.tangents[1]), in.primals[0].dtype());
}

}  // namespace weft::transforms
