// Splits a graph in two: what can be computed from the primal values alone, and what is linear in
// the tangents. Between the halves go the residuals, which this pass keeps few and small.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/src/core/graph.h"

namespace weft::transforms {

/// When a value is known, and what it costs the second half to have it.
enum class Stage : std::uint8_t {
  kInvariant,  ///< The same in every step of the loop around it, or a constant. Never saved.
  kHeld,       ///< A parameter that outlives both halves anyway, such as a scan's xs.
  kKnown,      ///< Known in the first half, and lost unless it is saved.
  kLinear,     ///< Depends on a tangent.
};

using Stages = std::vector<Stage>;

enum class Policy : std::uint8_t {
  kSave,         ///< Save what is dear to compute, and compute the rest again.
  kSaveInlined,  ///< The same, looking through calls: for a loop's body, whose residuals pile up.
  kRemat,        ///< Save the parameters, or only what is read from them, and what is labelled.
};

struct Split {
  /// (the params that are not linear...) -> (the results that are not linear..., saved...)
  /// It has all the effects.
  ir::GraphPtr first;
  /// (the params flagged in `passed`..., saved...) -> (the linear results...)
  /// Each equation either has only linear outputs, or no linear input.
  ir::GraphPtr second;
  ir::Mask passed;  // includes every linear param
  ir::Mask linear;  // of the results
};

/// The results flagged in `forced` go to the second half even if they depend on no tangent.
Split split(const ir::GraphPtr& graph, const Stages& params, const ir::Mask& forced, Policy policy);

ir::Mask linear_flags(const Stages& stages);

/// Reports that `what` depends on a tangent in a way that only a user's rule can have asked for.
[[noreturn]] void fail_nonlinear(std::string_view what);

}  // namespace weft::transforms
