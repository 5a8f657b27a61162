#include <weft/ops.h>

#include <cmath>
#include <complex>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft::test {
namespace {

constexpr float kInf = INFINITY;
constexpr float kNan = NAN;

Array one(DType dtype) { return ones({1}, dtype); }

TEST_CASE("arrays promote as in JAX") {
  const std::vector<DType> dtypes{boolean, u8, i32, u32, i64, u64, f16, bf16, f32, f64, c64};
  const std::vector<std::vector<DType>> table{
      {boolean, u8, i32, u32, i64, u64, f16, bf16, f32, f64, c64},
      {u8, u8, i32, u32, i64, u64, f16, bf16, f32, f64, c64},
      {i32, i32, i32, i64, i64, f64, f16, bf16, f32, f64, c64},
      {u32, u32, i64, u32, i64, u64, f16, bf16, f32, f64, c64},
      {i64, i64, i64, i64, i64, f64, f16, bf16, f32, f64, c64},
      {u64, u64, f64, u64, f64, u64, f16, bf16, f32, f64, c64},
      {f16, f16, f16, f16, f16, f16, f16, f32, f32, f64, c64},
      {bf16, bf16, bf16, bf16, bf16, bf16, f32, bf16, f32, f64, c64},
      {f32, f32, f32, f32, f32, f32, f32, f32, f32, f64, c64},
      {f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, c128},
      {c64, c64, c64, c64, c64, c64, c64, c64, c64, c128, c64}};
  for (std::size_t i = 0; i < dtypes.size(); ++i) {
    for (std::size_t j = 0; j < dtypes.size(); ++j) {
      CHECK(close(one(dtypes[i]) * one(dtypes[j]), one(table[i][j]), 0));
    }
  }
}

TEST_CASE("integers of mixed signs meet in the narrowest dtype that holds both") {
  CHECK((one(i8) + one(u8)).dtype() == i16);
  CHECK((one(i16) + one(u8)).dtype() == i16);
  CHECK((one(i8) + one(u16)).dtype() == i32);
  CHECK((one(i16) + one(u32)).dtype() == i64);
}

TEST_CASE("a number adopts the array's dtype unless it is of a higher kind") {
  CHECK((one(u8) + 1).dtype() == u8);
  CHECK((0.5 * one(bf16)).dtype() == bf16);
  CHECK((one(i64) + 0.5).dtype() == f64);
  CHECK((one(boolean) + 1).dtype() == i32);
  CHECK((one(f16) * std::complex<double>(0, 1)).dtype() == c64);
  CHECK(add(1, 2).dtype() == i32);
  CHECK(where(true, 1, 2.5).dtype() == f32);
  CHECK((one(f64) * 0.1).item<double>() == 0.1);
  CHECK((zeros({}, u64) + UINT64_MAX).item<std::uint64_t>() == UINT64_MAX);
}

TEST_CASE("operands broadcast") {
  CHECK(close(array({10, 20}, {2, 1}) + array({1, 2, 3}), array({11, 12, 13, 21, 22, 23}, {2, 3})));
  CHECK(close(zeros({0, 1}) + ones({3}), zeros({0, 3})));
  CHECK(close(where(array({true, false}), 1, array({5, 6}, {2, 1})), array({1, 5, 1, 6}, {2, 2})));
}

TEST_CASE("operators have Python's meanings") {
  const Array x = array({7, -7});
  CHECK(close(x / 2, array({3.5F, -3.5F})));
  CHECK(close(x % 3, array({1, 2})));
  CHECK(close(floor_divide(x, 2), array({3, -4})));
  CHECK(close({x % 0, floor_divide(x, 0)}, {zeros_like(x), zeros_like(x)}));
  CHECK(close({x << 1, x >> 40, ~x, x & 12, x | 8, x ^ 1},
              {array({14, -14}), array({0, -1}), array({-8, 6}), array({4, 8}), array({15, -7}),
               array({6, -8})}));
  CHECK(close(x > 0 && x, array({true, false})));
  CHECK(close(x >= 8 || !(x != -7), array({false, true})));
  CHECK(close(ones({1}, u8) + 255 + 300, array<std::uint8_t>({44})));
}

TEST_CASE("compound assignment leaves other handles alone") {
  const Array before = array({1, 2});
  Array x = before;
  x += 1;
  x *= x;
  CHECK(close({before, x}, {array({1, 2}), array({4, 9})}));
}

TEST_CASE("real functions agree with the C library") {
  struct Row {
    Array (*op)(const Operand&);
    double (*exact)(double);
  };
  const std::vector<Row> rows{
      {sqrt, std::sqrt},       {exp, std::exp},     {expm1, std::expm1}, {log, std::log},
      {log1p, std::log1p},     {log2, std::log2},   {log10, std::log10}, {sin, std::sin},
      {cos, std::cos},         {tan, std::tan},     {sinh, std::sinh},   {cosh, std::cosh},
      {tanh, std::tanh},       {asin, std::asin},   {acos, std::acos},   {atan, std::atan},
      {erf, std::erf},         {floor, std::floor}, {ceil, std::ceil},   {trunc, std::trunc},
      {round, std::nearbyint}, {abs, std::fabs}};
  for (const Row& row : rows) {
    for (const double x :
         {-HUGE_VAL, -710.0, -2.5, -1.0, -0.3, 0.0, 1e-9, 0.7, 1.0, 3.5, HUGE_VAL}) {
      CAPTURE(&row - rows.data(), x);
      CHECK(close(row.op(array({x})), array({row.exact(x)}), 1e-14));
    }
  }
}

TEST_CASE("log2 of a power of two is exact") {
  const Array exponents = arange(-149, 128, 1, f32);
  CHECK(close(log2(power(2, exponents)), exponents, 0));
}

TEST_CASE("powers are right for whole, negative and fractional exponents") {
  const Array x = array({-2.0F, 0.0F, 4.0F});
  CHECK(close(power(x, 0), ones({3})));
  CHECK(close(power(x, 7), array({-128.0F, 0.0F, 16384.0F})));
  CHECK(close(power(x, 11), array({-2048.0F, 0.0F, 4194304.0F})));
  CHECK(close(power(x, -2), array({0.25F, kInf, 0.0625F})));
  CHECK(close(power(x, 0.5), array({kNan, 0.0F, 2.0F})));
  CHECK(close(power(array({3, -1}), 19), array({1162261467, -1})));
  CHECK(close(power(2, array({0, 10})), array({1, 1024})));
}

TEST_CASE("special values are classified, and survive clip and relu") {
  const Array x = array({-kInf, -1.0F, kNan, kInf});
  CHECK(close(isnan(x), array({false, false, true, false})));
  CHECK(close(isinf(x), array({true, false, false, true})));
  CHECK(close(isfinite(x), array({false, true, false, false})));
  CHECK(close(isfinite(complex(0, x)), isfinite(x)));
  CHECK(close(isclose(x, x), !isnan(x)));
  CHECK(close(isclose(1e30, x), zeros({4}, boolean)));
  CHECK(close(clip(x, -2, 2), array({-2.0F, -1.0F, kNan, 2.0F})));
  CHECK(close(relu(x), array({0.0F, 0.0F, kNan, kInf})));
  CHECK(close(logaddexp(x, x), x + std::log(2.0)));
  CHECK(close(astype(x, i32), array({INT32_MIN, -1, 0, INT32_MAX})));
}

TEST_CASE("activations follow their formulas, and do not overflow") {
  const Array x = array({-3.0, -0.5, 0.0, 2.0});
  CHECK(close(sigmoid(x), 1 / (1 + exp(-x)), 1e-14));
  CHECK(close(softplus(x), log(1 + exp(x)), 1e-14));
  CHECK(close(silu(x), x / (1 + exp(-x)), 1e-14));
  CHECK(close(logaddexp(x, 1), log(exp(x) + std::exp(1.0)), 1e-14));
  CHECK(close(gelu(1.0, false), 0.8413447));
  CHECK(close(gelu(1.0), 0.8411920));
  CHECK(close(softplus(array({-kInf, 200.0F, kInf})), array({0.0F, 200.0F, kInf})));
  CHECK(close(softplus(-50.0) / std::exp(-50.0), 1.0));
}

TEST_CASE("complex numbers come apart and go together") {
  const Array z = complex(3, -4);
  CHECK(close({real(z), imag(z), abs(z), imag(conj(z)), imag(2.0)}, {3.0, -4.0, 5.0, 4.0, 0.0}));
  CHECK(close(square(z), complex(-7, -24)));
  CHECK(close(round(z / 2), complex(2, -2)));
}

TEST_CASE("ranges and grids have NumPy's values") {
  CHECK(close(arange(3), array({0, 1, 2})));
  CHECK(close(arange(7, 0, -3), array({7, 4, 1})));
  CHECK(close(arange(3, 1), zeros({0}, i32)));
  CHECK(close(arange(0.5, 2, 0.5), array({0.5F, 1.0F, 1.5F})));
  CHECK(close(arange(INT64_MAX - 2, INT64_MAX, 1, i64), array({INT64_MAX - 2, INT64_MAX - 1})));
  CHECK(close(linspace(1, 2, 5), array({1.0F, 1.25F, 1.5F, 1.75F, 2.0F}), 0));
  CHECK(close(linspace(1, 2, 1), array({1.0F})));
  CHECK(linspace(0.1, 0.7, 8, f64)[-1].item<double>() == 0.7);
  CHECK(close(eye(2, 3, 1, i32), array({0, 1, 0, 0, 0, 1}, {2, 3})));
  CHECK(close(full({2, 2}, array({1, 2}), f64), array({1.0, 2.0, 1.0, 2.0}, {2, 2})));
  CHECK(close(full_like(array({1, 2}), 7.9), array({7, 7})));
  CHECK(close(full_like(zeros({2, 2}, f64), array({1, 2})), array({1.0, 2.0, 1.0, 2.0}, {2, 2})));
  CHECK(close(one_hot(array({1, -1, 2}), 2, i32), array({0, 1, 0, 0, 0, 0}, {3, 2})));
  CHECK(sum(one_hot(array<std::uint8_t>({3}), 300)).item<float>() == 1);
}

}  // namespace
}  // namespace weft::test
