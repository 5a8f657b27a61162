// The transposes of ops that move elements. A gather's is a scatter with the same attributes and
// the other way round, so they agree on what is clamped and what is dropped, and neither touches
// more than its windows.
#include "ir/src/core/origin.h"
#include "transforms/src/transpose/rules.h"

namespace weft::transforms {

using namespace ir;

namespace {

Arrays indices_of(const Inputs& in, int first) {
  if (contains(sublist(in.linear(), first), true)) fail_nonlinear("an index");
  return sublist(in.values, first);
}

/// The largest n such that a cotangent's dtype holds all the integers up to n.
std::int64_t counts_up_to(DType dtype) {
  return std::int64_t{1} << (real_part(dtype) == f64 ? 53 : 24);
}

/// Zeros the cotangents in `windows` of the elements that a later window overwrote. Every window
/// writes its own number and reads back who won. Those places in `ct` are about to be zeroed, so
/// they serve as the ballot, unless its dtype cannot count that far.
void keep_last_writes(const IndexAttrs& attrs, const Arrays& indices, Array& windows, Array& ct) {
  const AxisList rivals = other_axes(indices[0].rank(), attrs.index_batch);
  const Type numbering{i64, pick(indices[0].shape(), rivals)};
  if (numbering.size() <= 1) return;
  const bool in_place = numbering.size() <= counts_up_to(ct.dtype());
  const DType dtype = in_place ? ct.dtype() : i64;
  const Array numbers =
      ir::reshape(convert(ir::iota(i64, numbering.size()), dtype), numbering.shape);
  const Array votes = ir::broadcast(numbers, windows.shape(), rivals);
  const Array ballot =
      ir::scatter(in_place ? ct : filled({dtype, ct.shape()}, 0), votes, indices, attrs);
  const Array won = ir::map(ScalarOp::kEqual, {ir::gather(ballot, indices, attrs), votes});
  windows = ir::map(ScalarOp::kSelect, {won, windows, filled(windows.type(), 0)});
  if (in_place) ct = ballot;
}

}  // namespace

void transpose_read(const Primitive& read, const Inputs& in, Cotangent& output) {
  const Arrays indices = indices_of(in, 1);
  in.cotangents[0]->add_through(
      {read, indices, call_site().where, call_site().origin->shared_from_this()}, output);
}

void transpose_concat(int axis, const Inputs& in, const Array& ct) {
  std::int64_t start = 0;
  for (int i = 0; i < count(in.values); ++i) {
    const std::int64_t size = in.type(i).shape[axis];
    if (size > 0) in.add(i, slice_axis(ct, axis, start, size));
    start += size;
  }
}

void transpose_scatter(const IndexAttrs& attrs, const Inputs& in, const Array& ct) {
  const Arrays indices = indices_of(in, 2);
  Array rest = ct;
  Array windows = in.is_linear(1) ? ir::gather(ct, indices, attrs) : Array();
  const OriginScope origin(Role::kOwnIndex);  // what follows also writes in idle lanes
  if (in.is_linear(1)) {
    if (!attrs.add) keep_last_writes(attrs, indices, windows, rest);
    in.add(1, windows);
  }
  const Type written{ct.dtype(), in.type(1).shape};
  in.add(0, attrs.add ? rest : ir::scatter(rest, filled(written, 0), indices, attrs));
}

}  // namespace weft::transforms
