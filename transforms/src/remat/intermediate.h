// A graph's values as a user sees them.
#pragma once

#include <weft/remat.h>

#include "ir/src/core/graph.h"

namespace weft::transforms {

/// Output `v` of one of the graph's equations, without its name.
Intermediate describe(const ir::Graph& graph, const ir::Equation& equation, ir::Var v);

/// The name that the equation gives its operand; empty for any but `named`.
std::string name_given_by(const ir::Equation& equation);

/// For each Var, a name that `named` has given it, if any.
std::vector<std::string> names_of_vars(const ir::Graph& graph);

}  // namespace weft::transforms
