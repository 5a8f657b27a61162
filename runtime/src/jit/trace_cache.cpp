#include "runtime/src/jit/trace_cache.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <utility>

#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"
#include "runtime/src/caches/watcher.h"
#include "runtime/src/jit/launch.h"
#include "runtime/src/settings/settings.h"

namespace weft::runtime {

using namespace backends;

namespace {

/// Bounds the memory of a function that keeps meeting new shapes or Static values.
constexpr std::size_t kMaxSpecializations = 256;

std::vector<int> taken_exactly(const ir::Traced& traced, const ir::Types& arguments) {
  std::vector<int> leaves = ir::range(0, ir::count(arguments));
  std::erase_if(leaves, [&](int i) {
    return traced.graph->types[ir::count(traced.captures) + i] == arguments[i];
  });
  return leaves;
}

/// For each leaf of the arguments, whether it is part of one that `donate` lists, and not `kept`.
ir::Mask donated_leaves(const detail::FlatCall& call, const std::vector<int>& donate,
                        const std::vector<int>& kept) {
  const int arity = ir::count(call.leaf_counts);
  for (const int position : donate) {
    if (position < 0 || position >= arity) {
      ir::fail("donate lists argument ", position, ", but the call has ", arity,
               ".\n  Positions count from 0.");
    }
  }
  ir::Mask donated;
  for (int position = 0; position < arity; ++position) {
    donated.insert(donated.end(), call.leaf_counts[position], ir::contains(donate, position));
  }
  for (const int leaf : kept) donated[leaf] = false;
  return donated;
}

struct Registry {
  std::mutex mutex;
  absl::flat_hash_set<TraceCache*> caches;
  std::int64_t hits_of_the_gone = 0;
};

/// Never destroyed: a Jitted with static storage may go after it would have.
Registry& registry() {
  static Registry& instance = *new Registry;
  return instance;
}

}  // namespace

Specialization::Specialization(const detail::JitCall& call, const std::vector<int>& donate,
                               const std::vector<const Signature*>& known)
    : signature_(call),
      traced_(trace(call.flat)),
      result_like_(call.copy_result(call.flat)),
      result_types_(traced_.graph->result_types()),
      exact_arguments_(taken_exactly(traced_, signature_.types())),
      aliases_(pair_donations(*traced_.graph,
                              ir::join(ir::Mask(traced_.captures.size()),
                                       donated_leaves(call.flat, donate, exact_arguments_)))),
      cause_(watcher.traced(call, signature_, traced_.graph, known)) {}

ir::Traced Specialization::trace(detail::FlatCall& flat) {
  ir::check_devices(flat);
  const ir::Arrays like = Signature::questioned(flat.arguments);
  const auto call_user = [&](const ir::Arrays& in) {
    const ir::CapturedVariables::Recording recording(variables_);
    return ir::call_user(flat, in);
  };
  ir::Traced traced = ir::trace_like(like, signature_.types(), [&](const ir::Arrays& in) {
    return result_numbers_.to_outputs(call_user(in));
  });
  signature_.add_answers(like, flat.arguments);
  return traced;
}

bool Specialization::is_reusable() const {
  return signature_.can_match() && std::ranges::all_of(traced_.captures, ir::is_concrete);
}

CompilationPtr Specialization::compilation(const detail::FlatCall& flat,
                                           const JitOptions& asked) const {
  const Backend backend = asked.backend.value_or(default_backend());
  CompileOptions options = compile_options();
  options.device = ir::device_for(flat, traced_.captures);
  options.tf32 = asked.tf32 && options.device.is_cuda();
  std::string_view cause = cause_;
  {
    const std::lock_guard lock(mutex_);
    if (latest_ && latest_->backend == backend && latest_->options == options) return latest_;
    if (latest_) cause = "the back end, the device or a setting has changed";
  }
  auto made = std::make_shared<const Compilation>(Compilation{
      traced_, ir::count(result_types_) - result_numbers_.num_extra_outputs(), aliases_, backend,
      options, executable_for(traced_.graph, aliases_, backend, options, cause),
      flat.argument_paths()});
  const std::lock_guard lock(mutex_);
  return latest_ = std::move(made);
}

std::shared_ptr<const void> Specialization::call(detail::FlatCall& flat,
                                                 const JitOptions& asked) const {
  for (const int i : exact_arguments_) flat.arguments[i] = ir::exact(flat.arguments[i]);
  if (ir::is_tracing()) {
    variables_.pass_to_caller();
    flat.results =
        ir::bind({ir::Op::kCall, {}, {traced_.graph}}, ir::join(traced_.captures, flat.arguments));
  } else {
    const CompilationPtr compiled = compilation(flat, asked);
    flat.results = launch(*compiled->executable, traced_.captures, flat.arguments, result_types_,
                          aliases_, std::move(flat.results));
    // The interpreter works on the host, wherever its arguments are.
    if (compiled->backend == Backend::kInterpreter) {
      flat.results = ir::all_moved_to(compiled->options.device, flat.results);
    }
  }
  if (!result_numbers_.empty()) flat.results = result_numbers_.to_leaves(std::move(flat.results));
  return result_like_;
}

TraceCache::TraceCache() {
  const std::lock_guard lock(registry().mutex);
  registry().caches.insert(this);
}

TraceCache::~TraceCache() {
  const std::lock_guard lock(registry().mutex);
  registry().caches.erase(this);
  registry().hits_of_the_gone += hits_;
}

std::shared_ptr<const Specialization> TraceCache::find(const detail::JitCall& call) {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(entries_.rbegin(), entries_.rend(), [&](const auto& entry) {
    return !entry->is_stale() && entry->signature().matches(call);
  });
  if (found == entries_.rend()) return nullptr;
  std::rotate(entries_.rbegin(), found, found + 1);
  ++hits_;
  return entries_.back();
}

TraceCache::Entries TraceCache::entries() {
  const std::lock_guard lock(mutex_);
  return entries_;
}

std::shared_ptr<const Specialization> TraceCache::specialize(const detail::JitCall& call,
                                                             const std::vector<int>& donate) {
  if (auto found = find(call)) {
    watcher.reusing(found->traced(), call.flat);
    return found;
  }
  const Entries known = entries();
  auto made = std::make_shared<const Specialization>(
      call, donate, ir::each(known, [](const auto& entry) { return &entry->signature(); }));
  if (!made->is_reusable()) return made;
  Entries before;  // keeps what is evicted until the lock is released
  const std::lock_guard lock(mutex_);
  before = entries_;
  std::erase_if(entries_, [](const auto& entry) { return entry->is_stale(); });
  if (entries_.size() == kMaxSpecializations) entries_.erase(entries_.begin());
  return entries_.emplace_back(std::move(made));
}

void TraceCache::clear_all() {
  // Destroyed after the locks are released, because a Static value may itself hold a Jitted.
  std::vector<Entries> evicted;
  const std::lock_guard registry_lock(registry().mutex);
  for (TraceCache* cache : registry().caches) {
    const std::lock_guard lock(cache->mutex_);
    evicted.push_back(std::exchange(cache->entries_, {}));
  }
}

std::int64_t TraceCache::total_hits() {
  const std::lock_guard registry_lock(registry().mutex);
  std::int64_t total = registry().hits_of_the_gone;
  for (TraceCache* cache : registry().caches) {
    const std::lock_guard lock(cache->mutex_);
    total += cache->hits_;
  }
  return total;
}

}  // namespace weft::runtime
