// Each of the three arrays has three groups of axes: the batch, its rows and its columns. It can be
// passed where it lies if each group steps through memory as one axis, and one of the last two
// steps by one element, and every row starts at a multiple of 16 bytes, which cuBLAS's fast kernels
// need. Otherwise it goes through a copy, whose rows are padded.
#include "backends/src/lower/library_products.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "backends/src/plan/routines.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends {
namespace {

/// A generated kernel does this many multiply-adds in about the time of a launch.
constexpr std::int64_t kMinTerms = 1 << 22;
/// A thinner product is bound by memory, and gains more from fusing than from register tiles.
constexpr std::int64_t kMinSide = kCard.lanes;
constexpr std::int64_t kRowAlignment = 16;

struct Groups {
  AxisList batch, rows, columns;

  AxisList order() const { return ir::join(batch, rows, columns); }
  Shape lengths(const Shape& shape) const {
    return ir::each(std::vector{batch, rows, columns},
                    [&](const AxisList& axes) { return product(ir::pick(shape, axes)); });
  }
};

Groups factor_groups(int rank, const AxisList& batch, const AxisList& contracted) {
  return {batch, ir::other_axes(rank, ir::join(batch, contracted)), contracted};
}

std::int64_t padded(std::int64_t length, DType dtype) {
  const std::int64_t unit = kRowAlignment / ir::byte_width(dtype);
  return ceil_div(length, unit) * unit;
}

/// An array as BLAS takes it. It is `transposed` if it is row-major.
std::optional<Gemm::Matrix> as_matrix(const ExprPtr& x, const Shape& shape, const Groups& groups) {
  if (!x->is_stored()) return std::nullopt;
  const Shape lengths = groups.lengths(shape);
  const AxisList order = groups.order();
  const ExprPtr merged = reshaped(move_axes(x, ir::inverse_permutation(order), ir::count(order)),
                                  ir::pick(shape, order), lengths);
  if (!merged || merged->view.strides[0] < 0) return std::nullopt;
  const Shape& strides = merged->view.strides;
  for (const int fast : {1, 2}) {
    const int slow = 3 - fast;
    const std::int64_t leading =
        lengths[slow] == 1 ? padded(lengths[fast], x->dtype) : strides[slow];
    const Address& start = merged->view.base;
    const std::int64_t width = ir::byte_width(x->dtype);
    const bool is_aligned = std::ranges::all_of(
        ir::join(start.strides, Shape{start.offset, strides[0] * width, leading * width}),
        [](std::int64_t bytes) { return bytes % kRowAlignment == 0; });
    if ((strides[fast] == 1 || lengths[fast] == 1) && leading >= lengths[fast] &&
        leading <= INT32_MAX && is_aligned) {
      return Gemm::Matrix{start, leading, strides[0], fast == 2};
    }
  }
  return std::nullopt;
}

/// New memory in which the columns lie side by side.
ExprPtr allocate_matrices(PlanBuilder& plan, DType dtype, const Shape& shape,
                          const Groups& groups) {
  const Shape lengths = groups.lengths(shape);
  const View whole = plan.allocate({dtype, {lengths[0], lengths[1], padded(lengths[2], dtype)}});
  const AxisList order = groups.order();
  const ExprPtr used = sliced(load(whole), {Shape(3, 0), lengths, Shape(3, 1)});
  return move_axes(reshaped(used, lengths, ir::pick(shape, order)), order, ir::count(order));
}

/// `x`, or a copy of it if BLAS cannot take it where it lies.
ExprPtr as_factor(PlanBuilder& plan, const ExprPtr& x, const Shape& shape, const Groups& groups) {
  if (as_matrix(x, shape, groups)) return x;
  // The copy keeps the last axis last, so that it reads and writes whole lines.
  const bool rows_last = ir::contains(groups.rows, ir::count(shape) - 1);
  ExprPtr copy =
      allocate_matrices(plan, x->dtype, shape,
                        rows_last ? Groups{groups.batch, groups.columns, groups.rows} : groups);
  plan.emit_hoisted(shape, {copy, x});
  return copy;
}

Gemm::Matrix matrix_of(const ExprPtr& x, const Shape& shape, const Groups& groups) {
  const std::optional<Gemm::Matrix> matrix = as_matrix(x, shape, groups);
  WEFT_CHECK(matrix.has_value());
  return *matrix;
}

/// Products of half types are exact in f32, so factors that were only widened need not be.
std::pair<ExprPtr, ExprPtr> factors_of(Frame& frame, Var lhs, Var rhs) {
  ExprPtr left = narrow_source(frame[lhs].expr);
  ExprPtr right = narrow_source(frame[rhs].expr);
  if (left && right && left->dtype == right->dtype) return {left, right};
  return {frame[lhs].expr, frame[rhs].expr};
}

}  // namespace

