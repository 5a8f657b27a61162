#include "ir/src/core/memo.h"

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/limits.h"
#include "ir/src/core/memory_limit.h"
#include "ir/src/core/recent_cache.h"

namespace weft::ir {
namespace {

RecentCache<void>& results() {
  static auto& cache = *new RecentCache<void>(4096);
  return cache;
}

}  // namespace

std::shared_ptr<const void> memoize_erased(
    std::string_view pass, Fingerprint key,
    absl::FunctionRef<std::shared_ptr<const void>()> compute) {
  check_stack_room();  // passes recurse through here
  key.mix(pass);
  // The result is kept for other callers, so it must not inherit the origin of this one.
  const SiteOverride site({call_site().op, call_site().where, call_site().device});
  return results().get(key, [&] { return reporting_exhaustion(compute); });
}

void clear_memoized() { results().clear(); }

}  // namespace weft::ir
