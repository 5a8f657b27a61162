#include "transforms/src/simplify/simplify.h"

#include <weft/weft.h>

#include "backends/src/interpreter/interpreter.h"
#include "ir/src/trace/build.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

using ir::Op;
using ir::ScalarOp;

/// The simplified graph, once it has been seen to give exactly the results of the original.
ir::GraphPtr simplified(const Flat& f, const ir::Types& types) {
  const Arrays arguments = random_arrays(types, 1);
  const ir::GraphPtr before = graph_of(f, arguments);
  ir::GraphPtr after = transforms::simplify(before);
  CHECK(close(backends::interpret(*after, arguments), backends::interpret(*before, arguments), 0));
  return after;
}

std::vector<std::string> ops_of(const ir::Graph& graph) {
  return ir::each(graph.equations, [](const ir::Equation& equation) -> std::string {
    return equation.op == Op::kMap ? info(equation.as<ir::MapAttrs>().op).name : name(equation.op);
  });
}

using Names = std::vector<std::string>;

const ir::Equation& only(const ir::GraphPtr& graph, Op op) {
  const auto found = find_all(*graph, op);
  REQUIRE(found.size() == 1);
  return *found[0];
}

Array opaque(const Array& x) { return ir::map(ScalarOp::kOpaque, {x}); }

const Type kVector{f32, {4}};
const Type kMatrix{f32, {3, 4}};

TEST_CASE("simplify merges equal equations, but not opaque ones") {
  const Flat f = [](const Arrays& in) { return Arrays{sin(in[0]) * in[1], in[1] * sin(in[0])}; };
  CHECK(ops_of(*simplified(f, {kVector, kVector})) == Names{"sin", "mul"});
  const Flat g = [](const Arrays& in) { return Arrays{sin(opaque(in[0])), sin(opaque(in[0]))}; };
  CHECK(simplified(g, {kVector})->equations.size() == 4);
}

TEST_CASE("simplify folds chains of views") {
  const Flat undone = [](const Arrays& in) {
    const Array joined = concatenate({in[0] * 2, in[0], in[0] * 3});
    return Arrays{transpose(transpose(in[0])), reshape(ravel(in[0]), {3, 4}), flip(flip(in[0])),
                  joined[Slice{3, 6}],
                  take(transpose(broadcast_to(in[0], {2, 3, 4}), {1, 0, 2}), 1, 1)};
  };
  CHECK(simplified(undone, {kMatrix})->equations.empty());
  const Flat window = [](const Arrays& in) {
    return Arrays{dynamic_slice(in[0], {Array(-2), Array(9)}, {2, 2})};
  };
  CHECK(ops_of(*simplified(window, {kMatrix})) == Names{"slice"});
}

TEST_CASE("simplify computes before it broadcasts, and folds constants") {
  const Flat f = [](const Arrays& in) {
    return Arrays{exp(broadcast_to(in[0], {100, 4}) * (ones({100, 4}) + 2))};
  };
  const ir::GraphPtr graph = simplified(f, {kVector});
  CHECK(ops_of(*graph) == Names{"constant", "broadcast", "mul", "exp", "broadcast"});
  CHECK(graph->types[graph->equations[3].outputs[0]] == kVector);
}

TEST_CASE("simplify drops exact identities and no others") {
  const Flat exact = [](const Arrays& in) {
    const Array& x = in[0];
    return Arrays{x * 1,    x / 1, x - 0, -(-x), where(true, x, 2 * x), astype(astype(x, f64), f32),
                  in[1] + 0};
  };
  CHECK(simplified(exact, {kVector, {i32, {}}})->equations.empty());
  const Flat inexact = [](const Arrays& in) {
    const Array& x = in[0];
    return Arrays{x + 0, x * 0, subtract(x, x), astype(astype(x, f16), f32),
                  bitcast(bitcast(x, u32), f32)};
  };
  CHECK(ops_of(*simplified(inexact, {{f32, {}}})) ==
        Names{"constant", "add", "mul", "sub", "convert", "convert", "bitcast", "bitcast"});
}

