#include <cmath>
#include <ostream>

#include "backends/src/interpreter/elements.h"
#include "ir/src/core/diagnostics.h"
#include "library/src/testing/subject.h"

namespace weft::testing {
namespace {

/// Room for a sum taken in another order, or a transcendental that is off by a few ULP.
double default_tolerance(DType dtype) {
  if (ir::real_part(dtype) == f64) return 1e-10;
  return ir::is_half(dtype) ? 2e-2 : 1e-4;
}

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
  if (ir::is_complex(element.dtype)) return ir::cat("(", x.real, ",", x.imag, ")");
  if (ir::is_float(element.dtype)) return ir::cat(x.real);
  return ir::is(element.dtype, ir::kSignedKind) ? ir::cat(static_cast<std::int64_t>(x.integer))
                                                : ir::cat(x.integer);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Report& report) {
  return out << (report ? "passed" : report.failure);
}

Report compare(const Array& got, const Array& want, std::optional<double> tolerance) {
  const ir::OpScope scope("compare", {});
  if (got.type() != want.type()) return {ir::cat("got ", got.type(), ", want ", want.type())};
  const double allowed = tolerance.value_or(default_tolerance(want.dtype()));
  const backends::interpreter::Elements x(got);
  const backends::interpreter::Elements y(want);
  for (std::int64_t i = 0, size = want.size(); i < size; ++i) {
    if (near(x[i], y[i], allowed)) continue;
    return {ir::cat("element ", library::coordinates(i, want.shape()), " of ", want.type(), " is ",
                    describe(x[i]), ", want ", describe(y[i]))};
  }
  return {};
}

}  // namespace weft::testing
