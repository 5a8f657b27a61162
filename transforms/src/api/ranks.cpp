// The binder that gives a named axis to processes; see Note [Ranks].
#include <weft/ranks.h>

#include "ir/src/analysis/divergence.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/named_axes.h"
#include "ir/src/trace/user_function.h"

namespace weft {
namespace {

/// The collectives of one rank never become messages.
class Alone final : public detail::Transport {
 public:
  Alone() : Transport(kAlone, 0, 1, 0) {}

  std::string call_roll(std::uint64_t /*program*/) override { return {}; }
  void exchange(const detail::Message& /*message*/) override { refuse(); }
  void start(const detail::Message& /*message*/) override { refuse(); }
  void wait(std::int64_t /*spared*/) override { refuse(); }
  void end_job(const std::string& /*reason*/) override { refuse(); }

 private:
  [[noreturn]] static void refuse() { ir::unreachable("a message with no other rank"); }
};

}  // namespace

Ranks::Ranks() : transport_(std::make_shared<Alone>()) { detail::add_transport(transport_); }

detail::Leaves detail::run_on_ranks(FlatCall& call, const Ranks& ranks,
                                    const std::string& axis_name, Location where) {
  const ir::OpScope scope("on_ranks", where);
  if (axis_name.empty()) ir::fail("the axis needs a name, for the collectives to refer to.");
  const ir::AxisScope axis(axis_name, ranks.transport());
  const ir::Traced traced = ir::trace_user(call);
  ir::check_all_ranks_reach(*traced.graph, ranks.transport().number);
  return ir::bind({ir::Op::kCall, {}, {traced.graph}}, ir::inputs_for(traced, call.arguments));
}

}  // namespace weft
