// What a Program holds: compiled code, and all that is needed to make it again.
#pragma once

#include <weft/jit.h>

#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "backends/src/plan/plan.h"
#include "ir/src/trace/trace.h"
#include "runtime/src/caches/code_cache.h"

namespace weft::runtime {

struct Compilation {
  /// With this function's source lines. The executable may be shared with another's.
  ir::Traced traced;
  /// How many of its outputs are the leaves of the function's result; see ir::ResultNumbers.
  int num_leaves = 0;
  backends::Aliases aliases;
  Backend backend{};
  backends::CompileOptions options;
  ExecutablePtr executable;
  std::vector<std::string> argument_paths;

  /// What `bind` compiles, once.
  struct BoundCode;
  struct Lazy {
    std::mutex mutex;
    std::shared_ptr<const BoundCode> code;
  };
  std::shared_ptr<Lazy> bound = std::make_shared<Lazy>();

  /// The program with only those outputs, and their aliases.
  std::pair<ir::Traced, backends::Aliases> only_leaves() const;

  /// Lowers the program again, with a note on each launch. Throws for the interpreter.
  backends::Plan annotated_plan() const;

  static const Compilation& of(const Program& program) { return *program.compilation_; }
};

using CompilationPtr = std::shared_ptr<const Compilation>;

}  // namespace weft::runtime
