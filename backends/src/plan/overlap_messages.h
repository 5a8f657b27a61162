#pragma once

#include "backends/src/plan/plan.h"

namespace weft::backends {

/// Splits each message into a start and a wait, if there is work to do between them. The plan's
/// launches must say what they write, and its buffers not yet share memory.
void overlap_messages(Plan& plan);

}  // namespace weft::backends
