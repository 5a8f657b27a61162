// Finding out when and why functions are traced and compiled. Each scope applies to the thread that
// makes it, for as long as it lives.
#pragma once

#include <weft/api.h>

#include <cstdint>
#include <functional>
#include <string>

namespace weft {

/// Totals for the process, which never go down.
struct CompileCounts {
  std::int64_t traces = 0;      ///< Calls of jitted functions that had to trace.
  std::int64_t trace_hits = 0;  ///< Those that found a trace to use.
  std::int64_t compiles = 0;    ///< Programs compiled, for jit or for ops outside it.
  std::int64_t code_hits = 0;   ///< Programs that were asked for and had been compiled already.
  std::int64_t disk_hits = 0;   ///< Of the `compiles`, those whose code came from the disk cache.
};

WEFT_API CompileCounts compile_counts();

/// Gives `report` a line, "FILE:LINE: OP: what and why", for each trace of a jitted function and
/// each compilation. WEFT_EXPLAIN_COMPILES=1 prints the same lines to stderr, for all threads.
class WEFT_API ExplainCompilesScope {
 public:
  using Report = std::function<void(const std::string& line)>;

  explicit ExplainCompilesScope(Report report);
  ExplainCompilesScope(const ExplainCompilesScope&) = delete;
  ExplainCompilesScope& operator=(const ExplainCompilesScope&) = delete;
  ~ExplainCompilesScope();

 private:
  Report report_;
  const Report* saved_;
};

/// Whatever would compile throws instead, and the Error says why it would have.
class WEFT_API NoCompileScope {
 public:
  NoCompileScope();
  NoCompileScope(const NoCompileScope&) = delete;
  NoCompileScope& operator=(const NoCompileScope&) = delete;
  ~NoCompileScope();

 private:
  bool saved_;
};

/// Each call of a jitted function traces it again, and throws if a number or an array that it
/// captures has changed since the trace in use. WEFT_CHECK_CAPTURES=1 does so for all threads.
class WEFT_API CheckCapturesScope {
 public:
  CheckCapturesScope();
  CheckCapturesScope(const CheckCapturesScope&) = delete;
  CheckCapturesScope& operator=(const CheckCapturesScope&) = delete;
  ~CheckCapturesScope();

 private:
  bool saved_;
};

}  // namespace weft
