// Rewriting a graph at every depth.
#pragma once

#include <absl/functional/function_ref.h>

#include "ir/src/array/value.h"
#include "ir/src/core/graph.h"

namespace weft::backends {

/// The primitive with `pass` applied to each of its bodies.
ir::Primitive with_bodies(ir::Primitive primitive,
                          absl::FunctionRef<ir::GraphPtr(const ir::GraphPtr&)> pass);

/// The graph with `rule` in place of each equation of that op, at every depth. It is the same graph
/// if it has none.
ir::GraphPtr replace_op(
    const ir::GraphPtr& graph, ir::Op op,
    absl::FunctionRef<ir::Arrays(const ir::Primitive&, const ir::Arrays&)> rule);

bool has_bodies(const ir::Graph& graph);

/// Whether it converts f32 to f64, which a sum may as well do after adding as before.
bool widens(const ir::Graph& graph, const ir::Equation& equation);

}  // namespace weft::backends
