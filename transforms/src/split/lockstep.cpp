// Reverse mode runs a while loop from its last trip to its first. Lanes of a named axis that take
// different numbers of trips would then reach its collectives in different trips from one another;
// see Note [Named axes]. So they are first made to take the same number.
#include "ir/src/control/bind.h"
#include "ir/src/trace/named_axes.h"
#include "transforms/src/split/rules.h"

namespace weft::transforms {

using namespace ir;

Primitive in_lockstep(const Primitive& loop) {
  const std::vector<CollectiveAttrs> axes = local_axes(loop);
  if (axes.size() > 1) {
    fail("reverse mode cannot run a loop backwards inside two axes, \"", axes[0].axis.text,
         "\" and \"", axes[1].axis.text, "\", when the loop uses both.\n",
         "  Differentiate outside one of the vmaps, or use scan.");
  }
  const int num_consts = loop.as<WhileAttrs>().num_consts;
  const Types params = join(loop.bodies[1]->param_types(), Types{{boolean, {}}});
  const GraphPtr test = build_graph(params, [&](const Arrays& in) {
    return Arrays{collective(CollectiveAttrs::Kind::kMax, axes.at(0), {in.back()})};
  });
  const GraphPtr step = build_graph(params, [&](const Arrays& in) {
    const Traced rest =
        ir::trace({}, [&](const Arrays& /*none*/) { return sublist(in, num_consts); });
    const Traced advance = ir::trace({}, [&](const Arrays& /*none*/) {
      const Arrays next = inline_graph(*loop.bodies[1], sublist(in, 0, in.size() - 1));
      return join(next, inline_graph(*loop.bodies[0], join(sublist(in, 0, num_consts), next)));
    });
    return bind_cond(convert(in.back(), i32), {rest, advance}, {});
  });
  return {Op::kWhile, loop.attrs, {test, step}};
}

}  // namespace weft::transforms
