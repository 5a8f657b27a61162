// One kernel, from the steps that it is to run.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backends/src/lower/nest_plan.h"

namespace weft::backends::cuda {

struct KernelSource {
  std::string body;
  std::vector<Address> arguments;  // for its parameters p0, p1, ..., which point to bytes
  ir::Mask restricted;             // whether each of those may be declared `restrict`
  std::int64_t blocks = 1;
  int threads = 1;
  std::vector<int> on_chip;  // the buffers that it keeps in registers or shared memory
  int sampling = 1;          // it usually reads one in so many of the elements that its nest does
};

/// The plan around the steps of a kernel.
struct Setting {
  NestPlan& plan;                // a kernel may add a buffer to it
  const std::vector<int>& uses;  // how often the whole plan names each buffer
  int depth = 0;                 // the number of Loops that the host drives
  bool reuse_buffers = true;
};

/// A nest that has the whole card.
KernelSource wide_kernel(const Launch& launch, const FlatNest& nest);

/// Steps, with all their loops and branches, inside one kernel. If they are one independent loop,
/// blocks or threads share its trips.
KernelSource resident_kernel(const Block& steps, const Setting& setting);

/// `kernel` with one more block, which runs `riders`.
KernelSource with_riders(const KernelSource& kernel, const Block& riders, const Setting& setting);

}  // namespace weft::backends::cuda
