#include "rng/src/rejection.h"

#include <weft/random.h>

#include "ir/src/control/bind.h"
#include "ir/src/ops/ops.h"
#include "rng/src/stream.h"
#include "rng/src/unit.h"
#include "transforms/src/batch/leading_axes.h"

namespace weft::random {

using ir::Arrays;

Array for_each_element(const char* name, const Operand& key, const Shape& shape,
                       const Arrays& parameters,
                       absl::FunctionRef<Array(const Array&, const Arrays&)> draw) {
  const Arrays operands = ir::inserted(parameters, 0, split(key, shape));
  return transforms::over_leading_axes(
      {name}, operands, ir::AxisList(operands.size(), 0),
      [&](const Arrays& in) { return Arrays{draw(in[0], ir::sublist(in, 1))}; })[0];
}

Array open_unit(const Array& key, const Operand& index) {
  return unit_of(ir::bitcast(Stream(key).keys(ir::cast(index, u64), Purpose::kDraw), u64)) +
         0x1p-53;
}

Array first_accepted(const Array& key, const Array& is_wanted, Trial trial) {
  const auto step = [&](const Arrays& in) {
    const auto [candidate, is_accepted] = trial(open_unit(key, in[1]), open_unit(key, in[1] + 1));
    return Arrays{!is_accepted, in[1] + 2, candidate};
  };
  return ir::bind_while([](const Arrays& in) { return Arrays{in[0]}; }, step,
                        {is_wanted, ir::constant(u64, 1), ir::constant(f64, 0)})[2];
}

Array parameter(const Operand& given, const char* wanted, bool (*is_valid)(double)) {
  ir::require(ir::type_of(given).dtype, ir::kRealKinds);
  if (const auto& number = given.number(); number && !is_valid(number->real)) {
    ir::fail(wanted, ", not ", number->real, ".");
  }
  return ir::cast(given, f64);
}

}  // namespace weft::random
