// Checks forward mode against finite differences, and reverse mode against forward mode. A higher
// order is the same check of the functions that compute the derivatives.
#include <weft/autodiff.h>
#include <weft/ops.h>

#include <cmath>
#include <complex>

#include "backends/src/interpreter/elements.h"
#include "ir/src/array/placement.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"
#include "library/src/testing/subject.h"

namespace weft::library {

using namespace backends;

using namespace ir;
using testing::Report;

namespace {

/// A central difference errs by about step^2 + epsilon / step. The steps are near the best for
/// each precision, and the tolerances leave room for large third derivatives.
struct Accuracy {
  double step, tolerance;
};
constexpr Accuracy kDouble{1e-5, 1e-6};
constexpr Accuracy kSingle{4e-3, 1e-2};

bool differentiable(const Array& x) { return is_inexact(x.dtype()); }

Arrays zeros_like_each(const Arrays& arrays) {
  return each(arrays, [](const Array& x) { return filled(x.type(), 0); });
}

/// The real inner product, under which a complex array is a pair of real ones.
double inner(const Arrays& a, const Arrays& b) {
  double total = 0;
  for (int i = 0; i < count(a); ++i) {
    if (!differentiable(a[i])) continue;
    const interpreter::Elements left(a[i]);
    const interpreter::Elements right(b[i]);
    for (std::int64_t j = 0; j < a[i].size(); ++j) {
      const detail::Scalar x = to_scalar(left[j]);
      const detail::Scalar y = to_scalar(right[j]);
      total += x.real * y.real + x.imag * y.imag;
    }
  }
  return total;
}

Arrays push(const Subject& f, const Arrays& x, const Arrays& v) {
  return weft::jvp(f, x, v).second;
}

Arrays pull(const Subject& f, const Arrays& x, const Arrays& u) {
  return weft::vjp(f, x).second(u);
}

class GradCheck {
 public:
  GradCheck(Accuracy accuracy, bool reverse) : accuracy_(accuracy), reverse_(reverse) {}

  /// `name` says what `f` is: "f", "jvp(f)", "vjp(jvp(f))".
  Report run(const std::string& name, const Subject& f, const Arrays& x, int order) {
    const Arrays y = f(x);
    const Arrays v = direction(x);
    const Arrays u = direction(y);
    Report report = check_forward(cat("jvp(", name, ")"), f, x, y, v);
    if (report && reverse_) report = check_reverse(cat("vjp(", name, ")"), f, x, y, v, u);
    if (!report || order == 1) return report;

    const auto as_subject = [&](auto derivative) -> Subject {
      return [f, derivative, n = x.size()](const Arrays& in) {
        return derivative(f, sublist(in, 0, n), sublist(in, n));
      };
    };
    report = run(cat("jvp(", name, ")"), as_subject(push), join(x, v), order - 1);
    if (!report || !reverse_) return report;
    return run(cat("vjp(", name, ")"), as_subject(pull), join(x, u), order - 1);
  }

 private:
  Arrays direction(const Arrays& like) {
    return each(like, [&](const Array& x) {
      if (!differentiable(x)) return filled(x.type(), 0);
      return placed(interpreter::tabulate(x.type(), [&](std::int64_t /*i*/) {
        return make_literal(x.dtype(), std::complex<double>{noise_(), noise_()});
      }));
    });
  }

  Arrays central_difference(const Subject& f, const Arrays& x, const Arrays& v) const {
    const auto at = [&](double step) {
      return f(each(range(0, count(x)),
                    [&](int i) { return differentiable(x[i]) ? x[i] + v[i] * step : x[i]; }));
    };
    const Arrays ahead = at(accuracy_.step);
    const Arrays behind = at(-accuracy_.step);
    return each(range(0, count(ahead)), [&](int i) {
      return differentiable(ahead[i]) ? (ahead[i] - behind[i]) / (2 * accuracy_.step)
                                      : filled(ahead[i].type(), 0);
    });
  }

