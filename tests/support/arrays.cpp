#include "tests/support/arrays.h"

#include <weft/testing.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <ostream>
#include <random>

#include "backends/src/interpreter/elements.h"
#include "ir/src/core/diagnostics.h"

namespace weft::test {

Array random_array(const Type& type, std::uint64_t seed, double low, double high) {
  // The standard fixes this engine's output, but not that of its distributions.
  std::mt19937_64 engine(seed);
  const auto uniform = [&](double from, double to) {
    return from + (to - from) * std::ldexp(static_cast<double>(engine() >> 11), -53);
  };
  const DType dtype = type.dtype;
  return backends::interpreter::tabulate(type, [&](std::int64_t) -> ir::Literal {
    if (ir::is_key(dtype)) return {dtype, engine()};
    if (dtype == boolean) return {dtype, engine() % 2};
    if (ir::is_inexact(dtype)) {
      return ir::make_literal(dtype, std::complex<double>{uniform(low, high), uniform(low, high)});
    }
    const double first = std::max(std::ceil(low), ir::to_scalar(ir::lowest(dtype)).real);
    const double last = std::min(std::floor(high), ir::to_scalar(ir::highest(dtype)).real);
    return ir::make_literal(dtype, std::floor(uniform(first, last + 1)));
  });
}

std::vector<Array> random_arrays(const std::vector<Type>& types, std::uint64_t seed, double low,
                                 double high) {
  std::mt19937_64 seeds(seed);
  std::vector<Array> arrays;
  arrays.reserve(types.size());
  for (const Type& type : types) arrays.push_back(random_array(type, seeds(), low, high));
  return arrays;
}

std::ostream& operator<<(std::ostream& out, const Comparison& comparison) {
  return out << (comparison ? "the arrays agree" : comparison.difference);
}

Comparison close(const Array& got, const Array& want, double tolerance) {
  return {testing::compare(got, want, tolerance).failure};
}

Comparison close(const std::vector<Array>& got, const std::vector<Array>& want, double tolerance) {
  if (got.size() != want.size())
    return {ir::cat("got ", got.size(), " arrays, want ", want.size())};
  for (std::size_t i = 0; i < want.size(); ++i) {
    const Comparison comparison = close(got[i], want[i], tolerance);
    if (!comparison) return {ir::cat("array ", i, ": ", comparison.difference)};
  }
  return {};
}

}  // namespace weft::test
