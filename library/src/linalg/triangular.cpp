// Triangular systems, and the Cholesky factor.
#include <weft/linalg.h>
#include <weft/random.h>

#include "ir/src/core/origin.h"
#include "library/src/linalg/matrices.h"
#include "rng/src/unit.h"

namespace weft::linalg {
namespace {

using ir::OpScope;

/// If the solution was discarded, a NaN in the matrix reaches no gradient.
Array with_zero_winning(Solver solve, const Array& b) { return where(any(b), solve(b), 0); }

Array solve_either(const Array& a, const Array& b, bool lower, bool unit_diagonal) {
  const int inward = unit_diagonal ? 1 : 0;
  Array read = lower ? tril(a, -inward) : triu(a, inward);
  Array spoiled = zeros({}, a.dtype());
  if (unit_diagonal) {
    read += identity_like(a);
  } else {
    const auto is_pivot = [](const Array& d) { return d != 0; };
    spoiled = nan_unless(over_diagonal(ir::ScalarOp::kMin, stop_gradient(a), is_pivot), a.dtype(),
                         kSingular);
  }
  const auto substitute = [&](const Array& m, bool forwards, const Array& y) {
    return (forwards ? substitute_forwards : substitute_backwards)(m, y + spoiled, unit_diagonal);
  };
  return linear_solve(
      read, b, [&](const Array& y) { return substitute(a, lower, y); },
      [&](const Array& y) { return substitute(adjoint(a), !lower, y); });
}

/// Reads the lower triangle. After a pivot that is not positive, the last one is NaN.
Array cholesky_inline(const Array& a) {
  constexpr const char* kIndefinite = "a matrix that is not positive definite";
  const ir::OriginScope origin;
  origin->culprit = kIndefinite;
  Entries l = entries_of(a);
  const int n = ir::count(l);
  for (int j = 0; j < n; ++j) {
    for (int i = j; i < n; ++i) {
      for (int k = 0; k < j; ++k) l[i][j] -= l[i][k] * conj(l[j][k]);
    }
    const Array pivot = sqrt(real(l[j][j]));
    for (int i = j + 1; i < n; ++i) l[i][j] /= pivot;
    l[j][j] = ir::convert(pivot, a.dtype());
  }
  const Array last = real(l[n - 1][n - 1]);
  Array greatest = last;
  for (int j = 0; j + 1 < n; ++j) greatest = maximum(greatest, real(l[j][j]));
  const Array spoiled = nan_unless(last > 0 && greatest < INFINITY, a.dtype(), kIndefinite);
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j) l[i][j] = j <= i ? l[i][j] + spoiled : zeros({1, 1}, a.dtype());
  }
  return assembled(l);
}

/// It finds the adjoint, a block of rows at a time, so that vectors run along the long side.
Array cholesky_factor(const Array& a) {
  const std::int64_t n = a.shape(0);
  if (n <= kInline) return n == 0 ? a : cholesky_inline(a);
  const Blocks blocks(n);
  const Shape square{blocks.size, blocks.size};
  const Shape strip{blocks.size, blocks.strip()};
  const auto step = [&](const Array& j, const Arrays& in) {
    const auto update = [&](const Array& c, const Array& u) {
      const auto take_away = [&](const Array& k, const Array& rest) {
        return rest - matmul(adjoint(window(u, k, j, square)), window(u, k, c, strip));
      };
      return with_window(u, j, c, blocks.for_each_in(0, j, window(u, j, c, strip), take_away));
    };
    const Array updated = blocks.for_each_strip(j, in[0], update);
    const Array corner = cholesky_factor(window(updated, j, j, square));
    const auto solve = [&](const Array& c, const Array& u) {
      return with_window(u, j, c, substitute_forwards(corner, window(u, j, c, strip)));
    };
    const Array solved = blocks.for_each_strip(j + blocks.size, updated, solve);
    return Arrays{with_window(solved, j, j, adjoint(corner))};
  };
  const Array u = columns(rows(blocks.for_each({blocks.with_identity(a)}, step)[0], 0, n), 0, n);
  return tril(adjoint(u) + 0 * entry(u, n - 1, n - 1));
}

/// l tril(m), for a lower triangular `l`. A large one takes only the blocks that are not zero.
Array times_lower(const Array& l, const Array& m) {
  const std::int64_t n = l.shape(0);
  if (n == 0 || !Blocks(n).are_coarse()) return times(l, tril(m));
  const Blocks blocks(n);
  const Shape square{blocks.size, blocks.size};
  const auto padded = [&](const Array& x) { return pad(x, {{0, blocks.total() - n}}); };
  const auto product = [&](bool is_adjoint) {
    return ir::trace({m.type()}, [&](const Arrays& x) {
      const Array left = padded(l);
      const Array right = padded(tril(x[0]));
      const auto row = [&](const Array& i, const Arrays& in) {
        const auto entry = [&](const Array& j, const Array& y) {
          const auto add = [&](const Array& k, const Array& total) {
            const Array factor =
                is_adjoint ? adjoint(window(left, k, i, square)) : window(left, i, k, square);
            return total + times(factor, window(right, k, j, square));
          };
          const Array none = zeros(square, m.dtype());
          return with_window(y, i, j,
                             is_adjoint ? blocks.for_each_in(i, n, none, add)
                                        : blocks.for_each_in(j, i + 1, none, add));
        };
        return Arrays{blocks.for_each_in(0, i + 1, in[0], entry)};
      };
      return Arrays{tril(columns(rows(blocks.for_each({zeros_like(left)}, row)[0], 0, n), 0, n))};
    });
  };
  return ir::linear_call({product(false), product(true)}, {m})[0];
}

}  // namespace