  Report check_forward(const std::string& name, const Subject& f, const Arrays& x, const Arrays& y,
                       const Arrays& v) const {
    const Arrays slope = central_difference(f, x, v);
    if (!std::isfinite(inner(slope, slope))) {
      return {cat(name, ": the finite differences are not finite; check at a smooth point")};
    }
    const auto [value, tangent] = weft::jvp(f, x, v);
    Report report = compare_results(cat("the value from ", name), value, y, accuracy_.tolerance);
    if (!report) return report;
    return compare_results(cat(name, " against finite differences"), tangent, slope,
                           accuracy_.tolerance);
  }

  Report check_reverse(const std::string& name, const Subject& f, const Arrays& x, const Arrays& y,
                       const Arrays& v, const Arrays& u) const {
    const auto [value, pullback] = weft::vjp(f, x);
    Report report = compare_results(cat("the value from ", name), value, y, accuracy_.tolerance);
    if (!report) return report;
    const Arrays pulled = pullback(u);
    const double got = inner(pulled, v);
    const double want = inner(u, push(f, x, v));
    if (agree(got, want)) return {};
    return {cat(name, " breaks the adjoint identity: <vjp(u), v> is ", got, " and <u, jvp(v)> is ",
                want, first_wrong_cotangent(f, x, u, pulled))};
  }

  /// Repeats the adjoint identity along each unit vector, to find the element that is to blame.
  std::string first_wrong_cotangent(const Subject& f, const Arrays& x, const Arrays& u,
                                    const Arrays& pulled) const {
    using Complex = std::complex<double>;
    for (int i = 0; i < count(x); ++i) {
      const int parts = is_complex(x[i].dtype()) ? 2 : differentiable(x[i]) ? 1 : 0;
      for (std::int64_t k = 0; k < x[i].size() * parts; ++k) {
        const Complex one = k % parts == 0 ? Complex(1, 0) : Complex(0, 1);
        Arrays unit = zeros_like_each(x);
        unit[i] = placed(interpreter::tabulate(x[i].type(), [&](std::int64_t j) {
          return make_literal(x[i].dtype(), j == k / parts ? one : Complex());
        }));
        const double got = inner(pulled, unit);
        const double want = inner(u, push(f, x, unit));
        if (agree(got, want)) continue;
        return cat("; cotangent ", i, ": ", k % parts == 0 ? "" : "the imaginary part of ",
                   "element ", coordinates(k / parts, x[i].shape()), " of ", x[i].type(), " is ",
                   got, ", want ", want);
      }
    }
    return "";
  }

  bool agree(double got, double want) const {
    return std::fabs(got - want) <= accuracy_.tolerance * (1 + std::fabs(want));
  }

  Accuracy accuracy_;
  bool reverse_;
  Noise noise_;
};

Report check_grads(detail::FlatCall& call, const testing::GradOptions& options) {
  if (options.order < 1) fail("the order is ", options.order, ", but must be at least 1.");
  const Arrays x = each(call.arguments, [](const Array& leaf) {
    return differentiable(leaf) ? ir::convert(leaf, is_float(leaf.dtype()) ? f64 : c128) : leaf;
  });
  const Subject f = subject_of(call, types_of(x));
  const Arrays ends = join(x, f(x));
  const bool all_double = std::all_of(ends.begin(), ends.end(), [](const Array& leaf) {
    return !differentiable(leaf) || real_part(leaf.dtype()) == f64;
  });
  const Accuracy usual = all_double ? kDouble : kSingle;
  const Accuracy accuracy{options.step.value_or(usual.step),
                          options.tolerance.value_or(usual.tolerance)};
  if (!(accuracy.step > 0)) fail("the step is ", accuracy.step, ", but must be positive.");
  return GradCheck(accuracy, options.reverse).run("f", f, x, options.order);
}

}  // namespace
}  // namespace weft::library

namespace weft::detail {

testing::Report run_check_grads(FlatCall& call, const testing::GradOptions& options,
                                Location where) {
  const ir::OpScope scope("check_grads", where);
  return library::located(library::check_grads(call, options));
}

}  // namespace weft::detail
