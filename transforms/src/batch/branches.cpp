// The batching rule for cond. With a shared index it is still a branch. With a batched one every
// branch runs, each under the mask of the lanes that chose it; see Note [Idle lanes].
#include "ir/src/control/bind.h"
#include "transforms/src/batch/rules.h"
#include "transforms/src/sources.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// For each result, the batch axis of the first branch that has one.
BatchAxes joint_axes(const Batch& batch, const std::vector<GraphPtr>& branches,
                     const BatchAxes& in_axes) {
  BatchAxes joint(branches[0]->results.size(), kShared);
  for (const GraphPtr& branch : branches) {
    const BatchAxes own = batch_body(batch, branch, in_axes).out_axes;
    for (int i = 0; i < count(joint); ++i) {
      if (joint[i] == kShared) joint[i] = own[i];
    }
  }
  return joint;
}

LanesList take_one_branch(const Batch& batch, const std::vector<GraphPtr>& branches,
                          const Array& index, const LanesList& operands) {
  const BatchAxes out_axes = joint_axes(batch, branches, axes_of(operands));
  std::vector<Traced> traced = each(branches, [&](const GraphPtr& branch) {
    return ir::trace({}, [&](const Arrays& /*none*/) {
      return batch.at(inline_batched(batch, branch, operands), out_axes);
    });
  });
  return with_axes(bind_cond(index, std::move(traced), {}), out_axes);
}

/// The lanes whose index, once clamped, is `branch`.
Array lanes_choosing(const Array& index, int branch, int num_branches) {
  const Array wanted = filled(index.type(), branch);
  if (branch == 0) return ir::map(ScalarOp::kLessEqual, {index, wanted});
  if (branch == num_branches - 1) return ir::map(ScalarOp::kLessEqual, {wanted, index});
  return ir::map(ScalarOp::kEqual, {index, wanted});
}

/// For each result, the operand that it is, or that the branches can take turns to update in
/// place; otherwise -1. Only one result can have an operand's storage.
std::vector<int> threaded_operands(const std::vector<GraphPtr>& branches,
                                   const LanesList& operands) {
  Mask taken(operands.size());
  return each(common_sources(branches), [&](const Source& source) {
    if (source.param < 0 || !source.written) return source.param;
    if (!operands[source.param].batched() || taken[source.param]) return -1;
    taken[source.param] = true;
    return source.param;
  });
}

LanesList take_every_branch(const Batch& batch, const std::vector<GraphPtr>& branches,
                            const Array& index, const LanesList& operands) {
  if (count(branches) == 1) return inline_batched(batch, branches[0], operands);
  const std::vector<Source> source = common_sources(branches);
  const std::vector<int> threaded = threaded_operands(branches, operands);
  LanesList current = operands;
  LanesList results(threaded.size());
  for (int b = 0; b < count(branches); ++b) {
    const Batch chosen = batch.only(lanes_choosing(index, b, count(branches)));
    const LanesList out = inline_batched(chosen, branches[b], current);
    for (int i = 0; i < count(out); ++i) {
      if (threaded[i] < 0) {
        results[i] = b == 0 ? out[i] : chosen.where_active(out[i], results[i]);
      } else if (source[i].written) {
        results[i] = current[threaded[i]] = out[i];
      } else {
        results[i] = operands[threaded[i]];
      }
    }
  }
  return results;
}

}  // namespace

LanesList batch_cond(const Batch& batch, const Primitive& cond, const LanesList& in) {
  const auto rule = in[0].batched() ? take_every_branch : take_one_branch;
  return rule(batch, cond.bodies, in[0].array, sublist(in, 1));
}

}  // namespace weft::transforms
