#include "backends/src/cuda/program.h"

#include <utility>

#include "backends/src/cuda/run.h"
#include "backends/src/plan/steps.h"

namespace weft::backends::cuda {
namespace {

bool has_gemm(const Plan& plan) {
  bool found = false;
  for_each_step(plan.main, [&](const Step& step) {
    found |= std::holds_alternative<LibraryCall>(step.action) && Exchange::in(step) == nullptr;
  });
  return found;
}

class DeviceProgram final : public Executable {
 public:
  DeviceProgram(Gpu& gpu, DevicePlan plan, Module module, Blas* blas, bool tf32)
      : loaded_{gpu, std::move(plan.plan), std::move(module), blas, tf32} {}

  ~DeviceProgram() override {
    loaded_.gpu.context().clean_up([&] { loaded_.gpu.graphs().forget(&loaded_); });
  }

  void run(std::span<std::byte* const> buffers) const override { run_plan(loaded_, buffers); }
  ir::Accelerator* accelerator() const override { return &loaded_.gpu; }
  std::int64_t scratch_bytes() const override { return loaded_.plan.arena_bytes; }

 private:
  LoadedPlan loaded_;
};

}  // namespace

CompileOptions for_card(CompileOptions options) {
  const Card& card = Gpu::at(options.device.index()).card();
  options.brief_launches = card.has_watchdog;
  options.tensor_cores = card.architecture >= 80;
  return options;
}

std::shared_ptr<const Executable> compile(const ir::GraphPtr& graph, const Aliases& aliases,
                                          const CompileOptions& options, const CodeStore& store) {
  DevicePlan plan = plan_for_device(graph, aliases, for_card(options));
  const std::string source = plan.source();
  return load(std::move(plan), source, options, store);
}

std::shared_ptr<const Executable> load(DevicePlan plan, const std::string& source,
                                       const CompileOptions& options, const CodeStore& store) {
  Gpu& gpu = Gpu::at(options.device.index());
  Blas* blas = has_gemm(plan.plan) ? &gpu.blas() : nullptr;
  Module module(gpu, source, plan.kernels, store);
  return std::make_shared<DeviceProgram>(gpu, std::move(plan), std::move(module), blas,
                                         options.tf32);
}

}  // namespace weft::backends::cuda
