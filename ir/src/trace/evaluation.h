// The values of a graph that is still being traced, for a function that reads them as it goes.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "ir/src/array/value.h"
#include "ir/src/core/graph.h"

namespace weft::ir {

/// Runs each equation at most once, and only if a value that is asked for needs it. So any number
/// of reads take time linear in the length of the trace.
class Evaluation {
 public:
  using Run = absl::FunctionRef<Arrays(const Equation&, const Arrays&)>;

  /// Gives a parameter its value.
  void assign(Var v, const Array& value);

  /// `graph` must be the same each time, but for the equations that have been added to it.
  Array value_of(const Graph& graph, Var wanted, Run run);

 private:
  /// The positions, in order, of the equations that must run before `wanted` has a value.
  std::vector<int> missing_for(const Graph& graph, Var wanted) const;

  Arrays values_;                // by Var; empty until known
  std::vector<int> defined_by_;  // by Var
  int num_equations_ = 0;        // that are in `defined_by_`
};

}  // namespace weft::ir
