#include "backends/src/cpu/codegen.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Target/TargetMachine.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "backends/src/cpu/emit_plan.h"
#include "backends/src/cpu/headroom.h"
#include "backends/src/cpu/hidden_zeros.h"
#include "backends/src/cpu/host.h"
#include "backends/src/cpu/shared_flags.h"
#include "backends/src/cpu/workers.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/limits.h"
#include "ir/src/core/lists.h"
#include "ir/src/core/memory_limit.h"

namespace weft::backends::cpu {
namespace {

/// Kernels arrive vectorised, tiled and unrolled, so little is left to do: put variables in
/// registers, forward stores to loads between inlined kernels, and hoist what is invariant.
constexpr const char* kForwarding = "sroa,early-cse<memssa>";
constexpr const char* kCombining = "instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm)";

/// What LLVM may allocate for a module: it holds all the routines, and works on one at a time.
/// This is about four times the most that it took for a sample of the benchmarks and cases.
std::int64_t bytes_to_compile(const Module& part) {
  std::int64_t total = 0, largest = 0;
  for (const Routine* routine : part.routines) {
    total += routine->size;
    largest = std::max(largest, routine->size);
  }
  return (8 << 20) + (4 << 10) * total + (8 << 10) * largest;
}

/// Owns an object of LLVM's. Should another thread take the Headroom and LLVM throw after all, the
/// object is leaked, as destroying it half-updated would crash.
template <class T>
class Fragile {
 public:
  explicit Fragile(std::unique_ptr<T> object = std::make_unique<T>())
      : object_(std::move(object)) {}
  Fragile(const Fragile&) = delete;
  Fragile& operator=(const Fragile&) = delete;
  ~Fragile() {
    if (std::uncaught_exceptions() > exceptions_) std::ignore = object_.release();
  }

  T& operator*() const { return *object_; }
  T* operator->() const { return object_.get(); }
  std::unique_ptr<T> take() { return std::move(object_); }

 private:
  std::unique_ptr<T> object_;
  int exceptions_ = std::uncaught_exceptions();
};

using Machine = std::unique_ptr<llvm::TargetMachine>;

Machine make_machine(const Processor& processor, llvm::CodeGenOptLevel level) {
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return Machine(llvm_target(processor.triple)
                     .createTargetMachine(processor.triple, processor.cpu, processor.features,
                                          options, llvm::Reloc::PIC_, llvm::CodeModel::Small,
                                          level));
}

/// A target machine is slow to set up and serves one thread at a time, so idle ones are kept.
class MachinePool {
 public:
  MachinePool() {
    // By default LLVM ends the process. This copy of it is ours alone, and so are its handlers.
    llvm::install_fatal_error_handler(
        [](void*, const char* reason, bool) { ir::unreachable(reason); });
    llvm::install_bad_alloc_error_handler(
        [](void*, const char*, bool) { ir::fail_out_of_memory(); });
  }

  Machine take(const Processor& processor, llvm::CodeGenOptLevel level) {
    const std::lock_guard lock(mutex_);
    auto idle = idle_.extract(kind_of(processor, level));
    return idle ? std::move(idle.mapped()) : make_machine(processor, level);
  }

  void give(const Processor& processor, llvm::CodeGenOptLevel level, Machine machine) {
    const std::lock_guard lock(mutex_);
    idle_.emplace(kind_of(processor, level), std::move(machine));
  }

 private:
  static std::string kind_of(const Processor& processor, llvm::CodeGenOptLevel level) {
    return ir::cat(processor.triple, " ", processor.cpu, " ", processor.features, " ",
                   static_cast<int>(level));
  }

  std::mutex mutex_;
  std::multimap<std::string, Machine> idle_;
};

/// Never destroyed, so that a static object's destructor may still compile.
MachinePool& machines() {
  static MachinePool& instance = *new MachinePool;
  return instance;
}

void verify(const llvm::Module& module) {
  std::string faults;
  llvm::raw_string_ostream out(faults);
  if (llvm::verifyModule(module, &out)) ir::unreachable(faults.c_str());
}

struct Optimiser {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::FunctionPassManager passes;
};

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
  }
  reveal_zeros(module);
}

