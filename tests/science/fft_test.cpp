#include <weft/testing.h>
#include <weft/weft.h>

#include <complex>
#include <numbers>
#include <tuple>
#include <vector>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

using fft::Norm;

/// The sum that defines the transform, in long double, at each `step`th frequency.
Array by_definition(const Array& signal, std::int64_t step = 1) {
  const auto x = signal.astype(c128).to_vector<std::complex<double>>();
  const std::int64_t n = signal.size();
  std::vector<std::complex<double>> y;
  for (std::int64_t k = 0; k < n; k += step) {
    std::complex<long double> total;
    for (std::int64_t j = 0; j < n; ++j) {
      total += std::complex<long double>(x[j]) *
               std::polar(1.0L, -2 * std::numbers::pi_v<long double> * (j * k % n) / n);
    }
    y.emplace_back(total);
  }
  return array(y);
}

Arrays there_and_back(const Array& x) {
  const Array y = fft::fft(x);
  const Array half = fft::rfft(real(x));
  return {y, fft::ifft(y), half, fft::irfft(half, {.n = x.size()})};
}

void check_length(std::int64_t n, DType dtype) {
  CAPTURE(n, dtype);
  const Array x = random_array({dtype, {n}}, n, -1, 1);
  const Arrays got = jit(there_and_back)(x);
  const double rounding = dtype == c64 ? 1e-6 : 2e-15;
  const double scaled = rounding * std::sqrt(static_cast<double>(n));
  const std::int64_t step = 1 + n / 71 + n / 2000 * (n / 8);
  const Slice sampled{{}, {}, step};
  const Array real_want = by_definition(real(x), step)[Slice{0, n / 2 / step + 1}];
  CHECK(close(got[0][sampled], by_definition(x, step).astype(dtype), scaled));
  CHECK(close(got[1], x, rounding));
  CHECK(close(got[2][sampled], real_want.astype(dtype), scaled));
  CHECK(close(got[3], real(x), rounding));
}

TEST_CASE("the FFT is the Fourier sum at every length from 1 to 70") {
  const std::int64_t n = GENERATE(range(1, 71));
  check_length(n, n % 3 == 0 ? c64 : c128);
}

TEST_CASE("the FFT is the Fourier sum at long lengths, smooth and prime") {
  check_length(GENERATE(256, 1001, 4096, 10'007, 1 << 17), c128);
}

TEST_CASE("the FFT works on a GPU", "[cuda]") {
  const Array x = random_array({c128, {GENERATE(17, 96)}}, 1);
  const Arrays want = there_and_back(x);
  const DeviceScope scope(cuda_device());
  CHECK(close(jit(there_and_back)(x), want, 1e-13));
}

TEST_CASE("the FFT takes NumPy's lengths, axes and norms") {
  const Array x = random_array({f64, {3, 4}}, 1);
  CHECK(close(fft::fft(x, {.n = 2, .axis = 0})[1], (x[0] - x[1]).astype(c128), 1e-15));
  CHECK(close(fft::fft(x, {.n = 6})[0], by_definition(pad(x[0], {{0, 2}})), 1e-15));
  CHECK(close(fft::fft(x, {.norm = Norm::kOrtho}), fft::fft(x) / 2, 1e-15));
  CHECK(close(fft::rfft(x, {.norm = Norm::kForward}), fft::rfft(x) / 4, 1e-15));
  CHECK(close(fft::ifft(x, {.norm = Norm::kForward}), conj(fft::fft(x)), 1e-15));
  CHECK(close(fft::fft2(x), fft::fft(fft::fft(x), {.axis = 0}), 1e-15));
  CHECK(close(fft::rfftn(x), fft::fftn(x)[{Slice{}, Slice{0, 3}}], 1e-15));
  CHECK(close(fft::irfft2(fft::rfft2(x)), x, 1e-15));
  CHECK(close(fft::irfftn(fft::rfftn(x, {.axes = {1, 0}}), {{4, 3}, {1, 0}}), x, 1e-15));
  CHECK(close(real(fft::ifftn(fft::fftn(x))), x, 1e-15));
  CHECK(close(fft::rfft(zeros({0, 4}, bf16)), zeros({0, 3}, c64)));
}

TEST_CASE("frequencies and shifts are NumPy's") {
  CHECK(close(fft::fftfreq(5, 0.1), array({0.0F, 2.0F, 4.0F, -4.0F, -2.0F})));
  CHECK(close(fft::fftshift(fft::fftfreq(4)), array({-0.5F, -0.25F, 0.0F, 0.25F})));
  CHECK(close(fft::rfftfreq(4), array({0.0F, 0.25F, 0.5F})));
  CHECK(close(fft::ifftshift(array({3, 4, 0, 1, 2})), arange(5)));
}

TEST_CASE("the FFT passes the testing kit") {
  const std::int64_t n = GENERATE(5, 8);
  const auto f = [n](const Array& z) {
    return fft::ifft(square(fft::fft(z))) + fft::irfft(z * z, {.n = n}) +
           sum(square(fft::rfft(imag(z))));
  };
  const std::tuple at{random_array({c128, {n}}, 1, -1, 1)};
  CHECK(testing::check_grads(f, at));
  CHECK(testing::check_vmap(f, at));
  CHECK(testing::check_backends(f, at));
}

TEST_CASE("a transform that is stored as text keeps its derivative") {
  const auto power = [](const Array& x) { return sum(square(abs(fft::rfft(x)))); };
  const Array x = random_array({f64, {6}}, 1);
  const Function stored = parse_function(to_text(trace(power, x)));
  CHECK(close(grad([&](const Array& v) { return stored(v)[0]; })(x), grad(power)(x), 1e-14));
}

TEST_CASE("the FFT refuses what it cannot transform") {
  CHECK_THROWS_WITH(fft::fft(zeros({0})), WEFT_CONTAINS("length"));
  CHECK_THROWS_WITH(fft::rfft(zeros({4}, c64)), WEFT_CONTAINS("must be real"));
  CHECK_THROWS_WITH(fft::fft2(zeros({4})), WEFT_CONTAINS("axis"));
  CHECK_THROWS_WITH(fft::fftn(zeros({4, 4}), {{2}, {0, 1}}), WEFT_CONTAINS("each of the axes"));
}

}  // namespace
}  // namespace weft::test
