#include "ir/src/ops/ops.h"

#include <algorithm>

#include "ir/src/ops/operands.h"

namespace weft {
namespace {

using ir::AxisList;
using ir::fail;
using ir::OpScope;

/// `ir::dot` in the operands' common dtype. On bool it is an "or" of "and"s.
Array contract(const Array& a, const Array& b, ir::DotAttrs attrs) {
  const DType dtype = ir::promote(a.dtype(), b.dtype());
  const DType counted = ir::at_least_integer(dtype);
  return ir::convert(ir::dot(ir::convert(a, counted), ir::convert(b, counted), std::move(attrs)),
                     dtype);
}

/// The axis of `b` that a matrix product with `a` sums over.
int inner_axis(const Array& a, const Array& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    fail("cannot multiply ", a.type(), " by ", b.type(), " as matrices.\n  Scale with * instead.");
  }
  const int axis = std::max(b.rank() - 2, 0);
  if (a.shape().back() != b.shape()[axis]) {
    fail("cannot multiply ", a.type(), " by ", b.type(), ": the inner lengths, ", a.shape().back(),
         " and ", b.shape()[axis], ", differ.\n  Transpose or reshape an operand.");
  }
  return axis;
}

Shape batch_shape(const Array& x) { return ir::sublist(x.shape(), 0, x.rank() - 2); }
Shape matrix_shape(const Array& x) { return ir::sublist(x.shape(), x.rank() - 2); }

Array batched_product(const Array& a, const Array& b) {
  const std::optional<Shape> batch = ir::broadcast_shapes(batch_shape(a), batch_shape(b));
  if (!batch) fail("the leading axes of ", a.type(), " and ", b.type(), " do not broadcast.");
  const int rank = ir::count(*batch);
  const AxisList leading = ir::range(0, rank);
  return contract(ir::stretch(a, ir::join(*batch, matrix_shape(a))),
                  ir::stretch(b, ir::join(*batch, matrix_shape(b))),
                  {leading, leading, {rank + 1}, {rank}});
}

Array matrices(const Operand& operand) {
  Array x = operand.array();
  if (x.rank() < 2) fail(x.type(), " is not a matrix: it has fewer than two axes.");
  return x;
}

/// For each element of a matrix, the number of its diagonal.
Array diagonal_numbers(const Array& x) {
  return ir::iota(i32, matrix_shape(x), 1) - ir::iota(i32, matrix_shape(x), 0);
}

}  // namespace

Array matmul(const Operand& a, const Operand& b) {
  const OpScope scope("matmul", a.where());
  const Array x = a.array();
  const Array y = b.array();
  const int inner = inner_axis(x, y);
  if (x.rank() > 2 && y.rank() > 2) return batched_product(x, y);
  // A matrix that the whole batch shares stays one operand, and its gradient one product.
  const Array product = contract(x, y, {{}, {}, {x.rank() - 1}, {inner}});
  return x.rank() == 2 && y.rank() > 2 ? ir::move_axis(product, 0, inner) : product;
}

Array dot(const Operand& a, const Operand& b) {
  const OpScope scope("dot", a.where());
  if (ir::shape_of(a).empty() || ir::shape_of(b).empty()) return a * b;
  const Array x = a.array();
  const Array y = b.array();
  return contract(x, y, {{}, {}, {x.rank() - 1}, {inner_axis(x, y)}});
}

Array vdot(const Operand& a, const Operand& b) {
  const OpScope scope("vdot", a.where());
  // Left in their shape, the operands can stay formulas: a gradient's norm need not store it.
  if (ir::shape_of(a) == ir::shape_of(b)) return tensordot(conj(a), b, ir::count(ir::shape_of(a)));
  return matmul(conj(ravel(a)), ravel(b));
}

Array vecdot(const Operand& a, const Operand& b, int axis) {
  const OpScope scope("vecdot", a.where());
  const Array x = moveaxis(conj(a), axis, -1);
  const Array y = moveaxis(b, axis, -1);
  if (x.shape(-1) != y.shape(-1)) {
    fail("axis ", axis, " of ", ir::type_of(a), " and of ", ir::type_of(b), " must be equal.");
  }
  return einsum("...i,...i->...", x, y);
}

Array outer(const Operand& a, const Operand& b) {
  const OpScope scope("outer", a.where());
  const Array x = ravel(a);
  const Array y = ravel(b);
  return ir::broadcast_axis(x, 1, y.size()) * y;
}

Array tensordot(const Operand& a, const Operand& b, int count) {
  const OpScope scope("tensordot", a.where());
  if (count < 0 || count > ir::count(ir::shape_of(a))) {
    fail("cannot sum over ", count, " axes of ", a.array().type(), ".");
  }
  return tensordot(a, b, ir::range(-count, 0), ir::range(0, count));
}

Array tensordot(const Operand& a, const Operand& b, const std::vector<int>& a_axes,
                const std::vector<int>& b_axes) {
  const OpScope scope("tensordot", a.where());
  const Array x = a.array();
  const Array y = b.array();
  return contract(x, y,
                  {{}, {}, ir::resolve_axes(a_axes, x.type()), ir::resolve_axes(b_axes, y.type())});
}

Array tril(const Operand& x, std::int64_t k) {
  const OpScope scope("tril", x.where());
  return where(diagonal_numbers(matrices(x)) <= k, x, false);
}

Array triu(const Operand& x, std::int64_t k) {
  const OpScope scope("triu", x.where());
  return where(diagonal_numbers(matrices(x)) >= k, x, false);
}

Array diagonal(const Operand& x, std::int64_t k) {
  const OpScope scope("diagonal", x.where());
  const Array source = matrices(x);
  const std::int64_t rows = source.shape(-2);
  const std::int64_t columns = source.shape(-1);
  k = std::clamp(k, -rows, columns);
  const std::int64_t length = k < 0 ? std::min(rows + k, columns) : std::min(rows, columns - k);
  const Array flat = ir::reshape(source, ir::join(batch_shape(source), Shape{rows * columns}));
  const std::int64_t start = k < 0 ? -k * columns : k;
  return ir::slice_axis(flat, flat.rank() - 1, length == 0 ? 0 : start, length, columns + 1);
}

Array diag(const Operand& x) {
  const OpScope scope("diag", x.where());
  const Array source = x.array();
  if (source.rank() == 2) return diagonal(source);
  if (source.rank() != 1) fail(source.type(), " is neither a vector nor a matrix.");
  return where(eye(source.size(), boolean), source, false);
}

}  // namespace weft