std::string emit_file(llvm::Module& module, llvm::TargetMachine& machine,
                      llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream out(bytes);
  const Fragile<llvm::legacy::PassManager> passes;
  const bool refused = machine.addPassesToEmitFile(*passes, out, nullptr, type);
  WEFT_CHECK(!refused);
  passes->run(module);
  return std::string(bytes);
}

using Printer = std::string (*)(llvm::Module&, llvm::TargetMachine&);

std::string print_object(llvm::Module& module, llvm::TargetMachine& machine) {
  return emit_file(module, machine, llvm::CodeGenFileType::ObjectFile);
}

std::string print_assembly(llvm::Module& module, llvm::TargetMachine& machine) {
  return emit_file(module, machine, llvm::CodeGenFileType::AssemblyFile);
}

std::string print_ir(llvm::Module& module, llvm::TargetMachine& /*machine*/) {
  std::string text;
  llvm::raw_string_ostream(text) << module;
  return text;
}

/// What the modules of one program share.
struct Job {
  const Plan& plan;
  const CompileOptions& options;
  const Processor& processor = host(options.isa);
  const Interface* interface = nullptr;
  CodeLayout layout{plan, options.threads};
};

std::string compile_module(const Module& part, const Job& job, Printer print) {
  const Headroom room(bytes_to_compile(part));
  const auto level = part.is_cold ? llvm::CodeGenOptLevel::None : llvm::CodeGenOptLevel::Less;
  Fragile machine(machines().take(job.processor, level));
  const Fragile<llvm::LLVMContext> context;
  const Fragile owner(std::make_unique<llvm::Module>("weft", *context));
  llvm::Module& module = *owner;
  module.setTargetTriple(job.processor.triple);
  module.setDataLayout(machine->createDataLayout());
  for (const Routine* routine : part.routines) {
    emit_routine(module, *routine, job.plan, job.layout, job.processor.machine, job.options);
  }
  if (job.interface != nullptr) emit_interface(module, *job.interface, job.plan.arena_bytes);
  if (job.options.check_bounds || job.interface != nullptr) verify(module);
  optimise(module, *machine);
  std::string file = print(module, *machine);
  machines().give(job.processor, level, machine.take());
  return file;
}

std::string in_one_file(const Job& job, Printer print) {
  Module whole;
  for (const Routine& routine : job.layout.routines()) whole.routines.push_back(&routine);
  std::string file;
  ir::on_deep_stack([&] { file = compile_module(whole, job, print); });
  return file;
}

}  // namespace

ObjectCode generate_code(const Plan& plan, const CompileOptions& options) {
  const Job job{plan, options};
  const std::vector<Module> modules = job.layout.modules(options.threads);
  ObjectCode code{std::vector<std::string>(modules.size()), job.layout.host_functions(),
                  plan.arena_bytes};
  const ir::CallSite site = ir::call_site();
  std::atomic<int> next = 0;
  on_workers(
      std::min(ir::count(modules), options.threads), options.threads, [&](std::int64_t /*worker*/) {
        const ir::SiteOverride blame(site);
        for (int i = next++; i < ir::count(modules); i = next++) {
          ir::on_deep_stack([&] { code.files[i] = compile_module(modules[i], job, print_object); });
        }
      });
  return code;
}

std::string standalone_object(const Plan& plan, const CompileOptions& options,
                              const Processor& processor, const Interface& interface) {
  return in_one_file({plan, options, processor, &interface}, print_object);
}

std::string llvm_listing(const Plan& plan, const CompileOptions& options) {
  return in_one_file({plan, options}, print_ir);
}

std::string assembly_listing(const Plan& plan, const CompileOptions& options) {
  return in_one_file({plan, options}, print_assembly);
}

}  // namespace weft::backends::cpu
