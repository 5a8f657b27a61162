#include "library/src/linalg/jacobi.h"

#include <cmath>

#include "ir/src/control/bind.h"
#include "ir/src/ops/float_format.h"

namespace weft::linalg {
namespace {

/// Convergence is quadratic, and takes about ten.
constexpr int kMaxSweeps = 60;

/// The square of an entry too small to matter, which can still be divided by.
double negligible(const Array& like) {
  return std::pow(ir::FloatFormat(like.dtype()).epsilon(), 3);
}

/// The unitary [[c*, s*], [-s, c]].
struct Rotation {
  Array c, s;
};

/// The smaller of the two that diagonalise [[a, b], [b*, d]].
Rotation diagonalising(const Array& a, const Array& b, const Array& d) {
  const Array gap = 0.5 * (a - d);
  const Array reach = maximum(abs(gap) + sqrt(square(gap) + squared_size(b)), negligible(b));
  const Array tangent = conj(b) / where(gap < 0, -reach, reach);
  const Array c = rsqrt(1 + squared_size(tangent));
  return {ir::convert(c, b.dtype()), tangent * c};
}

/// G and H for which G [[a, b], [c, d]] H^H is diagonal. H makes the columns orthogonal, and G
/// turns the longer one onto its axis.
std::pair<Rotation, Rotation> diagonalising(const Array& a, const Array& b, const Array& c,
                                            const Array& d) {
  const Rotation h = diagonalising(squared_size(a) + squared_size(c), conj(a) * b + conj(c) * d,
                                   squared_size(b) + squared_size(d));
  const Rotation first{a * h.c + b * h.s, c * h.c + d * h.s};
  const Rotation second{conj(d) * h.c - conj(c) * h.s, conj(a) * h.s - conj(b) * h.c};
  const auto size = [](const Rotation& g) { return squared_size(g.c) + squared_size(g.s); };
  const Array first_leads = size(first) >= size(second);
  const Array longest = maximum(size(first), size(second));
  const Array is_zero = longest < negligible(a);
  const Array gain = rsqrt(longest);
  return {{where(is_zero, 1, where(first_leads, first.c, second.c) * gain),
           where(is_zero, 0, where(first_leads, first.s, second.s) * gain)},
          h};
}

/// One round of a tournament, in which each index meets at most one other.
class Round {
 public:
  Round(std::int64_t n, const Array& number) : own_(ir::iota(i32, n)) {
    const std::int64_t odd = (n - 1) | 1;
    other_ = where(own_ <= number, number - own_, number + odd - own_);
    if (n == odd) return;
    const Array alone = where((number & 1) == 0, number, number + odd) >> 1;
    other_ = where(own_ == odd, alone, where(own_ == alone, odd, other_));
  }

  static std::int64_t count(std::int64_t n) { return n - 1 + n % 2; }

  /// For each index, an entry of its pair's 2 x 2 block.
  Array corner(const Array& a, int i, int j) const {
    const auto index = [&](int k) {
      return k == 0 ? minimum(own_, other_) : maximum(own_, other_);
    };
    return ir::reshape(ir::gather(a, {index(i), index(j)}, {{0, 1}, {1, 1}}), own_.shape());
  }

  Array on_rows(const Rotation& g, const Array& a) const {
    const Array mine = where(own_ == other_, 1, where(own_ < other_, conj(g.c), g.c));
    const Array theirs = where(own_ == other_, 0, where(own_ < other_, conj(g.s), -g.s));
    const Array partners = ir::reshape(ir::gather(a, {other_}, {{0}, {1, a.shape(1)}}), a.shape());
    return expand_dims(mine, 1) * a + expand_dims(theirs, 1) * partners;
  }

  /// G a H^H, with exact zeros where the rotations were chosen to put them.
  Array on_both_sides(const Rotation& g, const Array& a, const Rotation& h) const {
    const Array turned = adjoint(on_rows(h, adjoint(on_rows(g, a))));
    return where(expand_dims(other_, 1) == own_ && other_ != own_, 0, turned);
  }

