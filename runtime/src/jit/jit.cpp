// jit caches twice. Each Jitted keeps its traces, so that a repeated call neither traces nor hashes
// a graph (trace_cache.h). The process keeps compiled code by the graph's fingerprint, so that a
// new Jitted of an old program traces but does not compile (code_cache.h).
#include <weft/jit.h>

#include "backends/src/cuda/gpu.h"
#include "ir/src/array/storage.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/memo.h"
#include "runtime/src/caches/code_cache.h"
#include "runtime/src/caches/disk/disk_cache.h"
#include "runtime/src/caches/watcher.h"
#include "runtime/src/jit/trace_cache.h"

namespace weft {

void clear_caches() {
  runtime::TraceCache::clear_all();
  runtime::clear_executables();
  runtime::stop_loading_from_disk();
  runtime::watcher.cleared();
  ir::clear_memoized();
  ir::release_pooled_storage();
  backends::cuda::Gpu::release_caches();
}

namespace detail {

JitCore::JitCore(JitOptions options, Location where)
    : options_(std::move(options)),
      where_(where),
      traces_(std::make_shared<runtime::TraceCache>()) {}

std::shared_ptr<const void> JitCore::run(const JitCall& call) const {
  const ir::OpScope scope("jit", where_);
  return traces_->specialize(call, options_.donate)->call(call.flat, options_);
}

Program JitCore::compile(const JitCall& call) const {
  const ir::OpScope scope("jit", where_);
  return Program(traces_->specialize(call, options_.donate)->compilation(call.flat, options_));
}

}  // namespace detail
}  // namespace weft
