#include "transforms/src/batch/leading_axes.h"

#include "ir/src/ops/operands.h"
#include "transforms/src/batch/rules.h"

namespace weft::transforms {

using namespace ir;

Arrays over_leading_axes(const CompositeAttrs& identity, const Arrays& operands,
                         const AxisList& ranks, ArrayFn body) {
  Shape common;
  Types examples;
  for (int i = 0; i < count(operands); ++i) {
    const Shape& shape = operands[i].shape();
    const auto both = broadcast_shapes(common, sublist(shape, 0, shape.size() - ranks[i]));
    if (!both) fail("the leading axes of ", types_of(operands), " do not broadcast.");
    common = *both;
    examples.push_back({operands[i].dtype(), sublist(shape, shape.size() - ranks[i])});
  }
  const Batch batch{Type{f32, common}.size()};
  const auto lanes_of = [&](const Array& x, const Shape& example) {
    const Shape leading = sublist(x.shape(), 0, x.rank() - example.size());
    if (Type{f32, leading}.size() == 1) return Lanes{ir::reshape(x, example)};
    return Lanes{ir::reshape(stretch(x, join(common, example)), inserted(example, 0, batch.size)),
                 0};
  };
  const CompositeAttrs ranked{identity.name,
                              join(identity.attributes, Shape(ranks.begin(), ranks.end()))};
  return outlined(ranked, operands, [&](const Arrays& in) {
    if (common.empty()) return body(in);
    const LanesList lanes =
        each(range(0, count(in)), [&](int i) { return lanes_of(in[i], examples[i].shape); });
    return each(inline_batched(batch, build_graph(examples, body), lanes), [&](const Lanes& y) {
      return ir::reshape(batch.at(y, 0), join(common, y.example_shape()));
    });
  });
}

}  // namespace weft::transforms
