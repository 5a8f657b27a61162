// Puts every primitive through the testing kit. A new Op does not compile until it has a sample
// here, and a new ScalarOp is picked up from its row in the table.
#include <weft/testing.h>
#include <weft/weft.h>

#include <cmath>

#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"
#include "transforms/src/simplify/simplify.h"

namespace weft::test {
namespace {

using ir::Op;
using ir::ScalarOp;

struct Sample {
  Flat f;
  ir::Types types;
};

using Samples = std::vector<Sample>;

Type real(Shape shape) { return {f32, std::move(shape)}; }
Type index(Shape shape) { return {i32, std::move(shape)}; }

Flat primitive(Op op, const ir::Attrs& attrs) {
  return [=](const Arrays& in) { return ir::bind({op, attrs}, in); };
}

/// Squares the results, so that a linear op has a second derivative to check.
Sample squared(Op op, const ir::Attrs& attrs, ir::Types types) {
  return {[=](const Arrays& in) { return Arrays{square(primitive(op, attrs)(in)[0])}; },
          std::move(types)};
}

/// Windows in a [4, 3, 2]: of a scalar index, of an array of them, and with a batch axis.
Samples indexing(Op op) {
  const auto sample = [&](const ir::IndexAttrs& attrs, const Shape& positions,
                          const Shape& windows) {
    ir::Types types{real({4, 3, 2})};
    if (op == Op::kScatter) types.push_back(real(windows));
    types.insert(types.end(), attrs.axes.size(), index(positions));
    return squared(op, attrs, types);
  };
  const bool add = op == Op::kScatter;
  return {sample({{0, 1}, {2, 2, 2}}, {}, {2, 2, 2}),
          sample({{1}, {4, 1, 2}, {}, {}, true}, {3}, {3, 4, 1, 2}),
          sample({{0}, {2, 1, 2}, {1}, {1}, false, add}, {2, 3}, {2, 3, 2, 2})};
}

Arrays layer(const Arrays& in) { return {tanh(in[0] * in[1]), in[1]}; }
Arrays other_layer(const Arrays& in) { return {sin(in[1]), in[0] * in[0]}; }

Arrays recurrence(const Arrays& in) {
  const auto step = [&](const Arrays& p) {
    return Arrays{tanh(p[1] * in[0] + p[2]), p[0], outer(p[0], p[1])};
  };
  return ir::scan(3, {in[1], ones_like(in[1])}, {in[2]}, step, true);
}

Arrays repeat_layer(const Arrays& in) {
  return fori_loop(
      0, in[2], [](const Array&, const Arrays& c) { return layer(c); }, Arrays{in[0], in[1]});
}

Arrays three_ways(const Arrays& in) {
  const std::vector<Flat> branches{layer, other_layer, [](const Arrays& x) { return x; }};
  return switch_(in[2], branches, Arrays{in[0], in[1]});
}

Arrays affine_prefixes(const Arrays& in) {
  const auto compose = [&](const Arrays& f, const Arrays& g) {
    return Arrays{f[0] * g[0] * in[2], f[1] * g[0] * in[2] + g[1]};
  };
  return associative_scan(compose, Arrays{in[0], in[1]}, {.reverse = true});
}

/// exp, with a rule that calls the function itself.
Array own_exp(const Array& x) {
  const auto rule = [](const Array& at, const Array& dx) {
    const Array y = own_exp(at);
    return std::pair{y, y * dx};
  };
  return custom_jvp([](const Array& at) { return exp(at); }, rule)(x);
}

Arrays own_product(const Arrays& in) {
  const auto f = [](const Arrays& x) { return x[0] * x[1]; };
  const auto forward = [&](const Arrays& x) { return std::pair{f(x), x}; };
  const auto backward = [](const Arrays& x, const Array& dy) {
    return Arrays{dy * x[1], dy * x[0]};
  };
  return {custom_vjp(f, forward, backward)(in)};
}

Arrays own_copy(const Arrays& in) {
  using Flags = CustomPrimitive::Flags;
  static const CustomPrimitive kCopy(
      {"copy", [](const ir::Types& types) { return types; },
       [](std::span<const InputBuffer> x, std::span<const OutputBuffer> y) {
         std::copy_n(static_cast<const char*>(x[0].data), x[0].type.bytes(),
                     static_cast<char*>(y[0].data));
       },
       [](const CustomPrimitive& self, const Arrays& x, const Flags&) { return self(x); },
       [](const CustomPrimitive& self, const Arrays&, const Arrays&, const Arrays& dx) {
         return self(dx);
       },
       [](const CustomPrimitive& self, const Arrays&, const Flags&, const Arrays& dy) {
         return self(dy);
       }});
  return {sin(kCopy(in)[0])};
}

Samples samples_of(Op op) {
  const Type pair = real({2});
  const Type block = real({2, 3, 2});
  switch (op) {
    case Op::kConstant: return {{[](const Arrays& in) { return Arrays{in[0] * 2, 3}; }, {pair}}};
    case Op::kIota:
      return {{[](const Arrays& in) { return Arrays{in[0] * ir::iota(i32, 2)}; }, {pair}}};
    case Op::kMap: return {{layer, {block, block}}};
    case Op::kBroadcast:
      return {squared(op, ir::BroadcastAttrs{{2, 2, 1, 3, 2}, {1, 3}}, {real({2, 3})})};
    case Op::kReshape:
      return {squared(op, ir::ReshapeAttrs{{2, 1, 6}}, {block}),
              squared(op, ir::ReshapeAttrs{{3, 0}}, {real({0, 2})})};
    case Op::kTranspose: return {squared(op, ir::TransposeAttrs{{1, 2, 0}}, {block})};
    case Op::kSlice:
      return {squared(op, ir::SliceAttrs{{1, 2, 0}, {1, 2, 2}, {1, -2, 1}}, {block})};
    case Op::kConcat: return {squared(op, ir::AxisAttrs{1}, {real({2, 1}), real({2, 3})})};
    case Op::kReduce:
      return ir::each(
          std::vector{ScalarOp::kAdd, ScalarOp::kMul, ScalarOp::kMax, ScalarOp::kMin},
          [&](ScalarOp by) { return squared(op, ir::ReduceAttrs{by, {0, 2}}, {block}); });
    case Op::kDot:
      return {squared(op, ir::DotAttrs{{2}, {0}, {1}, {2}}, {block, real({2, 4, 3})}),
              squared(op, ir::DotAttrs{{0}, {1}, {1}, {0}}, {block, real({3, 2})})};
    case Op::kArgsort:
      return {
          {[](const Arrays& in) { return Arrays{take_along_axis(in[0], argsort(in[0], 1), 1)}; },
           {block}}};
    case Op::kGather:
    case Op::kScatter: return indexing(op);
    case Op::kCollective: return {};
    case Op::kScan: return {{recurrence, {pair, pair, real({3, 2})}}};
    case Op::kWhile: return {{repeat_layer, {pair, pair, index({})}}};
    case Op::kCond: return {{three_ways, {pair, pair, index({})}}};
    case Op::kAssociativeScan: return {{affine_prefixes, {real({5, 2}), real({5, 2}), pair}}};
    case Op::kCall: return {{jit(Flat(layer)), {pair, pair}}};
    case Op::kComposite: {
      const auto attend = [](const Arrays& x) { return Arrays{attention(x[0], x[1], x[1], true)}; };
      return {{attend, {real({3, 1, 2}), real({3, 1, 2})}}};
    }
    case Op::kRemat: return {{remat(Flat(layer)), {pair, pair}}};
    case Op::kCustom: return {{own_product, {pair, pair}}};
    case Op::kSelf: return {{[](const Arrays& in) { return Arrays{own_exp(in[0])}; }, {pair}}};
    case Op::kEffect: {
      const auto asserting = [](const Arrays& x) {
        assert_that(isfinite(x[0]));
        return x;
      };
      return {{asserting, {block}}};
    }
    case Op::kExtension: return {{own_copy, {block}}};
  }
  return {};
}

/// The op on each of a few dtypes that its row accepts.
Samples samples_of(ScalarOp op) {
  const ir::ScalarOpInfo& row = info(op);
  Samples samples;
  for (const DType dtype : {f32, c64, i32, u64, boolean}) {
    // The hashes take u64 alone, which the other integer ops need not be run on again.
    const bool hash = row.accepts == ir::kUnsignedKind;
    if (!is(dtype, row.accepts) || (dtype == u64 && !hash)) continue;
    if (op == ScalarOp::kBitcast && dtype == boolean) continue;
    ir::Types types(row.arity, {dtype, {3}});
    if (op == ScalarOp::kSelect) types[0].dtype = boolean;
    const Flat f = [op](const Arrays& in) -> Arrays {
      if (op == ScalarOp::kConvert) return {ir::convert(in[0], in[0].dtype() == f64 ? c64 : f64)};
      if (op == ScalarOp::kBitcast) {
        const Array x = in[0].dtype() == c128 ? real(in[0]) : in[0];
        return {ir::bitcast(x, ir::byte_width(x.dtype()) == 4 ? u32 : u64)};
      }
      if (op == ScalarOp::kComplex) return {ir::map(op, {astype(in[0], f32), astype(in[1], f32)})};
      return {ir::map(op, in)};
    };
    samples.push_back({f, types});
  }
  return samples;
}

/// Floats inside the domain of every op, and integers that sometimes miss a short axis.
std::tuple<Arrays> arguments_of(const Sample& sample) {
  std::uint64_t seed = 0;
  return {ir::each(sample.types, [&](const Type& type) {
    if (ir::is_inexact(type.dtype)) return random_array(type, ++seed, 0.2, 0.6);
    return type.rank() == 0 ? ones({}, type.dtype) : random_array(type, ++seed, -1, 3);
  })};
}

/// Runs `check` on each sample of each primitive, once it is seen to hold that primitive.
void for_each_sample(const std::function<void(const Sample&)>& check) {
  const auto run = [&](auto op, const char* name) {
    const Samples samples = samples_of(op);
    INFO(name);
    CHECK_FALSE(samples.empty());
    for (const Sample& sample : samples) {
      INFO(ir::cat(sample.types));
      CHECK_FALSE(find_all(*ir::build_graph(sample.types, sample.f), op).empty());
      check(sample);
    }
  };
  for (int i = 0; i < ir::kOpCount; ++i) {
    // A collective has no meaning outside a vmap; collectives_test.cpp checks its rules.
    if (const auto op = static_cast<Op>(i); op != Op::kCollective) run(op, name(op));
  }
  for (int i = 0; i < ir::kScalarOpCount; ++i) {
    run(static_cast<ScalarOp>(i), info(static_cast<ScalarOp>(i)).name);
  }
}

TEST_CASE("vmap of every primitive equals the stacked loop") {
  const BackendScope scope(Backend::kInterpreter);
  for_each_sample([](const Sample& s) { CHECK(testing::check_vmap(s.f, arguments_of(s))); });
}

/// (pred, arguments...): the sample if `pred` holds, and zeros if not.
Flat guarded(const Sample& sample) {
  return [f = sample.f](const Arrays& in) {
    const Flat zero = [&](const Arrays& x) {
      // Traced apart, so that its effects stay out of this branch.
      const ir::Types results = ir::trace(ir::types_of(x), f).graph->result_types();
      return ir::each(results, [](const Type& type) { return ir::filled(type, 0); });
    };
    return cond(in[0], f, zero, ir::sublist(in, 1));
  };
}

/// The gradient of the sum of all the results' real parts.
Arrays total_gradient(const Flat& f, const Arrays& in) {
  const auto [out, pullback] = vjp(f, in);
  return pullback(ir::each(out, [](const Array& y) { return ir::filled(y.type(), 1); }));
}

TEST_CASE("vmap of every primitive inside a batched branch equals the stacked loop") {
  const BackendScope scope(Backend::kInterpreter);
  for_each_sample([](const Sample& s) {
    const Arrays in = ir::inserted(std::get<0>(arguments_of(s)), 0, true);
    CHECK(testing::check_vmap(guarded(s), std::tuple{in}));
  });
}

TEST_CASE("no primitive lets an idle lane's NaN into a gradient") {
  const BackendScope scope(Backend::kInterpreter);
  for_each_sample([](const Sample& s) {
    const Arrays x = std::get<0>(arguments_of(s));
    for (int i = 0; i < ir::count(x); ++i) {
      if (!ir::is_inexact(x[i].dtype())) continue;
      INFO("NaN in argument " << i);
      Arrays in = x;
      in[i] = stack({x[i], x[i] * std::nan("")});
      std::vector<MappedAxis> in_axes(x.size() + 1, none);
      in_axes[0] = in_axes[i + 1] = 0;
      const Flat both = [&](const Arrays& at) {
        return vmap(guarded(s), {.in_axes = in_axes})(ir::inserted(at, 0, array({true, false})));
      };
      Arrays want = total_gradient(s.f, x);
      want[i] = stack({want[i], zeros_like(want[i])});
      CHECK(close(total_gradient(both, in), want));
    }
  });
}

TEST_CASE("simplify changes no result of any primitive's batched gradient") {
  const BackendScope scope(Backend::kInterpreter);
  for_each_sample([](const Sample& s) {
    const Flat f = vmap([&](const Arrays& in) { return total_gradient(guarded(s), in); });
    const auto twice = [](const Array& x) { return stack({x, x}); };
    const Arrays in =
        ir::inserted(ir::each(std::get<0>(arguments_of(s)), twice), 0, array({true, false}));
    const ir::GraphPtr simple = transforms::simplify(graph_of(f, in));
    CHECK(close(ir::inline_graph(*simple, in), f(in), 0));
  });
}

TEST_CASE("the derivatives of every primitive equal finite differences") {
  const BackendScope scope(Backend::kInterpreter);
  for_each_sample([](const Sample& s) {
    const testing::Report report = testing::check_grads(s.f, arguments_of(s));
    const bool stops_gradient =
        ir::is_inexact(s.types[0].dtype) &&
        !find_all(*ir::build_graph(s.types, s.f), ScalarOp::kStopGradient).empty();
    // stop_gradient exists to disagree with finite differences.
    CHECK((stops_gradient ? testing::Report{report ? "stop_gradient passed" : ""} : report));
  });
}

TEST_CASE("every primitive gives the same results on every back end") {
  for_each_sample([](const Sample& s) { CHECK(testing::check_backends(s.f, arguments_of(s))); });
}

}  // namespace
}  // namespace weft::test
