#include "backends/src/passes/expand.h"

#include <weft/control.h>
#include <weft/jit.h>
#include <weft/ops.h>

#include <cmath>
#include <complex>

#include "backends/src/interpreter/interpreter.h"
#include "ir/src/trace/build.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "transforms/src/simplify/simplify.h"

namespace weft {
namespace {

using backends::interpret;
using ir::Arrays;
using ir::Op;
using ir::ScalarOp;
using test::close;
using test::random_array;
using test::random_arrays;
using Complex = std::complex<float>;

ir::GraphPtr graph_of(const Arrays& arguments, ir::ArrayFn f) {
  return transforms::inline_calls(ir::build_graph(ir::types_of(arguments), f));
}

int count_ops(const ir::Graph& graph, Op op) {
  int total = 0;
  for (const ir::Equation& equation : graph.equations) {
    total += static_cast<int>(equation.op == op);
    for (const ir::GraphPtr& body : equation.bodies) total += count_ops(*body, op);
  }
  return total;
}

/// Whether c64 appears only where the graph takes its parameters apart and builds its results.
bool is_split(const ir::Graph& graph) {
  for (const ir::Equation& e : graph.equations) {
    if (e.is(ScalarOp::kReal) || e.is(ScalarOp::kImag)) {
      if (e.inputs[0] >= graph.num_params) return false;
    } else if (e.is(ScalarOp::kComplex)) {
      if (!ir::contains(graph.results, e.outputs[0])) return false;
    } else {
      for (const ir::Var v : ir::join(e.inputs, e.outputs)) {
        if (graph.types[v].dtype == c64) return false;
      }
      for (const ir::GraphPtr& body : e.bodies) {
        if (ir::print(*body).find("c64") != std::string::npos) return false;
      }
    }
  }
  return true;
}

void check_split(const Arrays& arguments, ir::ArrayFn f) {
  const ir::GraphPtr graph = graph_of(arguments, f);
  const ir::GraphPtr split = backends::split_complex(graph);
  CHECK(is_split(*split));
  CHECK(close(interpret(*split, arguments), interpret(*graph, arguments)));
  CHECK(close(jit(f, {.backend = Backend::kCompiled})(arguments), interpret(*graph, arguments)));
}

/// Checks each element against its own magnitude, so that tiny and huge values count alike.
void check_split_op(ScalarOp op, const std::vector<std::vector<Complex>>& operands) {
  const Arrays arguments = ir::each(operands, [](const auto& values) { return array(values); });
  const ir::GraphPtr graph =
      graph_of(arguments, [&](const Arrays& x) { return Arrays{ir::map(op, x)}; });
  const auto want = interpret(*graph, arguments)[0].to_vector<Complex>();
  const auto compiled =
      jit([op](const Arrays& x) { return ir::map(op, x); }, {.backend = Backend::kCompiled});
  const auto got = compiled(arguments).to_vector<Complex>();
  for (std::size_t i = 0; i < want.size(); ++i) {
    INFO(ir::info(op).name << operands[0][i] << " is " << got[i] << ", want " << want[i]);
    const std::complex<double> exact = want[i];
    CHECK((got[i] == want[i] ||
           std::abs(std::complex<double>(got[i]) - exact) < 1e-6 * std::abs(exact)));
  }
}

ir::GraphPtr check_expansion(const Arrays& arguments, ir::ArrayFn f) {
  const ir::GraphPtr graph = graph_of(arguments, f);
  ir::GraphPtr expanded = backends::expand_associative_scans(backends::split_complex(graph));
  CHECK(count_ops(*expanded, Op::kAssociativeScan) == 0);
  CHECK(close(interpret(*expanded, arguments), interpret(*graph, arguments)));
  CHECK(close(jit(f, {.backend = Backend::kCompiled})(arguments), interpret(*graph, arguments)));
  return expanded;
}

TEST_CASE("an expansion with nothing to do returns its graph") {
  const ir::GraphPtr graph = graph_of({Array(1.0)}, [](const Arrays& x) { return Arrays{-x[0]}; });
  CHECK(backends::split_complex(graph) == graph);
  CHECK(backends::expand_associative_scans(graph) == graph);
}

TEST_CASE("every elementwise op on c64 splits into real ones") {
  for (int i = 0; i < ir::kScalarOpCount; ++i) {
    const ir::ScalarOpInfo& row = ir::info(static_cast<ScalarOp>(i));
    if (!ir::is(c64, row.accepts) || row.result == ir::ResultRule::kGiven) continue;
    INFO(row.name);
    ir::Types types(row.arity, {c64, {50}});
    if (row.op == ScalarOp::kSelect) types[0].dtype = boolean;
    check_split(random_arrays(types, i),
                [&](const Arrays& x) { return Arrays{ir::map(row.op, x)}; });
  }
}

TEST_CASE("split complex functions keep their digits at the ends of the range") {
  const std::vector<Complex> extremes = {{3e38F, -3e38F}, {1e-30F, 2e-30F}, {-1, 1e-20F},
                                         {-4, 0},         {-4, -0.0F},      {1e-9F, -1e-9F}};
  for (const ScalarOp op :
       {ScalarOp::kSign, ScalarOp::kSqrt, ScalarOp::kRsqrt, ScalarOp::kLog, ScalarOp::kLog1p,
        ScalarOp::kTanh, ScalarOp::kTan, ScalarOp::kSigmoid}) {
    check_split_op(op, {extremes});
  }
  check_split_op(ScalarOp::kAbs, {{{2e38F, 2e38F}, {1e-30F, 1e-30F}, {INFINITY, NAN}}});
  check_split_op(ScalarOp::kSqrt, {{{0, 0}, {-INFINITY, 1}, {1, INFINITY}}});
  check_split_op(ScalarOp::kDiv, {extremes, extremes});
  check_split_op(ScalarOp::kDiv, {{{1, 1}, {1, 1}}, {{0, 0}, {INFINITY, 1}}});
  for (const ScalarOp op : {ScalarOp::kExp, ScalarOp::kExpm1}) {
    check_split_op(op, {{{88.9F, 0.8F}, {1000, 0}, {-INFINITY, 1}, {1e-20F, 1e-20F}}});
  }
  check_split_op(ScalarOp::kSin, {{{0, 1000}, {1e-20F, 1e-20F}}});
  check_split_op(ScalarOp::kPow, {{{0, 0}, {0, 0}, {-8, 0}}, {{0, 0}, {2, 1}, {0.5, 0}}});
  check_split_op(ScalarOp::kScale, {{{0, 0}, {NAN, 1}}, {{INFINITY, NAN}, {0, 0}}});
}

TEST_CASE("casts to and from c64 split") {
  const Array z = array<Complex>({{0, 0}, {0, 1}, {-2.5, 3}});
  check_split({z, random_array({i64, {3}}, 1, 0, 1e15)}, [](const Arrays& x) -> Arrays {
    return {ir::convert(x[0], boolean), ir::convert(x[0], i32), ir::convert(x[1], c64),
            ir::bitcast(x[0], i64),     ir::bitcast(x[1], c64), x[0] == Complex(0, 1)};
  });
}

TEST_CASE("views, products, reductions and indexing on c64 split") {
  check_split(random_arrays({{c64, {3, 2, 4}}, {i32, {5}}}, 2), [](const Arrays& in) -> Arrays {
    const Array& z = in[0];
    return {concatenate({flip(z, 1), z}, 2),
            matmul(z, swapaxes(z, 1, 2)),
            sum(z, 1),
            prod(z, {0, 2}),
            prod(z[Slice{0, 0}], 0),
            scatter_add(z, in[1], take(z, in[1], 0))};
  });
}

TEST_CASE("c64 splits through loops and branches") {
  const Arrays arguments = random_arrays({{c64, {2}}, {c64, {4, 2}}, {f32, {}}}, 3, -1, 1);
  check_split(arguments, [](const Arrays& in) -> Arrays {
    const auto step = [&](const Arrays& carry, const Array& x) {
      const Array next =
          cond(real(sum(x)) > 0, [&] { return carry[0] * in[0]; }, [&] { return x + in[2]; });
      return std::pair{Arrays{next, carry[1] + 1}, abs(next)};
    };
    const auto [last, ys] = scan(step, Arrays{in[0], in[2]}, in[1]);
    const Array grown = while_loop([&](const Array& z) { return sum(abs(z * in[0])) < 10; },
                                   [](const Array& z) { return z * Complex(1, 1); }, in[0]);
    const Array real_outside = fori_loop(
        0, 2, [](const Array&, const Array& x) { return imag(exp(complex(x, x))); }, in[2]);
    return {last[0], last[1], ys, grown, cumprod(in[1], 0), real_outside};
  });
}

TEST_CASE("an associative scan expands at any length, in both directions") {
  for (const std::int64_t length : {0, 1, 2, 13}) {
    for (const bool reverse : {false, true}) {
      const Type xs{f32, {length, 3}};
      check_expansion(random_arrays({xs, xs, xs, {f32, {3}}}, 4, -1, 1), [&](const Arrays& in) {
        const auto compose = [&](const Arrays& a, const Arrays& b) {
          return Arrays{a[0] * b[0], b[0] * (a[1] - in[3]) + b[1], a[2] + b[2]};
        };
        return associative_scan(compose, ir::sublist(in, 0, 3), {.reverse = reverse});
      });
    }
  }
}

TEST_CASE("a running sum or product becomes one loop, with no copy around it") {
  for (const DType dtype : {i32, f16, f32, f64}) {
    const auto expanded = check_expansion({random_array({dtype, {3, 5}}, 5)}, [](const Arrays& x) {
      const auto step = [](const Array& total, const Array& row) {
        return std::pair{total, cumsum(row)};
      };
      return Arrays{cumprod(x[0], 0), scan(step, 0, x[0]).second};
    });
    CHECK(count_ops(*expanded, Op::kScan) == 3);
    CHECK(count_ops(*expanded, Op::kConcat) == 0);
  }
  const auto expanded = check_expansion({random_array({c64, {5}}, 6)},
                                        [](const Arrays& x) { return Arrays{cumsum(x[0])}; });
  CHECK(count_ops(*expanded, Op::kConcat) == 0);
}

TEST_CASE("a scatter of wide windows becomes a sum, with the same clamping and dropping") {
  const Arrays in = {random_array({f64, {5, 2, 6}}, 0), random_array({f64, {2, 4, 3, 2, 4}}, 1),
                     random_array({i32, {2, 4}}, 2, -1, 3), random_array({i32, {2, 4}}, 3, -1, 3)};
  for (const bool drop : {false, true}) {
    const ir::GraphPtr graph = graph_of(in, [&](const Arrays& x) {
      const ir::IndexAttrs attrs{.axes = {0, 2}, .sizes = {3, 2, 4}, .drop = drop, .add = true};
      return Arrays{ir::scatter(x[0], x[1], {x[2], x[3]}, attrs)};
    });
    const ir::GraphPtr summed = backends::sum_scatters(graph);
    CHECK(count_ops(*summed, Op::kScatter) == 0);
    CHECK(close(interpret(*summed, in), interpret(*graph, in), 1e-12));
  }
}

TEST_CASE("a long running sum does not drift, interpreted or expanded") {
  const Arrays tenths = {array(std::vector(50000, 0.1F))};
  const ir::GraphPtr graph = graph_of(tenths, [](const Arrays& x) { return Arrays{cumsum(x[0])}; });
  for (const ir::GraphPtr& version : {graph, backends::expand_associative_scans(graph)}) {
    CHECK(std::fabs(interpret(*version, tenths)[0].to_vector<float>().back() - 5000) < 0.002);
  }
}

}  // namespace
}  // namespace weft
