#include "backends/src/cpu/routines.h"

#include <algorithm>
#include <array>
#include <functional>
#include <string_view>

#include "backends/src/cpu/lapack.h"
#include "backends/src/cpu/sorting/sorting.h"
#include "ir/src/array/transports.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/graph.h"

namespace weft::backends::cpu {
namespace {

struct Row {
  std::string_view name;
  /// A composite may come from stored text, so this must check all that `run` relies on.
  bool (*takes)(const ir::Types& operands, const ir::Types& results);
  void (*run)(const ArrayCall& call, std::span<std::byte* const> buffers);
};

bool takes_rows(const ir::Types& in, const ir::Types& out) {
  return in.size() == 1 && in == out && in[0].rank() > 0 && in[0].shape.back() <= INT32_MAX &&
         ir::is(in[0].dtype, ir::kOrderedKinds) && ir::sort_key_dtype(in[0].dtype) == in[0].dtype;
}

constexpr auto kRoutines = std::to_array<Row>({
    {"argsort", nullptr, argsort_rows},  // a primitive, and no composite
    {"sort", takes_rows, sort_rows},
    {"eigh", takes_eigh, eigh_matrices},
    {"svd", takes_svd, svd_matrices},
});

/// The transport is looked up at each call, as stored code may be loaded before there is one.
void run_exchange(const Exchange& exchange, std::span<std::byte* const> buffers) {
  const auto transport = ir::find_transport(exchange.collective.axis.ranks);
  if (exchange.phase == Exchange::Phase::kWait) return transport->wait(exchange.spared);
  detail::Message message = ir::message_for(exchange.collective, exchange.operand);
  message.from = buffers[0];
  message.to = buffers[1];
  exchange.phase == Exchange::Phase::kStart ? transport->start(message)
                                            : transport->exchange(message);
}

}  // namespace

bool has_routine(const ir::Primitive& composite) {
  const ir::Graph& body = *composite.bodies[0];
  return !body.has_effects && std::ranges::any_of(kRoutines, [&](const Row& row) {
    return row.name == composite.as<ir::CompositeAttrs>().name && row.takes != nullptr &&
           row.takes(body.param_types(), body.result_types());
  });
}

HostFunction routine_for(const LibraryCall& call) {
  if (call.name == Exchange::kName) return std::bind_front(run_exchange, Exchange::of(call));
  const auto* row = std::ranges::find(kRoutines, call.name, &Row::name);
  WEFT_CHECK(row != kRoutines.end());
  return [run = row->run, details = ArrayCall::of(call)](std::span<std::byte* const> buffers) {
    run(details, buffers);
  };
}

}  // namespace weft::backends::cpu
