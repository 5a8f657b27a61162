#include "ir/src/ops/slopes.h"

#include "ir/src/core/lists.h"

namespace weft::ir {

Array with_tangent(const Arrays& x, absl::FunctionRef<Array(const Arrays&)> value,
                   TangentFn tangent) {
  if (!is_tracing()) return value(x);
  const Types types = types_of(x);
  const GraphPtr primal = build_graph(types, [&](const Arrays& in) { return Arrays{value(in)}; });
  const GraphPtr rule = build_graph(join(types, types), [&](const Arrays& in) {
    const Arrays at = sublist(in, 0, x.size());
    const Arrays anchor{in[0]};
    const Array y = bind_one({Op::kSelf, SelfAttrs{0, primal->result_types()}}, join(anchor, at));
    return Arrays{y, tangent(at, y, sublist(in, x.size()))};
  });
  return bind_one({Op::kCustom, CustomAttrs{}, {primal, rule}}, x);
}

Array with_slopes(const Array& x, const std::vector<Formula>& formulas) {
  if (formulas.size() == 1) return formulas[0](x);
  return with_tangent(
      {x}, [&](const Arrays& at) { return formulas[0](at[0]); },
      [&](const Arrays& at, const Array& /*y*/, const Arrays& dx) {
        return scale(dx[0], with_slopes(at[0], sublist(formulas, 1)));
      });
}

}  // namespace weft::ir
