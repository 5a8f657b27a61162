#pragma once

#include "backends/src/lower/plan.h"

namespace weft::backends {

/// Gives each scratch buffer its place in the arena. With `reuse`, buffers that are never live
/// together share memory.
void assign_buffers(Plan& plan, bool reuse);

}  // namespace weft::backends
