// What each op accepts, and what it says about the rest.
#include <weft/ops.h>
#include <weft/random.h>

#include <functional>
#include <string>

#include "ir/src/core/dtype.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"

namespace weft::test {
namespace {

using ir::Kinds;
using enum ir::Kinds;

/// The message of the Error that `f` throws, or nothing.
std::string error_of(const std::function<void()>& f) {
  try {
    f();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

void check_error(const std::function<void()>& f, const std::string& message,
                 Location where = Location::here()) {
  const std::string place = std::string(where.file) + ":" + std::to_string(where.line) + ": ";
  CHECK_THAT(error_of(f), WEFT_CONTAINS(place + message));
}

struct Domain {
  const char* op;
  Kinds kinds;
  Array (*call)(const Array&);
};

// The arguments may name `x`, a square matrix of the dtype under test.
#define DOMAIN_OF(op, kinds, ...) {#op, kinds, [](const Array& x) { return weft::op(__VA_ARGS__); }}

std::vector<Domain> domains() {
  return {
      DOMAIN_OF(stop_gradient, kAllKinds, x),
      DOMAIN_OF(transpose, kAllKinds, x),
      DOMAIN_OF(flip, kAllKinds, x),
      DOMAIN_OF(ravel, kAllKinds, x),
      DOMAIN_OF(squeeze, kAllKinds, x),
      DOMAIN_OF(diagonal, kAllKinds, x),
      DOMAIN_OF(equal, kAllKinds, x, x),
      DOMAIN_OF(not_equal, kAllKinds, x, x),
      DOMAIN_OF(take, kAllKinds, x, arange(1)),
      DOMAIN_OF(scatter_set, kAllKinds, x, arange(1), x[0]),
      DOMAIN_OF(roll, kAllKinds, x, 1),
      DOMAIN_OF(repeat, kAllKinds, x, 1),
      DOMAIN_OF(expand_dims, kAllKinds, x, 1),
      DOMAIN_OF(stack, kAllKinds, {x, x}),
      DOMAIN_OF(concatenate, kAllKinds, {x, x}),
      DOMAIN_OF(where, kAllKinds, true, x, x),
      DOMAIN_OF(abs, kValueKinds, x),
      DOMAIN_OF(square, kValueKinds, x),
      DOMAIN_OF(sqrt, kValueKinds, x),
      DOMAIN_OF(rsqrt, kValueKinds, x),
      DOMAIN_OF(exp, kValueKinds, x),
      DOMAIN_OF(expm1, kValueKinds, x),
      DOMAIN_OF(log, kValueKinds, x),
      DOMAIN_OF(log1p, kValueKinds, x),
      DOMAIN_OF(log2, kValueKinds, x),
      DOMAIN_OF(log10, kValueKinds, x),
      DOMAIN_OF(sin, kValueKinds, x),
      DOMAIN_OF(cos, kValueKinds, x),
      DOMAIN_OF(tan, kValueKinds, x),
      DOMAIN_OF(sinh, kValueKinds, x),
      DOMAIN_OF(cosh, kValueKinds, x),
      DOMAIN_OF(tanh, kValueKinds, x),
      DOMAIN_OF(round, kValueKinds, x),
      DOMAIN_OF(real, kValueKinds, x),
      DOMAIN_OF(imag, kValueKinds, x),
      DOMAIN_OF(conj, kValueKinds, x),
      DOMAIN_OF(isnan, kValueKinds, x),
      DOMAIN_OF(isinf, kValueKinds, x),
      DOMAIN_OF(isfinite, kValueKinds, x),
      DOMAIN_OF(logical_not, kValueKinds, x),
      DOMAIN_OF(sigmoid, kValueKinds, x),
      DOMAIN_OF(silu, kValueKinds, x),
      DOMAIN_OF(sum, kValueKinds, x),
      DOMAIN_OF(prod, kValueKinds, x),
      DOMAIN_OF(any, kValueKinds, x),
      DOMAIN_OF(all, kValueKinds, x),
      DOMAIN_OF(mean, kValueKinds, x),
      DOMAIN_OF(var, kValueKinds, x),
      DOMAIN_OF(stddev, kValueKinds, x),
      DOMAIN_OF(norm, kValueKinds, x),
      DOMAIN_OF(logsumexp, kValueKinds, x),
      DOMAIN_OF(cumsum, kValueKinds, x),
      DOMAIN_OF(cumprod, kValueKinds, x),
      DOMAIN_OF(tril, kValueKinds, x),
      DOMAIN_OF(triu, kValueKinds, x),
      DOMAIN_OF(zeros_like, kValueKinds, x),
      DOMAIN_OF(ones_like, kValueKinds, x),
      DOMAIN_OF(add, kValueKinds, x, x),
      DOMAIN_OF(multiply, kValueKinds, x, x),
      DOMAIN_OF(divide, kValueKinds, x, x),
      DOMAIN_OF(power, kValueKinds, x, x),
      DOMAIN_OF(logical_and, kValueKinds, x, x),
      DOMAIN_OF(logical_or, kValueKinds, x, x),
      DOMAIN_OF(logical_xor, kValueKinds, x, x),
      DOMAIN_OF(isclose, kValueKinds, x, x),
      DOMAIN_OF(matmul, kValueKinds, x, x),
      DOMAIN_OF(dot, kValueKinds, x, x),
      DOMAIN_OF(vdot, kValueKinds, x, x),
      DOMAIN_OF(outer, kValueKinds, x, x),
      DOMAIN_OF(tensordot, kValueKinds, x, x),
      DOMAIN_OF(einsum, kValueKinds, "ij,jk", x, x),
      DOMAIN_OF(scatter_add, kValueKinds, x, arange(1), x[0]),
      DOMAIN_OF(pad, kValueKinds, x, {{1, 1}}),
      DOMAIN_OF(astype, kValueKinds, x, f16),
      DOMAIN_OF(negative, kNumberKinds, x),
      DOMAIN_OF(sign, kNumberKinds, x),
      DOMAIN_OF(subtract, kNumberKinds, x, x),
      DOMAIN_OF(floor, kOrderedKinds, x),
      DOMAIN_OF(ceil, kOrderedKinds, x),
      DOMAIN_OF(trunc, kOrderedKinds, x),
      DOMAIN_OF(asin, kOrderedKinds, x),
      DOMAIN_OF(acos, kOrderedKinds, x),
      DOMAIN_OF(atan, kOrderedKinds, x),
      DOMAIN_OF(erf, kOrderedKinds, x),
      DOMAIN_OF(erf_inv, kOrderedKinds, x),
      DOMAIN_OF(relu, kOrderedKinds, x),
      DOMAIN_OF(max_pool1d, kOrderedKinds, x, 1),
      DOMAIN_OF(avg_pool1d, kValueKinds, x, 1),
      DOMAIN_OF(conv1d, kNumberKinds, x, expand_dims(x, 0)),
      DOMAIN_OF(softplus, kOrderedKinds, x),
      DOMAIN_OF(gelu, kOrderedKinds, x),
      DOMAIN_OF(softmax, kOrderedKinds, x),
      DOMAIN_OF(log_softmax, kOrderedKinds, x),
      DOMAIN_OF(max, kOrderedKinds, x),
      DOMAIN_OF(min, kOrderedKinds, x),
      DOMAIN_OF(argmax, kOrderedKinds, x),
      DOMAIN_OF(argmin, kOrderedKinds, x),
      DOMAIN_OF(sort, kOrderedKinds, x),
      DOMAIN_OF(argsort, kOrderedKinds, x),
      DOMAIN_OF(floor_divide, kOrderedKinds, x, x),
      DOMAIN_OF(remainder, kOrderedKinds, x, x),
      DOMAIN_OF(maximum, kOrderedKinds, x, x),
      DOMAIN_OF(minimum, kOrderedKinds, x, x),
      DOMAIN_OF(atan2, kOrderedKinds, x, x),
      DOMAIN_OF(logaddexp, kOrderedKinds, x, x),
      DOMAIN_OF(complex, kOrderedKinds, x, x),
      DOMAIN_OF(less, kOrderedKinds, x, x),
      DOMAIN_OF(less_equal, kOrderedKinds, x, x),
      DOMAIN_OF(greater, kOrderedKinds, x, x),
      DOMAIN_OF(greater_equal, kOrderedKinds, x, x),
      DOMAIN_OF(clip, kOrderedKinds, x, x, x),
      DOMAIN_OF(layer_norm, kOrderedKinds, x, x, x),
      DOMAIN_OF(attention, kOrderedKinds, x[newaxis], x[newaxis], x[newaxis]),
      DOMAIN_OF(bitwise_not, kBitwiseKinds, x),
      DOMAIN_OF(bitwise_and, kBitwiseKinds, x, x),
      DOMAIN_OF(bitwise_or, kBitwiseKinds, x, x),
      DOMAIN_OF(bitwise_xor, kBitwiseKinds, x, x),
      DOMAIN_OF(left_shift, kBitwiseKinds, x, x),
      DOMAIN_OF(right_shift, kBitwiseKinds, x, x),
      DOMAIN_OF(one_hot, kBitwiseKinds, x, 2),
      DOMAIN_OF(take, kIntegerKinds, arange(2), x),
  };
}

TEST_CASE("each op works for the dtypes where it has a meaning, and names the others") {
  for (const Domain& domain : domains()) {
    for (int i = 0; i < ir::kDTypeCount; ++i) {
      const auto dtype = static_cast<DType>(i);
      for (const std::int64_t length : {1, 3}) {
        const Array x = random_array({dtype, {length, length}}, 0, 0, 2);
        const std::string error = error_of([&] { domain.call(x); });
        CAPTURE(domain.op, dtype, error);
        if (ir::is(dtype, domain.kinds)) {
          CHECK(error.empty());
        } else {
          CHECK(error.find(std::string(domain.op) + ": ") != std::string::npos);
          CHECK(error.find(to_string(dtype)) != std::string::npos);
        }
      }
    }
  }
}

TEST_CASE("an error gives the user's file and line, the op and the offending types") {
  const Array x = zeros({2, 7});
  const Array y = zeros({5});
  Array z = x;
  const Array key = random::key(0);
  check_error([&] { x + y; }, "add: the shapes [2,7] and [5] do not broadcast");
  check_error([&] { z *= y; }, "multiply: the shapes [2,7] and [5]");
  check_error([&] { ~x; }, "bitwise_not: not defined for f32");
  check_error([&] { x[{0, 7}]; }, "operator[]: index 7 is out of range for axis 1 of f32[2,7]");
  check_error([&] { x[{0, 0, 0}]; }, "operator[]: 3 indices are too many");
  check_error([&] { y[y > 0]; }, "operator[]: indices must be integers, not bool[5]");
  check_error([&] { y[Slice{0, 1, 0}]; }, "operator[]: the step of a slice may not be 0");
  check_error([&] { x.reshape({5, -1}); }, "reshape: cannot arrange the 14 elements of f32[2,7]");
  check_error([&] { matmul(x, y); }, "matmul: cannot multiply f32[2,7] by f32[5]");
  check_error([&] { softmax(x, 2); }, "softmax: axis 2 is out of range for f32[2,7]");
  check_error([&] { sum(x, {1, -1}); }, "sum: [1,-1] names axis 1 of f32[2,7] twice");
  check_error([&] { argmax(zeros({0})); }, "argmax: f32[0] has no elements");
  check_error([&] { take(zeros({0}), arange(1)); }, "take: f32[0] has no element to read");
  check_error([&] { dynamic_slice(y, {0}, {7}); }, "dynamic_slice: a window of shape [7]");
  check_error([&] { einsum("ij,j", x, y); }, "einsum: 'j' cannot have the length 5");
  check_error([&] { einsum("i->k", y); }, "einsum: no operand has the label 'k'");
  check_error([&] { stack({}); }, "stack: needs at least one array");
  check_error([&] { concatenate({x, y}); }, "concatenate: cannot join f32[2,7] and f32[5]");
  check_error([&] { zeros({-1}); }, "zeros: the shape [-1] has a negative length");
  check_error([&] { return maximum(ones({}, u8), 300); }, "maximum: 300 does not fit u8");
  check_error([&] { power(arange(2), -1); }, "power: i32 has no negative powers");
  check_error([&] { arange(0, 1, 0); }, "arange: the step is 0");
  check_error([&] { random::normal(y); }, "random::normal: the first argument must be a key");
  check_error([&] { random::bits(random::split(key)); }, "random::bits: takes one key, not key[2]");
  check_error([&] { random::uniform(key, {}, i32); }, "random::uniform: cannot draw i32");
  check_error([&] { random::bernoulli(key, y, {2}); }, "random::bernoulli: parameters of shape");
}

}  // namespace
}  // namespace weft::test
