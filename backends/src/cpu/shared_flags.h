// A flag that all lanes share becomes a vector of bits. Without mask registers LLVM keeps those as
// bytes, narrows every mask that meets them, and widens the result for each register it selects.
#pragma once

#include <llvm/IR/Function.h>

namespace weft::backends::cpu {

/// Gives each user of such a flag the sign of a vector as wide as it needs. It must come after the
/// passes, which would undo it.
void widen_shared_flags(llvm::Function& function);

}  // namespace weft::backends::cpu
