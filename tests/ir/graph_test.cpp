#include "ir/src/core/graph.h"

#include "ir/src/core/diagnostics.h"
#include "ir/src/core/verify.h"
#include "ir/src/trace/build.h"
#include "tests/support/catch.h"

namespace weft::ir {
namespace {

struct Recipe {
  ScalarOp op = ScalarOp::kSub;
  bool swapped = false;
  bool reverse = false;
  double start = 0;
  Type xs = {f32, {3}};
  int line = 1;
};

/// A scan that folds `op` over its argument.
GraphPtr fold(const Recipe& recipe) {
  return build_graph({recipe.xs}, [&](const Arrays& xs) {
    const SiteOverride site({"fold", {"model.cpp", recipe.line}});
    const auto step = [&](const Arrays& in) {
      return Arrays{map(recipe.op, recipe.swapped ? Arrays{in[1], in[0]} : in)};
    };
    return scan(recipe.xs.shape[0], {constant(recipe.xs.dtype, recipe.start)}, xs, step,
                recipe.reverse);
  });
}

TEST_CASE("a fingerprint follows everything that changes a result") {
  const std::vector<Recipe> recipes = {{},
                                       {.op = ScalarOp::kAdd},
                                       {.swapped = true},
                                       {.reverse = true},
                                       {.start = -0.0},
                                       {.xs = {f32, {4}}},
                                       {.xs = {f64, {3}}}};
  for (const Recipe& a : recipes) {
    for (const Recipe& b : recipes) {
      CHECK((fold(a)->fingerprint == fold(b)->fingerprint) == (&a == &b));
    }
  }
}

TEST_CASE("source lines change a graph's provenance and not its fingerprint") {
  CHECK(fold({.line = 1})->fingerprint == fold({.line = 2})->fingerprint);
  CHECK(fold({.line = 1})->provenance != fold({.line = 2})->provenance);
}

TEST_CASE("the text form shows types, attributes and bodies") {
  CHECK(print(*fold({.reverse = true, .start = 0.1})) ==
        "fn @f0(%0: f32[], %1: f32[]) {\n"
        "  %2: f32[] = sub(%0, %1)\n"
        "  return %2\n"
        "}\n"
        "\n"
        "fn @main(%0: f32[3]) {\n"
        "  %1: f32[] = constant() value=0.1\n"
        "  %2: f32[] = scan(%1, %0) length=3 num_carry=1 reverse @f0\n"
        "  return %2\n"
        "}\n");
}

TEST_CASE("a body that is used twice is printed once") {
  const GraphPtr twice = build_graph({{f32, {3}}}, [](const Arrays& x) {
    return join(ir::bind({Op::kCall, {}, {fold({})}}, x), ir::bind({Op::kCall, {}, {fold({})}}, x));
  });
  const std::string text = print(*twice);
  CHECK(text.find("scan(") == text.rfind("scan("));
}

TEST_CASE("the verifier rejects each kind of broken graph") {
  Graph graph = *fold({.line = 7});
  CHECK_NOTHROW(verify(graph));
  SECTION("a use before the definition") {
    graph.equations[1].inputs[0] = 2;
    CHECK_THROWS_WITH(verify(graph), "model.cpp:7: verify: %2 is used before it is defined.");
  }
  SECTION("a second assignment") {
    graph.equations[1].outputs[0] = 1;
    CHECK_THROWS_WITH(verify(graph), WEFT_CONTAINS("%1 is defined out of order"));
  }
  SECTION("a wrong type") {
    graph.types[2].dtype = i32;
    CHECK_THROWS_WITH(verify(graph), WEFT_CONTAINS("scan gives [f32[]], not [i32[]]"));
  }
  SECTION("a body that does not fit its operands") {
    graph.types[0].dtype = f64;
    CHECK_THROWS_WITH(verify(graph), WEFT_CONTAINS("the step's arguments"));
  }
  SECTION("a result that does not exist") {
    graph.results[0] = 3;
    CHECK_THROWS_WITH(verify(graph), WEFT_CONTAINS("%3 is used before it is defined"));
  }
}

}  // namespace
}  // namespace weft::ir
