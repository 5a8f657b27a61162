// A user's own primitive, and the kit that tests its rules.
#include <weft/testing.h>
#include <weft/weft.h>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

using Flags = CustomPrimitive::Flags;

/// The elementwise product of two f64 arrays, with all its rules right.
CustomPrimitive::Definition product() {
  return {
      .name = "product",
      .shape = [](const ir::Types& in) { return ir::Types{in.at(0)}; },
      .kernel =
          [](std::span<const InputBuffer> in, std::span<const OutputBuffer> out) {
            const std::span<double> y = out[0].as<double>();
            for (std::size_t i = 0; i < y.size(); ++i) {
              y[i] = in[0].as<double>()[i] * in[1].as<double>()[i];
            }
          },
      .batch = loop_over_batch,
      .jvp =
          [](const CustomPrimitive& self, const Arrays& x, const Arrays&, const Arrays& dx) {
            return Arrays{self({dx[0], x[1]})[0] + self({x[0], dx[1]})[0]};
          },
      .transpose = [](const CustomPrimitive& self, const Arrays& x, const Flags& linear,
                      const Arrays& dy) { return self({x[linear[0] ? 1 : 0], dy[0]}); },
  };
}

Flat callable(const CustomPrimitive::Definition& definition) {
  return [primitive = CustomPrimitive(definition)](const Arrays& in) { return primitive(in); };
}

std::tuple<Arrays> example() { return {random_arrays({{f64, {2, 3}}, {f64, {2, 3}}}, 1)}; }

std::string vmap_failure(const CustomPrimitive::Definition& definition) {
  const BackendScope scope(Backend::kInterpreter);
  return testing::check_vmap(callable(definition), example()).failure;
}

std::string grad_failure(const CustomPrimitive::Definition& definition,
                         const testing::GradOptions& options = {}) {
  const BackendScope scope(Backend::kInterpreter);
  return testing::check_grads(callable(definition), example(), options).failure;
}

TEST_CASE("a primitive with the right rules passes the kit") {
  CHECK(vmap_failure(product()).empty());
  CHECK(grad_failure(product()).empty());
}

TEST_CASE("a primitive that is linear in one input may hold the other fixed") {
  const Flat f = callable(product());
  const Arrays x = std::get<0>(example());
  CHECK(close(grad([&](const Array& a) { return sum(f({a, x[1]})[0]); })(x[0]), x[1]));
}

TEST_CASE("a missing rule is an error that names the primitive and the rule") {
  CustomPrimitive::Definition bare = product();
  bare.batch = nullptr;
  bare.transpose = nullptr;
  CHECK_THROWS_WITH(vmap_failure(bare), WEFT_CONTAINS("product: this primitive has no batch rule"));
  CHECK_THROWS_WITH(grad_failure(bare), WEFT_CONTAINS("product: this primitive has no transpose"));
  CHECK(grad_failure(bare, {.reverse = false}).empty());
  bare.jvp = nullptr;
  CHECK_THROWS_WITH(grad_failure(bare), WEFT_CONTAINS("product: this primitive has no jvp rule"));
  bare.kernel = nullptr;
  CHECK_THROWS_WITH(callable(bare), WEFT_CONTAINS("needs a kernel"));
}

TEST_CASE("a rule that returns the wrong type is an error, as is reading the wrong dtype") {
  CustomPrimitive::Definition wrong = product();
  wrong.batch = [](const CustomPrimitive&, const Arrays& in, const Flags&) {
    return Arrays{sum(in[0])};
  };
  CHECK_THROWS_WITH(vmap_failure(wrong),
                    WEFT_CONTAINS("the batch rule returns [f64[]], but must return [f64[3,2,3]]"));
  CHECK_THROWS_WITH(callable(wrong)({zeros({2}), zeros({2})}),
                    WEFT_CONTAINS("the buffer is f32[2], not f64"));
}

TEST_CASE("a rule may use a concrete table") {
  CustomPrimitive::Definition tabled = product();
  tabled.jvp = [](const CustomPrimitive&, const Arrays& x, const Arrays&, const Arrays& dx) {
    return Arrays{(dx[0] * x[1] + x[0] * dx[1]) * array({1.0, 1.0, 1.0})};
  };
  CHECK(grad_failure(tabled).empty());
}

TEST_CASE("check_vmap catches a rule that mixes examples, even for one subset of inputs") {
  CustomPrimitive::Definition wrong = product();
  wrong.batch = [](const CustomPrimitive& self, const Arrays& in, const Flags& batched) {
    const Array right = loop_over_batch(self, in, batched)[0];
    return Arrays{batched[0] ? right : flip(right, 0)};
  };
  CHECK_THAT(vmap_failure(wrong),
             WEFT_CONTAINS("check_vmap: vmap of size 3 with in_axes [none,0]: result 0: "
                           "element [0,0,0] of f64[3,2,3] is "));
}

TEST_CASE("check_grads catches a wrong jvp, a wrong transpose, and a wrong second order") {
  CustomPrimitive::Definition wrong = product();
  wrong.jvp = [](const CustomPrimitive&, const Arrays& x, const Arrays&, const Arrays& dx) {
    return Arrays{dx[0] * x[1] + 1.001 * x[0] * dx[1]};
  };
  CHECK_THAT(grad_failure(wrong),
             WEFT_CONTAINS("jvp(f) against finite differences: result 0: element [0,0]"));

  wrong.jvp = [](const CustomPrimitive&, const Arrays& x, const Arrays&, const Arrays& dx) {
    return Arrays{dx[0] * stop_gradient(x[1]) + x[0] * dx[1]};
  };
  CHECK(grad_failure(wrong, {.order = 1}).empty());
  CHECK_THAT(grad_failure(wrong), WEFT_CONTAINS("jvp(jvp(f)) against finite differences"));

  wrong = product();
  wrong.transpose = [](const CustomPrimitive& self, const Arrays& x, const Flags& linear,
                       const Arrays& dy) {
    return self({x[linear[0] ? 1 : 0], linear[0] ? dy[0] : flip(dy[0], 1)});
  };
  CHECK_THAT(grad_failure(wrong), WEFT_CONTAINS("vjp(f) breaks the adjoint identity") &&
                                      WEFT_CONTAINS("cotangent 1: element [0,0]"));
}

TEST_CASE("check_backends catches a kernel that is not a function of its inputs") {
  CHECK(testing::check_backends(callable(product()), example()));
  CustomPrimitive::Definition drifting = product();
  drifting.kernel = [calls = std::make_shared<int>()](std::span<const InputBuffer>,
                                                      std::span<const OutputBuffer> out) {
    std::ranges::fill(out[0].as<double>(), ++*calls);
  };
  CHECK_THAT(testing::check_backends(callable(drifting), example()).failure,
             WEFT_CONTAINS("on the CPU: result 0: element [0,0]"));
}

}  // namespace
}  // namespace weft::test
