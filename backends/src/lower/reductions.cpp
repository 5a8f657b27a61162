// Reductions and matrix products. Both become a reduction formula, so both fuse with the
// elementwise work on either side, and one schedule gives both their register tiles.
#include <algorithm>
#include <array>
#include <cstdlib>

#include "backends/src/lower/library_products.h"
#include "backends/src/lower/partial_sums.h"
#include "backends/src/lower/rules.h"
#include "ir/src/trace/accumulation.h"

namespace weft::backends {
namespace {

/// Copying an operand into a better layout pays once each element is used often enough: sooner if
/// the sums are short, since it saves a horizontal step for each.
constexpr std::int64_t kMinPackedReuse = ir::kClearGain;
constexpr std::int64_t kSurePackedReuse = ir::kClearGain * kCpu.lanes;
/// Copying it only to avoid cache conflicts needs several register tiles to pass over it in turn.
constexpr std::int64_t kMinPaddedRows = 3 * kCpu.register_rows;
constexpr std::int64_t kMinPaddedReuse = ir::kClearGain * kMinPaddedRows;
/// Rows that are a multiple of this many lines apart fall in few of a cache's sets.
constexpr std::int64_t kConflictLines = kCpu.cache_ways;

/// Tuned on the products of a GPT-2 layer.
constexpr std::int64_t kMinBlockedSide = 96;

ExprPtr accumulable(const ExprPtr& x) { return converted(x, ir::accumulator(x->dtype)); }

void define_reduction(Frame& frame, Var result, ScalarOp op, const Shape& extents, Exprs operands,
                      bool in_blocks = false) {
  const Type& type = frame.type(result);
  const ExprPtr total =
      in_blocks ? multiply_in_blocks(frame.plan(), type.shape, extents, operands)
                : reduce_in_parts(frame.plan(), op, type.shape, extents, std::move(operands));
  frame.define(result, {converted(total, type.dtype)});
}

/// Whether a product may read it many times where it lies. Windows that overlap, as a convolution's
/// do, would take more memory as a copy, and cost only one load from a table for each window.
bool is_free_to_reread(const Expr& x) {
  return x.cost == 0 || (x.kind == Expr::Kind::kLoad && x.args[0]->is_stored());
}

struct Factor {
  Var var;
  Shape shape;
  AxisList batch, contracted, free;
  ExprPtr expr;

  Factor(const Frame& frame, Var v, const AxisList& batch_axes, const AxisList& contracted_axes)
      : var(v),
        shape(frame.type(v).shape),
        batch(batch_axes),
        contracted(contracted_axes),
        free(ir::other_axes(ir::count(shape), ir::join(batch, contracted))) {}

  std::int64_t free_size() const { return product(ir::pick(shape, free)); }

  bool fills_vectors() const {
    return std::ranges::any_of(free, [&](int axis) { return shape[axis] >= kCpu.lanes; });
  }

  /// The longest axis of the result that it has; the last of those that are as long.
  int longest_kept_axis(bool with_batch) const {
    int longest = -1;
    for (const int axis : with_batch ? ir::join(batch, free) : free) {
      if (longest < 0 || shape[axis] >= shape[longest]) longest = axis;
    }
    return longest;
  }

  int longest_summed_axis() const {
    return *std::ranges::max_element(contracted.rbegin(), contracted.rend(), {},
                                     [&](int axis) { return shape[axis]; });
  }

  /// Whether whole vectors can be loaded along `axis`.
  bool streams_along(int axis, std::int64_t lanes) const {
    bool unit = shape[axis] >= lanes && expr->varies_along(axis);
    for_each_load(expr, [&](const Expr& x, bool) {
      unit &= x.view.strides[axis] == 1 || !x.varies_along(axis);
    });
    return unit;
  }
  bool streams(std::int64_t lanes) const {
    return std::ranges::any_of(ir::join(batch, free),
                               [&](int axis) { return streams_along(axis, lanes); });
  }

