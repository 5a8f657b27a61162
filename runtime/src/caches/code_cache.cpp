#include "runtime/src/caches/code_cache.h"

#include <atomic>

#include <cstring>
#include "backends/src/cpu/cpu.h"
#include "backends/src/cuda/program.h"
#include "backends/src/interpreter/interpreter.h"
#include "backends/src/passes/passes.h"
#include "ir/src/analysis/divergence.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/memory_limit.h"
#include "ir/src/core/recent_cache.h"
#include "ir/src/trace/named_axes.h"
#include "runtime/src/caches/disk/disk_cache.h"
#include "runtime/src/caches/roll_call.h"
#include "runtime/src/caches/watcher.h"
#include "runtime/src/settings/settings.h"
#include "transforms/src/simplify/simplify.h"

namespace weft::runtime {

using namespace backends;

namespace {

std::atomic<std::int64_t> compilations = 0;
std::atomic<std::int64_t> hits = 0;

/// Never destroyed, so that a static object's destructor may still call into the library.
ir::RecentCache<Executable>& executables() {
  static auto& cache = *new ir::RecentCache<Executable>(1024);
  return cache;
}

class InterpretedProgram final : public Executable {
 public:
  explicit InterpretedProgram(ir::GraphPtr graph) : graph_(std::move(graph)) {}

  void run(std::span<std::byte* const> buffers) const override {
    const ir::SiteOverride on_host({ir::call_site().op, ir::call_site().where, Device::cpu()});
    auto next = buffers.begin();
    const ir::Arrays arguments = ir::each(
        graph_->param_types(), [&](const Type& type) { return Array::from_bytes(type, *next++); });
    for (const Array& result : interpret(*graph_, arguments)) {
      std::memcpy(*next++, ir::data_of(result), result.type().bytes());
    }
  }

  std::int64_t scratch_bytes() const override { return 0; }

 private:
  ir::GraphPtr graph_;
};

ExecutablePtr compile_for(const ir::GraphPtr& graph, const Aliases& aliases, Backend backend,
                          const CompileOptions& options) {
  switch (backend) {
    case Backend::kCompiled:
      return options.device.is_cuda() ? cuda::compile(graph, aliases, options, kDiskCache)
                                      : cpu::load_or_compile(graph, aliases, options, kDiskCache);
    case Backend::kInterpreter: {
      const bool has_messages = !ir::transports_in({Op::kCall, {}, {graph}}).empty();
      return std::make_shared<const InterpretedProgram>(
          has_messages ? form_messages(transforms::inline_calls(graph)) : graph);
    }
  }
  ir::fail("there is no back end number ", static_cast<int>(backend), ".");
}

ExecutablePtr compile(const ir::GraphPtr& graph, const Aliases& aliases, Backend backend,
                      const CompileOptions& options) {
  ir::check_axes_are_bound(*graph);
  const std::vector<int> transports = ir::transports_in({Op::kCall, {}, {graph}});
  for (const int ranks : transports) ir::check_all_ranks_reach(*graph, ranks);
  ++compilations;
  ir::Fingerprint program = graph->fingerprint;
  program.mix(std::vector{static_cast<int>(backend), options.device.is_cuda() ? 1 : 0});
  return with_roll_call(compile_for(graph, aliases, backend, options), transports, program);
}

}  // namespace

ExecutablePtr executable_for(const ir::GraphPtr& graph, const Aliases& aliases, Backend backend,
                             const CompileOptions& options, std::string_view cause,
                             const ir::GraphPtr& as_written) {
  ir::Fingerprint key = graph->fingerprint;
  key.mix(aliases);
  key.mix(static_cast<int>(backend));
  key.mix(fingerprint(options));
  bool hit = true;
  ExecutablePtr found = executables().get(key, [&] {
    hit = false;
    watcher.compiling(as_written ? as_written : graph, cause);
    return ir::reporting_exhaustion([&] { return compile(graph, aliases, backend, options); });
  });
  if (hit) ++hits;
  return found;
}

ExecutablePtr standard_program(std::initializer_list<std::int64_t> key,
                               absl::FunctionRef<ir::GraphPtr()> trace, const Aliases& aliases) {
  const CompileOptions asked = compile_options();
  ir::Fingerprint hash{static_cast<std::uint64_t>(asked.isa), asked.check_bounds ? 1U : 0U};
  hash.mix(std::string_view(reinterpret_cast<const char*>(key.begin()),
                            key.size() * sizeof(std::int64_t)));
  return executables().get(hash, [&] {
    const CompileOptions options{.isa = asked.isa, .check_bounds = asked.check_bounds};
    return ir::reporting_exhaustion(
        [&] { return compile(trace(), aliases, Backend::kCompiled, options); });
  });
}

std::int64_t compile_count() { return compilations; }
std::int64_t code_hit_count() { return hits; }

void clear_executables() { executables().clear(); }

}  // namespace weft::runtime
