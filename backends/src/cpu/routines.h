// The C++ routines that a CPU's plan may call by name.
#pragma once

#include "backends/src/cpu/runtime.h"
#include "ir/src/core/primitive.h"

namespace weft::backends::cpu {

/// Whether a routine can stand in for the composite; see Note [Composites].
bool has_routine(const ir::Primitive& composite);

/// The routine that a call names. It takes what the call reads, and then what it writes.
HostFunction routine_for(const LibraryCall& call);

}  // namespace weft::backends::cpu
