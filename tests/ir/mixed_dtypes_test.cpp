// Operands of different dtypes, and values near the ends of their ranges.
#include <weft/weft.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"

namespace weft {
namespace {

using test::close;
using Reals = std::vector<long double>;  // which hold every 64-bit integer

/// Values around each place where a dtype runs out of digits or of range, as `dtype` holds them.
Array edges(DType dtype) {
  std::vector<std::uint64_t> whole = {0, 1};
  for (const int bit : {7, 8, 11, 16, 24, 31, 32, 53, 63}) {
    for (const int offset : {-1, 0, 1}) whole.push_back((std::uint64_t{1} << bit) + offset);
  }
  const Array up = array(whole);
  const Array down = -up.astype(i64);
  const Array odd = array<double>({0.5, -0.5, 0x1p64, INFINITY, -INFINITY, NAN});
  return concatenate({up.astype(dtype), down.astype(dtype), odd.astype(dtype)});
}

Reals values_of(const Array& x) {
  const auto all = [](const auto& list) { return Reals(list.begin(), list.end()); };
  if (x.dtype() == u64) return all(x.to_vector<std::uint64_t>());
  return x.dtype() == i64 ? all(x.to_vector<std::int64_t>()) : all(x.to_vector<double>());
}

Array comparisons(const Operand& a, const Operand& b) {
  return stack({a == b, a != b, a < b, a >= b});
}

std::vector<bool> expected(const Reals& rows, const Reals& columns) {
  const std::vector<std::function<bool(long double, long double)>> tests = {
      std::equal_to(), std::not_equal_to(), std::less(), std::greater_equal()};
  std::vector<bool> results;
  for (const auto& holds : tests) {
    for (const long double a : rows) {
      for (const long double b : columns) results.push_back(holds(a, b));
    }
  }
  return results;
}

TEST_CASE("comparisons are exact for every pair of dtypes") {
  const BackendScope interpreted(Backend::kInterpreter);
  for (const DType first : {i8, u16, i32, u32, i64, u64}) {
    for (const DType second : {u8, i32, i64, u64, f16, bf16, f32, f64}) {
      INFO(first << " and " << second);
      const Array a = edges(first);
      const Array b = edges(second);
      const bool right = comparisons(expand_dims(a, 1), b).to_vector<bool>() ==
                         expected(values_of(a), values_of(b));
      CHECK(right);
    }
  }
}

TEST_CASE("compiled comparisons are exact", "[cuda]") {
  const Device device = GENERATE(Device::cpu(), test::cuda_device());
  const auto table =
      jit([](const Array& a, const Array& b) { return comparisons(expand_dims(a, 1), b); });
  for (const auto& [first, second] : {std::pair{f64, i64}, {u64, f32}, {i64, u64}, {f32, i32}}) {
    INFO(first << " and " << second);
    const Array a = edges(first);
    const Array b = edges(second);
    const bool right = table(to_device(a, device), to_device(b, device)).to_vector<bool>() ==
                       expected(values_of(a), values_of(b));
    CHECK(right);
  }
}

TEST_CASE("comparisons with numbers are exact") {
  const BackendScope interpreted(Backend::kInterpreter);
  const auto passed = jit([](const Array& a, const Array& b) { return comparisons(a, b); });
  const auto check = [&](DType dtype, const Operand& number, long double value) {
    INFO(dtype << " and " << value);
    const Array a = edges(dtype);
    const std::vector<bool> want = expected(values_of(a), {value});
    CHECK((comparisons(a, number).to_vector<bool>() == want));
    CHECK((passed(a, number.array()).to_vector<bool>() == want));
  };
  const auto check_each = [&](DType dtype, auto... numbers) {
    (check(dtype, numbers, numbers), ...);
  };
  for (const DType dtype : {boolean, u8, i32, i64, u64, f16, bf16, f32, f64}) {
    check_each(dtype, -1, 257, (1 << 24) + 1, (std::int64_t{1} << 53) + 1, INT64_MAX, UINT64_MAX);
    check_each(dtype, 65536.0, 0x1p63, 1e-50, 1e300);
  }
}

TEST_CASE("an array that was made from a float number equals it") {
  for (const DType dtype : {f16, bf16, f32}) {
    CHECK((full({}, 0.1, dtype) == 0.1).item<bool>());
    CHECK((full({}, 0.1, dtype) == Array(0.1)).item<bool>());
  }
}

TEST_CASE("a number outside a float's range takes part with its value") {
  CHECK(close(full({}, 0x1p-7, f16) * 65536, full({}, 512, f16), 0));
  CHECK(close(full({}, 1024, f16) / 0x1p20, full({}, 0x1p-10, f16), 0));
  CHECK(close(full({}, 0x1p15, f16) * 0x1p-26, full({}, 0x1p-11, f16), 0));
  CHECK(close(full({}, 0x1p-100) * 0x1p200, full({}, 0x1p100), 0));
}

TEST_CASE("a 64-bit integer with a float number computes in f64") {
  CHECK(close(full({}, std::int64_t{1700000001234}) % 1e3, full({}, 234, f64), 0));
  CHECK(where(true, full({}, UINT64_MAX), 0.5).dtype() == f64);
  CHECK((full({}, 1) * 0.5).dtype() == f32);
}

TEST_CASE("integers are not rounded or wrapped on their way into an op") {
  CHECK(close(full({}, 49152, f16) / full({}, 98304), full({}, 0.5, f16), 0));
  CHECK((full({}, 1) + std::int64_t{1700000000000}).item<std::int64_t>() == 1700000000001);
  CHECK(close(var(array({1700000001, 1700000002})), full({}, 0.25), 0));
  CHECK(!isclose(full({}, 16777217), 16777216.0, 0, 0).item<bool>());
  CHECK_THROWS_WITH(arange(0.0, 4e9, 1e9, i32), WEFT_CONTAINS("not fit i32"));
}

TEST_CASE("a large odd exponent keeps the sign") {
  CHECK(power(full({}, -1.0), full({}, 16777217)).item<float>() == -1);
  CHECK(power(full({}, -1.0), -16777217).item<float>() == -1);
  CHECK(power(full({}, -1.0), 16777218).item<float>() == 1);
  CHECK(power(full({}, -1, f64), full({}, INT64_MAX)).item<float>() == -1);
}

TEST_CASE("totals of narrow integers widen") {
  CHECK(close(sum(full({2}, 200, u8)), full({}, 400, u32)));
  CHECK(close(prod(full({2}, -100, i8)), full({}, 10000, i32)));
  CHECK(close(cumsum(full({2}, 30000, i16)), array({30000, 60000})));
  CHECK(close(cumprod(full({2}, 300, u16)), array({300U, 90000U})));
  const auto total = vmap([](const Array& x) { return psum(x, "i"); }, {.axis_name = "i"});
  CHECK(close(total(full({2}, 200, u8)), full({2}, 400, u32)));
}

TEST_CASE("a position or a count fits its dtype, or is an error") {
  constexpr std::int64_t kLong = (std::int64_t{1} << 31) + 1;
  const auto type_of = [](const std::function<Array()>& f) { return trace(f).result_types()[0]; };
  const auto refused = [&](const std::function<Array()>& f) {
    CHECK_THROWS_WITH(type_of(f), WEFT_CONTAINS("not fit"));
  };
  CHECK(arange(std::int64_t{3}).dtype() == i32);
  CHECK(type_of([] { return arange(kLong); }).dtype == i64);
  CHECK(type_of([] { return sum(ones({kLong}, boolean)); }).dtype == i64);
  CHECK(close(arange(1, kLong * 2, kLong), array<std::int64_t>({1, kLong + 1})));
  CHECK(close(arange(255, 0, -200, u8), array<std::uint8_t>({255, 55})));
  refused([] { return arange(257, u8); });
  refused([] { return arange(kLong, i32); });
  refused([] { return arange(-2, 2, 1, u32); });
  refused([] { return one_hot(5, kLong); });
  refused([] { return eye(1, kLong); });
  refused([] { return tril(ones({1, kLong})); });
  refused([] { return argmax(ones({kLong})); });
  for (const VmapOptions& options :
       {VmapOptions{.axis_name = "i"}, VmapOptions{.axis_name = "i", .chunk_size = 8}}) {
    refused(
        [&] { return vmap([](const Array&) { return axis_index("i"); }, options)(ones({kLong})); });
  }
}

TEST_CASE("an element is not read into an integer that cannot hold it") {
  CHECK_THROWS_WITH(full({}, std::int64_t{5000000000}).item<int>(), WEFT_CONTAINS("not fit i32"));
  CHECK_THROWS_WITH(array({1, -1}).to_vector<std::size_t>(), WEFT_CONTAINS("-1 does not fit u64"));
  CHECK_THROWS_WITH(full({}, NAN).item<int>(), WEFT_CONTAINS("not fit i32"));
  CHECK(full({}, 255.5).item<std::uint8_t>() == 255);
}

}  // namespace
}  // namespace weft