Array substitute_forwards(const Array& a, const Array& b, bool unit_diagonal) {
  const std::int64_t n = a.shape(0);
  if (n <= kInline) {
    Arrays x;
    for (int i = 0; i < n; ++i) {
      Array rest = rows(b, i, 1);
      for (int j = 0; j < i; ++j) rest -= entry(a, i, j) * x[j];
      x.push_back(unit_diagonal ? rest : rest / entry(a, i, i));
    }
    return ir::concat(x, 0);
  }
  const Blocks blocks(n);
  const Array padded = blocks.with_identity(a);
  const auto step = [&](const Array& i, const Arrays& in) {
    const auto block = [&](const Array& k) {
      return window(padded, i, k, {blocks.size, blocks.size});
    };
    const auto take_away = [&](const Array& k, const Array& rest) {
      return rest - matmul(block(k), part(in[0], 0, k, blocks.size));
    };
    const Array rest = blocks.for_each_in(0, i, part(in[0], 0, i, blocks.size), take_away);
    return Arrays{with_part(in[0], 0, i, substitute_forwards(block(i), rest, unit_diagonal))};
  };
  return rows(blocks.for_each({blocks.with_zeros(b)}, step)[0], 0, n);
}

Array substitute_backwards(const Array& a, const Array& b, bool unit_diagonal) {
  return flip(substitute_forwards(flip(a), flip(b, 0), unit_diagonal), 0);
}

Array linear_solve(const Array& a, const Array& b, Solver solve, Solver adjoint_solve) {
  const auto traced = [&](Solver f) {
    return ir::trace({b.type()}, [&](const Arrays& x) { return Arrays{f(x[0])}; });
  };
  return ir::linear_call(
      {traced(solve), traced([&](const Array& y) { return with_zero_winning(adjoint_solve, y); }),
       traced([&](const Array& x) { return times(a, x); }),
       traced([&](const Array& x) { return times(adjoint(a), x); })},
      {b})[0];
}

Array solve_triangular(const Operand& a, const Operand& b, const Triangular& form) {
  const OpScope scope("linalg::solve_triangular", a.where());
  require_square(a);
  const Shape flags{form.lower ? 1 : 0, form.adjoint ? 1 : 0, form.unit_diagonal ? 1 : 0};
  return each_system({"solve_triangular", flags}, a, b, [&](const Array& m, const Array& y) {
    return solve_either(form.adjoint ? adjoint(m) : m, y, form.lower != form.adjoint,
                        form.unit_diagonal);
  });
}

// With M = L^-1 dA L^-H, dL is L times the lower triangle of M, whose diagonal is halved.
Array cholesky(const Operand& a) {
  const OpScope scope("linalg::cholesky", a.where());
  require_square(a);
  const auto value = [](const Arrays& x) { return cholesky_factor(hermitian_part(x[0])); };
  const auto tangent = [](const Arrays& /*x*/, const Array& l, const Arrays& dx) {
    const Array m = solve_triangular(l, adjoint(solve_triangular(l, hermitian_part(dx[0]))));
    return times_lower(l, where(eye(l.shape(0), boolean), 0.5 * m, m));
  };
  return each_matrix({"cholesky"}, {a}, [&](const Arrays& in) {
    return Arrays{ir::with_tangent(in, value, tangent)};
  })[0];
}

Array cho_solve(const Operand& factor, const Operand& b) {
  const OpScope scope("linalg::cho_solve", factor.where());
  require_square(factor);
  return each_system({"cho_solve"}, factor, b, [](const Array& l, const Array& y) {
    return solve_triangular(l, solve_triangular(l, y), {.adjoint = true});
  });
}

}  // namespace weft::linalg

namespace weft::random {

Array multivariate_normal(const Operand& key, const Operand& mean, const Operand& covariance,
                          const Shape& shape) {
  const ir::OpScope scope("random::multivariate_normal", key.where());
  const std::int64_t n = linalg::require_square(covariance);
  const Type centre = ir::type_of(mean);
  if (centre.rank() == 0 || centre.shape.back() != n) {
    ir::fail("the mean ", centre, " does not suit the covariance ", ir::type_of(covariance), ".");
  }
  const DType dtype = ir::real_float(ir::common_dtype({mean, covariance}));
  const Array factor = linalg::cholesky(ir::cast(covariance, ir::widened(dtype)));
  const Operand vectors = sum(factor, -1);
  const Shape whole =
      draw_shape(shape.empty() ? shape : ir::join(shape, Shape{n}), {mean, vectors});
  const Array noise = normal(key, whole, factor.dtype());
  return ir::convert(mean + einsum("...ij,...j->...i", factor, noise), dtype);
}

}  // namespace weft::random
