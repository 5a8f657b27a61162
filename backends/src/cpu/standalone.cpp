#include "backends/src/cpu/standalone.h"

#include <utility>

#include "backends/src/cpu/codegen.h"
#include "backends/src/cpu/pipeline.h"
#include "ir/src/analysis/holds.h"
#include "ir/src/array/placement.h"
#include "ir/src/array/table.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/trace/build.h"
#include "transforms/src/custom/rebind.h"

namespace weft::backends::cpu {
namespace {

/// Code reaches its constants by 32-bit offsets.
constexpr std::int64_t kMaxConstantBytes = std::int64_t{3} << 29;

class Detacher {
 public:
  Arrays apply(const Graph& graph, const Arrays& arguments) {
    return ir::rewrite(graph, arguments,
                       [&](const Equation& e, const Arrays& in) { return apply(e, in); });
  }

  std::vector<std::string> assertions;

 private:
  Arrays apply(const Equation& equation, const Arrays& in) {
    if (equation.op == Op::kEffect) return assertion(equation.as<ir::EffectAttrs>(), in[0]);
    if (equation.op == Op::kCollective)
      ir::fail(
          "a message across ranks cannot be part of an exported or a bound program.\n  Export the "
          "functions between them.");
    if (equation.op == Op::kExtension) {
      const ir::Extension& extension = *equation.as<ir::ExtensionAttrs>().extension;
      if (const auto* table = dynamic_cast<const ir::Table*>(&extension))
        return {table->elements()};
      refuse(ir::cat("the custom primitive \"", extension.name(), "\""),
             "Write it with array ops.");
    }
    if (!ir::holds(equation, Op::kEffect) && !ir::holds(equation, Op::kExtension) &&
        !ir::holds(equation, Op::kCollective))
      return ir::bind(equation, in);
    if (equation.op == Op::kCustom) return apply(*equation.bodies[0], in);  // its rules never run
    return transforms::rebind(equation, in, [&](const GraphPtr& body) {
      return ir::trace(body->param_types(), [&](const Arrays& own) { return apply(*body, own); });
    });
  }

  /// Lowering takes its line for its number.
  Arrays assertion(const ir::EffectAttrs& attrs, const Array& fails) {
    using Kind = ir::EffectAttrs::Kind;
    if (attrs.kind == Kind::kPrint) refuse("a print", "Return the values instead.");
    if (attrs.kind == Kind::kCallback)
      refuse("a callback",
             "Return the values instead. `checked` and progress reports are callbacks too.");
    const std::string text = ir::cat(attrs.file, ":", attrs.line, ": ", attrs.format);
    if (!ir::contains(assertions, text)) assertions.push_back(text);
    const ir::EffectAttrs numbered{.kind = Kind::kAssertion,
                                   .line = ir::position(assertions, text) + 1};
    const Array any = ir::reduce(ScalarOp::kMax, fails, ir::range(0, fails.rank()));
    return ir::bind({Op::kEffect, numbered}, {any});
  }

  [[noreturn]] static void refuse(const std::string& what, const char* remedy) {
    ir::fail(what, " runs C++ code, so it cannot be part of an exported or a bound program.\n  ",
             remedy);
  }
};

}  // namespace

Standalone compile_standalone(const ir::Traced& traced, const Aliases& aliases,
                              CompileOptions options, const Processor& processor,
                              Interface wanted) {
  const int captures = ir::count(traced.captures);
  wanted.inputs = ir::sublist(traced.graph->param_types(), captures);
  wanted.outputs = traced.graph->result_types();
  Detacher detacher;
  const ir::Traced detached = ir::trace(traced.graph->param_types(), [&](const Arrays& in) {
    return detacher.apply(*traced.graph, in);
  });
  Standalone made{
      .constants = ir::all_moved_to(Device::cpu(), ir::join(detached.captures, traced.captures)),
      .assertions = detacher.assertions};
  std::int64_t bytes = 0;
  for (const Array& x : made.constants) {
    wanted.constants.emplace_back(ir::data_of(x), x.type().bytes());
    bytes += x.type().bytes();
  }
  if (bytes > kMaxConstantBytes && !wanted.is_for_this_process) {
    ir::fail("the program captures ", bytes, " bytes of arrays, and an object file holds ",
             kMaxConstantBytes, " at most.\n  Pass the large ones as arguments.");
  }
  Aliases shifted = aliases;
  wanted.updated.assign(wanted.outputs.size(), -1);
  for (int k = 0; k < ir::count(aliases); ++k) {
    if (aliases[k] < 0) continue;
    wanted.updated[k] = aliases[k] - captures;
    shifted[k] += ir::count(detached.captures);
  }
  options.standalone = true;
  options.check_bounds = false;
  options.device = Device::cpu();
  const Plan plan = lower(detached.graph, shifted, processor.machine, options);
  made.object = standalone_object(plan, options, processor, wanted);
  made.scratch_bytes = wanted.scratch_bytes(plan.arena_bytes);
  made.interface = std::move(wanted);
  return made;
}

}  // namespace weft::backends::cpu
