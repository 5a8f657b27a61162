// The fused attention kernels against the plain formula in f64.

#include <weft/weft.h>

#include <cmath>
#include <string>

#include "backends/src/cuda/codegen/device_plan.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/cuda.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

Arrays converted(const Arrays& xs, DType from, DType to) {
  return ir::each(xs, [&](const Array& x) { return x.dtype() == from ? x.astype(to) : x; });
}

int fused_launches(const Flat& f, const Arrays& inputs,
                   const backends::CompileOptions& options = {}) {
  const auto plan = backends::cuda::plan_for_device(graph_of(f, inputs), {}, options);
  return static_cast<int>(std::ranges::count_if(plan.kernels, [](const auto& kernel) {
    return kernel.source.find("attend<") != std::string::npos;
  }));
}

/// From (query, key, value, the result's cotangent, others...) to the result and three cotangents.
Flat there_and_back(const Flat& f) {
  return [f](const Arrays& in) {
    const auto [y, pull] =
        vjp([&](const Arrays& x) { return f(ir::join(x, ir::sublist(in, 4)))[0]; },
            ir::sublist(in, 0, 3));
    return ir::join(Arrays{y}, pull(in[3]));
  };
}

/// Each result must be within a few roundings of its own largest element, and NaN in the same
/// places.
void check_fused(const Flat& f, const Arrays& inputs, int launches = 3) {
  const DType dtype = inputs[0].dtype();
  CHECK(fused_launches(f, inputs) == launches);
  const Arrays got = to_device(jit(f)(to_device(inputs, cuda_device())), Device::cpu());
  const Arrays wanted = jit(f)(converted(inputs, dtype, f64));
  for (int i = 0; i < ir::count(got); ++i) {
    CAPTURE(i);
    CHECK(all(isnan(got[i]) == isnan(wanted[i])).item<bool>());
    const auto largest = [](const Array& x) {
      return max(where(isnan(x), 0, abs(x))).item<double>();
    };
    CHECK(largest(got[i].astype(f64) - wanted[i]) <=
          (dtype == bf16 ? 0x1p-6 : 0x1p-9) * largest(wanted[i]));
  }
}

struct Sizes {
  std::int64_t queries, keys, heads, groups, depth, value_depth;
};

Arrays operands(DType dtype, const Sizes& s, const Shape& batch = {}) {
  const auto type = [&](const Shape& shape) { return Type{dtype, ir::join(batch, shape)}; };
  return random_arrays(
      {type({s.queries, s.heads, s.depth}), type({s.keys, s.groups, s.depth}),
       type({s.keys, s.groups, s.value_depth}), type({s.queries, s.heads, s.value_depth})},
      7, -2, 2);
}

Arrays causal(const Arrays& in) { return {attention(in[0], in[1], in[2], true)}; }

TEST_CASE("Fused attention is right at awkward lengths and head sizes", "[cuda]") {
  const auto [dtype, is_causal, sizes] = GENERATE(table<DType, bool, Sizes>({
      {bf16, true, {131, 131, 2, 2, 64, 64}},
      {f16, false, {17, 70, 1, 1, 8, 24}},
      {bf16, true, {70, 33, 4, 2, 20, 7}},
      {f16, true, {65, 65, 2, 1, 72, 128}},
      {bf16, false, {16, 1, 1, 1, 1, 1}},
  }));
  CAPTURE(dtype, sizes.queries);
  const Flat f = [masks = is_causal](const Arrays& in) {
    return Arrays{attention(in[0], in[1], in[2], masks)};
  };
  check_fused(there_and_back(f), operands(dtype, sizes));
}