 private:
  Array own_, other_;
};

Array is_diagonal(const Array& a) {
  const double rounding = ir::FloatFormat(a.dtype()).epsilon() / 2;
  return all(eye(a.shape(0), boolean) || squared_size(a) <= rounding * rounding);
}

/// Sweeps until the first of the matrices is diagonal, and puts its diagonal in its place.
Arrays sweep(const Arrays& matrices, absl::FunctionRef<Arrays(const Round&, const Arrays&)> turn) {
  const std::int64_t n = matrices[0].shape(0);
  const auto round = [&](const Arrays& in) {
    return turn(Round(n, in.back()), ir::sublist(in, 0, matrices.size()));
  };
  const auto test = [](const Arrays& in) {
    return Arrays{in[0] < kMaxSweeps && !is_diagonal(in[1])};
  };
  const auto step = [&](const Arrays& in) {
    const std::int64_t rounds = Round::count(n);
    return ir::join(Arrays{in[0] + 1},
                    ir::scan(rounds, ir::sublist(in, 1), {ir::iota(i32, rounds)}, round));
  };
  Arrays out = ir::bind_while(test, step, ir::inserted(matrices, 0, ir::constant(i32, 0)));
  out[1] = sum(where(eye(n, boolean), out[1], 0), 1) +
           nan_unless(out[0] < kMaxSweeps, out[1].dtype(), "a failure to converge");
  return ir::sublist(out, 1);
}

/// The permutation matrix that sorts them. A product with it is exact, and needs no gather.
Array ascending(const Array& values, DType dtype) {
  const Array places = ir::iota(i32, values.size());
  const Array others = expand_dims(values, 1);
  const Array before = others < values || (others == values && expand_dims(places, 1) < places);
  return ir::convert(expand_dims(places, 1) == sum(before, 0), dtype);
}

Arrays named_if_large(const char* name, const Array& a, ir::ArrayFn body) {
  return a.shape(0) <= 2 * kInline ? body({a}) : ir::composite({name}, {a}, body);
}

}  // namespace

Arrays hermitian_eigenpairs(const Array& a) {
  const auto turn = [](const Round& round, const Arrays& in) {
    const auto at = [&](int i, int j) { return round.corner(in[0], i, j); };
    const Rotation g = diagonalising(real(at(0, 0)), at(0, 1), real(at(1, 1)));
    return Arrays{hermitian_part(round.on_both_sides(g, in[0], g)), round.on_rows(g, in[1])};
  };
  return named_if_large("eigh", a, [&](const Arrays& in) {
    const Arrays out = sweep({in[0], identity_like(in[0])}, turn);
    const Array order = ascending(real(out[0]), out[0].dtype());
    return Arrays{real(matmul(order, out[0])), matmul(order, out[1])};
  });
}

Arrays singular_triples(const Array& a) {
  const auto turn = [](const Round& round, const Arrays& in) {
    const auto at = [&](int i, int j) { return round.corner(in[0], i, j); };
    const auto [g, h] = diagonalising(at(0, 0), at(0, 1), at(1, 0), at(1, 1));
    return Arrays{round.on_both_sides(g, in[0], h), round.on_rows(g, in[1]),
                  round.on_rows(h, in[2])};
  };
  return named_if_large("svd", a, [&](const Arrays& in) {
    const Arrays out = sweep({in[0], identity_like(in[0]), identity_like(in[0])}, turn);
    const Array order = ascending(-abs(out[0]), out[0].dtype());
    const Array phases = where(out[0] == 0, 1, sign(out[0]));
    return Arrays{adjoint(matmul(order * conj(phases), out[1])), matmul(real(order), abs(out[0])),
                  matmul(order, out[2])};
  });
}

}  // namespace weft::linalg
