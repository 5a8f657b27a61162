#include "backends/src/cpu/llvm_passes.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/Pass.h>
#include <llvm/PassInfo.h>
#include <llvm/Passes/PassBuilder.h>

#include <array>
#include <memory>

#include "backends/src/cpu/headroom.h"
#include "backends/src/cpu/hidden_zeros.h"
#include "backends/src/cpu/shared_flags.h"
#include "backends/src/cpu/step_addresses.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends::cpu {
namespace {

/// Kernels arrive vectorised, tiled and unrolled, so little is left to do: put variables in
/// registers, forward stores to loads between inlined kernels, and hoist what is invariant.
constexpr const char* kForwarding = "sroa,early-cse<memssa>";
constexpr const char* kCombining = "instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm)";

/// The code generator's own that step_addresses replaces, and those that look for what no plan has:
/// calls of the C library, sums to reorder, copies of structs, and early returns that matter.
constexpr std::array kLeftOut = {"canon-freeze",
                                 "loop-reduce",
                                 "mergeicmps",
                                 "expand-memcmp",
                                 "replace-with-veclib",
                                 "partially-inline-libcalls",
                                 "tlshoist",
                                 "consthoist",
                                 "machine-combiner",
                                 "x86-partial-reduction",
                                 "x86-domain-reassignment",
                                 "x86-avoid-SFB",
                                 "x86-cf-opt",
                                 "early-tailduplication",
                                 "tailduplication",
                                 "shrink-wrap",
                                 "postra-machine-sink"};

class LeanPasses final : public llvm::legacy::PassManager {
 public:
  void add(llvm::Pass* given) override {
    std::unique_ptr<llvm::Pass> pass(given);
    const llvm::PassInfo* info = llvm::Pass::lookupPassInfo(pass->getPassID());
    if (info == nullptr || !llvm::is_contained(kLeftOut, info->getPassArgument()))
      PassManager::add(pass.release());
  }
};

struct Optimiser {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::FunctionPassManager passes;
};

}  // namespace

void optimise(llvm::Module& module, llvm::TargetMachine& machine) {
  const Fragile<Optimiser> optimiser;
  auto& [loops, functions, call_graphs, modules, passes] = *optimiser;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);

  llvm::cantFail(builder.parsePassPipeline(passes, kForwarding));
  passes.addPass(HideZeros());
  llvm::cantFail(builder.parsePassPipeline(passes, kCombining));
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || function.hasOptNone()) continue;
    passes.run(function, functions);
    widen_shared_flags(function);
    step_addresses(function);
  }
  reveal_zeros(module);
}

std::string emit_file(llvm::Module& module, llvm::TargetMachine& machine,
                      llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream out(bytes);
  const Fragile<LeanPasses> passes;
  const bool refused = machine.addPassesToEmitFile(*passes, out, nullptr, type);
  WEFT_CHECK(!refused);
  passes->run(module);
  return std::string(bytes);
}

}  // namespace weft::backends::cpu
