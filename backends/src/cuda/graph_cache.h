// CUDA graphs: many launches for the price of one, when the very same launches come again.
//
// A graph fixes its kernels' pointers, and making one costs several times what the launches do. So
// launches are made one by one when first seen, and become a graph only if they come back with the
// same addresses. A full cache takes no more graphs, instead of evicting one: a cycle of calls too
// long to fit would otherwise make one at every step. Room is made by dropping what has gone
// unused.
//
// A graph is built node by node. While any stream is being captured, cudaDeviceSynchronize fails in
// every thread of the process, so weft never captures one; and so cuBLAS's kernels are in no graph.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>

#include "backends/src/cuda/allocator.h"
#include "backends/src/cuda/context.h"
#include "backends/src/machine/machine.h"
#include "ir/src/core/graph.h"

namespace weft::backends::cuda {

/// One card's graphs. Every use needs Context::Exclusive.
class GraphCache {
 public:
  /// These are estimates, from a launch's few microseconds and a node's few kilobytes. They have
  /// not been tuned on hardware.
  static constexpr std::int64_t kMinLaunches = 8;                     // fewer are not worth a graph
  static constexpr std::int64_t kMaxLaunches = kCard.graph_launches;  // in one graph
  static constexpr std::int64_t kMaxHeldLaunches = 65'536;            // in all of them
  static constexpr std::int64_t kRunsPerSweep = 4096;

  /// Hands each of its launches to the function that it is given, and does nothing else.
  using Take = absl::FunctionRef<void(const KernelNode&)>;
  using Enqueue = absl::FunctionRef<void(Take)>;

  GraphCache(Context& context, Allocator& allocator) : context_(context), allocator_(allocator) {}

  /// Queues what `enqueue` would. `key` must stand for the launches and all their addresses.
  void run(const void* owner, ir::Fingerprint key, std::int64_t launches, Enqueue enqueue);

  /// Must be called before the kernels that `owner` launched are unloaded.
  void forget(const void* owner);

  std::int64_t held_launches() const { return held_launches_; }
  std::int64_t graphs_made() const { return graphs_made_; }

 private:
  struct Destroy {
    void operator()(CuGraph graph) const;
    void operator()(CuGraphExec graph) const;
  };
  using OwnedGraph = std::unique_ptr<OpaqueGraph, Destroy>;
  using OwnedGraphExec = std::unique_ptr<OpaqueGraphExec, Destroy>;

  struct Entry {
    const void* owner = nullptr;
    std::int64_t launches = 0;
    bool used_since_sweep = true;
    bool attempted = false;
    OwnedGraphExec graph;
  };

  void launch_each(Enqueue enqueue);
  OwnedGraphExec try_to_make(Enqueue enqueue);
  void sweep();
  void erase_if(absl::FunctionRef<bool(Entry&)> unwanted);

  Context& context_;
  Allocator& allocator_;
  absl::flat_hash_map<ir::Fingerprint, Entry> entries_;
  std::int64_t held_launches_ = 0;
  std::int64_t graphs_made_ = 0;
  std::int64_t runs_ = 0;
};

}  // namespace weft::backends::cuda
