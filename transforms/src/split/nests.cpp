// When a loop that holds a while loop is replayed flat; see Note [Flattening].
#include <algorithm>

#include "ir/src/analysis/silence.h"
#include "ir/src/analysis/sources.h"
#include "ir/src/core/memo.h"
#include "ir/src/core/thresholds.h"
#include "ir/src/trace/named_axes.h"
#include "transforms/src/simplify/prune.h"
#include "transforms/src/split/flatten.h"
#include "transforms/src/split/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// A loop that reaches its while loops less often than this saves fewer copies of its carry than a
/// replay has checkpoints.
constexpr std::int64_t kManyVisits = 16;
/// Saving a carry smaller than this costs less than replaying the steps around the while loop.
constexpr std::int64_t kMinCarryBytes = 256;

std::int64_t visits_inside(const Primitive& p);

/// How often one run of the body may reach the same while loop, up to kManyVisits.
std::int64_t visits_in(const GraphPtr& body) {
  return memoize("visits_in", *body, [&] {
    std::int64_t most = 0;
    for (const Equation& equation : body->equations) {
      most = std::max(most, equation.op == Op::kWhile ? 1 : visits_inside(equation));
    }
    return most;
  });
}

std::int64_t visits_inside(const Primitive& p) {
  std::int64_t runs = p.op == Op::kWhile ? kManyVisits : 1;
  if (p.op == Op::kScan) runs = std::min(p.as<ScanAttrs>().length, kManyVisits);
  std::int64_t most = 0;
  for (const GraphPtr& body : p.bodies) most = std::max(most, runs * visits_in(body));
  return std::min(most, kManyVisits);
}

/// The size of the largest known carry that a step updates in place, and has room to save whole.
std::int64_t largest_saved_carry(const Primitive& loop, const SplitBody& step) {
  const GraphPtr& body = loop.bodies.back();
  const std::int64_t saved = step.step_size(body->param_types()).residuals;
  const Sources source = sources(*body);
  std::int64_t largest = 0;
  for (const Source& result : source) {
    if (result.param < 0 || step.params[result.param] != Stage::kKnown) continue;
    const std::int64_t bytes = body->types[result.param].bytes();
    if (bytes <= saved) largest = std::max(largest, bytes);
  }
  return largest;
}

/// The bytes that one trip of the flat loop saves.
std::int64_t saved_by_trip(const Graph& flat, const Stages& params) {
  const Stages stages = stages_of_vars(flat, params);
  std::int64_t bytes = 0;
  for (const Equation& loop : flat.equations) {
    if (loop.op != Op::kWhile) continue;
    const SplitBody trip = split_while_body(loop, loop.bodies[1], pick(stages, loop.inputs));
    bytes += trip.step_size(loop.bodies[1]->param_types()).residuals;
  }
  return bytes;
}

}  // namespace

GraphPtr flat_replay(const Primitive& loop, const Staged& in, const SplitBody& step) {
  if (visits_inside(loop) < kManyVisits || local_axes(loop).size() > 1) return nullptr;
  const std::int64_t carry = largest_saved_carry(loop, step);
  if (carry < kMinCarryBytes) return nullptr;
  const GraphPtr nest = build_graph(types_of(in.values), [&](const Arrays& arguments) {
    return filter(ir::bind(without_effects(loop), arguments), step.linear);
  });
  GraphPtr flat = memoize("flatten", *nest, [&] { return flatten(prune(nest)); });
  return saved_by_trip(*flat, in.stages) * kClearGain <= carry ? flat : nullptr;
}

}  // namespace weft::transforms
