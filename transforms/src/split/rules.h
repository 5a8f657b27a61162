// The rules of splitting. Each takes an equation with both linear and other inputs, and records
// one equation that computes what is known and another that computes what is linear.
#pragma once

#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"
#include "transforms/src/carries/feedback.h"
#include "transforms/src/split/schedule.h"
#include "transforms/src/split/split.h"

namespace weft::transforms {

struct Staged {
  ir::Arrays values;
  Stages stages;

  ir::Arrays known() const { return ir::filter(values, linear_flags(stages), false); }
};

/// Interleaves the two halves' results. The first half's may be followed by what it saved.
Staged merge(const ir::Mask& linear, const ir::Arrays& first, const ir::Arrays& second);

/// What a first half saved, out of all that it returned.
template <class T>
std::vector<T> saved_of(const Split& halves, const std::vector<T>& first) {
  return ir::sublist(first, std::count(halves.linear.begin(), halves.linear.end(), false));
}

/// Whether it neither computes nor stores anything: a view, a constant, an iota or a marker.
bool is_free(const ir::Primitive& p);

/// Whether the equation's outputs may hold little of this operand, or pass it on to what does.
bool reads_part(const ir::Equation& equation, int operand);

/// The stage of every Var of a separated graph.
Stages stages_of_vars(const ir::Graph& graph, Stages params);

/// Records the equations of `graph`, each of them wholly known or wholly linear.
Staged separate(const ir::Graph& graph, const Staged& arguments, Policy policy);

/// A loop's body, split so that each carry is linear in all steps or in none.
struct SplitBody : Split {
  Stages params;

  int count_of(Stage stage) const {
    return static_cast<int>(std::count(params.begin(), params.end(), stage));
  }
  /// Of the known carry, and of what a loop would stack for each step.
  StepSize step_size(const ir::Types& param_types) const;
};

/// `otherwise` has the stage that each parameter has unless it is linear.
SplitBody split_body(const Feedback& loop, const ir::Mask& linear, const Stages& otherwise);
SplitBody split_scan_body(const ir::Primitive& loop, const Stages& inputs);
/// `step` is the loop's own, or stands for some of its trips.
SplitBody split_while_body(const ir::Primitive& loop, const ir::GraphPtr& step,
                           const Stages& inputs);

/// If the loop's step would save a large carry for the sake of a while loop inside it, a graph from
/// the loop's inputs to its linear outputs that does not; see Note [Flattening]. Otherwise null.
ir::GraphPtr flat_replay(const ir::Primitive& loop, const Staged& in, const SplitBody& step);

/// A while loop in which an axis is free, changed so that all the lanes take as many trips as the
/// one that takes most. It has one more carry, last: whether this lane's test holds.
ir::Primitive in_lockstep(const ir::Primitive& loop);

Staged split_scan(const ir::Primitive& loop, const Staged& in);
Staged split_checkpointed_scan(const ir::Primitive& loop, const Staged& in, Policy policy);
Staged split_while(const ir::Primitive& loop, const Staged& in);
Staged split_associative_scan(const ir::Primitive& loop, const Staged& in);
Staged split_cond(const ir::Primitive& cond, const Staged& in, Policy policy);

/// Two forms of a separated graph that number their Vars alike, and add the same new ones.
struct Replayable {
  ir::Graph recording;  // computes `saved`
  ir::Graph replaying;  // has to be given them
  ir::Vars saved;       // the known values that are labelled as saved, at any depth
};

Replayable replayable(const ir::Graph& graph, const Stages& stages);

/// For each Var of a separated graph, whether the second half should be given it rather than
/// compute it again. The parameters are all flagged. `wanted` are the known Vars that it reads.
ir::Mask choose_residuals(const ir::Graph& graph, const Stages& stages, const ir::Vars& wanted,
                          Policy policy);

}  // namespace weft::transforms
