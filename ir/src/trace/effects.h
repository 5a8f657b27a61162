// Making effects; see Note [Effects].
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

}  // namespace weft::ir
