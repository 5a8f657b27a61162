#pragma once

// The C functions through which a standalone program is called.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backends/src/machine/executable.h"

namespace llvm {
class Module;
}

namespace weft::backends::cpu {

/// `int name(inputs, outputs, scratch)`, and if it `is_parallel`, `name_parallel` too.
struct Interface {
  std::string name;
  bool is_parallel = false;
  /// The program's first parameters. They are copied into the object, unless it is for this
  /// process.
  std::vector<std::span<const std::byte>> constants;
  bool is_for_this_process = false;
  ir::Types inputs, outputs;
  /// For each output, the input that it updates in place, or -1.
  std::vector<int> updated;

  /// Whether a caller may give an output of its size the input's address, so that the input has to
  /// be copied aside first.
  bool may_be_overwritten(int input) const;
  /// A plan's arena, and room for those copies.
  std::int64_t scratch_bytes(std::int64_t arena_bytes) const;
};

/// Adds them to a module that has all of a plan's routines, with what those call, and hides the
/// rest.
void emit_interface(llvm::Module& module, const Interface& interface, std::int64_t arena_bytes);

}  // namespace weft::backends::cpu
