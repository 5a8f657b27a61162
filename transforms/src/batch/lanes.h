// The values that batching rules work on: one array for all the examples, each in its own lane.
//
// Note [Idle lanes]
//
// When examples disagree about a branch or a loop's test, the body runs once for all of them, under
// a mask of the lanes that it is meant for. The others are idle. They compute on whatever they
// hold, which may be outside the body's domain, and their results are thrown away. Five kinds of
// equation must still heed the mask:
//
//   - A while loop, which would otherwise run for as long as an idle lane's test holds.
//   - An effect, which happens only in the active lanes.
//   - A scatter, which leaves idle lanes as they are. A large array that a body only updates then
//     needs no select afterwards, and stays in place; see `keeps_idle_lanes`.
//   - A collective, over this axis or another, to which idle lanes give its identity.
//   - Whatever could turn an idle lane's zero cotangent into NaN, and add that to the gradient of a
//     shared value. The library's derivatives are safe, by Note [Zero wins]; a user's rule is fed
//     zeros in its idle lanes.
//
// The mask is an ordinary bool array in the result, so later transforms need know nothing of it.
// Apart from a while loop's test and collectives, nothing looks across lanes, so a back end may
// tile the batch.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/src/analysis/sources.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"
#include "transforms/src/batch/batch.h"

namespace weft::transforms {

struct Lanes {
  Array array;
  int axis = kShared;

  bool batched() const { return axis != kShared; }
  /// The shape that one example sees.
  Shape example_shape() const;
  /// Where an axis of one example is in `array`.
  int lift(int example_axis) const;
  ir::AxisList lift(const ir::AxisList& example_axes) const;
};

using LanesList = std::vector<Lanes>;

LanesList with_axes(const ir::Arrays& arrays, const BatchAxes& axes);
ir::Arrays arrays_of(const LanesList& values);
BatchAxes axes_of(const LanesList& values);

/// The first place that any of the values has its batch axis, or kShared.
int leading_axis(const LanesList& values);

/// Whether a body's result, of this type for one example, equals its source in the idle lanes. The
/// rules see to that if the source is batched.
bool keeps_idle_lanes(const ir::Source& source, const Type& example);

struct Batch {
  std::int64_t size = 0;
  Array active;  // bool[size], or empty if no lane is idle
  ir::AxisName name;

  bool masked() const { return ir::has_value(active); }
  /// A bool scalar, for a batch that is masked.
  Array any_active() const;
  /// This batch under another mask.
  Batch with_mask(const Array& mask) const { return {size, mask, name}; }

  /// The array with its batch axis at `axis`, repeated along it if it is shared. Only a shared
  /// value can be asked for at kShared.
  Array at(const Lanes& x, int axis) const;
  ir::Arrays at(const LanesList& values, int axis) const;
  ir::Arrays at(const LanesList& values, const BatchAxes& axes) const;

  /// This batch, with the lanes that are false in `chosen` idle too.
  Batch only(const Array& chosen) const;
  /// `x` in the active lanes and `otherwise` in the idle ones, of which there may be some.
  Lanes where_active(const Lanes& x, const Lanes& otherwise) const;
  /// A batched, inexact `x` with zeros in its idle lanes; any other as it is.
  Lanes zero_idle(const Lanes& x) const;
};

}  // namespace weft::transforms
