#include "runtime/src/caches/watcher.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_join.h>
#include <weft/recompiles.h>

#include <algorithm>
#include <atomic>
#include <iostream>
#include <mutex>
#include <utility>

#include "runtime/src/caches/code_cache.h"
#include "runtime/src/caches/disk/disk_cache.h"
#include "runtime/src/jit/trace_cache.h"
#include "runtime/src/recompiles/captures.h"
#include "runtime/src/recompiles/difference.h"
#include "runtime/src/settings/settings.h"

namespace weft::runtime {

using namespace backends;

namespace {

using ir::cat;

/// A model's every weight may change at once.
constexpr std::size_t kMaxChangesListed = 4;

std::atomic<std::int64_t> traces = 0;
thread_local const ExplainCompilesScope::Report* scoped_report = nullptr;
thread_local bool compiling_is_forbidden = false;

/// "FILE:LINE: OP: ", as an error would begin.
std::string site_text() {
  const ir::CallSite& site = ir::call_site();
  return cat(site.where.file != nullptr ? cat(site.where.file, ":", site.where.line, ": ") : "",
             site.op != nullptr ? cat(site.op, ": ") : "");
}

/// The last program from each call site. It is what a new jit object is compared with.
class History {
 public:
  /// Never destroyed, so that a static object's destructor may still call into the library.
  static History& instance() {
    static History& history = *new History;
    return history;
  }

  /// Records `graph` for the current call site, and returns the one before it, if any.
  ir::GraphPtr replace(ir::GraphPtr graph) {
    const std::lock_guard lock(mutex_);
    return std::exchange(graphs_[site_text()], std::move(graph));
  }

  void clear() {
    decltype(graphs_) evicted;  // destroyed after the lock is released
    const std::lock_guard lock(mutex_);
    evicted.swap(graphs_);
  }

 private:
  std::mutex mutex_;
  absl::flat_hash_map<std::string, ir::GraphPtr> graphs_;
};

std::string against_last_program(const ir::Graph& last, const ir::Graph& graph,
                                 const std::vector<std::string>& paths) {
  if (last.fingerprint == graph.fingerprint) return "the last program from this line was the same";
  return "since the last program from this line, " +
         first_difference(last, graph, paths).value_or("a custom primitive has been made anew");
}

std::string against_nearest_call(const detail::JitCall& call,
                                 const std::vector<const Signature*>& known) {
  const auto distances = ir::each(known, [&](const Signature* s) { return s->distance(call); });
  const auto nearest = std::min_element(distances.rbegin(), distances.rend());
  std::vector<std::string> changes = known[distances.rend() - nearest - 1]->changes(call);
  if (changes.empty()) return "an Array that it captures has been assigned";
  if (const std::size_t all = changes.size(); all > kMaxChangesListed) {
    changes.resize(kMaxChangesListed);
    changes.push_back(cat("and ", all - kMaxChangesListed, " more"));
  }
  return absl::StrJoin(changes, "; ");
}

std::string cause_of_trace(const detail::JitCall& call, const Signature& signature,
                           const ir::GraphPtr& graph, const std::vector<const Signature*>& known) {
  const ir::GraphPtr last = History::instance().replace(graph);
  if (!signature.can_match()) {
    return "an argument has a member that WEFT_TREE leaves out and that cannot be compared";
  }
  if (!known.empty()) return against_nearest_call(call, known);
  if (!last) return "this is the first call";
  return "this jit object holds no trace, and " +
         against_last_program(*last, *graph, call.flat.argument_paths());
}

std::string cause_outside_jit(const ir::GraphPtr& graph) {
  std::string cause = cat("it runs outside jit, on ", graph->param_types());
  // One line may run many plain ops, which are not versions of each other.
  const auto plain = [](const ir::Equation& equation) { return equation.bodies.empty(); };
  if (std::ranges::all_of(graph->equations, plain)) return cause;
  const ir::GraphPtr last = History::instance().replace(graph);
  if (!last) return cause;
  const auto paths =
      ir::each(ir::range(0, graph->num_params), [](int i) { return cat("operand ", i); });
  return cat(cause, ", and ", against_last_program(*last, *graph, paths));
}

void report(std::string_view what, std::string_view cause) {
  static const bool kToStderr = environment_switch("WEFT_EXPLAIN_COMPILES");
  if (!kToStderr && scoped_report == nullptr) return;
  const std::string line = cat(site_text(), what, ", because ", cause, ".");
  if (kToStderr) std::cerr << line + '\n';
  if (const ExplainCompilesScope::Report* users = scoped_report) {
    // What the user's function compiles is not reported to it again.
    const ExplainCompilesScope silence(nullptr);
    const ir::SiteOverride users_own;
    (*users)(line);
  }
}

std::string note_trace(const detail::JitCall& call, const Signature& signature,
                       const ir::GraphPtr& graph, const std::vector<const Signature*>& known) {
  ++traces;
  std::string cause = cause_of_trace(call, signature, graph, known);
  report("traced", cause);
  return cause;
}

void note_compile(const ir::GraphPtr& graph, std::string_view cause) {
  const std::string why = cause.empty() ? cause_outside_jit(graph) : std::string(cause);
  if (compiling_is_forbidden) {
    ir::fail("a NoCompileScope is open, but this would compile, because ", why, ".\n",
             "  Make this call once before the scope. Pass a number that changes as an argument.");
  }
  report("compiling", why);
}

// Before any static object's constructor, which may call a jitted function.
[[gnu::constructor(101)]] void register_watcher() {
  watcher = {
      .traced = note_trace, .reusing = check_captures, .compiling = note_compile, .cleared = [] {
        History::instance().clear();
      }};
}

}  // namespace
}  // namespace weft::runtime

namespace weft {

CompileCounts compile_counts() {
  return {runtime::traces, runtime::TraceCache::total_hits(), runtime::compile_count(),
          runtime::code_hit_count(), runtime::disk_hit_count()};
}

ExplainCompilesScope::ExplainCompilesScope(Report report)
    : report_(std::move(report)),
      saved_(std::exchange(runtime::scoped_report, report_ ? &report_ : nullptr)) {}
ExplainCompilesScope::~ExplainCompilesScope() { runtime::scoped_report = saved_; }

NoCompileScope::NoCompileScope() : saved_(std::exchange(runtime::compiling_is_forbidden, true)) {}
NoCompileScope::~NoCompileScope() { runtime::compiling_is_forbidden = saved_; }

}  // namespace weft
