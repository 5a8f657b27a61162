#include "backends/src/lower/partial_sums.h"

#include <algorithm>
#include <utility>
#include "ir/src/trace/accumulation.h"

namespace weft::backends {
namespace {

/// On a GPU it is split if it takes longer than a launch, until there are blocks to fill a card.
constexpr std::int64_t kMinGpuSplitWork = kCard.threads() * kCard.lanes;
constexpr std::int64_t kWantedBlocks = kCard.busy_tasks();
constexpr std::int64_t kMinTermsInPart = ir::kMaxChain;
constexpr std::int64_t kMinParts = ir::kClearGain;

/// Into how many parts to cut `extents[0]` on a CPU: enough for each worker to have a register tile
/// of results. That depends on the shape alone.
std::int64_t parts_for_threads(const Shape& kept, const Shape& extents) {
  const std::int64_t results = product(kept), terms = product(extents);
  if (static_cast<double>(results) * static_cast<double>(terms) < kCpu.dispatch_work()) return 1;
  const std::int64_t tile = kCpu.lanes * (results == 1 ? 1 : kCpu.chains);
  const std::int64_t parts =
      std::min({kCpu.workers * tile / results, terms / ir::kMaxChain, extents[0]});
  return parts < kMinParts ? 1 : even_chunk(extents[0], parts);
}

/// The same for a GPU, where one block computes at least one result.
std::int64_t parts_for_blocks(const Shape& kept, const Shape& extents, const Exprs& operands) {
  bool terms_are_adjacent = true;
  for (const ExprPtr& x : operands) {
    for_each_load(x, [&](const Expr& leaf, bool) {
      terms_are_adjacent &= !ir::contains(ir::sublist(leaf.view.strides, 0, kept.size()), 1);
    });
  }
  const std::int64_t results = product(kept);
  if (results * product(extents) < kMinGpuSplitWork) return 1;
  const std::int64_t blocks = terms_are_adjacent ? results : (results + 7) / 8;
  const std::int64_t parts =
      std::min({kWantedBlocks / blocks, product(extents) / kMinTermsInPart, extents[0]});
  return parts < kMinParts ? 1 : even_chunk(extents[0], parts);
}

/// The terms from `begin` to `end` along the first reduced axis.
Exprs some_terms(const Exprs& operands, const Shape& kept, const Shape& extents, std::int64_t begin,
                 std::int64_t end) {
  const Shape whole = ir::join(kept, extents);
  ir::SliceAttrs slice{Shape(whole.size(), 0), whole, Shape(whole.size(), 1)};
  slice.starts[kept.size()] = begin;
  slice.sizes[kept.size()] = end - begin;
  return ir::each(operands, [&](const ExprPtr& x) { return sliced(x, slice); });
}

/// `parts` divides `extents[0]`.
ExprPtr reduce_equal_parts(PlanBuilder& plan, ScalarOp op, const Shape& kept, Shape extents,
                           Exprs operands, std::int64_t parts) {
  const Shape whole = ir::join(kept, extents);
  const Type partial{ir::accumulator(operands[0]->dtype), ir::join(kept, Shape{parts})};
  extents[0] /= parts;
  for (ExprPtr& x : operands) x = reshaped(x, whole, ir::join(partial.shape, extents));
  // The parts are outermost in memory, so that vectors run along the results.
  const int rank = ir::count(kept);
  const ExprPtr stored =
      move_axes(load(plan.allocate({partial.dtype, ir::inserted(kept, 0, parts)})),
                ir::inserted(ir::range(0, rank), 0, rank), rank + 1);
  plan.emit(partial.shape, {stored, reduce_whole(op, partial.shape, extents, std::move(operands))});
  return reduce_whole(op, kept, {parts}, {stored});
}

}  // namespace

ExprPtr reduce_whole(ScalarOp op, const Shape& kept, const Shape& extents, Exprs operands) {
  const DType dtype = operands[0]->dtype;
  if (product(extents) > 1) return reduction(op, ir::count(kept), extents, std::move(operands));
  for (ExprPtr& x : operands) x = reshaped(x, ir::join(kept, extents), kept);
  return operands.size() == 1 ? operands[0] : apply(ScalarOp::kMul, dtype, operands);
}

ExprPtr reduce_in_parts(PlanBuilder& plan, ScalarOp op, const Shape& kept, Shape extents,
                        Exprs operands) {
  std::int64_t parts = 1;
  if (!plan.in_parallel_loop() && !extents.empty()) {
    const int rank = ir::count(kept);
    const auto longest = static_cast<int>(std::ranges::max_element(extents) - extents.begin());
    AxisList places = ir::range(0, rank + ir::count(extents));
    std::swap(places[rank], places[rank + longest]);
    std::swap(extents[0], extents[longest]);
    for (ExprPtr& x : operands) x = move_axes(x, places, ir::count(places));
    parts = plan.machine().threads_per_worker == 1 ? parts_for_threads(kept, extents)
                                                   : parts_for_blocks(kept, extents, operands);
  }
  if (parts == 1) return reduce_whole(op, kept, extents, std::move(operands));

  const std::int64_t length = extents[0];
  const std::int64_t covered = length / parts * parts;
  const Exprs rest = some_terms(operands, kept, extents, covered, length);
  operands = some_terms(operands, kept, extents, 0, covered);
  extents[0] = covered;
  ExprPtr total = reduce_equal_parts(plan, op, kept, extents, std::move(operands), parts);
  if (covered == length) return total;
  extents[0] = length - covered;
  return apply(op, total->dtype, {total, reduce_whole(op, kept, extents, rest)});
}

ExprPtr multiply_in_blocks(PlanBuilder& plan, const Shape& kept, const Shape& extents,
                           const Exprs& operands) {
  const std::int64_t length = extents[0];
  const std::int64_t blocks = std::min(ceil_div(product(extents), plan.machine().long_run), length);
  const ExprPtr stored = load(plan.allocate({ir::accumulator(operands[0]->dtype), kept}));
  ExprPtr total;
  for (std::int64_t block = 0; block < blocks; ++block) {
    const std::int64_t begin = length * block / blocks;
    const std::int64_t end = length * (block + 1) / blocks;
    Shape own = extents;
    own[0] = end - begin;
    const ExprPtr part =
        reduce_whole(ScalarOp::kAdd, kept, own, some_terms(operands, kept, extents, begin, end));
    if (total) plan.emit(kept, {stored, total});
    total = total ? apply(ScalarOp::kAdd, part->dtype, {stored, part}) : part;
  }
  return total;
}

}  // namespace weft::backends
