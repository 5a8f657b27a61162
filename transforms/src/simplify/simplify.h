// Rewrites that make a graph cheaper and never change a result.
#pragma once

#include "ir/src/core/graph.h"

namespace weft::transforms {

/// Merges repeated equations, folds views and constants, and tidies loops and branches: unused
/// operands and results go, an unchanged carry becomes a const, and invariant work moves out.
/// It works inside bodies too, and keeps the signature and every derivative.
ir::GraphPtr simplify(const ir::GraphPtr& graph);

using Kept = bool (*)(const ir::Primitive& composite);

/// Inlines every call, composite, kRemat and kCustom at any depth and drops kStopGradient, labels
/// and checkpoints, for a graph that will only be run and not transformed again. A back end says
/// which composites it has kernels for, and those are kept.
ir::GraphPtr inline_calls(const ir::GraphPtr& graph, Kept is_kept = nullptr);

}  // namespace weft::transforms
