#include "transforms/src/custom/rebind.h"

#include <utility>
#include <variant>

#include "ir/src/core/form.h"
#include "transforms/src/custom/custom.h"

namespace weft::transforms {

using namespace ir;

Arrays bind_with_bodies(Primitive p, std::vector<Traced> bodies, const Arrays& in) {
  const Arrays captures = share_captures(bodies);
  p.bodies = each(bodies, [](const Traced& body) { return body.graph; });
  check_form(p, count(in));
  std::visit(
      [&](auto& attrs) {
        if constexpr (requires { attrs.num_consts; }) {
          check_count("num_consts", attrs.num_consts, {0, count(in)});
          attrs.num_consts += count(captures);
        }
      },
      p.attrs);
  const int first = p.op == Op::kCond ? 1 : 0;
  return ir::bind(std::move(p), join(sublist(in, 0, first), captures, sublist(in, first)));
}

Arrays rebind(const Primitive& p, const Arrays& in,
              absl::FunctionRef<Traced(const GraphPtr&)> retrace) {
  if (p.op == Op::kComposite) {
    // The name stands for what the body computes, so it does not outlast a change to that.
    const Traced body = retrace(p.bodies[0]);
    const bool is_same = body.graph->fingerprint == p.bodies[0]->fingerprint;
    return bind_with_bodies(is_same ? p : Primitive{Op::kCall}, {body}, in);
  }
  if (!is_batched(p)) return bind_with_bodies(p, each(p.bodies, retrace), in);
  const BatchedCall call(p.as<CustomAttrs>(), in);
  const Traced example = retrace(p.bodies[1]);
  const LanesList shared = each(example.captures, [](const Array& x) { return Lanes{x}; });
  return bind_batched(call.batch, example.graph, join(shared, call.in));
}

bool is_batched(const Primitive& p) {
  return p.op == Op::kCustom && p.as<CustomAttrs>().kind == CustomAttrs::Kind::kBatched;
}

}  // namespace weft::transforms
