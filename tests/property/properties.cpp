#include "tests/property/properties.h"

#include <weft/transfer.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <limits>

#include "backends/src/cpu/pipeline.h"
#include "backends/src/interpreter/elements.h"
#include "backends/src/interpreter/interpreter.h"
#include "backends/src/passes/subgraphs.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"
#include "runtime/src/caches/code_cache.h"
#include "runtime/src/jit/launch.h"
#include "tests/property/choices.h"
#include "tests/support/arrays.h"

namespace weft::test::property {
namespace {

using backends::CompileOptions;
using backends::IsaLimit;
using ir::Arrays;

double tolerance(DType rounded) { return rounded == f64 ? 1e-10 : 2e-4; }

/// As `close`, with no tolerance for the dtypes that are exact.
Comparison agree(const Arrays& got, const Arrays& want, DType rounded, double allowed) {
  for (int i = 0; i < ir::count(want); ++i) {
    const Comparison result = close(got.at(i), want[i], want[i].dtype() == rounded ? allowed : 0);
    if (!result) return {ir::cat("result ", i, ": ", result.difference)};
  }
  return {};
}

Array copy_of(const Array& x) { return Array::from_bytes(x.type(), ir::data_of(x)); }

double epsilon_of(DType dtype) {
  return dtype == f64 ? std::numeric_limits<double>::epsilon()
                      : std::numeric_limits<float>::epsilon();
}

/// `x` with each element off by a few units in the last place.
Array nudged(const Array& x, Choices& choices) {
  const double epsilon = epsilon_of(x.dtype());
  const backends::interpreter::Elements elements(x);
  return backends::interpreter::tabulate(x.type(), [&](std::int64_t i) {
    const double factor = 1 + epsilon * static_cast<double>(choices.between(-8, 8));
    return ir::make_literal(x.dtype(), ir::to_scalar(elements[i]).real * factor);
  });
}

/// The graph with each sum off by a few units in the last place, as another order of its terms may
/// leave it. Nudging the arguments misses a sum of constants, and mostly cancels in a long one.
ir::GraphPtr with_nudged_sums(const ir::GraphPtr& graph) {
  const auto rule = [](const ir::Equation& equation, const Arrays& in) {
    Arrays out = ir::bind(backends::with_bodies(equation, with_nudged_sums), in);
    const bool sums = equation.op == ir::Op::kDot || equation.op == ir::Op::kReduce;
    if (sums && (out[0].dtype() == f32 || out[0].dtype() == f64)) {
      const Array factor = ir::filled(out[0].type(), 1 + 8 * epsilon_of(out[0].dtype()));
      out[0] = ir::map(ir::ScalarOp::kMul, {out[0], factor});
    }
    return out;
  };
  return ir::build_graph(graph->param_types(),
                         [&](const Arrays& args) { return ir::rewrite(*graph, args, rule); });
}

bool overflowed(const Array& x) {
  const backends::interpreter::Elements elements(x);
  for (std::int64_t i = 0; i < x.size() && ir::is_inexact(x.dtype()); ++i) {
    if (!std::isfinite(ir::to_scalar(elements[i]).real)) return true;
  }
  return false;
}

/// Asks the interpreter alone, so that a fault elsewhere cannot excuse itself.
bool is_ill_conditioned(const RandomProgram& program, const Arrays& results) {
  Choices choices(0);
  for (int attempt = 0; attempt < 3; ++attempt) {
    const Arrays arguments = ir::each(program.arguments, [&](const Array& x) {
      return x.dtype() == program.rounded ? nudged(x, choices) : x;
    });
    const ir::GraphPtr graph = attempt == 0 ? with_nudged_sums(program.graph) : program.graph;
    const Arrays moved = backends::interpret(*graph, arguments);
    if (!agree(moved, results, program.rounded, tolerance(program.rounded) / 8)) return true;
  }
  return std::any_of(results.begin(), results.end(), overflowed);
}

/// Compares each of `runs` with what the interpreter gives.
Verdict against_interpreter(const RandomProgram& program, const std::vector<Arrays>& runs) {
  const Arrays want = backends::interpret(*program.graph, program.arguments);
  for (int i = 0; i < ir::count(runs); ++i) {
    const Comparison result = agree(runs[i], want, program.rounded, tolerance(program.rounded));
    if (result) continue;
    if (is_ill_conditioned(program, want)) return {.ill_conditioned = true};
    return {ir::cat("run ", i, ", ", result.difference)};
  }
  return {};
}

Arrays run_compiled(const RandomProgram& program, const CompileOptions& options,
                    const backends::Aliases& aliases = {}) {
  const Arrays arguments = to_device(ir::each(program.arguments, copy_of), options.device);
  Arrays results =
      runtime::launch(*runtime::executable_for(program.graph, aliases, Backend::kCompiled, options),
                      {}, arguments, program.graph->result_types(), aliases);
  for (int i = 0; i < ir::count(arguments); ++i) {
    if (!ir::contains(aliases, i) && !close(arguments[i], program.arguments[i], 0)) {
      ir::fail("argument ", i, " was overwritten");
    }
  }
  return to_device(results, Device::cpu());
}

Verdict against_spelling(const RandomProgram& program, Recipe recipe, Spelling spelling) {
  recipe.spelling = spelling;
  const RandomProgram other = generate(recipe);
  return against_interpreter(program, {backends::interpret(*other.graph, other.arguments)});
}

CompileOptions options_of(const Trial& trial) {
  Choices choices(~trial.recipe.seed);
  CompileOptions options{.threads = choices.percent(50) ? 1 : 2,
                         .check_bounds = choices.percent(70),
                         .device = trial.device};
  options.eager_passes = trial.recipe.family != Family::kLarge && choices.percent(60);
  if (trial.property == Property::kNarrowVectors) {
    options.isa = choices.percent(50) ? IsaLimit::kAvx2 : IsaLimit::kSse2;
  }
  return options;
}

/// Gives each result, if it can, the memory of a random argument.
backends::Aliases any_aliases(const ir::Graph& graph, Choices choices) {
  backends::Aliases aliases(graph.results.size(), -1);
  for (const int param : choices.permutation(graph.num_params)) {
    for (int slot = 0; slot < ir::count(aliases) && !ir::contains(aliases, param); ++slot) {
      if (aliases[slot] < 0 && graph.types[graph.results[slot]] == graph.types[param]) {
        aliases[slot] = param;
      }
    }
  }
  return aliases;
}

Verdict check(const Trial& trial) {
  const RandomProgram program = generate(trial.recipe);
  CompileOptions options = options_of(trial);
  switch (trial.property) {
    case Property::kCompiledIsInterpreted:
    case Property::kNarrowVectors:
      return against_interpreter(program, {run_compiled(program, options)});
    case Property::kReuseOnIsOff: {
      const Arrays with_reuse = run_compiled(program, options);
      options.reuse_buffers = false;
      return against_interpreter(program, {with_reuse, run_compiled(program, options)});
    }
    case Property::kDonationIsNone: {
      const backends::Aliases aliases = any_aliases(*program.graph, Choices(trial.recipe.seed));
      return against_interpreter(program, {run_compiled(program, options, aliases)});
    }
    case Property::kOneThreadIsTwo: {
      options.threads = 1;
      const Arrays alone = run_compiled(program, options);
      options.threads = 2;
      const Comparison same = close(run_compiled(program, options), alone, 0);
      return same ? against_interpreter(program, {alone}) : Verdict{same.difference};
    }
    case Property::kVmapIsLoop:
      return against_spelling(program, trial.recipe, Spelling::kLoopsForVmap);
    case Property::kScanIsUnrolled:
      return against_spelling(program, trial.recipe, Spelling::kUnrolledScans);
    case Property::kRematIsNone:
      return against_spelling(program, trial.recipe, Spelling::kPlainCalls);
  }
  ir::unreachable("property");
}

const char* claim(Property property) {
  switch (property) {
    case Property::kCompiledIsInterpreted: return "compiled equals interpreted";
    case Property::kNarrowVectors: return "narrow vectors change nothing";
    case Property::kReuseOnIsOff: return "buffer reuse changes nothing";
    case Property::kDonationIsNone: return "donation changes nothing";
    case Property::kOneThreadIsTwo: return "two threads give the bits of one";
    case Property::kVmapIsLoop: return "vmap equals a loop";
    case Property::kScanIsUnrolled: return "scan equals its unrolling";
    case Property::kRematIsNone:
      return "remat, checkpoints, jit and true custom rules change nothing";
  }
  ir::unreachable("property");
}

/// Cuts out each statement that the failure does not need, from the last and outermost.
Trial shrunk(Trial trial) {
  const std::vector<std::uint64_t> statements = generate(trial.recipe).statements;
  for (auto statement = statements.rbegin(); statement != statements.rend(); ++statement) {
    for (const Cut cut : {Cut::kArgument, Cut::kEarlierValue}) {
      Trial smaller = trial;
      smaller.recipe.cuts[*statement] = cut;
      if (judge(smaller).failure.empty()) continue;
      trial = smaller;
      break;
    }
  }
  return trial;
}

}  // namespace

Trial trial_of(std::uint64_t seed) {
  using enum Property;
  using enum Family;
  Choices choices(seed);
  const auto property =
      choices.one_of<Property>({kCompiledIsInterpreted, kCompiledIsInterpreted, kNarrowVectors,
                                kNarrowVectors, kReuseOnIsOff, kDonationIsNone, kDonationIsNone,
                                kOneThreadIsTwo, kVmapIsLoop, kScanIsUnrolled, kRematIsNone});
  // Only small programs can be written out step by step and example by example.
  std::vector<Family> families = {kMixed, kMixed, kUpdates, kUpdates};
  if (property == kOneThreadIsTwo) {
    families = {kBatchedLoops, kLayers, kLarge};
  } else if (property < kOneThreadIsTwo) {
    families =
        ir::join(families, std::vector{kUpdates, kRecurrences, kBatchedLoops, kLayers, kLarge});
  }
  const Family family = choices.one_of(families);
  const std::uint64_t program = choices.seed();
  return {property,
          {property != kOneThreadIsTwo && choices.percent(12) ? kScience : family, program}};
}

Verdict judge(const Trial& trial) {
  try {
    return check(trial);
  } catch (const std::exception& error) {
    return {ir::cat("threw: ", error.what())};
  }
}

std::string explain(Trial trial) {
  std::string text = ir::cat("It is false that ", claim(trial.property), ": ");
  try {
    trial = shrunk(trial);
    const ir::GraphPtr graph = generate(trial.recipe).graph;
    text += ir::cat(judge(trial).failure, "\n\nThe program, shrunk:\n", ir::print(*graph));
    return text + "\nAs lowering sees it:\n" +
           ir::print(*backends::cpu::optimize(graph, options_of(trial)));
  } catch (const std::exception& error) {
    return text + error.what();
  }
}

}  // namespace weft::test::property
