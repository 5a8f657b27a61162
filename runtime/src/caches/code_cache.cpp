#include "runtime/src/caches/code_cache.h"

#include <atomic>

#include "backends/src/cpu/cpu.h"
#include "backends/src/cuda/program.h"
#include "backends/src/interpreter/interpreter.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/memory_limit.h"
#include "ir/src/core/recent_cache.h"
#include "ir/src/trace/named_axes.h"
#include "runtime/src/recompiles/misses.h"
#include "runtime/src/settings/settings.h"

namespace weft::backends {
namespace {

std::atomic<std::int64_t> compilations = 0;
std::atomic<std::int64_t> hits = 0;

/// Never destroyed, so that a static object's destructor may still call into the library.
ir::RecentCache<Executable>& executables() {
  static auto& cache = *new ir::RecentCache<Executable>(1024);
  return cache;
}

ExecutablePtr compile(const ir::GraphPtr& graph, const Aliases& aliases, Backend backend,
                      const CompileOptions& options) {
  ir::check_axes_are_bound(*graph);
  ++compilations;
  switch (backend) {
    case Backend::kCpu:
      return options.device.is_cuda() ? cuda::compile(graph, aliases, options)
                                      : cpu::load_or_compile(graph, aliases, options);
    case Backend::kInterpreter: return interpreted(graph);
  }
  ir::fail("there is no back end number ", static_cast<int>(backend), ".");
}

}  // namespace

ExecutablePtr executable_for(const ir::GraphPtr& graph, const Aliases& aliases, Backend backend,
                             const CompileOptions& options, std::string_view cause) {
  ir::Fingerprint key = graph->fingerprint;
  key.mix(aliases);
  key.mix(static_cast<int>(backend));
  key.mix(fingerprint(options));
  bool hit = true;
  ExecutablePtr found = executables().get(key, [&] {
    hit = false;
    note_compile(graph, cause);
    return ir::reporting_exhaustion([&] { return compile(graph, aliases, backend, options); });
  });
  if (hit) ++hits;
  return found;
}

std::int64_t compile_count() { return compilations; }
std::int64_t code_hit_count() { return hits; }

void clear_executables() { executables().clear(); }

}  // namespace weft::backends
