// Rewriting a graph at every depth.
#pragma once

#include <absl/functional/function_ref.h>

#include "backends/src/machine/vocabulary.h"

namespace weft::backends {

/// The primitive with `pass` applied to each of its bodies. That of a composite is never run.
Primitive with_bodies(Primitive primitive, absl::FunctionRef<GraphPtr(const GraphPtr&)> pass);

/// The graph with `rule` in place of each equation of that op, at every depth. It is the same graph
/// if it has none.
GraphPtr replace_op(const GraphPtr& graph, Op op,
                    absl::FunctionRef<Arrays(const Primitive&, const Arrays&)> rule);

bool has_bodies(const Graph& graph);

/// Whether it converts f32 to f64, which a sum may as well do after adding as before.
bool widens(const Graph& graph, const Equation& equation);

}  // namespace weft::backends
