#include <weft/ops.h>

#include <cmath>

#include "ir/src/ops/deviations.h"
#include "ir/src/ops/scaling.h"
#include "library/src/nn/recomputed.h"

namespace weft {
namespace {

/// Where half types are in use, memory's speed is what counts. A gradient that starts again from
/// `x` is one pass over its rows, with the sums for the scale and the bias in it.
Array normalised(const Operand& x, const Operand& scale, absl::FunctionRef<Array()> f) {
  const bool has_halves =
      ir::is_half(ir::type_of(x).dtype) || ir::is_half(ir::type_of(scale).dtype);
  return has_halves ? nn::recomputed(f) : f();
}

}  // namespace

Array layer_norm(const Operand& x, const Operand& scale, const Operand& bias, double epsilon) {
  const ir::OpScope scope("layer_norm", x.where());
  if (!(epsilon >= 0)) ir::fail("epsilon must not be negative, but is ", epsilon, ".");
  const DType dtype = ir::real_float(ir::common_dtype({x, scale, bias}));
  return normalised(x, scale, [&] {
    const Array v = ir::cast(x, ir::widened(dtype));
    const ir::Reduction over(v, -1, /*keepdims=*/false);
    const double floor = std::sqrt(epsilon);
    const ir::Deviations d(over, v, floor);
    const Array gain = rsqrt(d.squares / over.count() + square(floor / d.unit));
    return ir::convert(d.in_units * over.spread(gain) * scale + bias, dtype);
  });
}

Array rms_norm(const Operand& x, const Operand& scale, double epsilon) {
  const ir::OpScope scope("rms_norm", x.where());
  if (!(epsilon >= 0)) ir::fail("epsilon must not be negative, but is ", epsilon, ".");
  const DType dtype = ir::real_float(ir::common_dtype({x, scale}));
  return normalised(x, scale, [&] {
    const Array v = ir::cast(x, ir::widened(dtype));
    const ir::Reduction over(v, -1, /*keepdims=*/false);
    const double floor = std::sqrt(epsilon);
    const Array unit =
        ir::unit_for(maximum(over.apply(ir::ScalarOp::kMax, abs(stop_gradient(v))), floor));
    const Array in_units = v * over.spread(1 / unit);
    const Array gain = rsqrt(over.sum(square(in_units)) / over.count() + square(floor / unit));
    return ir::convert(in_units * over.spread(gain) * scale, dtype);
  });
}

}  // namespace weft
