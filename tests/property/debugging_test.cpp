// Random programs, with effects put into them or under `checked`.
#include <weft/weft.h>

#include <sstream>
#include <string>

#include "backends/src/passes/subgraphs.h"
#include "ir/src/core/origin.h"
#include "ir/src/trace/build.h"
#include "ir/src/trace/effects.h"
#include "runtime/src/settings/settings.h"
#include "tests/property/choices.h"
#include "tests/property/program.h"
#include "tests/support/arrays.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"
#include "tests/support/streams.h"

namespace weft::test::property {
namespace {

using ir::Op;

RandomProgram program_of(std::uint64_t seed) {
  using enum Family;
  Choices choices(seed);
  return generate(
      {choices.one_of<Family>({kMixed, kMixed, kUpdates, kRecurrences, kBatchedLoops, kLayers}),
       choices.seed()});
}

Flat function_of(const ir::GraphPtr& graph) {
  return [graph](const Arrays& in) { return ir::inline_graph(*graph, in); };
}

Arrays interpret(const Flat& f, const Arrays& in) {
  return jit(f, {.backend = Backend::kInterpreter})(in);
}

/// Compiles with tiling and fission acting on every shape.
Arrays compile_and_run(const Flat& f, const Arrays& in) {
  backends::CompileOptions options = runtime::compile_options();
  options.eager_passes = true;
  const runtime::OptionsScope scope(options);
  return jit(f)(in);
}

/// After some equations at every depth, prints a line "#NUMBER" and then the equation's output.
ir::GraphPtr with_prints(const ir::GraphPtr& graph, Choices& choices) {
  const auto rule = [&](const ir::Equation& equation, const Arrays& in) {
    const bool enters =
        equation.op != Op::kAssociativeScan && equation.op != Op::kCustom && choices.percent(70);
    const Arrays out = ir::bind(
        backends::with_bodies(
            equation,
            [&](const ir::GraphPtr& body) { return enters ? with_prints(body, choices) : body; }),
        in);
    if (choices.percent(8))
      print("#" + std::to_string(choices.between(0, 9999)) + "\n{}", out.at(0));
    return out;
  };
  return ir::build_graph(graph->param_types(),
                         [&](const Arrays& in) { return ir::rewrite(*graph, in, rule); });
}

template <class Run>
std::string numbers_printed_by(const Run& run) {
  std::istringstream text(printed_by(run));
  std::string numbers;
  for (std::string line; std::getline(text, line);) numbers += line.starts_with("#") ? line : "";
  return numbers;
}

/// The gradient of the sum of the rounded results, with respect to the rounded arguments.
Flat gradient_of(const Flat& f, DType rounded) {
  return [=](const Arrays& in) {
    const ir::Mask varied = ir::each(in, [&](const Array& x) { return x.dtype() == rounded; });
    const auto loss = [&](const Arrays& some) {
      auto next = some.begin();
      Array total = zeros({}, rounded);
      for (const Array& y : remat(f)(ir::each(
               ir::range(0, ir::count(in)), [&](int i) { return varied[i] ? *next++ : in[i]; }))) {
        if (y.dtype() == rounded) total += sum(square(y));
      }
      return total;
    };
    return grad(loss)(ir::filter(in, varied));
  };
}

TEST_CASE("Random programs print in the same order compiled and differentiated", "[property]") {
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    INFO("seed " << seed);
    const RandomProgram program = program_of(seed);
    Choices choices(seed);
    const Flat f = function_of(with_prints(program.graph, choices));
    const Arrays& in = program.arguments;
    const std::string want = numbers_printed_by([&] { interpret(f, in); });
    CHECK(numbers_printed_by([&] { compile_and_run(f, in); }) == want);
    CHECK(numbers_printed_by([&] { interpret(gradient_of(f, program.rounded), in); }) == want);
  }
}

/// With every index clamped into range and no divisor zero, so that it has no fault of those kinds.
ir::GraphPtr made_safe(const ir::GraphPtr& graph) {
  const auto rule = [](const ir::Equation& equation, Arrays in) {
    const ir::OriginScope origin(ir::Role::kPlain);
    if (const auto* attrs = std::get_if<ir::IndexAttrs>(&equation.attrs)) {
      for (int k = 0; k < ir::count(attrs->axes); ++k) {
        Array& index = in[in.size() - attrs->axes.size() + k];
        index = clip(index, 0, in[0].shape()[attrs->axes[k]] - attrs->sizes[attrs->axes[k]]);
      }
    }
    if (equation.is(ir::ScalarOp::kFloorDiv) || equation.is(ir::ScalarOp::kRemainder)) {
      in[1] = where(in[1] == 0, 1, in[1]);
    }
    return ir::bind(backends::with_bodies(equation, made_safe), in);
  };
  return ir::build_graph(graph->param_types(),
                         [&](const Arrays& in) { return ir::rewrite(*graph, in, rule); });
}

TEST_CASE("Random programs with no fault give the same results under checked", "[property]") {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    INFO("seed " << seed);
    const RandomProgram program = program_of(seed);
    const Flat f = function_of(made_safe(program.graph));
    const Arrays want = interpret(f, program.arguments);
    CHECK(close(interpret(checked(f), program.arguments), want, 0));
    if (seed % 12 == 1) CHECK(close(compile_and_run(checked(f), program.arguments), want, 1e-3));
  }
}

}  // namespace
}  // namespace weft::test::property
