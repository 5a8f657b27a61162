// The reductions that are formulas over several sums.
#include <weft/ops.h>

#include <algorithm>

#include "ir/src/ops/reduction.h"

namespace weft {
namespace {

using ir::OpScope;
using ir::Reduction;
using ir::ScalarOp;

/// Runs `f` in a float dtype of at least 32 bits, and rounds its result if `x` is of a half type.
Array statistic(const char* name, const Operand& x, const Axes& axes, bool keepdims,
                absl::FunctionRef<Array(const Reduction&, const Array&)> f) {
  const OpScope scope(name, x.where());
  const Reduction over(x, axes, keepdims);
  const DType dtype = ir::at_least_float(over.dtype());
  const Array result = f(over, ir::cast(x, ir::widened(dtype)));
  return over.finish(ir::is_half(dtype) ? ir::convert(result, dtype) : result);
}

Array squared_magnitude(const Array& x) { return real(x * conj(x)); }

Array average(const Reduction& over, const Array& x) { return over.sum(x) / over.count(); }

/// Two passes: the mean square less the squared mean would cancel far from zero.
Array variance(const Reduction& over, const Array& x, int ddof) {
  const Array deviation = x - over.spread(average(over, x));
  return over.sum(squared_magnitude(deviation)) / std::max<std::int64_t>(over.count() - ddof, 0);
}

}  // namespace

Array mean(const Operand& x, const Axes& axes, bool keepdims) {
  return statistic("mean", x, axes, keepdims,
                   [](const Reduction& over, const Array& v) { return average(over, v); });
}

Array var(const Operand& x, const Axes& axes, bool keepdims, int ddof) {
  return statistic("var", x, axes, keepdims,
                   [&](const Reduction& over, const Array& v) { return variance(over, v, ddof); });
}

Array stddev(const Operand& x, const Axes& axes, bool keepdims, int ddof) {
  return statistic("stddev", x, axes, keepdims, [&](const Reduction& over, const Array& v) {
    return sqrt(variance(over, v, ddof));
  });
}

Array norm(const Operand& x, const Axes& axes, bool keepdims) {
  return statistic("norm", x, axes, keepdims, [](const Reduction& over, const Array& v) {
    return sqrt(over.sum(squared_magnitude(v)));
  });
}

Array logsumexp(const Operand& x, const Axes& axes, bool keepdims) {
  return statistic("logsumexp", x, axes, keepdims, [](const Reduction& over, const Array& v) {
    // Any shift gives the same function, so it is a constant to every derivative.
    const Array peak = stop_gradient(over.apply(ScalarOp::kMax, real(v)));
    const Array shift = where(isfinite(peak), peak, 0);
    return log(over.sum(exp(v - over.spread(shift)))) + shift;
  });
}

}  // namespace weft
