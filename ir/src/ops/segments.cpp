// Combining the values that land on one place, with something other than a sum.
//
// The values are sorted by place, and each run is combined by an associative scan. That needs no
// primitive of its own, and is deterministic on every back end.
#include "ir/src/ops/segments.h"

#include "ir/src/ops/ops.h"

#include "ir/src/ops/operands.h"
#include "ir/src/ops/slopes.h"

namespace weft {
namespace {

using ir::Arrays;
using ir::OpScope;
using ir::ScalarOp;

Array by_sorting(ScalarOp op, const Array& base, const Array& rows, const Array& places) {
  const Array order = argsort(places);
  const Array sorted = places[order];
  const Array changes = sorted[Slice{1}] != sorted[Slice{.stop = -1}];
  const Type flag{boolean, {}};
  const Type row = ir::unstacked(rows.type());
  const ir::GraphPtr combine = ir::build_graph({flag, row, flag, row}, [&](const Arrays& in) {
    return Arrays{in[0] || in[2], where(in[2], in[3], ir::map(op, {in[1], in[3]}))};
  });
  const Array runs = ir::bind({ir::Op::kAssociativeScan, ir::AssociativeScanAttrs{}, {combine}},
                              {pad(changes, {{1, 0}}, true), rows[order]})[1];
  const Array ends = where(pad(changes, {{0, 1}}, true), sorted, base.shape(0));
  return set_at(base, {ends}, ir::map(op, {base[sorted], runs}));
}

/// Those that tie for an extreme share its derivative evenly.
Array extreme_tangent(const Arrays& x, const Array& y, const Arrays& dx) {
  const auto of_winners = [&](const Array& own, const Array& landed) {
    return add_at(where(x[0] == y, own, 0), {x[2]}, where(x[1] == y[x[2]], landed, 0));
  };
  return ir::unscale(of_winners(dx[0], dx[1]), of_winners(ones_like(x[0]), ones_like(x[1])));
}

Array segments_of(ScalarOp op, const Operand& x, const Operand& segments, std::int64_t count) {
  const Type type = ir::type_of(x);
  const Array ids = segments.array();
  if (type.rank() == 0 || !ir::is_integer(ids.dtype()) || ids.shape() != Shape{type.shape[0]}) {
    ir::fail("the segments ", ids.type(), " do not suit ", type,
             ".\n  Give an integer for each of its rows.");
  }
  if (count < 0) ir::fail("the count must not be negative, but is ", count, ".");
  const bool is_total = op == ScalarOp::kAdd || op == ScalarOp::kMul;
  const DType dtype = is_total ? ir::total_dtype(type.dtype, type.shape[0]) : type.dtype;
  ir::require(dtype, ir::info(op).accepts);
  const Array base = ir::broadcast(ir::constant(ir::identity_of(op, dtype)),
                                   ir::inserted(ir::sublist(type.shape, 1), 0, count), {});
  const Array places =
      where(ids >= 0 && ids < count, ir::convert(ids, count < INT32_MAX ? i32 : i64), count);
  const Array rows = ir::cast(x, dtype);
  return op == ScalarOp::kAdd ? add_at(base, {places}, rows)
                              : ir::combine_rows(op, base, rows, places);
}

}  // namespace

Array ir::combine_rows(ScalarOp op, const Array& base, const Array& rows, const Array& places) {
  if (base.size() == 0 || rows.size() == 0) return base;
  const DType wide = widened(base.dtype());
  const Arrays operands = {convert(base, wide), convert(rows, wide), places};
  const auto value = [&](const Arrays& x) { return by_sorting(op, x[0], x[1], x[2]); };
  const bool has_ties = op != ScalarOp::kMul && is_float(wide);
  return convert(has_ties ? with_tangent(operands, value, extreme_tangent) : value(operands),
                 base.dtype());
}

Array segment_sum(const Operand& x, const Operand& segments, std::int64_t count) {
  const OpScope scope("segment_sum", x.where());
  return segments_of(ScalarOp::kAdd, x, segments, count);
}

Array segment_prod(const Operand& x, const Operand& segments, std::int64_t count) {
  const OpScope scope("segment_prod", x.where());
  return segments_of(ScalarOp::kMul, x, segments, count);
}

Array segment_max(const Operand& x, const Operand& segments, std::int64_t count) {
  const OpScope scope("segment_max", x.where());
  return segments_of(ScalarOp::kMax, x, segments, count);
}

Array segment_min(const Operand& x, const Operand& segments, std::int64_t count) {
  const OpScope scope("segment_min", x.where());
  return segments_of(ScalarOp::kMin, x, segments, count);
}

}  // namespace weft
