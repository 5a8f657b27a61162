#include "backends/src/passes/more_carries.h"

#include "ir/src/analysis/subgraph.h"
#include "ir/src/trace/build.h"

namespace weft::backends {

int consts_of(const Primitive& loop) {
  return loop.op == Op::kScan ? loop.as<ir::ScanAttrs>().num_consts
                              : loop.as<ir::WhileAttrs>().num_consts;
}

Arrays bind_carrying(Primitive loop, const Arrays& in, const MoreCarries& more,
                     absl::FunctionRef<Array(const Array& carry, const Array& source)> update) {
  const int consts = consts_of(loop), added = ir::count(more.types);
  const auto with_new = [&](const auto& old, const auto& items) {
    return ir::join(ir::sublist(old, 0, consts), items, ir::sublist(old, consts));
  };
  const auto extended = [&](const Graph& body, int updates) {
    return ir::build_graph(with_new(body.param_types(), more.types), [&](const Arrays& all) {
      Arrays out = ir::inline_graph(
          body, ir::join(ir::sublist(all, 0, consts), ir::sublist(all, consts + added)));
      for (int k = 0; k < updates; ++k) out[k] = update(all[consts + k], out[k]);
      return out;
    });
  };
  const GraphPtr step = loop.bodies.back();
  Vars results = step->results;
  for (int i = 0; i < ir::count(results); ++i) {
    if (more.frozen[i]) results[i] = consts + i;
  }
  loop.bodies.back() = extended(*ir::subgraph_with_effects(*step, ir::range(0, step->num_params),
                                                           ir::join(more.sources, results)),
                                added);
  if (auto* scan = std::get_if<ir::ScanAttrs>(&loop.attrs)) {
    scan->num_carry += added;
  } else {
    loop.bodies[0] = extended(*loop.bodies[0], 0);
  }
  return ir::bind(loop, with_new(in, ir::each(more.types, [](const Type& type) {
                                   return ir::broadcast(ir::constant(ir::Literal{type.dtype}),
                                                        type.shape, {});
                                 })));
}

}  // namespace weft::backends
