// The CPU's use of the disk cache.
#pragma once

#include "backends/src/cpu/codegen.h"
#include "backends/src/machine/code_store.h"
#include "ir/src/core/graph.h"

namespace weft::backends::cpu {

/// What lowering the graph and generating its code gives, in this process or an earlier one.
ObjectCode code_for(const ir::GraphPtr& graph, const Aliases& aliases,
                    const CompileOptions& options, const CodeStore& store);

}  // namespace weft::backends::cpu
