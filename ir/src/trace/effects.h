// Making effects, and taking them out of work that is done again; see Note [Effects].
#pragma once

#include <functional>

#include "ir/src/array/value.h"
#include "ir/src/core/graph.h"

namespace weft::ir {

class EffectCall;

/// What a kCallback runs. It is called once for all the lanes, if any of them is active.
using Handler = std::function<void(const EffectCall&)>;

/// Records or runs an effect that happens if the bool scalar `when` is set.
void bind_effect(EffectAttrs attrs, const Array& when, const Arrays& operands);
void bind_callback(Handler handler, const Array& when, const Arrays& operands);

/// The handler that has this number. Throws if no program holds it any more.
std::shared_ptr<const Handler> find_handler(std::uint64_t number);

/// The same computation in silence. A pullback that it holds keeps its effects: they belong to a
/// backward pass that has not run yet.
GraphPtr without_effects(const GraphPtr& graph);
/// For a primitive that is not itself a kEffect.
Primitive without_effects(Primitive primitive);

/// As `without_effects`, in place, for a graph that is not finished. No Var changes its number.
void remove_effects(Graph& graph);

}  // namespace weft::ir
