// Reverse mode through loops: the values, and what is saved and touched to get them.
#include <weft/weft.h>

#include <algorithm>

#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"
#include "transforms/src/simplify/simplify.h"

namespace weft::test {
namespace {

using ir::Op;

constexpr std::int64_t kSteps = 37;
constexpr std::int64_t kWindow = 5;
constexpr std::int64_t kMemory = kSteps + kWindow;

Flat gradient(const Flat& f) {
  return grad([f](const Arrays& in) { return sum(square(f(in)[0])); });
}

/// Compares the derivative along one random direction with a central difference.
Comparison matches_differences(const Flat& f, const Arrays& at) {
  const Arrays direction = random_arrays(ir::types_of(at), 99);
  const auto loss = [&](double h) {
    const auto moved = [&](const Array& x, const Array& dx) { return x + h * dx; };
    return sum(square(f(tree::map(moved, at, direction))[0]));
  };
  const Arrays grads = gradient(f)(at);
  Array along = zeros({}, f64);
  for (std::size_t i = 0; i < at.size(); ++i) along = along + sum(grads[i] * direction[i]);
  return close(along, (loss(1e-6) - loss(-1e-6)) / 2e-6, 1e-6);
}

/// The program as a back end gets it.
ir::GraphPtr program(const Flat& f, const Arrays& in) {
  return transforms::simplify(transforms::inline_calls(graph_of(f, in)));
}

/// The floats and bools that the first scan stacks for each step, from the smallest.
ir::Types stacked_by(const ir::Graph& graph) {
  const ir::Equation& scan = *find_all(graph, Op::kScan).at(0);
  ir::Types types = ir::sublist(scan.bodies[0]->result_types(), scan.as<ir::ScanAttrs>().num_carry);
  std::erase_if(types, [](const Type& type) { return type == Type{i32, {}}; });
  std::sort(types.begin(), types.end(),
            [](const Type& a, const Type& b) { return a.bytes() < b.bytes(); });
  return types;
}

/// How many equations in `body`, other than gathers, scatters and branches, touch the memory.
int whole_memory_ops(const ir::Graph& body) {
  int found = 0;
  for (const ir::Equation& equation : body.equations) {
    for (const ir::GraphPtr& inner : equation.bodies) found += whole_memory_ops(*inner);
    if (equation.op == Op::kGather || equation.op == Op::kScatter || equation.op == Op::kCond ||
        equation.op == Op::kReshape) {
      continue;
    }
    for (const ir::Var v : ir::join(equation.inputs, equation.outputs)) {
      found += body.types[v].size() > 0 && body.types[v].size() % kMemory == 0 ? 1 : 0;
    }
  }
  return found;
}

using Wrapper = std::function<Flat(const Flat&)>;

Flat as_it_is(const Flat& f) { return f; }
Flat with_remat(const Flat& f) { return remat(f); }
Flat with_jit(const Flat& f) { return jit(f); }

/// For a step that takes the carry and then the step's number.
Flat on_odd_steps(const Flat& f) {
  return [f](const Arrays& in) {
    return cond(remainder(in.back(), 2), f, [](const Arrays& x) { return Arrays{x[0]}; }, in);
  };
}

Arrays run_steps(const Flat& step, const Array& init) {
  const auto as_pair = [&](const Array& carry, const Array& t) {
    return std::pair{step({carry, t})[0], none};
  };
  return {scan(as_pair, init, arange(kSteps)).first};
}

/// An autoregressive model: each step reads a window of the memory, and writes the next sample.
Flat audio(const Wrapper& wrap) {
  return [wrap](const Arrays& in) {
    const Flat step = [&](const Arrays& s) {
      const Array window = dynamic_slice(s[0], {s[1]}, {kWindow});
      const Array sample =
          0.5 * matmul(tanh(matmul(tanh(matmul(window, in[1]) + 1), in[2])), in[3]);
      return Arrays{dynamic_update_slice(s[0], sample, {s[1] + kWindow})};
    };
    return run_steps(wrap(step), in[0]);
  };
}

Arrays audio_inputs() {
  return random_arrays({{f64, {kMemory}}, {f64, {kWindow, 8}}, {f64, {8, 9}}, {f64, {9, 1}}}, 1,
                       -0.5, 0.5);
}

TEST_CASE("the gradient of a scan touches a large carry only through its windows") {
  const BackendScope backend(Backend::kInterpreter);
  const Arrays in = audio_inputs();
  const Arrays three = ir::each(in, [](const Array& x) { return stack({x, x, x}); });
  const std::vector<Wrapper> wrappers = {
      as_it_is,
      with_remat,
      with_jit,
      on_odd_steps,
      [](const Flat& f) { return with_remat(with_jit(f)); },
      [](const Flat& f) { return with_remat(on_odd_steps(f)); },
      [](const Flat& f) { return on_odd_steps(with_remat(with_remat(f))); }};
  for (const Wrapper& wrap : wrappers) {
    const Flat f = audio(wrap);
    CHECK(matches_differences(f, in));
    for (const ir::GraphPtr& graph :
         {program(gradient(f), in), program(vmap(gradient(f)), three),
          program(gradient(vmap(f)), three), program(gradient(gradient(f)), in)}) {
      INFO(ir::print(*graph));
      for (const ir::Equation* scan : find_all(*graph, Op::kScan)) {
        CHECK(whole_memory_ops(*scan->bodies[0]) == 0);
      }
      CHECK(largest_value(*graph) < kSteps * kMemory);
    }
  }
}

TEST_CASE("a cotangent stays sparse through a chain of views and gathers") {
  const BackendScope backend(Backend::kInterpreter);
  using Reader = Array (*)(const Array& table, const Array& t);
  const std::vector<Reader> readers = {
      [](const Array& x, const Array& t) { return x[1][t]; },
      [](const Array& x, const Array& t) { return x[remainder(t, 2)][t + 20]; },
      [](const Array& x, const Array& t) { return reshape(transpose(x), {-1})[t]; },
      [](const Array& x, const Array& t) { return x[0][Slice{40, 0, -1}][t] + flip(x, 1)[1][t]; },
      [](const Array& x, const Array& t) {
        return reshape(broadcast_to(x, {2, 2, kMemory}), {-1})[4 * t];
      }};
  const Arrays in = random_arrays({{f64, {2, kMemory}}}, 4);
  for (const Reader read : readers) {
    const Flat f = [&](const Arrays& x) {
      return run_steps([&](const Arrays& s) { return Arrays{sin(s[0] + read(x[0], s[1]))}; },
                       zeros({}, f64));
    };
    CHECK(matches_differences(f, in));
    const ir::GraphPtr graph = program(gradient(f), in);
    const ir::Graph& backward = *find_all(*graph, Op::kScan).at(1)->bodies[0];
    INFO(ir::print(backward));
    for (const ir::Equation* scatter : find_all(backward, Op::kScatter)) {
      CHECK(backward.types[scatter->inputs[1]].size() == 1);
    }
    for (const ir::Equation* map : find_all(backward, Op::kMap)) {
      CHECK(backward.types[map->outputs[0]].size() == 1);
    }
  }
}

TEST_CASE("a step saves only what is dear to compute") {
  const Arrays in = audio_inputs();
  CHECK(stacked_by(*program(gradient(audio(as_it_is)), in)) ==
        ir::Types{{f64, {kWindow}}, {f64, {8}}, {f64, {9}}});
  CHECK(stacked_by(*program(gradient(audio(with_remat)), in)) == ir::Types{{f64, {kWindow}}});

  const Flat dropout = [](const Arrays& x) {
    const Flat step = [&](const Arrays& s) {
      const Array keep = random::bernoulli(random::fold_in(random::key(0), s[1]), 0.9, {8});
      return Arrays{where(keep, tanh(s[0] + x[1]) / 0.9, 0)};
    };
    return run_steps(step, x[0]);
  };
  CHECK(stacked_by(*program(gradient(dropout), {ones({8}), ones({8})})) ==
        ir::Types{{boolean, {8}}, {f32, {8}}});
}

TEST_CASE("loop invariants are not stacked, wherever they are computed") {
  const BackendScope backend(Backend::kInterpreter);
  const Arrays in = random_arrays({{f64, {8}}, {f64, {8, 8}}}, 2, -0.5, 0.5);
  for (const auto wrap : {as_it_is, with_remat, with_jit, on_odd_steps}) {
    const Flat f = [&](const Arrays& x) {
      const Flat step = [&](const Arrays& s) { return Arrays{tanh(matmul(s[0], sin(x[1])) + 1)}; };
      return run_steps(wrap(step), x[0]);
    };
    CHECK(matches_differences(f, in));
    CHECK(largest_value(*program(gradient(f), in)) == kSteps * 8);
  }
}

TEST_CASE("weights in the carry, or indexed by the step, are not stacked") {
  const Flat f = [](const Arrays& x) {
    const auto step = [&](const Array& t, const Arrays& s) {
      return Arrays{tanh(matmul(s[0], s[1]) + matmul(s[0], x[2][remainder(t, 2)])), s[1]};
    };
    return fori_loop(0, kSteps, step, Arrays{x[0], x[1]});
  };
  CHECK(largest_value(*program(gradient(f), {ones({8}), ones({8, 8}), ones({2, 8, 8})})) ==
        kSteps * 8);
}

TEST_CASE("remat computes each layer again just before its cotangent is needed") {
  const Flat f = [](const Arrays& in) {
    const Flat layer = remat([&](const Arrays& x) { return Arrays{tanh(matmul(x[0], in[1]))}; });
    return layer(layer(layer({in[0]})));
  };
  const ir::GraphPtr graph = program(gradient(f), {ones({4}), ones({4, 4})});
  std::string order;
  for (const ir::Equation& equation : graph->equations) {
    order += equation.op == Op::kDot ? "." : equation.is(ir::ScalarOp::kTanh) ? "t" : "";
  }
  CHECK(order == ".t.t.t.t...t...t..");
}

TEST_CASE("slices add into their source's cotangent, and a split becomes a join") {
  const Flat overlapping = [](const Arrays& x) {
    return Arrays{x[0][Slice{0, 3}] * x[0][Slice{5, 0, -2}] + sum(x[0])};
  };
  const ir::GraphPtr sums = program(gradient(overlapping), {ones({6})});
  CHECK(find_all(*sums, Op::kScatter).size() == 2);

  const Flat halves = [](const Arrays& x) { return Arrays{x[0][Slice{0, 3}] * x[0][Slice{3, 6}]}; };
  const ir::GraphPtr joined = program(gradient(halves), {ones({6})});
  CHECK(find_all(*joined, Op::kScatter).empty());
  CHECK(find_all(*joined, Op::kConcat).size() == 1);
}

Arrays rotate_step(const Array& /*i*/, const Arrays& c) {
  return {c[0] + 0.1 * sin(c[1] * c[2]), c[1] - 0.1 * c[0], c[2]};
}

TEST_CASE("the gradient of a while loop is that of a scan of as many steps") {
  const BackendScope backend(Backend::kInterpreter);
  const Arrays in = random_arrays({{f64, {2}}, {f64, {2}}, {f64, {2}}}, 3);
  const auto looped = [](const Array& trips) -> Flat {
    return [trips](const Arrays& x) { return fori_loop(0, trips, rotate_step, x); };
  };
  const auto scanned = [](int trips) -> Flat {
    return [trips](const Arrays& x) { return fori_loop(0, trips, rotate_step, x); };
  };
  const std::vector<int> counts = {0, 1, 2, 3, 7, 8, 9, 45};
  const Arrays together =
      vmap([&](const Array& n) { return gradient(looped(n))(in); })(array(counts));
  for (int i = 0; i < ir::count(counts); ++i) {
    const Arrays want = gradient(scanned(counts[i]))(in);
    CHECK(close(gradient(looped(counts[i]))(in), want, 1e-12));
    CHECK(close(ir::each(together, [&](const Array& x) { return x[i]; }), want, 1e-12));
  }
  CHECK(close(gradient(gradient(looped(6)))(in), gradient(gradient(scanned(6)))(in), 1e-12));
  CHECK(close(gradient(gradient(gradient(looped(2))))(in),
              gradient(gradient(gradient(scanned(2))))(in), 1e-12));
  const Flat very_long = [&](const Arrays& x) { return looped(1000000)(x); };
  CHECK(largest_value(*program(gradient(very_long), in)) <= 32 * in[0].size());
}

TEST_CASE("the gradient of a while loop replays T log T steps") {
  const BackendScope backend(Backend::kInterpreter);
  int steps_run = 0;
  const CustomPrimitive tick(
      {"tick", [](const ir::Types& types) { return types; },
       [&](std::span<const InputBuffer> in, std::span<const OutputBuffer> out) {
         ++steps_run;
         std::copy_n(static_cast<const int*>(in[0].data), 1, static_cast<int*>(out[0].data));
       }});
  const Flat f = [&](const Arrays& x) {
    return while_loop([](const Arrays& c) { return c[1] < 1024; },
                      [&](const Arrays& c) { return Arrays{sin(c[0]), tick({c[1]})[0] + 1}; },
                      Arrays{x[0], 0});
  };
  gradient(f)({1.0});
  CHECK(steps_run <= 1024 * (2 + 10 / 2));
}

TEST_CASE("a while loop over a large carry goes back to a checkpoint once a block of trips") {
  const BackendScope backend(Backend::kInterpreter);
  const auto recurrence = [](const Operand& trips) -> Flat {
    return [trips](const Arrays& x) {
      const auto step = [&](const Array& t, const Array& memory) {
        return set_at(memory, {t + 1}, sin(memory[t] * x[1]) + 1);
      };
      return Arrays{fori_loop(0, trips, step, x[0])};
    };
  };
  const Arrays in = random_arrays({{f64, {kMemory}}, {f64, {}}}, 5);
  const Flat looped = [&](const Arrays& x) { return recurrence(Array(kSteps))(x); };
  CHECK(close(gradient(looped)(in), gradient(recurrence(kSteps))(in), 1e-12));
  CHECK(close(gradient(gradient(looped))(in), gradient(gradient(recurrence(kSteps)))(in), 1e-12));

  const ir::GraphPtr graph = program(gradient(looped), in);
  const auto blocks = find_all(*graph, Op::kScan);
  REQUIRE(!blocks.empty());
  for (const ir::Equation* block : blocks) {
    CHECK(block->as<ir::ScanAttrs>().length > kMemory / 4);
    CHECK(whole_memory_ops(*block->bodies[0]) == 0);
  }
}

TEST_CASE("a while loop that reads all of its carry is not padded to a block of trips") {
  // It is linear, so it has no residuals to limit a block, and each idle trip would run the test.
  const Flat halving = [](const Arrays& x) {
    const auto test = [](const Array& y) { return norm(y) > 1; };
    return Arrays{while_loop(test, [](const Array& y) { return y * 0.5; }, x[0])};
  };
  const Arrays in = random_arrays({{f64, {1000}}}, 5);
  CHECK(find_all(*program(gradient(halving), in), Op::kScan).empty());
}

TEST_CASE("the gradient of a while loop is exact after millions of trips") {
  // Every trip has its own slope, so replaying one from the wrong checkpoint changes the sum.
  constexpr std::int64_t kTrips = (std::int64_t{1} << 22) + 77;
  const auto f = [](const Array& w) {
    const auto step = [&](const Array& i, const Array& total) { return total + w * i; };
    return fori_loop(0, Array(kTrips), step, zeros({}, f64));
  };
  CHECK(jit(grad(f))(ones({}, f64)).item<std::int64_t>() == kTrips * (kTrips - 1) / 2);
}

TEST_CASE("a long chain of carries is differentiated") {
  const BackendScope backend(Backend::kInterpreter);
  const Flat delay_line = [](const Arrays& x) {
    const auto step = [&](const Array& /*i*/, const Arrays& taps) {
      return ir::join(ir::sublist(taps, 1), Arrays{sin(taps[0] + x[0])});
    };
    return fori_loop(0, 100, step, Arrays(40, zeros({}, f64)));
  };
  CHECK(matches_differences(delay_line, {full({}, 0.3, f64)}));
}

}  // namespace
}  // namespace weft::test
