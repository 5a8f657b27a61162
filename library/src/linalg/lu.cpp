// Gaussian elimination with partial pivoting: solves, inverses and determinants.
#include <weft/detail/lapack_forms.h>
#include <weft/linalg.h>

#include <algorithm>

#include "ir/src/ops/float_format.h"
#include "library/src/linalg/matrices.h"

namespace weft::linalg {
namespace {

using ir::OpScope;
using ir::ScalarOp;

/// Exchanging rows in straight-line code takes more than eliminating does.
constexpr std::int64_t kInlineRows = kInline * 3 / 4;

Array pivot_size(const Array& x) {
  return ir::is_complex(x.dtype()) ? abs(real(x)) + abs(imag(x)) : abs(x);
}

/// A column that has no pivot is zero already.
Array divisor(const Array& pivot) { return where(pivot == 0, 1, pivot); }

/// Both triangles in one matrix, and a column that says which row each came from.
struct Factors {
  Array packed, order;
};

Factors factor_inline(const Array& a) {
  Entries m = entries_of(a);
  const int height = ir::count(m);
  const int width = ir::count(m[0]);
  for (int i = 0; i < height; ++i) m[i].push_back(ir::filled({i32, {1, 1}}, i));
  for (int j = 0; j < width; ++j) {
    for (int i = j + 1; i < height; ++i) {
      const Array swaps = pivot_size(m[i][j]) > pivot_size(m[j][j]);
      for (int k = 0; k <= width; ++k) {
        const Array lower = where(swaps, m[j][k], m[i][k]);
        m[j][k] = where(swaps, m[i][k], m[j][k]);
        m[i][k] = lower;
      }
    }
    for (int i = j + 1; i < height; ++i) {
      m[i][j] /= divisor(m[j][j]);
      for (int k = j + 1; k < width; ++k) m[i][k] -= m[i][j] * m[j][k];
    }
  }
  Arrays order;
  for (Arrays& row : m) {
    order.push_back(row.back());
    row.pop_back();
  }
  return {assembled(m), ir::concat(order, 0)};
}

/// A panel of columns, transposed. Rows are not exchanged, but marked with the column that they
/// were the pivot of.
struct Elimination {
  static constexpr int kFree = INT32_MAX;

