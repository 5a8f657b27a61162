#include "ir/src/ops/slopes.h"

#include "ir/src/core/lists.h"

namespace weft::ir {

Arrays with_tangents(const Arrays& x, ArrayFn values, TangentsFn tangents) {
  if (!is_tracing()) return values(x);
  const Types types = types_of(x);
  const GraphPtr primal = build_graph(types, values);
  const GraphPtr rule = build_graph(join(types, types), [&](const Arrays& in) {
    const Arrays at = sublist(in, 0, x.size());
    const Arrays anchor{in[0]};
    const Arrays y =
        ir::bind({Op::kSelf, SelfAttrs{kLibraryLevel, primal->result_types()}}, join(anchor, at));
    return join(y, tangents(at, y, sublist(in, x.size())));
  });
  return ir::bind({Op::kCustom, CustomAttrs{.level = kLibraryLevel}, {primal, rule}}, x);
}

Array with_tangent(const Arrays& x, absl::FunctionRef<Array(const Arrays&)> value,
                   TangentFn tangent) {
  return with_tangents(
      x, [&](const Arrays& at) { return Arrays{value(at)}; },
      [&](const Arrays& at, const Arrays& y, const Arrays& dx) {
        return Arrays{tangent(at, y[0], dx)};
      })[0];
}

Arrays linear_call(std::vector<Traced> maps, const Arrays& args) {
  const Arrays consts = share_captures(maps);
  const CustomAttrs attrs{CustomAttrs::Kind::kLinear, count(consts), /*level=*/-1};
  return ir::bind({Op::kCustom, attrs, each(maps, [](const Traced& map) { return map.graph; })},
                  join(consts, args));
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
