// The transposes of ops that repeat, rearrange or join elements.
#include "transforms/src/transpose/rules.h"

namespace weft::transforms {

using namespace ir;

void transpose_broadcast(const BroadcastAttrs& attrs, const Inputs& in, const Array& ct) {
  const AxisList added = other_axes(ct.rank(), attrs.axes);
  const bool repeats = ct.size() != in.type(0).size();
  in.add(0, repeats ? ir::reduce(ScalarOp::kAdd, ct, added) : ir::reshape(ct, in.type(0).shape));
}

void transpose_concat(int axis, const Inputs& in, const Array& ct) {
  std::int64_t start = 0;
  for (int i = 0; i < count(in.values); ++i) {
    const std::int64_t size = in.type(i).shape[axis];
    if (size > 0) in.add(i, slice_axis(ct, axis, start, size));
    start += size;
  }
}

void transpose_view(const Primitive& view, const Inputs& in, Cotangent& ct) {
  Primitive inverse{view.op, ReshapeAttrs{in.type(0).shape}};
  if (view.op == Op::kTranspose) {
    inverse.attrs = TransposeAttrs{inverse_permutation(view.as<TransposeAttrs>().axes)};
  }
  if (!ct.is_sparse()) return in.add(0, bind_one(inverse, {ct.take()}));
  in.cotangents[0]->add([view, inverse, sparse = std::move(ct)](const Array& sum) mutable {
    sparse.add(bind_one(view, {sum}));
    return bind_one(inverse, {sparse.take()});
  });
}

}  // namespace weft::transforms
