#include "library/src/fft/dft.h"

#include <weft/ops.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include "ir/src/ops/operands.h"

namespace weft::fft {
namespace {

/// A butterfly's code grows with the square of a prime.
constexpr std::int64_t kMaxPrime = 13;
/// An even one has up to 2^this points.
constexpr int kMaxTwos = 3;
/// Both sides of a signal that is folded into a matrix should fill a few vectors.
constexpr std::int64_t kMinFolded = 64;
/// More sines and cosines than this take a good part of a transform's time.
constexpr std::int64_t kMaxRoots = 1 << 14;

using Points = std::vector<Planes>;

Planes operator*(const Planes& z, double factor) {
  return z.each([&](const Array& x) { return x * factor; });
}

/// exp(-2 pi i k / n), for i64 `k` from 0 to n. Whole quarter turns are taken out in integers, so
/// it is exact on the axes, and the angle that is rounded is small.
Planes roots(const Array& k, std::int64_t n, DType dtype) {
  const Array quarters = 4 * ir::convert(k, f64);
  const Array whole = round(quarters / n);
  const Array angle =
      ir::convert((quarters - whole * n) * (std::numbers::pi / 2 / static_cast<double>(n)), dtype);
  const Array is_odd = whole == 1 || whole == 3;
  const Array re = where(is_odd, sin(angle), cos(angle));
  const Array im = where(is_odd, cos(angle), sin(angle));
  return {where(whole == 1 || whole == 2, -re, re), where(whole == 2 || whole == 3, im, -im)};
}

/// a - i b and a + i b.
std::pair<Planes, Planes> turned(const Planes& a, const Planes& b) {
  return {{a.re + b.im, a.im - b.re}, {a.re - b.im, a.im + b.re}};
}

/// Points j and n - j share their cosines, and so do results k and n - k.
Points odd_butterfly(const Points& x) {
  const int n = ir::count(x);
  Points y(n, x[0]);
  Points sums(n);
  Points differences(n);
  for (int j = 1; j <= n / 2; ++j) {
    sums[j] = x[j] + x[n - j];
    differences[j] = x[j] - x[n - j];
    y[0] = y[0] + sums[j];
  }
  for (int k = 1; k <= n / 2; ++k) {
    Planes even = x[0];
    Planes odd;
    for (int j = 1; j <= n / 2; ++j) {
      const long double angle = 2 * std::numbers::pi_v<long double> * (j * k % n) / n;
      even = even + sums[j] * static_cast<double>(std::cos(angle));
      const Planes term = differences[j] * static_cast<double>(std::sin(angle));
      odd = j == 1 ? term : odd + term;
    }
    std::tie(y[k], y[n - k]) = turned(even, odd);
  }
  return y;
}

/// exp(-2 pi i k / n) times `z`, for k less than n / 2 and not n / 4.
Planes twiddled(const Planes& z, int k, int n) {
  if (k == 0) return z;
  if (8 * k == n) return Planes{z.re + z.im, z.im - z.re} * (std::numbers::sqrt2 / 2);
  if (8 * k == 3 * n) return Planes{z.re - z.im, z.re + z.im} * (-std::numbers::sqrt2 / 2);
  const long double angle = 2 * std::numbers::pi_v<long double> * k / n;
  return turned(z * static_cast<double>(std::cos(angle)), z * static_cast<double>(std::sin(angle)))
      .first;
}

Points butterfly(const Points& x) {
  const int n = ir::count(x);
  if (n % 2 == 1) return odd_butterfly(x);
  const auto half = [&](int first) {
    return butterfly(ir::each(ir::range(0, n / 2), [&](int j) { return x[2 * j + first]; }));
  };
  const Points evens = half(0);
  const Points odds = half(1);
  Points y(n);
  for (int k = 0; k < n / 2; ++k) {
    if (4 * k == n) {
      std::tie(y[k], y[k + n / 2]) = turned(evens[k], odds[k]);
    } else {
      const Planes odd = twiddled(odds[k], k, n);
      y[k] = evens[k] + odd;
      y[k + n / 2] = evens[k] - odd;
    }
  }
  return y;
}

/// The factors of `n` that have a butterfly, in as few passes as can be. Their product is less than
/// `n` if it has others.
Shape radices(std::int64_t n) {
  Shape found;
  int twos = std::countr_zero(static_cast<std::uint64_t>(n));
  for (int passes = (twos + kMaxTwos - 1) / kMaxTwos; passes > 0; --passes) {
    found.push_back(std::int64_t{1} << (twos / passes));
    twos -= twos / passes;
    n /= found.back();
  }
  for (std::int64_t p = 3; p <= kMaxPrime; p += 2) {
    for (; n % p == 0; n /= p) found.push_back(p);
  }
  return found;
}

std::int64_t product(const Shape& factors) { return Type{f32, factors}.size(); }

Planes reshaped(const Planes& z, const Shape& shape) {
  return z.each([&](const Array& x) { return ir::reshape(x, shape); });
}

/// Stockham's passes over each column of a matrix, which leave the results in order.
Planes down_columns(Planes z) {
  const Shape shape = z.re.shape();
  const Planes table = roots(ir::iota(i64, shape[0]), shape[0], z.re.dtype());
  std::int64_t done = 1;
  for (const std::int64_t radix : radices(shape[0])) {
    const std::int64_t left = shape[0] / done / radix;
    z = reshaped(z, {radix * left, 1, done, shape[1]});
    Points points = butterfly(ir::each(ir::range(0, static_cast<int>(radix)), [&](int j) {
      return z.each([&](const Array& x) { return ir::slice_axis(x, 0, j * left, left); });
    }));
    for (int k = 1; k < radix && left > 1; ++k) {
      points[k] = points[k] * table.each([&](const Array& w) {
        return ir::broadcast(ir::slice_axis(w, 0, 0, left, k * done), points[k].re.shape(), {0});
      });
    }
    z = {ir::concat(ir::each(points, [](const Planes& p) { return p.re; }), 1),
         ir::concat(ir::each(points, [](const Planes& p) { return p.im; }), 1)};
    done *= radix;
  }
  return reshaped(z, shape);
}

/// A long signal is folded into a matrix, and transformed down its columns, turned, and transformed
/// down them again. So every pass has whole rows for its vectors.
Planes of_smooth_length(const Planes& x) {
  const std::int64_t n = x.re.size();
  if (n < kMinFolded) return reshaped(down_columns(reshaped(x, {n, 1})), {n});
  std::int64_t height = 1;
  for (std::int64_t p = kMaxPrime; p > 1; --p) {
    while (n / height % p == 0 && height * p * height * p <= n) height *= p;
  }
  const Planes twiddles = powers(ir::iota(i64, n / height), height, n, x.re.dtype());
  const Planes half = down_columns(reshaped(x, {height, n / height}));
  return reshaped(down_columns(half.each([](const Array& m) { return transpose(m); }) * twiddles),
                  {n});
}

/// The least length from `n` on that is a power of two times 1, 3 or 5.
std::int64_t fast_length(std::int64_t n) {
  std::int64_t best = INT64_MAX;
  for (std::int64_t length : {1, 3, 5}) {
    while (length < n) length *= 2;
    best = std::min(best, length);
  }
  return best;
}

/// Bluestein's: jk = (j^2 + k^2 - (k - j)^2) / 2 makes the transform a convolution with a chirp.
Planes by_convolution(const Planes& x) {
  const std::int64_t n = x.re.size();
  const std::int64_t length = fast_length(2 * n - 1);
  const Planes chirp = roots(square(ir::iota(i64, n)) % (2 * n), 2 * n, x.re.dtype());
  const Planes kernel = conjugate(chirp).each([&](const Array& c) {
    const Array gap = zeros({length - 2 * n + 1}, c.dtype());
    return ir::concat({c, gap, ir::slice_axis(c, 0, n - 1, n - 1, -1)}, 0) / length;
  });
  const Planes signal = (x * chirp).each([&](const Array& v) { return pad(v, {{0, length - n}}); });
  const Planes spread = dft((dft(signal) * dft(kernel)).swapped()).swapped();
  return spread.each([&](const Array& v) { return ir::slice_axis(v, 0, 0, n); }) * chirp;
}

}  // namespace

Planes operator+(const Planes& a, const Planes& b) { return {a.re + b.re, a.im + b.im}; }
Planes operator-(const Planes& a, const Planes& b) { return {a.re - b.re, a.im - b.im}; }
Planes operator*(const Planes& a, const Planes& b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
Planes conjugate(const Planes& z) { return {z.re, -z.im}; }

// Many are products from two short tables, which costs one more rounding.
Planes powers(const Array& k, std::int64_t count, std::int64_t n, DType dtype) {
  const auto table = [&](std::int64_t length, std::int64_t step) {
    return roots(expand_dims(k, -1) * (step * ir::iota(i64, length)), n, dtype);
  };
  if (k.size() * count < kMaxRoots) return table(count, 1);
  const std::int64_t low = std::int64_t{1}
                           << (std::bit_width(static_cast<std::uint64_t>(count)) / 2);
  const std::int64_t high = (count + low - 1) / low;
  const Planes all = table(high, low).each([](const Array& w) { return expand_dims(w, -1); }) *
                     table(low, 1).each([](const Array& w) { return expand_dims(w, -2); });
  return reshaped(all, ir::join(k.shape(), Shape{high * low})).each([&](const Array& w) {
    return ir::slice_axis(w, k.rank(), 0, count);
  });
}

Planes dft(const Planes& x) {
  const ir::Arrays out = ir::outlined({"dft"}, {x.re, x.im}, [](const ir::Arrays& in) {
    const std::int64_t n = in[0].size();
    const Planes y = (product(radices(n)) == n ? of_smooth_length : by_convolution)({in[0], in[1]});
    return ir::Arrays{y.re, y.im};
  });
  return {out[0], out[1]};
}

}  // namespace weft::fft
