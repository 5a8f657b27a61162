#include "library/src/linalg/matrices.h"

#include <algorithm>

#include "ir/src/control/bind.h"
#include "ir/src/core/origin.h"
#include "ir/src/ops/float_format.h"
#include "ir/src/trace/chunks.h"
#include "transforms/src/batch/leading_axes.h"

namespace weft::linalg {

std::int64_t require_matrix(const Operand& a) {
  const Type type = ir::type_of(a);
  if (type.rank() < 2) ir::fail(type, " is not a matrix: it has fewer than two axes.");
  return type.shape[type.rank() - 2];
}

std::int64_t require_square(const Operand& a) {
  const std::int64_t n = require_matrix(a);
  if (ir::shape_of(a).back() != n)
    ir::fail("the last two axes of ", ir::type_of(a), " must be equal.");
  return n;
}

Arrays each_matrix(const ir::CompositeAttrs& identity, ir::Operands operands, ir::ArrayFn body) {
  const DType dtype = ir::at_least_float(ir::common_dtype(operands));
  Arrays matrices;
  for (const Operand& operand : operands) {
    require_matrix(operand);
    matrices.push_back(ir::cast(operand, ir::widened(dtype)));
  }
  const Arrays results =
      transforms::over_leading_axes(identity, matrices, ir::AxisList(matrices.size(), 2), body);
  return ir::each(results, [&](const Array& y) {
    return ir::is_half(dtype) && y.dtype() == f32 ? ir::convert(y, dtype) : y;
  });
}

Array each_system(const ir::CompositeAttrs& identity, const Operand& a, const Operand& b,
                  absl::FunctionRef<Array(const Array&, const Array&)> solver) {
  const std::int64_t n = require_matrix(a);
  const Type given = ir::type_of(b);
  if (given.rank() == 0 || given.shape[std::max(given.rank() - 2, 0)] != n) {
    ir::fail("the right-hand side ", given, " does not suit ", ir::type_of(a), ".\n  It must be [",
             n, "] or [..., ", n, ", k]. For a batch of vectors, use vmap or add a last axis.");
  }
  const Operand sides = given.rank() == 1 ? expand_dims(b, 1) : b.array();
  const Array x = each_matrix(identity, {a, sides}, [&](const Arrays& in) {
    if (in[0].size() > 0 && in[1].size() > 0) return Arrays{solver(in[0], in[1])};
    return Arrays{zeros({in[0].shape(1), in[1].shape(1)}, in[1].dtype())};
  })[0];
  return given.rank() == 1 ? squeeze(x, -1) : x;
}

Array nan_unless(const Array& is_sound, DType dtype, const char* culprit) {
  const ir::OriginScope origin;
  origin->culprit = culprit;
  const Array zero_or_nan = 0 / ir::convert(is_sound, ir::real_part(dtype));
  return ir::is_complex(dtype) ? complex(zero_or_nan, zero_or_nan) : zero_or_nan;
}

Array unit_of(const Array& a) {
  const Array parts = ir::is_complex(a.dtype()) ? maximum(abs(real(a)), abs(imag(a))) : abs(a);
  return maximum(ir::binade(max(parts)), ir::FloatFormat(a.dtype()).smallest_normal());
}

Entries entries_of(const Array& a) {
  Entries entries(a.shape(0));
  for (int i = 0; i < a.shape(0); ++i) {
    for (int j = 0; j < a.shape(1); ++j) entries[i].push_back(entry(a, i, j));
  }
  return entries;
}

Array assembled(const Entries& entries) {
  return ir::concat(ir::each(entries, [](const Arrays& row) { return ir::concat(row, 1); }), 0);
}

Array over_diagonal(ir::ScalarOp op, const Array& a, absl::FunctionRef<Array(const Array&)> f) {
  const std::int64_t n = a.shape(0);
  if (n == 0 || n > kInline) return ir::reduce(op, f(diagonal(a)), {0});
  Array total = f(entry(a, 0, 0));
  for (int i = 1; i < n; ++i) total = ir::map(op, {total, f(entry(a, i, i))});
  return ir::reshape(total, {});
}

Array part(const Array& a, int axis, const Array& first, std::int64_t count) {
  if (count == a.shape(axis)) return a;
  Shape sizes = a.shape();
  sizes[axis] = count;
  return ir::gather(a, {first}, {{axis}, sizes});
}

Array with_part(const Array& a, int axis, const Array& first, const Array& values) {
  if (values.shape() == a.shape()) return values;
  return ir::scatter(a, values, {first}, {{axis}, values.shape()});
}

Array window(const Array& a, const Array& i, const Array& j, const Shape& shape) {
  return ir::gather(a, {i, j}, {{0, 1}, shape});
}

Array with_window(const Array& a, const Array& i, const Array& j, const Array& values) {
  return ir::scatter(a, values, {i, j}, {{0, 1}, values.shape()});
}

Blocks::Blocks(std::int64_t length) {
  // With an odd number of them, the rows of a padded matrix seldom collide in a cache.
  constexpr std::int64_t kMost = 9;
  const std::int64_t small_blocks = ir::ceil_div(length, kInline);
  size = small_blocks <= kMost ? ir::ceil_div(length, small_blocks)
                               : ir::ceil_div(small_blocks, kMost) * kInline;
  count = ir::ceil_div(length, size);
}

Array Blocks::with_zeros(const Array& x) const {
  return pad(x, {{0, total() - x.shape(0)}, {0, 0}});
}

Array Blocks::with_identity(const Array& a) const {
  const std::int64_t n = a.shape(0);
  if (n == total()) return a;
  return ir::concat({pad(a, {{0, 0}, {0, total() - n}}), eye(total() - n, total(), n, a.dtype())},
                    0);
}

Arrays Blocks::for_each(const Arrays& carry, Step step, bool reverse) const {
  const auto body = [&](const Arrays& in) {
    return step(in.back(), ir::sublist(in, 0, carry.size()));
  };
  return ir::scan(count, carry, {ir::iota(i32, count) * size}, body, reverse);
}

Array Blocks::for_each_in(const Operand& begin, const Operand& end, const Array& carry,
                          Update step) const {
  return ir::bind_while([&](const Arrays& in) { return Arrays{in[0] < end}; },
                        [&](const Arrays& in) { return Arrays{in[0] + size, step(in[0], in[1])}; },
                        {ir::cast(begin, i32), carry})[1];
}

Array Blocks::for_each_strip(const Array& begin, const Array& carry, Update step) const {
  return are_coarse() ? for_each_in(begin, total(), carry, step)
                      : step(ir::constant(i32, 0), carry);
}

}  // namespace weft::linalg
