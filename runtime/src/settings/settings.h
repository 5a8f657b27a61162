// What runs a program when its caller does not say: the back end and the compiler's options.
#pragma once

#include <absl/functional/function_ref.h>
#include <weft/jit.h>

#include <optional>

#include "backends/src/machine/executable.h"
#include "ir/src/core/graph.h"

namespace weft::runtime {

/// That of this thread's innermost BackendScope, or else the CPU.
Backend default_backend();

/// Those of this thread's innermost OptionsScope, or else those that the environment gave when
/// they were first needed, with the count from any set_thread_count.
backends::CompileOptions compile_options();

/// Reads WEFT_THREADS, WEFT_MAX_ISA and WEFT_CHECK_BOUNDS through `lookup`, which is as getenv.
backends::CompileOptions read_options(absl::FunctionRef<const char*(const char*)> lookup);

/// Whether an environment variable is 1. Throws unless it is that, 0, empty or unset.
bool environment_switch(const char* name);

/// Replaces this thread's `compile_options` while it lives. For tests.
class OptionsScope {
 public:
  explicit OptionsScope(const backends::CompileOptions& options);
  OptionsScope(const OptionsScope&) = delete;
  OptionsScope& operator=(const OptionsScope&) = delete;
  ~OptionsScope();

 private:
  std::optional<backends::CompileOptions> saved_;
};

}  // namespace weft::runtime
