#include <weft/collectives.h>
#include "ir/src/ops/ops.h"

#include "ir/src/ops/operands.h"
#include "ir/src/trace/named_axes.h"

namespace weft {

using ir::AxisScope;
using ir::OpScope;
using Kind = ir::CollectiveAttrs::Kind;

namespace detail {

Array psum_leaf(const Array& x, std::string_view axis, Location where) {
  const OpScope scope("psum", where);
  const AxisScope& lanes = AxisScope::find(axis);
  return lanes.join(Kind::kSum, ir::cast(x, ir::total_dtype(x.dtype(), lanes.size())));
}

Array pmean_leaf(const Array& x, std::string_view axis, Location where) {
  const OpScope scope("pmean", where);
  const AxisScope& lanes = AxisScope::find(axis);
  const DType dtype = ir::at_least_float(x.dtype());
  const Array total = lanes.join(Kind::kSum, ir::cast(x, ir::promote(dtype, f64)));
  // Some lanes may be idle, so those that take part are counted.
  const Array count =
      lanes.join(Kind::kSum, ir::constant(ir::total_dtype(boolean, lanes.size()), 1));
  return ir::convert(total / ir::convert(count, total.dtype()), dtype);
}

Array pmax_leaf(const Array& x, std::string_view axis, Location where) {
  const OpScope scope("pmax", where);
  return AxisScope::find(axis).join(Kind::kMax, x);
}

Array pmin_leaf(const Array& x, std::string_view axis, Location where) {
  const OpScope scope("pmin", where);
  return AxisScope::find(axis).join(Kind::kMin, x);
}

Array all_gather_leaf(const Array& x, std::string_view axis, Location where) {
  const OpScope scope("all_gather", where);
  return AxisScope::find(axis).join(Kind::kGather, x);
}

}  // namespace detail

Array axis_index(std::string_view axis, Location where) {
  const OpScope scope("axis_index", where);
  return AxisScope::find(axis).index();
}

std::int64_t axis_size(std::string_view axis, Location where) {
  const OpScope scope("axis_size", where);
  return AxisScope::find(axis).size();
}

}  // namespace weft
