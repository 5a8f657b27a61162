// The one estimate of what a graph costs to run.
#pragma once

#include <cstdint>

#include "backends/src/machine/vocabulary.h"

namespace weft::backends {

/// What a while loop is taken to run for, wherever a decision needs a number.
inline constexpr int kAssumedWhileTrips = 16;

/// Roughly, the scalar operations in one run.
double work(const Graph& graph);
double work(const Graph& graph, const Equation& equation);

/// The operations for each element of an operand: 1 if it only streams through.
double reuse(const Graph& graph, const Equation& equation, int operand);
/// The same for a product's larger factor, which is what its traffic follows.
double least_reuse(const Graph& graph, const Equation& dot);

/// How often an equation runs its bodies.
double trips(const Equation& equation);

/// The number of terms in each result of a product.
std::int64_t contracted_size(const Graph& graph, const Equation& dot);

}  // namespace weft::backends
