// LLVM's strength reduction searches every way to form a loop's addresses, for a tenth of a
// compile's time. Those of a plan have one form, and so one answer.
#pragma once

#include <llvm/IR/Function.h>

namespace weft::backends::cpu {

/// In each counted loop of one block, makes an address that moves evenly the sum of a fixed base,
/// an offset that all of its stride share, and a constant. It must come after the passes, which
/// would undo it.
void step_addresses(llvm::Function& function);

}  // namespace weft::backends::cpu
