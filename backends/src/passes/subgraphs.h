// Taking graphs apart, and weighing the pieces.
#pragma once

#include <absl/functional/function_ref.h>

#include "ir/src/array/value.h"
#include "ir/src/core/graph.h"

namespace weft::backends {

/// What a while loop is taken to run for, wherever a decision needs a number.
inline constexpr int kAssumedWhileTrips = 16;

/// The function that computes `outputs` from `inputs`, which must cut every path from the
/// parameters.
ir::GraphPtr extract(ir::Graph graph, const ir::Vars& inputs, const ir::Vars& outputs);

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

/// Roughly, the scalar operations in one run.
double work(const ir::Graph& graph);
double work(const ir::Graph& graph, const ir::Equation& equation);

/// How often an equation runs its bodies; a guess for a while.
double trips(const ir::Equation& equation);

/// The number of terms in each result of a product.
std::int64_t contracted_size(const ir::Graph& graph, const ir::Equation& dot);

}  // namespace weft::backends
