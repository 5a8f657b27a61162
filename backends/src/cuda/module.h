// A plan's kernels, compiled for one card and loaded on it.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/src/cuda/codegen/device_plan.h"
#include "backends/src/cuda/gpu.h"
#include "backends/src/machine/code_store.h"

namespace weft::backends::cuda {

/// A launch with no more arguments than this allocates nothing.
inline constexpr std::size_t kUsualArguments = 32;

class Module {
 public:
  /// Compiles `source`, which defines `kernels`, unless its code is on disk.
  Module(Gpu& gpu, const std::string& source, const std::vector<DeviceKernel>& kernels,
         const CodeStore& store);

  void enqueue(int kernel, std::span<CuPointer> arguments, GraphCache::Take take) const;

 private:
  struct Unload {
    Context* context;
    void operator()(CuModule module) const;
  };

  struct Entry {
    CuFunction function;
    unsigned blocks;
    unsigned threads;
  };

  std::unique_ptr<OpaqueModule, Unload> module_;
  std::vector<Entry> entries_;
};

}  // namespace weft::backends::cuda
