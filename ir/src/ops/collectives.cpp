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
  // Some lanes may be idle, so those that take part are counted.
  const Array count =
      lanes.join(Kind::kSum, ir::constant(ir::total_dtype(boolean, lanes.size()), 1));
  if (lanes.name().ranks != 0 && ir::is_inexact(x.dtype())) {
    // Dividing first keeps the sum in range as f64 would, with half the traffic.
    const Array total = lanes.join(Kind::kSum, ir::cast(x, ir::promote(dtype, f32)) / lanes.size());
    return ir::convert(total * (lanes.size() / ir::convert(count, ir::real_part(total.dtype()))),
                       dtype);
  }
  const Array total = lanes.join(Kind::kSum, ir::cast(x, ir::promote(dtype, f64)));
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

Array psum_scatter_leaf(const Array& x, std::string_view axis, Location where) {
  const OpScope scope("psum_scatter", where);
  const AxisScope& lanes = AxisScope::find(axis);
  return lanes.join(Kind::kScatter, ir::cast(x, ir::total_dtype(x.dtype(), lanes.size())));
}

Array all_to_all_leaf(const Array& x, std::string_view axis, Location where) {
  const OpScope scope("all_to_all", where);
  return AxisScope::find(axis).join(Kind::kAllToAll, x);
}

Array ppermute_leaf(const Array& x, std::string_view axis,
                    const std::vector<std::pair<int, int>>& pairs, Location where) {
  const OpScope scope("ppermute", where);
  const AxisScope& lanes = AxisScope::find(axis);
  ir::check_positions_fit(lanes.size(), i32);
  ir::AxisList sources(lanes.size(), -1);
  for (const auto& [from, to] : pairs) {
    if (std::min(from, to) < 0 || std::max(from, to) >= lanes.size())
      ir::fail("{", from, ", ", to, "} is not a pair of the ", lanes.size(), " lanes of \"", axis,
               "\".");
    if (std::exchange(sources[to], from) >= 0) ir::fail("lane ", to, " is sent two values.");
  }
  return lanes.join(Kind::kPermute, x, std::move(sources));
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
