// A flag that all lanes share leaves its loop as a vector of bits. Without mask registers LLVM
// keeps those as bytes, and widens them again in every trip, for every register that they select.
#pragma once

#include <llvm/IR/Function.h>

namespace weft::backends::cpu {

/// Gives each user of such a flag the sign of a vector as wide as it needs. It must come after the
/// passes, which would undo it.
void widen_shared_flags(llvm::Function& function);

}  // namespace weft::backends::cpu
