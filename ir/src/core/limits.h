// The stated limits. Each is far above real use, and docs/embedding.md lists them.
#pragma once

#include <absl/functional/function_ref.h>

namespace weft::ir {

/// Low enough that the axes of a product's two operands fit in a machine word.
inline constexpr int kMaxRank = 32;

/// Loops, branches and calls inside one another. Every pass recurses once for each.
inline constexpr int kMaxBodyDepth = 256;

/// Traces that are open at once on a thread. A pass opens a few for each body that it is inside.
inline constexpr int kMaxTraceDepth = 1024;

/// Separate arrays that one op returns. Each costs some hundred bytes, however few elements it has.
inline constexpr int kMaxParts = 1 << 24;

/// Fails if this thread is about to run out of stack, as a small one can within the limits above.
/// Whatever recurses once for each level of nesting calls it.
void check_stack_room();

/// Runs work that recurses without asking, as compilers do. Unless this thread's stack is known to
/// have room to spare, it waits while a new thread does it, at the same call site.
void on_deep_stack(absl::FunctionRef<void()> work);

}  // namespace weft::ir