  /// Whether successive terms fall in so few of a cache's sets that they evict each other.
  bool conflicts(const Machine& machine) const {
    const auto crowds = [&](int axis) {
      const std::int64_t bytes = std::abs(expr->view.strides[axis]) * ir::byte_width(expr->dtype);
      return bytes % (kConflictLines * machine.line_bytes) == 0 &&
             bytes * shape[axis] > machine.near_bytes;
    };
    return expr->kind == Expr::Kind::kLoad &&
           std::any_of(contracted.begin(), contracted.end(), crowds);
  }
};

/// Copies a factor, outside every loop that it can leave, with `axis` last. Each row takes whole
/// vectors, and a long one an odd number of cache lines, so that a column spreads over every set.
ExprPtr pack(PlanBuilder& plan, const Factor& factor, int axis, std::int64_t lanes) {
  const int rank = ir::count(factor.shape);
  const AxisList order = ir::join(ir::other_axes(rank, {axis}), AxisList{axis});
  Type padded{factor.expr->dtype, ir::pick(factor.shape, order)};
  const std::int64_t line = plan.machine().line_bytes / ir::byte_width(padded.dtype);
  std::int64_t& row = padded.shape.back();
  row = row < kConflictLines * line ? (row + lanes - 1) / lanes * lanes
                                    : ((row + line - 1) / line | 1) * line;
  const ExprPtr packed = move_axes(load(plan.allocate(padded)), order, rank);
  plan.emit_hoisted(factor.shape, {packed, factor.expr});
  return packed;
}

/// Products share a small copy. A large one is made again, so that it takes no room meanwhile.
ExprPtr pack_once(Frame& frame, const Factor& factor, int axis, std::int64_t lanes) {
  const bool in_pairs = factor.shape != frame.type(factor.var).shape;  // along an axis of its own
  if (in_pairs) return pack(frame.plan(), factor, axis, lanes);
  ExprPtr& copy = frame.packed_copy(factor.var, axis, factor.expr->dtype);
  if (copy == nullptr || frame.type(factor.var).bytes() > frame.plan().machine().far_bytes / 4)
    copy = pack(frame.plan(), factor, axis, lanes);
  return copy;
}

void pack_if_reused(Frame& frame, std::array<Factor, 2>& factors, std::int64_t lanes) {
  const PlanBuilder& plan = frame.plan();
  // Small matrices take a lane each, and so both must have the batch last.
  const auto is_small = [](const Factor& x) {
    return x.free_size() < kCpu.lanes && product(ir::pick(x.shape, x.contracted)) < kCpu.lanes;
  };
  const bool by_lanes = std::ranges::all_of(factors, is_small);
  // A batch axis serves only if no other fills a vector, since both factors would have to follow
  // it.
  const bool with_batch = std::ranges::none_of(factors, &Factor::fills_vectors);
  // Without a factor that streams, each result would need a horizontal sum of its own.
  bool streams = factors[0].streams(lanes) || factors[1].streams(lanes);
  for (const int side : {1, 0}) {
    Factor& factor = factors.at(side);
    const int axis = factor.longest_kept_axis(with_batch);
    if (axis < 0 || factor.shape[axis] < lanes || !factor.expr->varies_along(axis)) continue;
    const std::int64_t rows = factors.at(1 - side).free_size();
    const std::int64_t terms = product(ir::pick(factor.shape, factor.contracted));
    const std::int64_t reuse = rows * plan.repeats(factor.expr);
    // Each register tile that passes over a half type would widen it again.
    const bool widens = ir::is_half(factor.expr->dtype) && rows >= kMinBlockedSide;
    if (widens) factor.expr = accumulable(factor.expr);
    if (widens || (by_lanes && rows > 1 && !factor.streams_along(axis, lanes)) ||
        (!streams && reuse >= std::clamp(terms / 2, kMinPackedReuse, kSurePackedReuse)) ||
        (factor.conflicts(plan.machine()) && rows >= kMinPaddedRows && reuse >= kMinPaddedReuse)) {
      // Of a factor that is broadcast, a register tile reads a few rows, each from end to end.
      const bool is_broadcast = side == 0 && !by_lanes && factors[1].streams(lanes);
      factor.expr =
          pack_once(frame, factor, is_broadcast ? factor.longest_summed_axis() : axis, lanes);
      streams = true;
    }
  }
}

/// A few columns leave most of a vector empty. If the terms of the other factor lie together, the
/// columns are laid out likewise, so that vectors can run along the sums.
void pack_if_narrow(Frame& frame, std::array<Factor, 2>& factors, std::int64_t lanes) {
  for (const int side : {1, 0}) {
    Factor& narrow = factors.at(side);
    const Factor& other = factors.at(1 - side);
    const int axis = narrow.contracted.back();
    const bool pays =
        narrow.free_size() < lanes &&
        narrow.shape[axis] >= std::max(2 * lanes, ir::kClearGain * narrow.free_size()) &&
        other.free_size() * frame.plan().repeats(narrow.expr) >= kSurePackedReuse / 2;
    if (pays && !other.streams(lanes) && !narrow.streams(lanes) &&
        other.streams_along(other.contracted.back(), lanes) && narrow.expr->varies_along(axis) &&
        !narrow.streams_along(axis, lanes)) {
      narrow.expr = pack_once(frame, narrow, axis, lanes);
    }
  }
}

/// Note [Pairs]
///
/// Some processors multiply two bf16s by two others and add both products to an f32 at once. The
/// factors are then arrays of u32s, each two neighbouring terms. The reduction's operands are those
/// relabelled as bf16, a dtype that no other reduction takes. Subnormal factors count as zero.
bool suits_pairs(const Frame& frame, const std::array<Factor, 2>& factors) {
  return frame.plan().machine().has_pairs &&
         std::ranges::all_of(factors, [&](const Factor& factor) {
           const ExprPtr& x = frame[factor.var].expr;
           const std::int64_t terms =
               factor.contracted.size() == 1 ? factor.shape[factor.contracted[0]] : 1;
           return (narrow_source(x) ? narrow_source(x) : x)->dtype == bf16 && !x->reduces &&
                  terms % 2 == 0 && terms >= kCpu.line_elements() &&
                  factor.free_size() >= kCpu.lanes;
         });
}

/// Reads the pairs where they lie, or else makes them.
void pair_up(PlanBuilder& plan, Factor& factor, const ExprPtr& wide_or_narrow) {
  const ExprPtr x = wide_or_narrow->dtype == bf16 ? wide_or_narrow : narrow_source(wide_or_narrow);
  const int axis = factor.contracted[0];
  factor.shape[axis] /= 2;
  const auto half = [&](int first) {
    ir::SliceAttrs slice{Shape(factor.shape.size(), 0), factor.shape,
                         Shape(factor.shape.size(), 1)};
    slice.starts[axis] = first;
    slice.steps[axis] = 2;
    return sliced(x, slice);
  };
  View view = half(0)->view;
  const auto is_aligned = [](std::int64_t bytes) { return bytes % 4 == 0; };
  if (x->is_stored() && view.strides[axis] == 2 && is_aligned(view.base.offset) &&
      std::ranges::all_of(view.base.strides, is_aligned) &&
      std::ranges::all_of(view.strides,
                          [&](std::int64_t stride) { return is_aligned(2 * stride); })) {
    for (std::int64_t& stride : view.strides) stride /= 2;
    view.dtype = u32;
    factor.expr = load(view);
    return;
  }
  const auto bits = [&](int first) {
    return converted(apply(ScalarOp::kBitcast, u16, {half(first)}), u32);
  };
  factor.expr = apply(ScalarOp::kOr, u32,
                      {bits(0), apply(ScalarOp::kShiftLeft, u32, {bits(1), literal(u32, 16)})});
  factor.expr = pack(plan, factor, factor.longest_kept_axis(!factor.fills_vectors()),
                     plan.machine().vector_bytes / 4);
}

/// The operands of the reduction, over the `rank` axes of the result and then the contracted ones.
Exprs terms_of(const std::array<Factor, 2>& factors, int rank, bool zero_wins) {
  const int joint_rank = rank + ir::count(factors[0].contracted);
  int next_free = ir::count(factors[0].batch);
  Exprs operands;
  for (const Factor& factor : factors) {
    const AxisList places = ir::join(ir::range(0, ir::count(factor.batch)),
                                     ir::range(next_free, next_free + ir::count(factor.free)),
                                     ir::range(rank, joint_rank));
    const AxisList order = ir::join(factor.batch, factor.free, factor.contracted);
    operands.push_back(accumulable(
        move_axes(factor.expr, ir::pick(places, ir::inverse_permutation(order)), joint_rank)));
    next_free += ir::count(factor.free);
  }
  const DType dtype = operands[0]->dtype;
  return zero_wins && ir::is_float(dtype) ? Exprs{apply(ScalarOp::kScale, dtype, operands)}
                                          : operands;
}

}  // namespace

void lower_reduce(Frame& frame, const Equation& equation) {
  const auto& [op, axes, any_lane] = equation.as<ir::ReduceAttrs>();
  const Var x = equation.inputs[0];
  const Type& type = frame.type(x);
  if (type.size() == 0) {
    return frame.define(equation.outputs[0], {literal(ir::identity_of(op, type.dtype))});
  }
  if (frame[x].expr->reduces) frame.stored(x);
  const AxisList order = ir::join(ir::other_axes(type.rank(), axes), axes);
  define_reduction(
      frame, equation.outputs[0], op, ir::pick(type.shape, axes),
      {accumulable(move_axes(frame[x].expr, ir::inverse_permutation(order), type.rank()))});
}

void lower_dot(Frame& frame, const Equation& equation) {
  const auto& attrs = equation.as<ir::DotAttrs>();
  const Var result = equation.outputs[0];
  const Type& type = frame.type(result);
  std::array<Factor, 2> factors = {
      Factor(frame, equation.inputs[0], attrs.lhs_batch, attrs.lhs_contract),
      Factor(frame, equation.inputs[1], attrs.rhs_batch, attrs.rhs_contract)};
  Shape extents = ir::pick(factors[0].shape, factors[0].contracted);
  if (product(extents) == 0) return frame.define(result, {literal(type.dtype, 0)});
  const Machine& machine = frame.plan().machine();
  if (machine.has_blas && !frame.plan().in_parallel_loop() &&
      suits_library(attrs, frame.type(equation.inputs[0]), frame.type(equation.inputs[1]),
                    frame.plan().options().eager_passes)) {
    const std::array<ExprPtr, 2> read = lower_library_product(frame, equation);
    if (!attrs.zero_wins) return;
    for (const int side : {0, 1}) factors.at(side).expr = read.at(side);
    const ExprPtr careful = reduce_whole(ScalarOp::kAdd, type.shape, extents,
                                         terms_of(factors, type.rank(), /*zero_wins=*/true));
    return frame.plan().emit_mending(type.shape,
                                     {frame[result].expr, converted(careful, type.dtype)});
  }

  const bool in_pairs = !attrs.zero_wins && suits_pairs(frame, factors);
  for (const int side : {0, 1}) {
    const Var v = factors.at(side).var;
    const bool reused = factors.at(1 - side).free_size() > 1 && !in_pairs;
    if (frame[v].expr->reduces || (reused && !is_free_to_reread(*frame[v].expr))) frame.stored(v);
  }
  for (Factor& factor : factors) {
    factor.expr = frame[factor.var].expr;
    if (in_pairs) pair_up(frame.plan(), factor, frame[factor.var].expr);
  }
  if (in_pairs) extents[0] /= 2;
  const bool has_register_tiles = machine.register_rows > 0;
  if (product(extents) > 1 && has_register_tiles) {
    const int lanes = machine.vector_bytes / std::max(ir::byte_width(factors[0].expr->dtype), 4);
    // Where the terms cannot fill a wide vector either, columns that fill half of one will do.
    const bool is_short = std::ranges::max(extents) < lanes;
    pack_if_reused(frame, factors, is_short ? std::min<std::int64_t>(lanes, kCpu.lanes) : lanes);
    if (!in_pairs) pack_if_narrow(frame, factors, lanes);
  }

  // Tiling cuts sums that are deeper still.
  const bool is_deep =
      product(extents) > machine.near_terms() && product(extents) <= machine.far_terms();
  const bool is_wide = std::min(factors[0].free_size(), factors[1].free_size()) >= kMinBlockedSide;
  Exprs terms = terms_of(factors, type.rank(), attrs.zero_wins);
  for (ExprPtr& x : terms) x = in_pairs ? apply(ScalarOp::kOpaque, bf16, {x}) : x;
  define_reduction(frame, result, ScalarOp::kAdd, extents, terms,
                   has_register_tiles && is_deep && is_wide);
}

}  // namespace weft::backends
