// Which parameter of a body each value is an update of, through views, branches and inner loops.
//
// Note [Sources]
//
// A loop that touches a few windows of a large carry must not pay for all of it at every step. Each
// pass that could make it pay asks this one analysis:
//
//   - Simplify makes a const of a carry that is its own parameter.
//   - Under a mask, a scatter leaves idle lanes alone, so batching need not select the whole of a
//     result against its parameter; see Note [Idle lanes].
//   - Reverse mode keeps one copy of a carry that passes through inner loops; see Note
//   [Flattening].
//   - Lowering gives a branch's result the memory of its source; see Note [Updating in place].
#pragma once

#include <cstdint>
#include <vector>

#include "ir/src/analysis/rearrangement.h"
#include "ir/src/core/graph.h"

namespace weft::ir {

/// What may have happened to a parameter on the way. Each includes those before it.
enum class Change : std::uint8_t {
  kNone,
  kWindows,     ///< Scatters write into it.
  kAll,         ///< Some branch of a cond returns another value in its place.
  kDerivative,  ///< It goes through a custom rule or a kStopGradient.
};

/// The value is `view` of the parameter, after `change`.
struct Source {
  int param = -1;  // or -1 for a value that is computed in any other way
  Change change = Change::kNone;
  Rearrangement view;

  /// Whether it is that parameter, element for element, changed or not.
  bool is_in_place_of(int other) const { return param == other && view.is_identity(); }
  bool is_written() const { return param >= 0 && change != Change::kNone; }
};

using Sources = std::vector<Source>;

/// Of each Var.
Sources var_sources(const Graph& body);

/// Of each result.
Sources sources(const Graph& body);

/// Of each result of the branches together. One that writes has its way over one that does not.
Sources common_sources(const std::vector<GraphPtr>& branches);

/// Of each output, with positions among the equation's inputs for parameters.
Sources output_sources(const Graph& graph, const Equation& equation);

/// The inputs that are a loop's first carry, and become its first outputs. None for other ops.
std::vector<int> carried_inputs(const Equation& equation);

}  // namespace weft::ir
