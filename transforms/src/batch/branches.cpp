// The batching rule for cond. With a shared index it is still a branch. With a batched one every
// branch runs, each under the mask of the lanes that chose it; see Note [Idle lanes].
#include "ir/src/control/bind.h"
#include "ir/src/core/origin.h"
#include "transforms/src/batch/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

/// The lanes whose index, once clamped, is `branch`.
Array lanes_choosing(const Array& index, int branch, int num_branches) {
  const Array wanted = filled(index.type(), branch);
  if (branch == 0) return ir::map(ScalarOp::kLessEqual, {index, wanted});
  if (branch == num_branches - 1) return ir::map(ScalarOp::kLessEqual, {wanted, index});
  return ir::map(ScalarOp::kEqual, {index, wanted});
}

class Branches {
 public:
  Branches(const std::vector<GraphPtr>& bodies, const LanesList& operands)
      : bodies_(bodies), operands_(operands), kept_(common_sources(bodies)) {
    const Types types = bodies[0]->result_types();
    for (int i = 0; i < count(kept_); ++i) {
      const Source& source = kept_[i];
      const bool stays = keeps_idle_lanes(source, types[i]) && source.view.is_identity() &&
                         (!source.is_written() || operands[source.param].batched());
      if (!stays) kept_[i] = {};
    }
  }

  LanesList take_one(const Batch& batch, const Array& index) const {
    const BatchAxes axes = joint_axes(batch);
    std::vector<Traced> traced = each(range(0, count(bodies_)), [&](int b) {
      return ir::trace(
          {}, [&](const Arrays& /*none*/) { return batch.at(run(batch, b, operands_), axes); });
    });
    return with_axes(bind_cond(index, std::move(traced), {}), axes);
  }

  /// The branches take turns to update an operand in place. Only one result can have its storage.
  LanesList take_all(const Batch& batch, const Array& index) const {
    if (count(bodies_) == 1) return run(batch, 0, operands_);
    LanesList current = operands_;
    LanesList results(kept_.size());
    for (int b = 0; b < count(bodies_); ++b) {
      const Batch chosen = batch.only(lanes_choosing(index, b, count(bodies_)));
      const LanesList out =
          replaced_by(b).empty() ? run(chosen, b, current) : run_if_chosen(chosen, b, current);
      Mask taken(current.size());
      for (int i = 0; i < count(out); ++i) {
        const int operand = kept_[i].param;
        if (operand >= 0 && !kept_[i].is_written()) {
          results[i] = operands_[operand];
        } else if (operand >= 0 && !taken[operand]) {
          results[i] = current[operand] = out[i];
          taken[operand] = true;
        } else {
          results[i] = b == 0 ? out[i] : chosen.where_active(out[i], results[i]);
        }
      }
    }
    return results;
  }

 private:
  /// For each result, the batch axis of the first branch that has one.
  BatchAxes joint_axes(const Batch& batch) const {
    BatchAxes joint(kept_.size(), kShared);
    for (const GraphPtr& branch : bodies_) {
      const BatchAxes own = batch_body(batch, branch, axes_of(operands_)).out_axes;
      for (int i = 0; i < count(joint); ++i) {
        if (joint[i] == kShared) joint[i] = own[i];
      }
    }
    return joint;
  }

  /// The kept results for which branch `b` returns some other value.
  std::vector<int> replaced_by(int b) const {
    const Sources own = sources(*bodies_[b]);
    std::vector<int> results = range(0, count(own));
    std::erase_if(results, [&](int i) {
      return kept_[i].param < 0 ||
             (own[i].is_in_place_of(kept_[i].param) && own[i].change <= kept_[i].change);
    });
    return results;
  }

  LanesList run(const Batch& batch, int b, const LanesList& operands) const {
    LanesList out = inline_batched(batch, bodies_[b], operands);
    if (!batch.masked()) return out;
    for (const int i : replaced_by(b))
      out[i] = batch.where_active(out[i], operands[kept_[i].param]);
    return out;
  }

  /// Replacing a large array costs all of it, so that is skipped when no lane asks for it.
  LanesList run_if_chosen(const Batch& chosen, int b, const LanesList& operands) const {
    BatchAxes axes;
    const Traced take = ir::trace({}, [&](const Arrays& /*none*/) {
      const LanesList out = run(chosen, b, operands);
      axes = axes_of(out);
      return arrays_of(out);
    });
    const Types types = take.graph->result_types();
    const Traced skip = ir::trace({}, [&](const Arrays& /*none*/) {
      return each(range(0, count(types)), [&](int i) {
        return kept_[i].is_written() ? chosen.at(operands[kept_[i].param], axes[i])
                                     : filled(types[i], 0);
      });
    });
    const OriginScope origin(Role::kPlain);
    return with_axes(bind_cond(convert(chosen.any_active(), i32), {skip, take}, {}), axes);
  }

  const std::vector<GraphPtr>& bodies_;
  const LanesList& operands_;
  Sources kept_;  // for each result, the operand that it equals in idle lanes, if any
};

}  // namespace

LanesList batch_cond(const Batch& batch, const Primitive& cond, const LanesList& in) {
  const LanesList operands = sublist(in, 1);
  const Branches branches(cond.bodies, operands);
  return in[0].batched() ? branches.take_all(batch, in[0].array)
                         : branches.take_one(batch, in[0].array);
}

}  // namespace weft::transforms
