// Eigenvalues and singular values, their derivatives, and what is built on them.
#include <weft/linalg.h>

#include <algorithm>
#include <bit>

#include "ir/src/ops/float_format.h"
#include "library/src/linalg/jacobi.h"

namespace weft::linalg {
namespace {

using ir::OpScope;

double epsilon_of(const Array& x) { return ir::FloatFormat(x.dtype()).epsilon(); }

/// Runs `decompose` on a matrix that is finite and near 1. Result number `values` scales with it.
Arrays normalised(const Array& a, int values, absl::FunctionRef<Arrays(const Array&)> decompose) {
  const Array unit = unit_of(a);
  const Array is_finite = isfinite(unit);
  Arrays out = decompose(where(is_finite, a / unit, 0));
  out[values] *= unit;
  return ir::each(out, [&](const Array& y) {
    return y + nan_unless(is_finite, y.dtype(), "a matrix that is not finite");
  });
}

/// 1 / x, or 0 where `x` is no more than the rounding error of the values that it comes from.
Array reciprocal_or_zero(const Array& x, const Array& values, DType dtype) {
  const Array is_noise = abs(x) <= 8 * epsilon_of(x) * max(abs(values));
  return ir::convert(where(is_noise, 0, 1 / where(is_noise, 1, x)), dtype);
}

/// Entry (i, j) is 1 / (values[j] - values[i]). Vectors whose values tie do not turn into each
/// other.
Array inverse_gaps(const Array& values, DType dtype) {
  return reciprocal_or_zero(values - expand_dims(values, 1), values, dtype);
}

/// A sign or a phase for each column, which makes it the same whichever algorithm found it. The
/// weights are such that no vector is likely to be orthogonal to them.
Array standard_phases(const Array& vectors) {
  const Array weights = rsqrt(arange(vectors.shape(0), ir::real_part(vectors.dtype())) + 0.7390851);
  const Array along = conj(matmul(weights, vectors));
  return where(along == 0, 1, sign(along));
}

Arrays eigenpairs(const Arrays& x) {
  const Arrays out = normalised(x[0], 0, hermitian_eigenpairs);
  return {out[0], adjoint(out[1])};
}

Arrays eigenpair_tangents(const Arrays& /*x*/, const Arrays& y, const Arrays& dx) {
  const Array& v = y[1];
  const Array moved = times(dx[0], v);
  const Array turns = ir::scale(times(adjoint(v), moved), inverse_gaps(y[0], v.dtype()));
  return {real(sum(ir::scale(moved, conj(v)), 0)), times(v, turns)};
}

/// Of a matrix that is not wide.
Arrays thin_svd(const Arrays& x) {
  return normalised(x[0], 1, [](const Array& a) {
    if (a.shape(0) == a.shape(1)) return singular_triples(a);
    const auto [q, r] = qr(a);
    const Array unit = unit_of(r);
    const Arrays out = singular_triples(r / unit);
    return Arrays{matmul(q, out[0]), out[1] * unit, out[2]};
  });
}

/// The Hermitian part of U^H dA V turns both bases alike. The rest turns one against the other, and
/// has no trouble with ties.
Arrays svd_tangents(const Arrays& /*x*/, const Arrays& y, const Arrays& dx) {
  const Array& u = y[0];
  const Array& s = y[1];
  const Array moved = times(dx[0], adjoint(y[2]));
  const Array inner = times(adjoint(u), moved);
  const Array alike = ir::scale(hermitian_part(inner), inverse_gaps(s, u.dtype()));
  const Array against = ir::scale(0.5 * (inner - adjoint(inner)),
                                  reciprocal_or_zero(s + expand_dims(s, 1), s, u.dtype()));
  Array du = times(u, alike + against);
  if (u.shape(0) > u.shape(1)) {
    du += ir::scale(moved - times(u, inner),
                    ir::stretch(reciprocal_or_zero(s, s, u.dtype()), u.shape()));
  }
  return {du, real(sum(ir::scale(moved, conj(u)), 0)), times(adjoint(alike - against), y[2])};
}

Arrays one_svd(const Array& a, bool full) {
  const std::int64_t n = a.shape(1);
  if (a.shape(0) < n) {
    const Arrays out = one_svd(adjoint(a), full);
    return {adjoint(out[2]), out[1], adjoint(out[0])};
  }
  Arrays out = {a, zeros({0}, ir::real_part(a.dtype())), zeros({0, 0}, a.dtype())};
  if (n > 0) {
    out = ir::with_tangents({a}, thin_svd, svd_tangents);
    const Array phases = standard_phases(adjoint(out[2]));
    out = {out[0] * phases, out[1], expand_dims(conj(phases), 1) * out[2]};
  }
  if (full && a.shape(0) > n) {
    out[0] = ir::concat({out[0], columns(qr(out[0], true).q, n, a.shape(0) - n)}, 1);
  }
  return out;
}

/// Which singular values count as not zero.
class Cutoff {
 public:
  Cutoff(const Operand& a, std::optional<double> rtol) {
    const DType dtype = ir::at_least_float(ir::type_of(a).dtype);
    const std::int64_t height = require_matrix(a);
    const auto longer = static_cast<double>(std::max(height, ir::shape_of(a).back()));
    rtol_ = rtol.value_or(std::max(ir::FloatFormat(ir::widened(dtype)).epsilon() * longer,
                                   ir::FloatFormat(dtype).epsilon()));
    if (!(rtol_ >= 0)) ir::fail("rtol must not be negative, but is ", rtol_, ".");
  }

