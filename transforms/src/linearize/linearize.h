// Reverse mode and linearization: jvp, then split, then for reverse mode, transpose.
#pragma once

#include "transforms/src/jvp/jvp.h"
#include "transforms/src/split/split.h"

namespace weft::transforms {

/// The jvp of a graph, split. The first half returns the graph's results and then the residuals.
struct Halves : Split {
  ir::Mask has_tangent;  // of the graph's results
};

/// Halves to be run as two programs, where no later pass will see both. They agree on a schedule
/// for each budget, and pass no residual that the second does not read.
Halves standalone_halves(const ir::GraphPtr& graph, const ir::Mask& wrt, Purpose purpose);

/// A graph's results at a point, and its derivative there. Each part is applied as one kCall.
class Linearization {
 public:
  /// Computes the results and the residuals, for the derivative with respect to the flagged
  /// arguments.
  Linearization(const ir::GraphPtr& graph, const ir::Arrays& arguments, const ir::Mask& wrt,
                Purpose purpose);

  const ir::Arrays& results() const { return results_; }
  /// Of the flagged arguments.
  const ir::Types& argument_types() const { return wrt_types_; }

  /// From a tangent for each flagged argument to one for each result. Needs Purpose::kRun.
  ir::Arrays push_forward(const ir::Arrays& tangents) const;
  /// From a cotangent for each result, or a symbolic zero, to one for each flagged argument.
  ir::Arrays pull_back(const ir::Arrays& cotangents) const;

 private:
  ir::Arrays results_;
  ir::Types wrt_types_;
  ir::Mask has_tangent_;  // of the results
  ir::GraphPtr linear_;
  ir::Arrays residuals_;  // the arguments of `linear_`, empty at the tangents
};

/// The cotangents of the flagged arguments, as accumulators and not rounded to a half type.
ir::Arrays wide_pullback(const ir::GraphPtr& graph, const ir::Arrays& arguments,
                         const ir::Mask& wrt, const ir::Arrays& cotangents);

}  // namespace weft::transforms
