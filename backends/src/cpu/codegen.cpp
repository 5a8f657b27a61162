#include "backends/src/cpu/codegen.h"

#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Target/TargetMachine.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "backends/src/cpu/emit_plan.h"
#include "backends/src/cpu/headroom.h"
#include "backends/src/cpu/host.h"
#include "backends/src/cpu/llvm_passes.h"
#include "backends/src/cpu/workers.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/limits.h"
#include "ir/src/core/lists.h"
#include "ir/src/core/memory_limit.h"

namespace weft::backends::cpu {
namespace {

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
