// One jitted function's traces, found by the kind of arguments that it is called with.
#pragma once

#include <weft/jit.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "ir/src/array/captured_variables.h"
#include "ir/src/trace/user_function.h"
#include "runtime/src/caches/code_cache.h"
#include "runtime/src/caches/compilation.h"
#include "runtime/src/caches/signature.h"

namespace weft::runtime {

/// A function as traced for one kind of arguments, with all that a call needs ready to hand.
class Specialization {
 public:
  /// Traces the call. `donate` lists positions of its arguments. `known` is as for `note_trace`.
  Specialization(const detail::JitCall& call, const std::vector<int>& donate,
                 const std::vector<const Signature*>& known);

  /// Of the calls that would trace to this again.
  const Signature& signature() const { return signature_; }
  const ir::Traced& traced() const { return traced_; }
  /// False if it captured a value of an outer trace, which will not outlive that trace, or if no
  /// call can be known to match it.
  bool is_reusable() const;
  bool is_stale() const { return variables_.have_changed(); }

  /// Compiles if need be, for the arguments' device and with this thread's settings.
  CompilationPtr compilation(const detail::FlatCall& flat, const JitOptions& asked) const;
  /// Runs the function, or, inside a trace, records a call of it. Otherwise as JitCore::run.
  std::shared_ptr<const void> call(detail::FlatCall& flat, const JitOptions& asked) const;

 private:
  ir::Traced trace(detail::FlatCall& flat);

  Signature signature_;
  ir::CapturedVariables variables_;
  ir::ResultNumbers result_numbers_;
  ir::Traced traced_;
  std::shared_ptr<const void> result_like_;
  ir::Types result_types_;
  std::vector<int> exact_arguments_;  // the numbers whose exact form the graph takes
  backends::Aliases aliases_;
  std::string cause_;  // of tracing it

  mutable std::mutex mutex_;
  mutable CompilationPtr latest_;
};

/// Thread-safe, and holds no lock while tracing, so two threads may both trace one call.
class TraceCache {
 public:
  TraceCache();
  TraceCache(const TraceCache&) = delete;
  TraceCache& operator=(const TraceCache&) = delete;
  ~TraceCache();

  std::shared_ptr<const Specialization> specialize(const detail::JitCall& call,
                                                   const std::vector<int>& donate);

  /// Empties every TraceCache in the process.
  static void clear_all();
  /// How many calls have found their trace, in every TraceCache that there has been.
  static std::int64_t total_hits();

 private:
  using Entries = std::vector<std::shared_ptr<const Specialization>>;

  /// Null on a miss.
  std::shared_ptr<const Specialization> find(const detail::JitCall& call);
  Entries entries();

  std::mutex mutex_;
  Entries entries_;        // the most recently used comes last
  std::int64_t hits_ = 0;  // kept here, so that threads calling other functions share no counter
};

}  // namespace weft::runtime