  Array panel, marks, pivots;
};

Elimination eliminate_columns(const Array& panel, Array marks, const Array& first) {
  const auto width = static_cast<int>(panel.shape(0));
  Arrays left = unstack(panel);
  Arrays pivots;
  for (int j = 0; j < width; ++j) {
    const Array was_free = marks == Elimination::kFree;
    const Array p = pivots.emplace_back(argmax(where(was_free, pivot_size(left[j]), -1)));
    const Array is_free = was_free && ir::iota(i32, marks.size()) != p;
    const Array ratios = left[j] / divisor(part(left[j], 0, p, 1));
    left[j] = where(is_free, ratios, left[j]);
    for (int k = j + 1; k < width; ++k)
      left[k] = where(is_free, left[k] - part(left[k], 0, p, 1) * ratios, left[k]);
    marks = where(was_free && !is_free, first + j, marks);
  }
  return {stack(left), marks, stack(pivots)};
}

Elimination eliminate(const Array& panel, const Array& marks, const Array& first) {
  const std::int64_t width = panel.shape(0);
  if (width <= kInline) return eliminate_columns(panel, marks, first);
  const Blocks blocks(width);
  const auto step = [&](const Array& j, const Arrays& in) {
    const auto take_away = [&](const Array& k, const Array& rest) {
      const Array at_pivots = transpose(rest)[part(in[2], 0, k, blocks.size)];
      const Array upper = substitute_forwards(part(in[4], 0, k, blocks.size), at_pivots, true);
      return rest - matmul(transpose(upper), part(in[3], 0, k, blocks.size));
    };
    const Array rest = blocks.for_each_in(0, j, part(in[0], 0, j, blocks.size), take_away);
    const Elimination next = eliminate(rest, in[1], first + j);
    const Array places = first + j + ir::iota(i32, {blocks.size, 1}, 0);
    const Array lower = where(next.marks > places, next.panel, 0);
    return Arrays{with_part(in[0], 0, j, next.panel), next.marks,
                  with_part(in[2], 0, j, next.pivots), with_part(in[3], 0, j, lower),
                  with_part(in[4], 0, j, transpose(next.panel)[next.pivots])};
  };
  // The last two are each block's multipliers, and its rows that held the pivots.
  const Array padded = blocks.with_zeros(panel);
  const Arrays out =
      blocks.for_each({padded, marks, zeros({blocks.total()}, i32), zeros_like(padded),
                       zeros({blocks.total(), blocks.size}, panel.dtype())},
                      step);
  // The padding gives back the rows that it took.
  return {rows(out[0], 0, width), where(out[1] < first + width, out[1], Elimination::kFree),
          rows(out[2], 0, width)};
}

/// For a matrix that is not wide. The factors have no derivative.
Factors factor(const Array& matrix) {
  const Array a = stop_gradient(matrix);
  const std::int64_t height = a.shape(0);
  if (a.size() == 0) return {a, ir::iota(i32, {height, 1}, 0)};
  if (height <= kInlineRows) return factor_inline(a);
  const Elimination done = eliminate(transpose(a), ir::filled({i32, {height}}, Elimination::kFree),
                                     ir::constant(i32, 0));
  const Array order = a.shape(1) == height ? done.pivots : argsort(done.marks);
  return {transpose(done.panel)[order], expand_dims(order, 1)};
}

/// Row i is row order[i] of `b`; or with `undo`, the other way round.
Array permuted(const Array& b, const Array& order, bool undo = false) {
  const std::int64_t n = b.shape(0);
  if (n == 0 || n > kInlineRows) return undo ? set_at(b, {ravel(order)}, b) : b[ravel(order)];
  Arrays moved;
  for (int i = 0; i < n; ++i) {
    moved.push_back(rows(b, 0, 1));
    for (int j = 1; j < n; ++j) {
      const Array is_source = undo ? entry(order, j, 0) == i : entry(order, i, 0) == j;
      moved[i] = where(is_source, rows(b, j, 1), moved[i]);
    }
  }
  return ir::concat(moved, 0);
}

Array solve_factored(const Array& a, const Factors& factors, const Array& b) {
  const Array& m = factors.packed;
  const auto is_pivot = [](const Array& d) { return d != 0 && isfinite(d); };
  const Array spoiled =
      nan_unless(over_diagonal(ScalarOp::kMin, m, is_pivot), m.dtype(), kSingular);
  const auto solve = [&](const Array& y) {
    return substitute_backwards(m,
                                substitute_forwards(m, permuted(y, factors.order) + spoiled, true));
  };
  const auto adjoint_solve = [&](const Array& y) {
    const Array half = substitute_forwards(adjoint(m), y + spoiled);
    return permuted(substitute_backwards(adjoint(m), half, true), factors.order, /*undo=*/true);
  };
  return linear_solve(a, b, solve, adjoint_solve);
}

Array parity(const Array& order, DType dtype) {
  const Array places = ir::iota(i32, order.shape(), 0);
  const Array inversions = order > transpose(order) && places < transpose(places);
  return ir::convert(1 - 2 * (sum(inversions) & 1), dtype);
}

Slogdet log_of_product(const Array& packed) {
  return {over_diagonal(ScalarOp::kMul, packed, [](const Array& d) { return sign(d); }),
          over_diagonal(ScalarOp::kAdd, packed, [](const Array& d) { return log(abs(d)); })};
}

/// Of the diagonal. It may leave the dtype's range on the way, and come back.
Array product(const Array& packed) {
  const Array plain = over_diagonal(ScalarOp::kMul, packed, [](const Array& d) { return d; });
  const auto [sign, size] = log_of_product(packed);
  return where(ir::is_normal(abs(plain)), plain,
               ir::scale(sign, ir::convert(exp(size), sign.dtype())));
}

/// The operands of a rule that reuses the factorisation.
Arrays with_factors(const Array& a) {
  const Factors factors = factor(a);
  return {a, factors.packed, factors.order};
}

Array inverse_of(const Arrays& x) {
  return solve_factored(x[0], {x[1], x[2]}, identity_like(x[0]));
}

/// The adjugate's derivative in the singular bases, where nothing cancels. Each term is an entry of
/// `da` there, times all the singular values but two.
Array adjugate_tangent(const Svd& basis, const Array& da) {
  const auto& [u, s, vh] = basis;
  const std::int64_t n = s.size();
  const Array places = ir::iota(i32, n);
  const auto ratios_to = [&, &values = s](std::int64_t k) {
    return where(places == k, 1, values[k] / divisor(values));
  };
  const Array ordered = triu(outer(ratios_to(n - 2), ratios_to(n - 1)), 1);
  const Array others =
      ir::convert(prod(s[Slice{0, n - 2}]) * (ordered + transpose(ordered)), u.dtype());
  const Array e = times(times(adjoint(u), da), adjoint(vh));
  const Array inner =
      where(eye(n, boolean), times(others, expand_dims(diagonal(e), 1)), -ir::scale(e, others));
  return times(times(slogdet(matmul(u, vh)).sign * adjoint(vh), inner), adjoint(u));
}

/// det(a) a^-1, which a singular matrix has too. The least pivot is left out of the product, and
/// cancels in the inverse; one that is zero is first made tiny.
Array adjugate(const Arrays& factored) {
  const auto value = [](const Arrays& x) {
    const Array on_diagonal = eye(x[1].shape(0), boolean);
    const Array sizes = abs(diagonal(x[1]));
    const double epsilon = ir::FloatFormat(x[1].dtype()).epsilon();
    const Array least = min(where(sizes > 0, sizes, INFINITY));
    const Array tiny = epsilon * epsilon * where(isinf(least), 1, least);
    const Array m = where(on_diagonal && x[1] == 0, tiny, x[1]);
    const Array is_least = on_diagonal && ir::iota(i32, sizes.size()) == argmin(sizes);
    const Array inverse =
        solve_factored(x[0], {m, x[2]}, identity_like(m) * sum(where(is_least, m, 0)));
    return parity(x[2], m.dtype()) * product(where(is_least, 1, m)) * inverse;
  };
  const auto tangent = [](const Arrays& x, const Array& y, const Arrays& dx) {
    if (y.size() == 1) return zeros_like(y);
    // The inverse loses as many digits as the matrix is ill-conditioned. But unlike the singular
    // vectors, it has further derivatives where the values tie.
    constexpr double kMaxCondition = 100;
    const Svd basis = svd(x[0]);
    const Array relative = times(dx[0], inverse_of(x));
    return where(basis.s[0] < kMaxCondition * basis.s[-1],
                 ir::scale(ir::stretch(trace(relative), y.shape()), y) - times(y, relative),
                 adjugate_tangent(basis, dx[0]));
  };
  return ir::with_tangent(factored, value, tangent);
}

/// x a^-1, for an upper triangular `a`.
Array divide_by_upper(const Array& x, const Array& a) {
  return transpose(solve_triangular(transpose(a), transpose(x)));
}

/// With M = L^-1 P dA U^-1 for the top square, dL = L tril(M, -1) and dU = triu(M) U.
Arrays factor_tangents(const Arrays& /*x*/, const Arrays& y, const Arrays& dx) {
  const std::int64_t n = y[0].shape(1);
  const std::int64_t below = y[0].shape(0) - n;
  const Array top = rows(y[0], 0, n);
  const Array moved = permuted(dx[0], y[1]);
  const Array m =
      divide_by_upper(solve_triangular(top, rows(moved, 0, n), {.unit_diagonal = true}), top);
  const Array lower = times(tril(top, -1) + identity_like(top), tril(m, -1));
  const Array upper = times(triu(m), triu(top));
  const Array rest =
      divide_by_upper(rows(moved, n, below) - times(rows(y[0], n, below), upper), top);
  return {ir::concat({lower + upper, rest}, 0), zeros_like(y[1])};
}

Arrays packed_with_order(const Arrays& in) {
  const auto values = [](const Arrays& x) { return ir::sublist(with_factors(x[0]), 1); };
  const std::int64_t n = std::min(in[0].shape(0), in[0].shape(1));
  const Arrays left = ir::with_tangents({columns(in[0], 0, n)}, values, factor_tangents);
  if (in[0].shape(1) == n) return {left[0], ravel(left[1])};
  const Array right = permuted(columns(in[0], n, in[0].shape(1) - n), left[1]);
  return {ir::concat({left[0], solve_triangular(left[0], right, {.unit_diagonal = true})}, 1),
          ravel(left[1])};
}

}  // namespace

Lu lu(const Operand& a) {
  const OpScope scope("linalg::lu", a.where());
  const Arrays out = each_matrix({"lu"}, {a}, [&](const Arrays& in) {
    const Arrays both = packed_with_order(in);
    const std::int64_t n = std::min(in[0].shape(0), in[0].shape(1));
    return Arrays{both[1],
                  tril(columns(both[0], 0, n), -1) + eye(in[0].shape(0), n, 0, in[0].dtype()),
                  triu(rows(both[0], 0, n))};
  });
  return {out[0], out[1], out[2]};
}

Array lu_solve(const Lu& factors, const Operand& b) {
  const OpScope scope("linalg::lu_solve", b.where());
  const std::int64_t n = require_square(factors.lower);
  // As a product, the permutation broadcasts as the triangles do.
  const Array exchange = expand_dims(factors.permutation, -1) == ir::iota(i32, n);
  const Operand moved = each_system({"lu_solve"}, exchange, b, times);
  const bool is_vector = ir::type_of(b).rank() == 1;
  const Array half = solve_triangular(factors.lower, is_vector ? expand_dims(moved, -1) : moved,
                                      {.unit_diagonal = true});
  const Array x = solve_triangular(factors.upper, half, {.lower = false});
  return is_vector ? squeeze(x, -1) : x;
}

Array solve(const Operand& a, const Operand& b) {
  const OpScope scope("linalg::solve", a.where());
  require_square(a);
  return each_system({"solve"}, a, b, [](const Array& m, const Array& y) {
    return solve_factored(m, factor(m), y);
  });
}

Array inv(const Operand& a) {
  const OpScope scope("linalg::inv", a.where());
  const std::int64_t n = require_square(a);
  return solve(a, eye(n, ir::at_least_float(ir::type_of(a).dtype)));
}

Array det(const Operand& a) {
  const OpScope scope("linalg::det", a.where());
  require_square(a);
  const auto value = [](const Arrays& x) { return parity(x[2], x[1].dtype()) * product(x[1]); };
  const auto tangent = [](const Arrays& x, const Array& /*y*/, const Arrays& dx) {
    return sum(x[0].size() == 0 ? dx[0] : ir::scale(dx[0], transpose(adjugate(x))));
  };
  return each_matrix({"det"}, {a}, [&](const Arrays& in) {
    return Arrays{ir::with_tangent(with_factors(in[0]), value, tangent)};
  })[0];
}

Slogdet slogdet(const Operand& a) {
  const OpScope scope("linalg::slogdet", a.where());
  require_square(a);
  const auto values = [](const Arrays& x) {
    const auto [sign, size] = log_of_product(x[1]);
    return Arrays{sign * parity(x[2], sign.dtype()), size};
  };
  const auto tangents = [](const Arrays& x, const Arrays& y, const Arrays& dx) {
    const Array change = sum(x[0].size() == 0 ? dx[0] : ir::scale(dx[0], transpose(inverse_of(x))));
    if (!ir::is_complex(change.dtype())) return Arrays{zeros_like(y[0]), change};
    return Arrays{ir::scale(0.5 * (change - conj(change)), y[0]), real(change)};
  };
  const Arrays out = each_matrix({"slogdet"}, {a}, [&](const Arrays& in) {
    return ir::with_tangents(with_factors(in[0]), values, tangents);
  });
  return {out[0], out[1]};
}

}  // namespace weft::linalg

std::vector<weft::Array> weft::detail::packed_lu(const Operand& a) {
  const ir::OpScope scope("linalg::lu", a.where());
  return linalg::each_matrix({"packed_lu"}, {a}, linalg::packed_with_order);
}
