#include "ir/src/ops/scaling.h"

#include "ir/src/ops/ops.h"

#include <cstddef>

#include "ir/src/ops/float_format.h"
#include "ir/src/ops/operands.h"
#include "ir/src/ops/slopes.h"

namespace weft::ir {
namespace {

/// The parts as floats of one dtype, with two for each that is complex.
Arrays real_parts(const Arrays& parts) {
  Arrays reals;
  for (const Array& part : parts) {
    reals.push_back(real(part));
    if (is_complex(part.dtype())) reals.push_back(imag(part));
  }
  const DType dtype = common_dtype(reals);
  return each(reals, [&](const Array& part) { return convert(part, dtype); });
}

/// The axes that each vector lies along, in any of its parts.
class Vectors {
 public:
  explicit Vectors(const std::optional<AxisList>& axes) : axes_(axes) {}

  /// Combines the elements of `term(0)`, `term(1)`, ... into one for each vector.
  Array reduce(ScalarOp op, std::size_t parts, absl::FunctionRef<Array(std::size_t)> term) const {
    Array total;
    for (std::size_t i = 0; i < parts; ++i) {
      const Array terms = term(i);
      const Array reduced = ir::reduce(op, terms, axes_of(terms));
      total = i == 0 ? reduced : ir::map(op, {total, reduced});
    }
    return total;
  }

  Array spread(const Array& reduced, const Array& part) const {
    return ir::spread(reduced, part.shape(), axes_of(part));
  }

 private:
  AxisList axes_of(const Array& part) const { return axes_.value_or(range(0, part.rank())); }

  std::optional<AxisList> axes_;
};

}  // namespace

// Three quarters of the exponents' range bring every square within it, and leave the last quarter
// for the tangents that are scaled alike.
Array unit_for(const Array& peak) {
  const double limit = FloatFormat(peak.dtype()).power_of_two(0.75);
  return where(peak > 0, clip(binade(peak), 1 / limit, limit), 1);
}

Length::Length(const Arrays& parts, const std::optional<AxisList>& axes) {
  const Arrays x = real_parts(parts);
  const Vectors vectors(axes);
  unit = unit_for(vectors.reduce(ScalarOp::kMax, x.size(),
                                 [&](std::size_t i) { return abs(stop_gradient(x[i])); }));
  const Array gain = 1 / unit;
  in_units = sqrt(vectors.reduce(ScalarOp::kAdd, x.size(), [&](std::size_t i) {
    return square(x[i] * vectors.spread(gain, x[i]));
  }));
}

Array euclidean_norm(const Arrays& parts, const std::optional<AxisList>& axes) {
  const auto value = [&](const Arrays& x) {
    const Length length(x, axes);
    return length.in_units * length.unit;
  };
  const auto tangent = [&](const Arrays& x, const Array& /*y*/, const Arrays& dx) {
    const Length length(x, axes);
    const Vectors vectors(axes);
    const Array gain = 1 / length.unit;
    return vectors.reduce(ScalarOp::kAdd, x.size(), [&](std::size_t i) {
      const Array scaled = x[i] * vectors.spread(gain, x[i]);
      return scale(dx[i], unscale(scaled, vectors.spread(length.in_units, x[i])));
    });
  };
  return with_tangent(real_parts(parts), value, tangent);
}

}  // namespace weft::ir
