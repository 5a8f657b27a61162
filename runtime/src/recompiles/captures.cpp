#include "runtime/src/recompiles/captures.h"

#include <weft/recompiles.h>

#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "ir/src/trace/user_function.h"
#include "runtime/src/recompiles/difference.h"
#include "runtime/src/settings/settings.h"

namespace weft::runtime {

using namespace backends;

namespace {

thread_local bool in_scope = false;

/// An array that the function makes from host data is a new one at each trace. So is
/// the number of a callback.
bool same_elements(const Array& a, const Array& b) {
  if (&ir::Value::of(a) == &ir::Value::of(b)) return true;
  if (ir::Value::of(a).referent && ir::Value::of(b).referent) return true;
  if (!ir::is_concrete(a) || !ir::is_concrete(b)) return false;
  return a.size() == 0 || std::memcmp(ir::data_of(a), ir::data_of(b), a.type().bytes()) == 0;
}

std::optional<std::string> change(const ir::Traced& kept, const ir::Traced& now,
                                  const detail::FlatCall& call) {
  if (auto found = first_difference(*kept.graph, *now.graph, call.argument_paths())) return found;
  for (int i = 0; i < ir::count(now.captures); ++i) {
    if (same_elements(kept.captures[i], now.captures[i])) continue;
    return ir::cat(describe_capture(*now.graph, i), ", of ", now.captures[i].type(),
                   ", has other elements");
  }
  return std::nullopt;
}

bool checking_captures() {
  static const bool kEverywhere = environment_switch("WEFT_CHECK_CAPTURES");
  return kEverywhere || in_scope;
}

}  // namespace

void check_captures(const ir::Traced& kept, detail::FlatCall& call) {
  if (!checking_captures()) return;
  ir::ResultNumbers results;
  const ir::Traced now = ir::trace_like(
      call.arguments, ir::types_of(call.arguments),
      [&](const ir::Arrays& in) { return results.to_outputs(ir::call_user(call, in)); });
  if (const auto found = change(kept, now, call)) {
    ir::fail("what the function captures has changed since it was traced: ", *found, ".\n",
             "  jit would go on using the old value. Pass it as an argument instead.");
  }
}

}  // namespace weft::runtime

namespace weft {

CheckCapturesScope::CheckCapturesScope() : saved_(std::exchange(runtime::in_scope, true)) {}
CheckCapturesScope::~CheckCapturesScope() { runtime::in_scope = saved_; }

}  // namespace weft
