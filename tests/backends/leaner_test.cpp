// The passes that take work out of a program before it is tiled.
#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <regex>
#include <string>
#include <utility>

#include "backends/src/cpu/pipeline.h"
#include "backends/src/passes/passes.h"
#include "ir/src/trace/build.h"
#include "runtime/src/settings/settings.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"
#include "transforms/src/simplify/simplify.h"

namespace weft::test {
namespace {

using ir::Op;
using ir::ScalarOp;

/// The graph that the CPU lowers, once its results are seen to be the interpreter's.
ir::GraphPtr checked_graph(const Flat& f, const Arrays& in, double tolerance = 1e-12) {
  CHECK(close(jit(f)(in), jit(f, {.backend = Backend::kInterpreter})(in), tolerance));
  return backends::cpu::optimize(graph_of(f, in));
}

bool any_loop_has(const ir::Graph& graph, ScalarOp op) {
  return std::ranges::any_of(
      ir::join(find_all(graph, Op::kScan), find_all(graph, Op::kWhile)),
      [&](const ir::Equation* loop) { return !find_all(*loop->bodies.back(), op).empty(); });
}

TEST_CASE("Short rows are sorted by comparing, with ties in order and NaN last", "[passes]") {
  const int length = GENERATE(1, 2, 5, 7);
  const Array rough = round(2 * random_arrays({{f32, {37, length}}}, 1)[0]);
  const Array x = where(rough == 2, NAN, rough);
  const Flat f = [](const Arrays& in) {
    return Arrays{argsort(in[0], 1), argsort(transpose(in[0]), 0), argsort(in[0] > 0, 1)};
  };
  CHECK(find_all(*checked_graph(f, {x}, 0), Op::kArgsort).empty());
}

TEST_CASE("Lookups in short rows compare, also for indices out of range", "[passes]") {
  const bool drop = GENERATE(false, true);
  const Array indices = reshape(arange(57) * 5 % 9 - 2, {3, 19});
  const Flat f = [&](const Arrays& in) {
    return Arrays{ir::gather(in[0], {in[1]},
                             {.axes = {1},
                              .sizes = {1, 1, 2, 1},
                              .operand_batch = {0, 3},
                              .index_batch = {1, 0},
                              .drop = drop}),
                  ir::gather(in[0][{0, Slice{}, 0, 0}], {in[1]}, {{0}, {1}, {}, {}, drop})};
  };
  const Array table = random_arrays({{f64, {19, 5, 2, 3}}}, 1)[0];
  CHECK(find_all(*checked_graph(f, {table, indices}, 0), Op::kGather).empty());
}

TEST_CASE("A carry that no step reads is computed once, from the last step", "[passes]") {
  const auto advance = [](const Array& x) { return Arrays{0.9 * x + 0.1, sum(log1p(x * x))}; };
  const Array x = random_arrays({{f64, {50}}}, 1)[0], first = full({}, -7, f64);

  const Flat scanned = [&](const Arrays& in) {
    const auto step = [&](const Arrays& c, const Array& row) {
      return std::pair{advance(c[0] + row), c[0][0]};
    };
    return tree::leaves(scan(step, Arrays{in[0], in[1]}, in[0], {.reverse = true}));
  };
  CHECK(!any_loop_has(*checked_graph(scanned, {x, first}), ScalarOp::kLog1p));

  const Flat looped = [&](const Arrays& in) {
    return while_loop([](const Arrays& c) { return c[2] > 0; },
                      [&](const Arrays& c) { return ir::join(advance(c[0]), Arrays{c[2] - 1}); },
                      in);
  };
  for (const int trips : {0, 1, 6})
    CHECK(!any_loop_has(*checked_graph(looped, {x, first, full({}, trips)}), ScalarOp::kLog1p));
  CHECK(jit(looped)(Arrays{x, first, full({}, 0)})[1].item<double>() == -7);

  const Flat tested = [&](const Arrays& in) {
    return while_loop([](const Arrays& c) { return c[1] < 30; },
                      [&](const Arrays& c) { return advance(c[0]); }, in);
  };
  CHECK(any_loop_has(*checked_graph(tested, {x, first}), ScalarOp::kLog1p));
}

TEST_CASE("A carry that an effect reads stays in its loop", "[passes]") {
  std::vector<float> seen;
  const auto f = [&](const Array& x) {
    const auto step = [&](const Arrays& c, None) {
      callback([&](const Array& last) { seen.push_back(last.item<float>()); }, c[1]);
      return std::pair{Arrays{c[0] + 1, sum(exp(c[0] * 0) * c[0])}, none};
    };
    return scan(step, Arrays{x, full({}, -1.0)}, none, {.length = 3}).first;
  };
  CHECK(jit(f)(zeros({20}))[1].item<float>() == 40);
  CHECK(seen == std::vector<float>{-1, 0, 20});
}

TEST_CASE("Sums of the slices of one value are kept whole", "[passes]") {
  const bool reads_one = GENERATE(false, true);
  const Flat f = [&](const Arrays& in) {
    const auto step = [&](const Arrays& c, const Array& x) {
      const Array both = outer(x, reads_one ? x + sum(c[0]) * 0.01 : x);
      return std::pair{Arrays{c[0] + both[Slice{0, 2}], both[Slice{2, 6}] + c[1]}, sum(x)};
    };
    return tree::leaves(scan(step, Arrays{in[0], in[1]}, in[2]));
  };
  const Arrays in = random_arrays({{f64, {2, 6}}, {f64, {4, 6}}, {f64, {9, 6}}}, 1);
  checked_graph(f, in);
  const ir::GraphPtr graph = transforms::simplify(transforms::inline_calls(graph_of(f, in)));
  CHECK((backends::join_sliced_sums(graph) == graph) == reads_one);
}

TEST_CASE("A flag that all lanes share selects among any dtype", "[passes]") {
  const DType dtype = GENERATE(boolean, u8, bf16, f32, i64, f64);
  const Flat f = [](const Arrays& in) {
    return Arrays{where(in[2], in[0], in[1]), where(in[2] && in[0] > in[1], in[0], in[1])};
  };
  const Arrays in = random_arrays({{dtype, {3, 301}}, {dtype, {3, 301}}}, 1);
  for (const Array& flag : {full({}, true), full({}, false), reshape(arange(3) != 1, {3, 1})})
    checked_graph(f, {in[0], in[1], flag}, 0);
}

#ifdef __x86_64__
TEST_CASE("Without mask registers, a shared flag does not narrow the masks it meets", "[passes]") {
  backends::CompileOptions options = runtime::compile_options();
  options.isa = backends::IsaLimit::kAvx2;
  const runtime::OptionsScope scope(options);
  const Flat f = [](const Arrays& in) {
    return Arrays{where(in[0] == 0 || in[1] == 0, 0, in[0] * in[1])};
  };
  const Shape scalar = {}, column = {32, 1};
  const Arrays in = {zeros({32, 32}, f64), zeros(GENERATE_COPY(scalar, column), f64)};
  CHECK_THAT(jit(f).compile(in).assembly(), !WEFT_CONTAINS("packss"));
}
#endif

TEST_CASE("A recurrent layer's bias gets its gradient outside the step, as its weights do",
          "[passes]") {
  const auto loss = [](const Array& w, const Array& b, const Array& xs) {
    const auto step = [&](const Array& h, const Array& x) {
      return std::pair{tanh(matmul(h / 4, w) + b + x), none};
    };
    return sum(scan(step, xs[0], xs).first);
  };
  const Flat f = [&](const Arrays& in) {
    return grad([&](const Arrays& p) { return loss(p[0], p[1], in[2]); })(Arrays{in[0], in[1]});
  };
  const Shape steps = GENERATE(Shape{20, 16}, Shape{20, 3, 16});
  const ir::GraphPtr graph =
      checked_graph(f, random_arrays({{f64, {16, 16}}, {f64, {16}}, {f64, steps}}, 4));
  for (const ir::Equation* loop : find_all(*graph, Op::kScan))
    CHECK(loop->as<ir::ScanAttrs>().num_carry == 1);
}

TEST_CASE("Inside a while loop, the flag that it tested is known to be set", "[passes]") {
  const Flat f = [](const Arrays& in) {
    const auto step = [](const Arrays& c) {
      return Arrays{c[1] < 40, where(c[0], 2 * c[1], sin(c[1]))};
    };
    return while_loop([](const Arrays& c) { return c[0]; }, step, in);
  };
  for (const bool starts : {false, true})
    CHECK(!any_loop_has(*checked_graph(f, {full({}, starts), ones({}, f64)}), ScalarOp::kSin));
}

/// The trips of the parallel loop around a vmapped iteration of 256 matrices of side n.
std::int64_t ragged_tiles(std::int64_t n) {
  const auto iterate = [](const Array& a) {
    const auto step = [&](const Array& x) {
      return tanh(matmul(a, x)) / static_cast<double>(a.size());
    };
    return while_loop([](const Array& x) { return max(abs(x)) > 1e-9; }, step, a[0]);
  };
  const Flat f = [&](const Arrays& in) { return Arrays{vmap(iterate)(in[0])}; };
  const ir::GraphPtr graph = checked_graph(f, random_arrays({{f64, {256, n, n}}}, 1));
  return find_all(*graph, Op::kScan).at(0)->as<ir::ScanAttrs>().length;
}

TEST_CASE("Examples that fill the vectors alone do not wait for each other", "[passes]") {
  CHECK(ragged_tiles(32) == 256);
  CHECK(ragged_tiles(3) <= 16);
}

TEST_CASE("A batch of matrix-vector products does not turn its vectors", "[passes]") {
  const Flat f = [](const Arrays& in) {
    return Arrays{vmap([](const Array& a, const Array& x) { return matmul(a, x); })(in[0], in[1])};
  };
  const Arrays in = {zeros({8, 16, 16}, f64), zeros({8, 16}, f64)};
  CHECK_THAT(jit(f).compile(in).plan(), !WEFT_CONTAINS("copy"));
}

TEST_CASE("A batch of small products is turned once, a tile at a time", "[passes]") {
  const auto sandwich = [](const Array& a, const Array& p) {
    return matmul(matmul(a, p), transpose(a));
  };
  const Flat f = [&](const Arrays& in) { return Arrays{vmap(sandwich)(in[0], in[1])}; };
  const Arrays in = random_arrays({{f32, {512, 3, 3}}, {f32, {512, 3, 3}}}, 1);
  CHECK(find_all(*checked_graph(f, in, 1e-5), Op::kScan).size() == 1);
  const std::string plan = jit(f).compile(in).plan();
  const std::regex copy("(\\d+ x )?f32\\S+ copy");
  int copies = 0;
  for (std::sregex_iterator found(plan.begin(), plan.end(), copy), end; found != end; ++found)
    copies += (*found)[1].matched ? std::stoi((*found)[1]) : 1;
  CHECK(copies == 3);  // each operand, and the result

  // In f64 that would take longer than the products do.
  const ir::GraphPtr wide = checked_graph(f, {astype(in[0], f64), astype(in[1], f64)});
  CHECK(find_all(*wide, Op::kScan).at(0)->as<ir::ScanAttrs>().length == 512);
}

Arrays norms_of_gradients(const Arrays& in) {
  const auto norms = [](const Array& x, const Array& d) {
    const Array g = grad([&](const Array& w) { return sum(matmul(x, w) * d); })(zeros({30, 20}));
    return Arrays{vdot(g, g), sum(square(g)), norm(g), max(abs(g)),
                  sum(square(-3 * astype(g, f64)))};
  };
  return vmap(norms)(in[0], in[1]);
}

TEST_CASE("The norms of per-example gradients are found from their factors", "[passes]") {
  const Arrays in = random_arrays({{f32, {6, 30}}, {f32, {6, 20}}}, 1);
  CHECK(largest_value(*checked_graph(norms_of_gradients, in, 1e-5)) == 6 * 30);
  const Flat nested = vmap([](const Arrays& x) { return norms_of_gradients(x); }, {.in_axes = {1}});
  const Arrays deep = random_arrays({{f32, {6, 2, 30}}, {f32, {6, 2, 20}}}, 1);
  CHECK(largest_value(*checked_graph(nested, deep, 1e-5)) == 2 * 6 * 30);

  // Either factor's own norm may be out of range, and a zero wins.
  const Array left =
      reshape(array({1e30, 1e-30, 0.0, 1e30, double{INFINITY}, double{NAN}}), {6, 1});
  const Array right = reshape(array({1e-30, 1e30, double{NAN}, 0.0, 0.0, 1.0}), {6, 1});
  checked_graph(norms_of_gradients, {in[0] * astype(left, f32), in[1] * astype(right, f32)}, 1e-5);
  for (const double size : {1e25, 1e-25}) {
    const Arrays norms = jit(norms_of_gradients)(Arrays{in[0] * size, in[1] * size});
    for (const Array& x : norms) CHECK(all(x == (size > 1 ? INFINITY : 0)).item<bool>());
  }
}

TEST_CASE("The norm of a plain outer product is NaN where a zero meets an infinity", "[passes]") {
  const Flat f = [](const Arrays& in) {
    const Array g = ir::dot(in[0], in[1], {.lhs_batch = {0}, .rhs_batch = {0}});
    return Arrays{sum(square(g), {1, 2}), max(abs(g), {1, 2})};
  };
  const Arrays in = random_arrays({{f32, {5, 30}}, {f32, {5, 20}}}, 1);
  const Array left = set_at(set_at(set_at(in[0], {0, 3}, 0), {1, 3}, INFINITY), {2, 3}, INFINITY);
  const Array right = set_at(set_at(set_at(in[1], {0, 7}, INFINITY), {1, 7}, 0), {3, 7}, 0);
  CHECK(largest_value(*checked_graph(f, {left, right}, 1e-5)) == 5 * 30);
  CHECK(isnan(jit(f)(Arrays{left, right})[0]).to_vector<int>() == std::vector{1, 1, 0, 0, 0});
}

TEST_CASE("Products that pair different axes of a factor have a copy each", "[passes]") {
  backends::Machine machine{
      .vector_bytes = 64, .vector_registers = 32, .has_fma = true, .has_pairs = true};
  const Arrays in = {zeros({256, 120}, bf16), zeros({256, 120}, bf16), zeros({256, 256}, bf16)};
  const auto copies = [&](const ir::Mask& wanted) {
    const Flat f = [&](const Arrays& x) {
      return ir::filter(Arrays{matmul(x[1], transpose(x[0])), matmul(transpose(x[0]), x[2])},
                        wanted);
    };
    return std::ranges::count(backends::cpu::lower(graph_of(f, in), {}, machine, {}).buffers, -1,
                              &backends::Buffer::external);
  };
  CHECK(copies({true, true}) == copies({true, false}) + copies({false, true}));
}

}  // namespace
}  // namespace weft::test