TEST_CASE("simplify leaves a scan only what varies and is used") {
  const Flat f = [](const Arrays& in) {
    // The carries: live, unchanged, and two that only feed each other.
    const Arrays out =
        ir::scan(3, {in[0], in[1], in[0], in[0]}, {in[2], in[2], in[2] * 2, ones({3, 4})},
                 [](const Arrays& p) {
                   const Array h = tanh(p[0] * exp(p[1]) + p[4] * p[5] + p[7]);
                   return Arrays{h, p[1], p[3] + p[6], p[2], h, h, p[4], p[1], sin(h)};
                 });
    return Arrays{out[0], out[1], out[4], out[5], out[6], out[7]};
  };
  const ir::GraphPtr graph = simplified(f, {kVector, kVector, kMatrix});
  CHECK(ops_of(*graph) == Names{"exp", "scan", "broadcast"});
  const ir::Equation& loop = only(graph, Op::kScan);
  CHECK(loop.as<ir::ScanAttrs>().num_carry == 1);
  CHECK(loop.inputs.size() == 3);
  CHECK(loop.outputs.size() == 2);
}

TEST_CASE("invariant work leaves nested loops, unless it is opaque") {
  const Flat f = [](const Arrays& in) {
    const Flat inner = [&](const Arrays& c) {
      return Arrays{c[0] * exp(in[1]) + cos(opaque(in[1]))};
    };
    return ir::scan(2, {in[0]}, {}, [&](const Arrays& c) { return ir::scan(2, c, {}, inner); });
  };
  const ir::GraphPtr graph = simplified(f, {kVector, kVector});
  CHECK(ops_of(*graph) == Names{"exp", "scan"});
  CHECK(ops_of(*graph->equations[1].bodies[0]) == Names{"scan"});
}

TEST_CASE("a while loop keeps what its test reads, and a loop inside it stays inside") {
  const Flat f = [](const Arrays& in) {
    const auto test = [](const Arrays& c) { return c[0] < c[1]; };
    const auto step = [&](const Arrays& c) {
      const Array invariant =
          fori_loop(0, c[1], [](const Array&, const Array& x) { return x * 2; }, in[0]);
      return Arrays{c[0] + 1, c[1], c[2] + invariant + sin(in[0]), c[3] * 2};
    };
    return Arrays{while_loop(test, step, Arrays{0, 3, in[0], in[0]})[2]};
  };
  const ir::GraphPtr graph = simplified(f, {kVector});
  CHECK(ops_of(*graph) == Names{"constant", "sin", "while"});
  CHECK(graph->equations.back().outputs.size() == 2);
  CHECK(find_all(*graph, Op::kWhile).size() == 2);
}

TEST_CASE("an empty scan and a decided cond vanish, and an open cond loses what is unused") {
  const Flat left = [](const Arrays& x) { return Arrays{sin(x[0]), x[1], x[0] * x[2]}; };
  const Flat right = [](const Arrays& x) { return Arrays{cos(x[0]), x[1], x[2]}; };
  const Flat decided = [&](const Arrays& in) {
    return Arrays{cond(true, left, right, ir::scan(0, in, {}, right))[0]};
  };
  CHECK(ops_of(*simplified(decided, {kVector, kVector, kVector})) == Names{"sin"});
  const Flat open = [&](const Arrays& in) {
    return ir::sublist(cond(in[0][0] > 0, left, right, in), 0, 2);
  };
  const ir::GraphPtr graph = simplified(open, {kVector, kVector, kVector});
  CHECK(only(graph, Op::kCond).inputs.size() == 2);
  CHECK(only(graph, Op::kCond).outputs.size() == 1);
}

TEST_CASE("simplify copes with deep nests and long chains") {
  Flat nest = [](const Arrays& c) { return Arrays{sin(c[0]) + exp(c[1]), c[1], c[2] * 2}; };
  for (int depth = 0; depth < 30; ++depth) {
    nest = [nest](const Arrays& c) { return ir::scan(1, c, {}, nest); };
  }
  const auto nested = simplified([&](const Arrays& in) { return Arrays{nest(in)[0]}; },
                                 {kVector, kVector, kVector});
  CHECK(ops_of(*nested) == Names{"exp", "scan"});

  const Flat chain = [](const Arrays& in) {
    Array history = in[0];
    for (int i = 0; i < 2000; ++i) history = concatenate({history, history[Slice{0, 1}] + 1});
    return Arrays{history};
  };
  CHECK(simplified(chain, {kVector})->equations.size() < 8000);
}

TEST_CASE("inline_calls opens calls and remat inside loops, and drops stop_gradient") {
  const Flat leaf = [](const Arrays& in) { return Arrays{sin(stop_gradient(in[0]))}; };
  const Flat f = [&](const Arrays& in) { return ir::scan(2, in, {}, jit(remat(leaf))); };
  const ir::GraphPtr graph = transforms::inline_calls(graph_of(f, {zeros({4})}));
  CHECK(ops_of(*only(graph, Op::kScan).bodies[0]) == Names{"sin"});
}

}  // namespace
}  // namespace weft::test
