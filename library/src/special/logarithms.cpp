#include <weft/ops.h>
#include <weft/special.h>

#include "ir/src/ops/operands.h"
#include "ir/src/ops/slopes.h"

namespace weft {
namespace {

Array times_log(const Operand& x, const Operand& y, Array (*logarithm)(const Operand&)) {
  const Shape shape = ir::common_shape({x, y});
  return ir::keeping_digits({x, y}, ir::real_float(ir::common_dtype({x, y})), [&](DType dtype) {
    const Array factor = ir::stretch(ir::cast(x, ir::widened(dtype)), shape);
    const Array v = ir::stretch(ir::cast(y, ir::widened(dtype)), shape);
    const Array log_v = logarithm(v);
    return ir::convert(where(factor == 0 && !isnan(v), ir::scale(factor, log_v), factor * log_v),
                       dtype);
  });
}

}  // namespace

Array xlogy(const Operand& x, const Operand& y) {
  const ir::OpScope scope("xlogy", x.where());
  return times_log(x, y, log);
}

Array xlog1py(const Operand& x, const Operand& y) {
  const ir::OpScope scope("xlog1py", x.where());
  return times_log(x, y, log1p);
}

Array logit(const Operand& p) {
  const auto value = [](const Array& v) {
    return where(v < 0.25, log(v / (1 - v)), 2 * atanh(2 * v - 1));
  };
  const auto slope = [](const Array& v) { return 1 / (v * (1 - v)); };
  return ir::rounded_once("logit", p, ir::real_float,
                          [&](const Array& v) { return ir::with_slopes(v, {value, slope}); });
}

}  // namespace weft
