// The derivative of a composite that recomputes; see Note [Composites].

#include "ir/src/trace/accumulation.h"
#include "transforms/src/custom/custom.h"
#include "transforms/src/jvp/rules.h"
#include "transforms/src/linearize/linearize.h"

namespace weft::transforms {

using namespace ir;

namespace {

Arrays widened(const Arrays& xs) {
  return each(xs, [](const Array& x) { return accumulable(x); });
}

Arrays converted(const Arrays& xs, const Types& types) {
  return each(range(0, count(xs)), [&](int i) { return convert(xs[i], types[i].dtype); });
}

}  // namespace

Duals jvp_composite(const Primitive& p, const Duals& in, Purpose purpose) {
  const auto& attrs = p.as<CompositeAttrs>();
  const Graph& body = *p.bodies[0];
  if (!attrs.recomputes || purpose == Purpose::kRun || body.has_effects ||
      contains(inexact(body.result_types()), false)) {
    return inline_jvp(p.bodies[0], in, purpose);
  }
  const Arrays out = ir::bind(p, in.primals);
  const Mask wrt = nonzero(in.tangents);
  const auto pull_back = [&](const Arrays& all) {
    return wide_pullback(p.bodies[0], sublist(all, 0, wrt.size()), wrt, sublist(all, wrt.size()));
  };
  CompositeAttrs named{attrs.name + CompositeAttrs::kPullback, attrs.attributes};
  for (const int operand : filter(range(0, count(wrt)), wrt)) named.attributes.push_back(operand);
  const Traced pullback = ir::trace(types_of(widened(out)), [&](const Arrays& cts) {
    return composite(named, join(in.primals, cts), pull_back);
  });
  return {out, converted(bind_transposed(pullback, widened(compact(in.tangents))), types_of(out))};
}

}  // namespace weft::transforms
