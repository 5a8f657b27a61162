// The process's Transports, which graphs and plans know by number; see Note [Ranks].
#pragma once

#include <weft/detail/transport.h>

#include <memory>

#include "ir/src/core/primitive.h"

namespace weft::ir {

/// Throws if it has been removed.
std::shared_ptr<detail::Transport> find_transport(int number);

/// This rank's part in an ordered collective of the given operand, but for the buffers.
detail::Message message_for(const CollectiveAttrs& attrs, const Type& operand);

}  // namespace weft::ir
