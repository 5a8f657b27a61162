// The front end of vmap, and batched control flow. Each op's rule is checked in rules_test.cpp.
#include <weft/testing.h>
#include <weft/weft.h>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace weft::test {
namespace {

using ir::Op;
using ir::ScalarOp;

testing::Report like_a_loop(const Flat& f, const Arrays& arguments) {
  const BackendScope scope(Backend::kInterpreter);
  return testing::check_vmap(f, std::tuple{arguments});
}

Flat mapped(const Flat& f, const VmapOptions& options = {}) { return vmap(f, options); }

Arrays branch(const Array& pred, const Flat& if_true, const Flat& if_false, const Arrays& in) {
  return cond(pred, if_true, if_false, in);
}

Arrays loop(const Flat& test, const Flat& step, const Arrays& init) {
  return while_loop([&](const Arrays& carry) { return test(carry)[0]; }, step, init);
}

Arrays same(const Arrays& in) { return in; }

bool selects_whole(const ir::Graph& graph, std::int64_t size) {
  for (const ir::Equation& equation : graph.equations) {
    if (equation.is(ScalarOp::kSelect) && graph.types[equation.outputs[0]].size() >= size) {
      return true;
    }
    for (const ir::GraphPtr& body : equation.bodies) {
      if (selects_whole(*body, size)) return true;
    }
  }
  return false;
}

/// (n, buffer): writes i at position i of the buffer, for each i below n.
Arrays fill_prefix(const Arrays& in) {
  const auto write = [](const Arrays& c) {
    return Arrays{c[0] + 1, dynamic_update_slice(c[1], full({1}, c[0], f32), {c[0]})};
  };
  return loop([&](const Arrays& c) { return Arrays{c[0] < in[0]}; }, write, {0, in[1]});
}

TEST_CASE("vmap reads axes per argument, per leaf, or for all") {
  const Array x = random_array({f32, {2, 3}}, 1);
  const Array w = random_array({f32, {2}}, 2);
  const auto f = [](const std::pair<Array, Array>& p, const Array& scale) {
    return std::pair{Arrays{p.first * scale, p.second}, scale};
  };
  const Array scaled = transpose(x) * w;
  const auto [by_argument, shared] =
      vmap(f, {.in_axes = {-1, none}, .out_axes = {0, none}})(std::pair{x, x}, w);
  CHECK(close(by_argument, {scaled, transpose(x)}));
  CHECK(close(shared, w));
  const auto [by_leaf, repeated] =
      vmap(f, {.in_axes = {1, none, none}, .out_axes = {-1, none, 0}})(std::pair{x, x}, w);
  CHECK(close(by_leaf, {transpose(scaled), x}));
  CHECK(close(repeated, stack({w, w, w})));
  CHECK(close(vmap([] { return 7; }, {.axis_size = 2})(), array({7, 7})));
}

TEST_CASE("vmap says what is wrong with its axes") {
  const Arrays in{zeros({7}), zeros({5})};
  CHECK_THROWS_WITH(mapped(same)(in), WEFT_CONTAINS("vmap: the batch sizes differ: 7 from "
                                                    "argument 0[0] (f32[7], axis 0) and 5"));
  CHECK_THROWS_WITH(mapped(same, {.in_axes = {none}})(in), WEFT_CONTAINS("no argument is mapped"));
  CHECK_THROWS_WITH(mapped(same, {.in_axes = {0, 0, 0}})(in), WEFT_CONTAINS("has 3 entries"));
  CHECK_THROWS_WITH(mapped(same, {.in_axes = {1}})(in), WEFT_CONTAINS("has no axis 1"));
  CHECK_THROWS_WITH(mapped(same, {.axis_size = 2})(in), WEFT_CONTAINS("2 from axis_size"));
  CHECK_THROWS_WITH(mapped(same, {.out_axes = {2}})({in[0]}), WEFT_CONTAINS("cannot be axis 2"));
  CHECK_THROWS_WITH(mapped(same, {.out_axes = {none}})({in[0]}),
                    WEFT_CONTAINS("result[0], but it depends on a mapped argument"));
}

TEST_CASE("vmap leaves a late batch axis where it is") {
  const Flat f = [](const Arrays& in) {
    const Array y = reshape(tanh(in[0]), {2, 2, 6})[Slice{1}];
    return Arrays{sum(concatenate({y, y}, 2), {0, 1})};
  };
  const auto graph = graph_of(mapped(f, {.in_axes = {1}}), {zeros({4, 9, 6})});
  CHECK(find_all(*graph, Op::kTranspose).empty());
}

TEST_CASE("a shared index stays a scalar, and a shared table is not copied") {
  const Flat window = [](const Arrays& in) { return Arrays{dynamic_slice(in[0], {in[1]}, {2})}; };
  const auto shared_index = graph_of(mapped(window, {.in_axes = {0, none}}), {zeros({8, 50}), 1});
  CHECK(shared_index->types[find_all(*shared_index, Op::kGather).at(0)->inputs[1]].rank() == 0);
  const auto shared_table =
      graph_of(mapped(window, {.in_axes = {none, 0}}), {zeros({50}), zeros({8}, i32)});
  CHECK(largest_value(*shared_table) == 50);
}

TEST_CASE("a scan's carries are batched only when a batched value reaches them") {
  const Flat delay_line = [](const Arrays& in) {
    const auto step = [](const Arrays& c, const Array& x) {
      return std::pair{Arrays{x, c[0], c[1], c[3] + 1}, c[2]};
    };
    const auto [last, ys] = scan(step, Arrays{0.0, 0.0, 0.0, 0}, in[0]);
    return Arrays{ys, last[3]};
  };
  CHECK(like_a_loop(delay_line, {random_array({f32, {5}}, 1)}));
  CHECK(mapped(delay_line, {.out_axes = {0, none}})({zeros({2, 5})})[1].item<int>() == 5);
}

TEST_CASE("a batched while loop writes in place, and only in its running lanes") {
  CHECK(like_a_loop(fill_prefix, {1, full({6}, -1.0)}));
  const Flat nested = mapped(mapped(fill_prefix));
  const auto graph = graph_of(nested, {zeros({2, 3}, i32), zeros({2, 3, 100})});
  CHECK_FALSE(selects_whole(*graph, 100));
  CHECK(find_all(*graph, Op::kTranspose).empty());
}

TEST_CASE("the branches of a batched cond take turns to update an operand in place") {
  const Flat f = [](const Arrays& in) {
    const Flat set = [&](const Arrays& x) { return Arrays{fill_prefix({in[1], x[0]})[1], x[0]}; };
    const Flat add = [&](const Arrays& x) {
      const Array y = scatter_add(x[0], in[1], 5.0);
      return Arrays{y, y};
    };
    return branch(in[0], set, add, {in[2]});
  };
  CHECK(like_a_loop(f, {true, 2, random_array({f32, {6}}, 1)}));
  const Flat first = [&](const Arrays& in) {
    return branch(in[0], fill_prefix, [](const Arrays& x) { return x; }, {in[1], in[2]});
  };
  const Arrays in{zeros({3}, boolean), zeros({3}, i32), zeros({3, 100})};
  CHECK_FALSE(selects_whole(*graph_of(mapped(first), in), 100));
}

TEST_CASE("a masked scatter-add keeps the sign of an idle lane's zero") {
  const Flat f = [](const Arrays& in) {
    const Flat add = [](const Arrays& x) { return Arrays{scatter_add(x[0], 0, 1.0)}; };
    return branch(in[0], add, same, {in[1]});
  };
  const Array result = mapped(f)({array({true, false}), full({2, 1}, -0.0)})[0];
  CHECK(std::signbit(result.to_vector<float>()[1]));
}

TEST_CASE("an idle lane keeps no loop running, however deep the loop is") {
  // Halving never takes 0 to 1. The fuel turns a hang into a wrong answer that a probe can see.
  int most_steps = 0;
  const CustomPrimitive probe(
      {"probe", [](const ir::Types& in) { return in; },
       [&](std::span<const InputBuffer> in, std::span<const OutputBuffer> out) {
         most_steps = std::max(most_steps, in[0].as<int>()[0]);
         out[0].as<int>()[0] = in[0].as<int>()[0] + 1;
       },
       loop_over_batch});
  const Flat halve = [&](const Arrays& in) {
    return loop([](const Arrays& c) { return Arrays{c[0] != 1 && c[1] < 50}; },
                [&](const Arrays& c) { return Arrays{c[0] / 2, probe({c[1]})[0]}; }, in);
  };
  const Flat buried = [&](const Arrays& in) {
    return fori_loop(0, 1, [&](const Array&, const Arrays& c) { return jit(halve)(c); }, in);
  };
  const Flat f = [&](const Arrays& in) { return branch(in[0], buried, same, {in[1], 0}); };
  const BackendScope scope(Backend::kInterpreter);

  const Array xs = array({8.0F, 0.0F, 0.0F, 2.0F}, {2, 2});
  CHECK(close(mapped(mapped(f))({xs > 0, xs})[1], array({3, 0, 0, 1}, {2, 2})));
  CHECK(most_steps == 2);
  most_steps = 0;
  // The loop's own inputs are shared here, and no lane wants it.
  CHECK(close(mapped(f, {.in_axes = {0, none}})({zeros({2}, boolean), 0.0})[1], zeros({2}, i32)));
  CHECK(most_steps == 0);
}

TEST_CASE("an idle lane's NaN reaches no gradient, and shared weights are not copied") {
  const Flat example = [](const Arrays& in) {
    const Flat layer = [](const Arrays& x) { return Arrays{sum(tanh(matmul(log(x[0]), x[1])))}; };
    return branch(min(in[0]) > 0, layer, [](const Arrays& x) { return Arrays{sum(x[0])}; }, in);
  };
  const Flat total = [&](const Arrays& in) {
    return Arrays{sum(mapped(example, {.in_axes = {0, none}})(in)[0])};
  };
  const Arrays in{array({1.5F, 2.0F, -1.0F, 3.0F, 0.5F, 1.0F}, {3, 2}),
                  random_array({f32, {2, 5}}, 1)};
  const BackendScope scope(Backend::kInterpreter);
  CHECK(testing::check_grads(total, std::tuple{in}));
  CHECK(largest_value(*graph_of(total, {zeros({8, 20}), zeros({20, 20})})) == 400);
}

TEST_CASE("weights that ride unchanged in a batched loop's carry stay shared") {
  const Flat f = [](const Arrays& in) {
    const Flat step = [](const Arrays& c) { return Arrays{c[0] - 1, matmul(c[1], c[2]), c[2]}; };
    return ir::sublist(loop([](const Arrays& c) { return Arrays{c[0] > 0}; }, step, in), 1, 2);
  };
  CHECK(like_a_loop(f, {1, random_array({f32, {2}}, 1), random_array({f32, {2, 2}}, 2)}));
  const Arrays in{zeros({8}, i32), zeros({8, 20}), zeros({20, 20})};
  CHECK(largest_value(*graph_of(mapped(f, {.in_axes = {0, 0, none}}), in)) == 400);
}

}  // namespace
}  // namespace weft::test