TEST_CASE("Fused attention takes a mask, a bias, a scale and an offset", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    return Arrays{
        attention(in[0], in[1], in[2],
                  {.causal = true, .offset = in[3], .mask = in[4], .bias = in[5], .scale = -0.3})};
  };
  const int offset = GENERATE(-5, 45);
  const Array bias = random_array({f32, {2, 1, 90}}, 2);
  check_fused(there_and_back(f),
              ir::join(operands(bf16, {40, 90, 2, 1, 16, 16}, {2}),
                       Arrays{Array(offset), random_array({f32, {2, 1, 40, 90}}, 1, -1, 3) > 0,
                              where(bias > 1, -INFINITY, bias)}));
}

TEST_CASE("What is hidden or discarded reaches no result of fused attention", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    return Arrays{attention(in[0], in[1], in[2], {.mask = in[3]})};
  };
  Arrays x = operands(GENERATE(bf16, f16), {20, 40, 1, 1, 16, 16});
  const auto from = [](std::int64_t first, std::int64_t length) {
    return arange(length).reshape({length, 1, 1}) >= first;
  };
  x[0] = where(from(18, 20), NAN, x[0]);
  x[3] = where(from(18, 20), 0, x[3]);
  x[1] = where(from(35, 40), NAN, x[1]);
  x[2] = where(from(35, 40), INFINITY, x[2]);
  x.push_back(arange(40) < 35);
  check_fused(there_and_back(f), x);
}

TEST_CASE("A small cotangent of f16 attention keeps its digits", "[cuda]") {
  const Flat f = [](const Arrays& in) {
    const auto loss = [&](const Arrays& x) {
      const Arrays narrow = converted(x, f32, f16);
      return sum(causal(narrow)[0].astype(f32) * in[3]) * 1e-12;
    };
    return grad(loss)(ir::sublist(in, 0, 3));
  };
  const Arrays x = converted(operands(f16, {33, 33, 1, 1, 16, 16}), f16, f32);
  const Arrays got = to_device(jit(f)(to_device(x, cuda_device())), Device::cpu());
  const Arrays wanted = jit(f)(x);
  for (int i = 0; i < 3; ++i) CHECK(max(abs(got[i] - wanted[i])).item<double>() < 1e-14);
  CHECK(max(abs(wanted[0])).item<double>() > 1e-13);
}

TEST_CASE("Attention stays fused under vmap, scan and remat", "[cuda]") {
  const Arrays x = operands(bf16, {24, 24, 2, 2, 16, 16}, {3});
  const Flat shares_keys = [](const Arrays& in) {
    return vmap([&](const Array& query) { return causal({query, in[1][0], in[2][0]}); })(in[0]);
  };
  check_fused(there_and_back(shares_keys), x);
  check_fused([](const Arrays& in) { return vmap(there_and_back(causal))(in); }, x);
  const Flat layers = [](const Arrays& in) {
    const auto layer = [](None, const Arrays& own) {
      return std::pair{none, remat(causal, save_products())(own)};
    };
    return scan(layer, none, in).second;
  };
  check_fused(there_and_back(layers), x);
}

TEST_CASE("Other attention runs as its body", "[gpu-plan]") {
  const Arrays x = operands(bf16, {24, 24, 2, 2, 16, 16});
  CHECK(fused_launches(causal, x) == 1);
  CHECK(fused_launches(causal, x, {.tensor_cores = false}) == 0);
  CHECK(fused_launches(causal, converted(x, bf16, f32)) == 0);
  CHECK(fused_launches(causal, operands(bf16, {24, 24, 1, 1, 136, 16})) == 0);
}

TEST_CASE("Decoding spreads attention over blocks", "[gpu-plan]") {
  const Flat f = [](const Arrays& in) { return Arrays{attention(in[0], in[1], in[2])}; };
  const auto plan = backends::cuda::plan_for_device(
      graph_of(f, operands(bf16, {1, 1024, 12, 12, 64, 64})), {}, {});
  CHECK(std::ranges::count_if(plan.kernels,
                              [](const auto& kernel) { return kernel.blocks >= 64; }) >= 2);
}

}  // namespace
}  // namespace weft::test