bool suits_library(const ir::DotAttrs& attrs, const Type& lhs, const Type& rhs, bool eager) {
  const Shape left =
      factor_groups(lhs.rank(), attrs.lhs_batch, attrs.lhs_contract).lengths(lhs.shape);
  const Shape right =
      factor_groups(rhs.rank(), attrs.rhs_batch, attrs.rhs_contract).lengths(rhs.shape);
  const auto [thinnest, longest] = std::minmax({left[1], right[1], left[2]});
  if (!ir::is_float(lhs.dtype) || std::max(longest, left[0]) > INT32_MAX) return false;
  const double terms = static_cast<double>(lhs.size()) * static_cast<double>(right[1]);
  return eager || (thinnest >= kMinSide && terms >= kMinTerms);
}

std::optional<View> allocate_as_factor(const Frame& frame, Var v, const Equation& user) {
  const Type& type = frame.type(v);
  if (!frame.plan().machine().has_blas || frame.plan().in_parallel_loop() || type.rank() < 2 ||
      !ir::is_float(type.dtype) || padded(type.shape.back(), type.dtype) == type.shape.back()) {
    return std::nullopt;
  }
  const auto is_product = [&](const Equation* e) {
    return e->op == Op::kDot && suits_library(e->as<ir::DotAttrs>(), frame.type(e->inputs[0]),
                                              frame.type(e->inputs[1]), false);
  };
  const auto later = user.is(ScalarOp::kConvert) && ir::is_half(type.dtype)
                         ? frame.only_users(user.outputs[0])
                         : std::vector{&user};
  if (!later || std::ranges::none_of(*later, is_product)) return std::nullopt;
  const int last = type.rank() - 1;
  return allocate_matrices(frame.plan(), type.dtype, type.shape, {{}, ir::range(0, last), {last}})
      ->view;
}

std::array<ExprPtr, 2> lower_library_product(Frame& frame, const Equation& equation) {
  PlanBuilder& plan = frame.plan();
  const auto& attrs = equation.as<ir::DotAttrs>();
  const Type& lhs = frame.type(equation.inputs[0]);
  const Type& rhs = frame.type(equation.inputs[1]);
  const Type& result = frame.type(equation.outputs[0]);
  const Groups left = factor_groups(lhs.rank(), attrs.lhs_batch, attrs.lhs_contract);
  const Groups right = factor_groups(rhs.rank(), attrs.rhs_batch, attrs.rhs_contract);
  const int first_column = ir::count(left.batch) + ir::count(left.rows);
  const Groups out{ir::range(0, ir::count(left.batch)),
                   ir::range(ir::count(left.batch), first_column),
                   ir::range(first_column, result.rank())};

  const auto [x, y] = factors_of(frame, equation.inputs[0], equation.inputs[1]);
  const ExprPtr a = as_factor(plan, x, lhs.shape, left);
  const ExprPtr b = as_factor(plan, y, rhs.shape, right);
  const Shape lengths = left.lengths(lhs.shape);
  Gemm gemm{.factors = x->dtype,
            .result = result.dtype,
            .m = lengths[1],
            .n = right.lengths(rhs.shape)[1],
            .k = lengths[2],
            .batch = lengths[0],
            .a = matrix_of(a, lhs.shape, left),
            .b = matrix_of(b, rhs.shape, right)};

  const auto suits = [&](const View& view) {
    return as_matrix(load(view), result.shape, out).has_value();
  };
  const ExprPtr written = load(frame.define_empty_if(equation.outputs[0], suits, [&] {
    return allocate_matrices(plan, result.dtype, result.shape, out)->view;
  }));
  gemm.c = matrix_of(written, result.shape, out);
  // So far c = a b', and a row-major c is had from c' = b a'.
  if (std::exchange(gemm.c.transposed, false)) {
    std::swap(gemm.a, gemm.b);
    std::swap(gemm.m, gemm.n);
  }
  gemm.b.transposed = !gemm.b.transposed;
  plan.emit({gemm.call()});
  return {a, b};
}

}  // namespace weft::backends
