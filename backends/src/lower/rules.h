// How each primitive becomes formulas and steps. A rule defines its equation's outputs in the
// frame.
#pragma once

#include <vector>

#include "backends/src/lower/frame.h"

namespace weft::backends {

/// Emits the steps that compute the graph's results into `destinations`.
void lower_body(PlanBuilder& plan, const Graph& graph, const std::vector<Tensor>& arguments,
                std::vector<View> destinations);

void lower_reduce(Frame& frame, const Equation& equation);
void lower_dot(Frame& frame, const Equation& equation);

void lower_gather(Frame& frame, const Equation& equation);
void lower_scatter(Frame& frame, const Equation& equation);

void lower_scan(Frame& frame, const Equation& equation);
void lower_while(Frame& frame, const Equation& equation);
void lower_cond(Frame& frame, const Equation& equation);

void lower_argsort(Frame& frame, const Equation& equation);
/// One that the back end has kept, because it has a routine of that name.
void lower_composite(Frame& frame, const Equation& equation);
void lower_message(Frame& frame, const Equation& equation);
void lower_effect(Frame& frame, const Equation& equation);
void lower_extension(Frame& frame, const Equation& equation);

}  // namespace weft::backends
