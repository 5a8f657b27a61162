// A Program keeps no plan and no text. Lowering is deterministic, so it is simply done again.
#include "runtime/src/caches/compilation.h"

#include "backends/src/cpu/codegen.h"
#include "backends/src/cpu/cpu.h"
#include "backends/src/cuda/cards.h"
#include "backends/src/cuda/codegen/device_plan.h"
#include "backends/src/cuda/compiler.h"
#include "backends/src/cuda/program.h"
#include "backends/src/plan/plan_text.h"
#include "ir/src/core/diagnostics.h"
#include "runtime/src/jit/budget.h"

namespace weft::runtime {

using namespace backends;

namespace {

void check_is_compiled(const Compilation& compilation) {
  if (compilation.backend == Backend::kInterpreter) {
    ir::fail("the interpreter runs the traced IR as it is, with no kernels.\n",
             "  Compile the function for Backend::kCompiled.");
  }
}

CompileOptions annotating(CompileOptions options) {
  options.annotate = true;
  return options;
}

cuda::DevicePlan annotated_device_plan(const Compilation& compilation) {
  check_is_compiled(compilation);
  return cuda::plan_for_device(compilation.traced.graph, compilation.aliases,
                               cuda::for_card(annotating(compilation.options)));
}

std::string ptx_of(const std::string& source, Device gpu) {
  const int architecture = cuda::find_card(gpu.index()).architecture;
  std::string ptx = cuda::compile_source(source, {.architecture = architecture, .ptx = true}).image;
  std::erase(ptx, '\0');
  return ptx;
}

}  // namespace

Plan Compilation::annotated_plan() const {
  check_is_compiled(*this);
  return cpu::lower(traced.graph, aliases, cpu::host_machine(options.isa), annotating(options));
}

}  // namespace weft::runtime

namespace weft {

std::string Program::traced_ir() const { return ir::print(*compilation_->traced.graph); }

std::string Program::optimized_ir(Location where) const {
  const ir::OpScope scope("optimized_ir", where);
  runtime::check_is_compiled(*compilation_);
  const ir::GraphPtr graph = runtime::within_budget(compilation_->traced.graph,
                                                    compilation_->aliases, compilation_->options);
  return ir::print(device().is_cuda() ? *backends::cuda::optimize_for_device(
                                            graph, backends::cuda::for_card(compilation_->options))
                                      : *backends::cpu::optimize(graph, compilation_->options));
}

std::string Program::plan(Location where) const {
  const ir::OpScope scope("plan", where);
  if (device().is_cuda())
    return backends::cuda::device_plan_text(runtime::annotated_device_plan(*compilation_));
  return backends::plan_text(compilation_->annotated_plan());
}

std::string Program::llvm_ir(Location where) const {
  const ir::OpScope scope("llvm_ir", where);
  if (device().is_cuda())
    ir::fail("a GPU's kernels are not made through LLVM.\n  Read cuda_source.");
  return backends::cpu::llvm_listing(compilation_->annotated_plan(), compilation_->options);
}

std::string Program::assembly(Location where) const {
  const ir::OpScope scope("assembly", where);
  if (device().is_cuda()) return runtime::ptx_of(cuda_source(), device());
  return backends::cpu::assembly_listing(compilation_->annotated_plan(), compilation_->options);
}

std::string Program::cuda_source(Location where) const {
  const ir::OpScope scope("cuda_source", where);
  if (!device().is_cuda()) {
    ir::fail(
        "this program runs on the CPU.\n  Read llvm_ir, or compile it for arguments on a GPU.");
  }
  return runtime::annotated_device_plan(*compilation_).source();
}

}  // namespace weft
