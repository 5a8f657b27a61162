// Which of LLVM's passes a module goes through. They are most of the time that a compile takes.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include <string>

namespace weft::backends::cpu {

void optimise(llvm::Module& module, llvm::TargetMachine& machine);

/// The module, which has been optimised, as an object file or as assembly.
std::string emit_file(llvm::Module& module, llvm::TargetMachine& machine,
                      llvm::CodeGenFileType type);

}  // namespace weft::backends::cpu
