// The checking mode that finds a trace gone stale. jit reads what a function captures only when it
// traces, so the way to see a change is to trace again and compare.
#pragma once

#include <weft/detail/flat_call.h>

#include "ir/src/trace/trace.h"

namespace weft::runtime {

/// If a CheckCapturesScope or the environment asks for it, traces `call`, and throws unless that
/// gives `kept` again, with equal captured arrays.
void check_captures(const ir::Traced& kept, detail::FlatCall& call);

}  // namespace weft::runtime
