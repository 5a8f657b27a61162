#include "tests/support/arrays.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <ostream>
#include <random>

#include "backends/src/interpreter/elements.h"
#include "ir/src/diagnostics.h"

namespace weft::test {
namespace {

using backends::interpreter::Elements;

bool near(double got, double want, double tolerance) {
  if (std::isnan(want)) return std::isnan(got);
  if (std::isinf(want)) return got == want;
  return std::fabs(got - want) <= tolerance * (1 + std::fabs(want));
}

bool near(const ir::Literal& got, const ir::Literal& want, double tolerance) {
  if (!ir::is_inexact(want.dtype)) return got == want;
  const detail::Scalar x = ir::to_scalar(got);
  const detail::Scalar y = ir::to_scalar(want);
  return near(x.real, y.real, tolerance) && near(x.imag, y.imag, tolerance);
}

std::string describe(const ir::Literal& element) {
  const detail::Scalar x = ir::to_scalar(element);
  if (element.dtype == c64) return ir::cat("(", x.real, ",", x.imag, ")");
  if (ir::is_float(element.dtype)) return ir::cat(x.real);
  return ir::is(element.dtype, ir::kSignedKind) ? ir::cat(static_cast<std::int64_t>(x.integer))
                                                : ir::cat(x.integer);
}

Shape coordinates(std::int64_t position, Shape shape) {
  for (auto length = shape.rbegin(); length != shape.rend(); ++length) {
    const std::int64_t coordinate = position % *length;
    position /= *length;
    *length = coordinate;
  }
  return shape;
}

}  // namespace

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
  if (got.type() != want.type()) return {ir::cat("got ", got.type(), ", want ", want.type())};
  const Elements x(got);
  const Elements y(want);
  for (std::int64_t i = 0, size = want.size(); i < size; ++i) {
    if (near(x[i], y[i], tolerance)) continue;
    return {ir::cat("element ", coordinates(i, want.shape()), " of ", want.type(), " is ",
                    describe(x[i]), ", want ", describe(y[i]))};
  }
  return {};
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
