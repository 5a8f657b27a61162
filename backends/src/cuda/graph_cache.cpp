#include "backends/src/cuda/graph_cache.h"

#include <weft/error.h>

#include <tuple>
#include <utility>

namespace weft::backends::cuda {

// These fail only once the context is lost, and the graph with it.
void GraphCache::Destroy::operator()(CuGraph graph) const {
  std::ignore = driver().destroy_graph.attempt(graph);
}
void GraphCache::Destroy::operator()(CuGraphExec graph) const {
  std::ignore = driver().destroy_graph_exec.attempt(graph);  // one in flight is left to finish
}

void GraphCache::run(const void* owner, ir::Fingerprint key, std::int64_t launches,
                     Enqueue enqueue) {
  if (launches < kMinLaunches) return launch_each(enqueue);
  if (++runs_ % kRunsPerSweep == 0) sweep();
  key.mix(allocator_.generation());
  const auto [found, is_new] = entries_.try_emplace(key, Entry{owner, launches});
  Entry& entry = found->second;
  entry.used_since_sweep = true;
  if (!is_new && !entry.attempted && held_launches_ + launches <= kMaxHeldLaunches) {
    entry.attempted = true;
    entry.graph = try_to_make(enqueue);
    if (entry.graph) held_launches_ += launches;
  }
  if (entry.graph) {
    allocator_.call_with_room(driver().launch_graph, entry.graph.get(), context_.stream());
  } else {
    launch_each(enqueue);
  }
}

void GraphCache::forget(const void* owner) {
  erase_if([&](const Entry& entry) { return entry.owner == owner; });
}

// A launch may need memory, for its threads' stacks.
void GraphCache::launch_each(Enqueue enqueue) {
  enqueue([&](const KernelNode& node) {
    allocator_.call_with_room(driver().launch, node.function, node.grid[0], node.grid[1],
                              node.grid[2], node.block[0], node.block[1], node.block[2],
                              node.shared_bytes, context_.stream(), node.parameters, node.extra);
  });
}

/// A graph only saves time, so the launches can do without one. Nothing has run if this fails,
/// and a fault in the launches themselves is reported when they are made directly.
GraphCache::OwnedGraphExec GraphCache::try_to_make(Enqueue enqueue) {
  try {
    CuGraph made = nullptr;
    driver().create_graph(&made, 0);
    const OwnedGraph graph(made);
    CuGraphNode last = nullptr;
    enqueue([&](const KernelNode& node) {
      CuGraphNode before = last;
      driver().add_kernel_node(&last, made, before != nullptr ? &before : nullptr,
                               before != nullptr ? 1 : 0, &node);
    });
    CuGraphExec runnable = nullptr;
    driver().instantiate(&runnable, graph.get(), 0);
    ++graphs_made_;
    return OwnedGraphExec(runnable);
  } catch (const Error&) {
    return nullptr;
  }
}

void GraphCache::sweep() {
  erase_if([](Entry& entry) { return !std::exchange(entry.used_since_sweep, false); });
}

void GraphCache::erase_if(absl::FunctionRef<bool(Entry&)> unwanted) {
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (!unwanted(entry->second)) continue;
    if (entry->second.graph) held_launches_ -= entry->second.launches;
    entries_.erase(entry);
  }
}

}  // namespace weft::backends::cuda