  ir::CompositeAttrs identity(const char* name) const {
    return {name, {std::bit_cast<std::int64_t>(rtol_)}};
  }
  Array keeps(const Array& s) const { return s.size() == 0 ? s > 0 : !(s <= rtol_ * max(s)); }

 private:
  double rtol_;
};

/// The derivative is Golub and Pereyra's, for a rank that stays as it is.
Array pseudo_inverse(const Array& a, const Cutoff& cutoff) {
  if (a.shape(0) < a.shape(1)) return adjoint(pseudo_inverse(adjoint(a), cutoff));
  if (a.size() == 0) return adjoint(a);
  const auto value = [&](const Arrays& x) {
    const Arrays out = thin_svd(x);
    return matmul(adjoint(out[2]) * where(cutoff.keeps(out[1]), 1 / out[1], 0), adjoint(out[0]));
  };
  const auto tangent = [](const Arrays& x, const Array& p, const Arrays& dx) {
    const Array outside = adjoint(dx[0]) - times(times(adjoint(dx[0]), x[0]), p);
    const Array across = adjoint(times(p, dx[0]));
    const Array unreached = across - times(matmul(p, x[0]), across);
    return times(p, times(adjoint(p), outside)) + times(unreached - adjoint(across), p);
  };
  return ir::with_tangent({a}, value, tangent);
}

}  // namespace

Eigh eigh(const Operand& a) {
  const OpScope scope("linalg::eigh", a.where());
  require_square(a);
  const Arrays out = each_matrix({"eigh"}, {a}, [](const Arrays& in) {
    if (in[0].size() == 0) return Arrays{real(diagonal(in[0])), in[0]};
    const Arrays pairs = ir::with_tangents({hermitian_part(in[0])}, eigenpairs, eigenpair_tangents);
    return Arrays{pairs[0], pairs[1] * standard_phases(pairs[1])};
  });
  return {out[0], out[1]};
}

Array eigvalsh(const Operand& a) {
  const OpScope scope("linalg::eigvalsh", a.where());
  return eigh(a).values;
}

Svd svd(const Operand& a, bool full) {
  const OpScope scope("linalg::svd", a.where());
  const Arrays out = each_matrix({"svd", {full ? 1 : 0}}, {a},
                                 [&](const Arrays& in) { return one_svd(in[0], full); });
  return {out[0], out[1], out[2]};
}

Array svdvals(const Operand& a) {
  const OpScope scope("linalg::svdvals", a.where());
  return svd(a).s;
}

Array pinv(const Operand& a, std::optional<double> rtol) {
  const OpScope scope("linalg::pinv", a.where());
  const Cutoff cutoff(a, rtol);
  return each_matrix(cutoff.identity("pinv"), {a},
                     [&](const Arrays& in) { return Arrays{pseudo_inverse(in[0], cutoff)}; })[0];
}

// An explicit inverse leaves a larger residual than its factors would. One correction removes it.
Array lstsq(const Operand& a, const Operand& b, std::optional<double> rtol) {
  const OpScope scope("linalg::lstsq", a.where());
  const Cutoff cutoff(a, rtol);
  return each_system(cutoff.identity("lstsq"), a, b, [&](const Array& m, const Array& y) {
    const Array p = pseudo_inverse(m, cutoff);
    const Array x = matmul(p, y);
    return x + matmul(p, y - matmul(m, x));
  });
}

Array matrix_rank(const Operand& a, std::optional<double> rtol) {
  const OpScope scope("linalg::matrix_rank", a.where());
  const Cutoff cutoff(a, rtol);
  return each_matrix(cutoff.identity("matrix_rank"), {a}, [&](const Arrays& in) {
    const Array s = svdvals(in[0]);
    return Arrays{where(any(isnan(s)), -1, sum(cutoff.keeps(s)))};
  })[0];
}

}  // namespace weft::linalg
