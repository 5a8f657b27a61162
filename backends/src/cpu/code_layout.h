// Which native function each part of a plan goes in.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/src/lower/plan.h"

namespace weft::backends::cpu {

using Steps = std::span<const Step>;

class CodeLayout {
 public:
  CodeLayout(const Plan& plan, int threads);

  std::int64_t workers(std::int64_t wanted) const;
  /// Whether the kernel's tasks are handed to threads.
  bool is_parallel(int kernel) const;
  bool inlines_in_loops(const Launch& launch) const;
  /// Cuts a block into one or more pieces, each small enough for one function.
  std::vector<Steps> split(const Block& block, bool in_loop) const;

 private:
  /// Roughly, the code that a step adds to the function it is in.
  std::int64_t size(const Step& step, bool in_loop) const;

  const Plan& plan_;
  int threads_;
  std::vector<std::int64_t> launches_;  // for each kernel
};

}  // namespace weft::backends::cpu
