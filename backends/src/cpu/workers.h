// The library's only use of threads.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>

namespace weft::backends::cpu {

/// Calls `work` for each number below `workers`, at once if oneTBB has threads free, and in the
/// caller's floating-point mode. If a call throws, so does this.
void on_workers(std::int64_t workers, int threads,
                absl::FunctionRef<void(std::int64_t worker)> work);

}  // namespace weft::backends::cpu
