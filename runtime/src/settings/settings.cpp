#include "runtime/src/settings/settings.h"

#include <oneapi/tbb/info.h>
#include <weft/settings.h>

#include <atomic>
#include <charconv>
#include <cstdlib>
#include <string_view>
#include <utility>

#include <algorithm>
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/memory_limit.h"

namespace weft::runtime {

using namespace backends;

namespace {

std::atomic<int> chosen_threads = 0;  // if set_thread_count has been called
std::atomic<int> share_of_threads = kMaxThreads;
thread_local Backend scoped_backend = Backend::kCompiled;
thread_local std::optional<CompileOptions> scoped_options;

int parse_threads(std::string_view text) {
  if (text.empty()) {
    return static_cast<int>(std::min<std::int64_t>(
        {tbb::info::default_concurrency(), ir::container_core_limit(), kMaxThreads}));
  }
  int threads = 0;
  const char* begin = text.data();
  const char* end = begin + text.size();
  if (std::from_chars(begin, end, threads).ptr != end || threads < 1 || threads > kMaxThreads) {
    ir::fail("WEFT_THREADS is \"", text, "\".\n  Set it to a number from 1 to ", kMaxThreads,
             ", or unset it to use every core.");
  }
  return threads;
}

IsaLimit parse_isa(std::string_view text) {
  if (text.empty()) return IsaLimit::kNone;
  if (text == "avx2") return IsaLimit::kAvx2;
  if (text == "sse2") return IsaLimit::kSse2;
  ir::fail("WEFT_MAX_ISA is \"", text,
           "\".\n  Set it to avx2 or sse2, or unset it to use all that this CPU has.");
}

bool parse_switch(const char* name, std::string_view text) {
  if (!text.empty() && text != "0" && text != "1") {
    ir::fail(name, " is \"", text, "\".\n  Set it to 0 or 1.");
  }
  return text == "1";
}

}  // namespace

Backend default_backend() { return scoped_backend; }

CompileOptions compile_options() {
  if (scoped_options) return *scoped_options;
  static const CompileOptions from_environment =
      read_options([](const char* name) { return std::getenv(name); });
  CompileOptions options = from_environment;
  options.threads = std::min<int>(options.threads, share_of_threads);
  if (const int threads = chosen_threads; threads > 0) options.threads = threads;
  return options;
}

CompileOptions read_options(absl::FunctionRef<const char*(const char*)> lookup) {
  const auto text = [&](const char* name) -> std::string_view {
    const char* value = lookup(name);
    return value != nullptr ? value : "";
  };
  return {.isa = parse_isa(text("WEFT_MAX_ISA")),
          .threads = parse_threads(text("WEFT_THREADS")),
          .check_bounds = parse_switch("WEFT_CHECK_BOUNDS", text("WEFT_CHECK_BOUNDS"))};
}

bool environment_switch(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && parse_switch(name, value);
}

OptionsScope::OptionsScope(const CompileOptions& options)
    : saved_(std::exchange(scoped_options, options)) {}
OptionsScope::~OptionsScope() { scoped_options = saved_; }

}  // namespace weft::runtime

namespace weft {

int thread_count() { return runtime::compile_options().threads; }

void set_thread_count(int threads, Location where) {
  const ir::OpScope scope("set_thread_count", where);
  if (threads < 1 || threads > backends::kMaxThreads) {
    ir::fail("the count must be from 1 to ", backends::kMaxThreads, ", not ", threads, ".");
  }
  runtime::chosen_threads = threads;
}

void detail::share_cores(int cores, int processes) {
  const char* chosen = std::getenv("WEFT_THREADS");
  if (chosen != nullptr && *chosen != '\0') return;
  runtime::share_of_threads = static_cast<int>(
      std::max<std::int64_t>(1, std::min<std::int64_t>({runtime::share_of_threads, cores,
                                                        ir::container_core_limit() / processes})));
}

BackendScope::BackendScope(Backend backend)
    : saved_(std::exchange(runtime::scoped_backend, backend)) {}
BackendScope::~BackendScope() { runtime::scoped_backend = saved_; }

}  // namespace weft
