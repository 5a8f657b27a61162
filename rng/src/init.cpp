#include <weft/init.h>
#include <weft/random.h>
#include "ir/src/ops/ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ir/src/ops/operands.h"

namespace weft::init {
namespace {

using ir::Arrays;

/// How many inputs feed each output, and how many outputs each input feeds.
struct Fans {
  Fans(const Shape& shape, DType dtype) {
    if (!ir::is_float(dtype)) ir::fail("cannot draw ", dtype, ".\n  Ask for a float dtype.");
    if (shape.size() < 2) {
      ir::fail("the shape ", shape, " has no axes for inputs and outputs.\n",
               "  Give [..., inputs, outputs]; start a bias at zeros.");
    }
    ir::check_size({dtype, shape});
    const std::int64_t window = Type{dtype, ir::sublist(shape, 0, shape.size() - 2)}.size();
    in = window * shape[shape.size() - 2];
    out = window * shape.back();
  }

  std::int64_t in = 0;
  std::int64_t out = 0;
};

using Variance = double (*)(double fan_in, double fan_out);

double lecun(double fan_in, double /*fan_out*/) { return 1 / fan_in; }
double he(double fan_in, double /*fan_out*/) { return 2 / fan_in; }
double glorot(double fan_in, double fan_out) { return 2 / (fan_in + fan_out); }

/// A draw with mean 0 and variance 1.
using Sampler = Array (*)(const Operand& key, const Shape& shape, DType dtype);

Array normal(const Operand& key, const Shape& shape, DType dtype) {
  constexpr double kDeviationWithinTwo = 0.87962566103423978;
  return random::truncated_normal(key, -2, 2, shape, dtype) / kDeviationWithinTwo;
}

Array uniform(const Operand& key, const Shape& shape, DType dtype) {
  return random::uniform(key, shape, dtype, -1, 1) * std::sqrt(3.0);
}

Array scaled(const char* name, Variance variance, Sampler sample, const Operand& key,
             const Shape& shape, DType dtype) {
  const ir::OpScope scope(name, key.where());
  const Fans fans(shape, dtype);
  const double deviation =
      std::sqrt(variance(static_cast<double>(fans.in), static_cast<double>(fans.out)));
  return ir::convert(sample(key, shape, ir::widened(dtype)) * deviation, dtype);
}

/// Gram-Schmidt on the rows. Projecting twice leaves them orthogonal to rounding error.
Array orthonormalised(const Array& rows) {
  const auto step = [](const Arrays& in) {
    const Array& basis = in[0];
    Array row = in[2];
    for (int pass = 0; pass < 2; ++pass) row -= matmul(matmul(basis, row), basis);
    return Arrays{set_at(basis, {in[1]}, row / norm(row))};
  };
  return ir::scan(rows.shape(0), {zeros_like(rows)}, {ir::iota(i64, rows.shape(0)), rows}, step)[0];
}

}  // namespace

Array lecun_normal(const Operand& key, const Shape& shape, DType dtype) {
  return scaled("init::lecun_normal", lecun, normal, key, shape, dtype);
}

Array lecun_uniform(const Operand& key, const Shape& shape, DType dtype) {
  return scaled("init::lecun_uniform", lecun, uniform, key, shape, dtype);
}

Array he_normal(const Operand& key, const Shape& shape, DType dtype) {
  return scaled("init::he_normal", he, normal, key, shape, dtype);
}

Array he_uniform(const Operand& key, const Shape& shape, DType dtype) {
  return scaled("init::he_uniform", he, uniform, key, shape, dtype);
}

Array glorot_normal(const Operand& key, const Shape& shape, DType dtype) {
  return scaled("init::glorot_normal", glorot, normal, key, shape, dtype);
}

Array glorot_uniform(const Operand& key, const Shape& shape, DType dtype) {
  return scaled("init::glorot_uniform", glorot, uniform, key, shape, dtype);
}

Array orthogonal(const Operand& key, const Shape& shape, DType dtype) {
  const ir::OpScope scope("init::orthogonal", key.where());
  const std::int64_t inputs = Fans(shape, dtype).in;
  const std::int64_t outputs = shape.back();
  const Shape wide{std::min(inputs, outputs), std::max(inputs, outputs)};
  const Array drawn = random::normal(key, wide, ir::widened(dtype));
  const Array rows = drawn.size() == 0 ? drawn : orthonormalised(drawn);
  return ir::convert(ir::reshape(inputs < outputs ? rows : transpose(rows), shape), dtype);
}

}  // namespace weft::init
