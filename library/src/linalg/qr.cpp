// Householder's QR, with LAPACK's signs. Columns are held as rows, so that vectors run along them.
#include <weft/detail/lapack_forms.h>
#include <weft/linalg.h>

#include <algorithm>

#include "library/src/linalg/matrices.h"

namespace weft::linalg {
namespace {

/// The product of a block's reflections is I - W V^H. Both are transposed.
struct Reflections {
  Array v, w;
};

/// Column j has R's entries down to its diagonal, and below that v, of the reflection
/// I - tau[j] v v^H.
struct Reflected {
  Array panel, tau;
  Reflections blocks = {};  ///< Of each of its Blocks in turn.
};

/// `first` is the panel's first column.
Reflections gathered(const Reflected& done, const Array& first) {
  const Shape& shape = done.panel.shape();
  const Array depth = ir::iota(i32, shape, 1) - ir::iota(i32, shape, 0) - first;
  const Array tau = expand_dims(done.tau, 1);
  const Array v = where(tau == 0 || depth < 0, 0, where(depth == 0, 1, done.panel));
  const Array on_diagonal = eye(shape[0], boolean);
  const Array inverse = where(on_diagonal, 1 / where(tau == 0, 1, tau), matmul(v, adjoint(v)));
  return {v, substitute_forwards(inverse, v)};
}

/// Applies I - y x^H to columns that are held as rows.
Array reflect(const Array& panel, const Array& x, const Array& y) {
  return panel - matmul(matmul(panel, adjoint(x)), y);
}

Reflected triangulate_columns(const Array& panel, const Array& first) {
  const std::int64_t width = panel.shape(0);
  const std::int64_t height = panel.shape(1);
  const auto step = [&](const Arrays& in) {
    const Array& j = in[1];
    const Array depth = ir::iota(i32, height) - (first + j);
    // What is left of a dependent column may be subnormal, and must still give an exact reflection.
    const Array live = where(depth >= 0, ir::reshape(part(in[0], 0, j, 1), {height}), 0);
    const Array unit = unit_of(live);
    const Array column = live * (1 / unit);
    const Array head = ir::reshape(part(column, 0, first + j, 1), {});
    const Array tail = sum(where(depth > 0, squared_size(column), 0));
    const Array is_done = tail == 0 && imag(head) == 0;
    const Array length = sqrt(squared_size(head) + tail);
    const Array peak = where(is_done, head, where(real(head) < 0, length, -length));
    const Array tau = where(is_done, 0, (peak - head) / peak);
    const Array v = where(depth > 0 && !is_done, column / (head - peak), depth == 0);
    const Array places = ir::iota(i32, {width, 1}, 0);
    const Array shares = expand_dims(conj(tau) * matmul(in[0], conj(v)), 1);
    const Array own = where(depth == 0, peak * unit, v);
    const Array next = where(places == j, own, in[0] - shares * v);
    return Arrays{where(places >= j && depth >= 0, next, in[0]), tau};
  };
  const Arrays out = ir::scan(width, {panel}, {ir::iota(i32, width)}, step);
  return {out[0], out[1], gathered({out[0], out[1]}, first)};
}

Reflected triangulate(const Array& panel, const Array& first) {
  const std::int64_t width = panel.shape(0);
  if (width <= kInline) return triangulate_columns(panel, first);
  const Blocks blocks(width);
  const auto step = [&](const Array& j, const Arrays& in) {
    const auto apply = [&](const Array& k, const Array& rest) {
      return reflect(rest, part(in[3], 0, k, blocks.size), part(in[2], 0, k, blocks.size));
    };
    const Array rest = blocks.for_each_in(0, j, part(in[0], 0, j, blocks.size), apply);
    const Reflected next = triangulate(rest, first + j);
    const auto [v, w] = gathered(next, first + j);
    return Arrays{with_part(in[0], 0, j, next.panel), with_part(in[1], 0, j, next.tau),
                  with_part(in[2], 0, j, v), with_part(in[3], 0, j, w)};
  };
  const Array padded = blocks.with_zeros(panel);
  const Arrays out = blocks.for_each(
      {padded, zeros({blocks.total()}, panel.dtype()), zeros_like(padded), zeros_like(padded)},
      step);
  return {rows(out[0], 0, width), rows(out[1], 0, width), {out[2], out[3]}};
}

/// Q, with so many columns, and the square R, of a matrix that is not wide.
Arrays factor(const Array& a, std::int64_t q_columns) {
  const std::int64_t n = a.shape(1);
  const Array identity = eye(q_columns, a.shape(0), 0, a.dtype());
  if (n == 0) return {transpose(identity), zeros({0, 0}, a.dtype())};
  const Reflected done = triangulate(transpose(a), ir::constant(i32, 0));
  const Blocks blocks(n);
  const Blocks strips(q_columns);
  const auto apply = [&](const Array& k, const Arrays& in) {
    const Array v = part(done.blocks.v, 0, k, blocks.size);
    const Array w = part(done.blocks.w, 0, k, blocks.size);
    // Columns before the block's own are still those of the identity, and it leaves them so.
    const auto turn = [&](const Array& c, const Array& q) {
      return with_part(q, 0, c, reflect(part(q, 0, c, strips.strip()), v, w));
    };
    return Arrays{strips.for_each_strip(k - k % strips.size, in[0], turn)};
  };
  const Array q = blocks.for_each({strips.with_zeros(identity)}, apply, /*reverse=*/true)[0];
  return {transpose(rows(q, 0, q_columns)), triu(transpose(columns(done.panel, 0, n)))};
}

/// Q^H dQ is skew-Hermitian, and dR R^-1 is triangular with a real diagonal. Their sum is known.
/// Columns beyond the matrix's own turn no more than they must.
Arrays factor_tangents(const Arrays& /*x*/, const Arrays& y, const Arrays& dx) {
  const Array& r = y[1];
  const std::int64_t n = r.shape(0);
  const Array q = columns(y[0], 0, n);
  const Array x = transpose(solve_triangular(transpose(r), transpose(dx[0])));
  const Array both = times(adjoint(q), x);
  const Array half = tril(where(eye(n, boolean), 0.5 * both, both));
  const Array growth = both - (half - adjoint(half));
  const Array dq = x - times(q, growth);
  const Array others = -times(q, times(adjoint(dq), columns(y[0], n, y[0].shape(1) - n)));
  return {ir::concat({dq, others}, 1), times(triu(growth), r)};
}

}  // namespace

Qr qr(const Operand& a, bool full) {
  const ir::OpScope scope("linalg::qr", a.where());
  const Arrays out = each_matrix({"qr", {full ? 1 : 0}}, {a}, [&](const Arrays& in) {
    const std::int64_t n = std::min(in[0].shape(0), in[0].shape(1));
    const std::int64_t q_columns = full ? in[0].shape(0) : n;
    const auto values = [&](const Arrays& x) { return factor(x[0], q_columns); };
    const Arrays left = ir::with_tangents({columns(in[0], 0, n)}, values, factor_tangents);
    const Array right = matmul(adjoint(left[0]), columns(in[0], n, in[0].shape(1) - n));
    return Arrays{left[0], ir::concat({pad(left[1], {{0, q_columns - n}, {0, 0}}), right}, 1)};
  });
  return {out[0], out[1]};
}

}  // namespace weft::linalg

std::vector<weft::Array> weft::detail::householder(const Operand& a) {
  using namespace linalg;
  const ir::OpScope scope("householder", a.where());
  return each_matrix({"householder"}, {a}, [](const Arrays& in) {
    // Columns beyond a wide matrix's height are only reflected, as those with nothing below are.
    const std::int64_t height = in[0].shape(0), width = in[0].shape(1);
    const Array tall = pad(in[0], {{0, std::max<std::int64_t>(width - height, 0)}, {0, 0}});
    const Reflected done = triangulate(transpose(tall), ir::constant(i32, 0));
    return Arrays{rows(transpose(done.panel), 0, height),
                  rows(done.tau, 0, std::min(height, width))};
  });
}
