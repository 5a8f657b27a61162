// Finding values in a sorted vector.
#include "ir/src/ops/ops.h"
#include "ir/src/ops/slopes.h"

#include <bit>

#include "ir/src/ops/operands.h"

namespace weft {
namespace {

using ir::OpScope;

Array as_vector(const Operand& x, const char* name) {
  Array v = x.array();
  if (v.rank() != 1) ir::fail(name, " must be a vector, not ", v.type(), ".");
  return v;
}

/// The order of `sort`.
Array precedes(const Operand& a, const Operand& b) { return a < b || (isnan(b) && !isnan(a)); }

}  // namespace

// The place is found a bit at a time, so every value takes the same steps.
Array searchsorted(const Operand& sorted, const Operand& values, Side side) {
  const OpScope scope("searchsorted", sorted.where());
  const Array line = as_vector(sorted, "the sorted array");
  ir::require(ir::common_dtype({sorted, values}), ir::kOrderedKinds);
  ir::check_positions_fit(line.size() + 1, i32);
  Array place = zeros(ir::shape_of(values), i32);
  for (auto step = static_cast<int>(std::bit_floor<std::uint64_t>(line.size())); step > 0;
       step /= 2) {
    // A read past the end is clamped, and the last element then speaks for those that are missing.
    const Array passed =
        ir::reshape(ir::gather(line, {place + (step - 1)}, {{0}, {1}}), place.shape());
    const Array goes_on =
        side == Side::kLeft ? precedes(passed, values) : !precedes(values, passed);
    place = where(goes_on, place + step, place);
  }
  return minimum(place, line.size());
}

Array interp(const Operand& x, const Operand& xs, const Operand& ys) {
  const OpScope scope("interp", x.where());
  const DType dtype = ir::at_least_float(ir::common_dtype({x, xs, ys}));
  ir::real_float(ir::common_dtype({x, xs}));
  const DType wide = ir::widened(dtype);
  // Integers, such as timestamps, keep their digits.
  const auto is_whole = [](const Operand& v) { return !ir::is_inexact(ir::type_of(v).dtype); };
  const Array at = ir::cast(x, is_whole(x) || is_whole(xs) ? f64 : ir::real_part(wide));
  const Array knots = ir::convert(as_vector(xs, "xs"), at.dtype());
  const Array heights = ir::convert(as_vector(ys, "ys"), wide);
  if (knots.size() != heights.size() || knots.size() == 0) {
    ir::fail("xs and ys must have one length, which is not 0, but are ", ir::type_of(xs), " and ",
             ir::type_of(ys), ".");
  }
  const Array right = minimum(maximum(searchsorted(knots, at, Side::kRight), 1), knots.size() - 1);
  const Array left = maximum(right - 1, 0);
  const Array unit = where(isinf(knots[right] - knots[left]), 0.5, ones_like(at));
  const Array part = (unit * at - unit * knots[left]) / (unit * knots[right] - unit * knots[left]);
  const Array share = ir::convert(part, wide);
  const Array rise = heights[right] - heights[left];
  // From the nearer end, so that the line passes through both exactly.
  const Array line =
      where(isfinite(rise),
            where(part < 0.5, heights[left] + share * rise, heights[right] - (1 - share) * rise),
            ir::scale(1 - share, heights[left]) + ir::scale(share, heights[right]));
  const Array is_past = at > knots[right] || (at == knots[right] && at == knots[left]);
  return ir::convert(where(at < knots[left], heights[left], where(is_past, heights[right], line)),
                     dtype);
}

Array isin(const Operand& x, const Operand& candidates) {
  const OpScope scope("isin", x.where());
  const Array sorted = sort(ravel(candidates));
  if (sorted.size() == 0) return zeros(ir::shape_of(x), boolean);
  return sorted[searchsorted(sorted, x)] == x;
}

}  // namespace weft
