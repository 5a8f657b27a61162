#include "backends/src/cpu/host.h"

#include <absl/functional/function_ref.h>
#include <llvm-c/Target.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>

#include <array>
#include <memory>
#include <mutex>

#include "ir/src/core/diagnostics.h"

namespace weft::backends::cpu {
namespace {

Machine machine_with(const llvm::Triple& triple, absl::FunctionRef<bool(const std::string&)> has) {
  if (triple.isAArch64()) return {16, 32, true};
  if (!triple.isX86()) return {};
  if (has("avx512f")) return {64, 32, true, has("avx512bf16")};
  return has("avx2") ? Machine{32, 16, has("fma")} : Machine{};
}

Processor describe(IsaLimit limit) {
  Processor host{.triple = llvm::sys::getProcessTriple(), .cpu = llvm::sys::getHostCPUName().str()};
  const llvm::Triple triple(host.triple);
  if (triple.isX86() && limit == IsaLimit::kSse2) return {.triple = host.triple, .cpu = "x86-64"};

  const llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  for (const auto& feature : features) {
    if (!host.features.empty()) host.features += ',';
    host.features += (feature.second ? "+" : "-") + feature.first().str();
  }
  // Turning a feature off also turns off those that build on it.
  if (triple.isX86() && limit == IsaLimit::kAvx2) host.features += ",-avx512f";
  host.machine = machine_with(triple, [&](const std::string& name) {
    return features.lookup(name) && (name != "avx512f" || limit == IsaLimit::kNone);
  });
  return host;
}

}  // namespace

const Processor& host(IsaLimit limit) {
  // Never destroyed, so that a static object's destructor may still compile.
  static const auto& hosts = *new std::array{describe(IsaLimit::kNone), describe(IsaLimit::kAvx2),
                                             describe(IsaLimit::kSse2)};
  return hosts.at(static_cast<std::size_t>(limit));
}

Processor find_processor(const std::string& triple, const std::string& cpu, IsaLimit limit) {
  const llvm::Triple own(host(limit).triple);
  const llvm::Triple parsed = triple.empty() ? own : llvm::Triple(llvm::Triple::normalize(triple));
  const bool is_x86 = parsed.getArch() == llvm::Triple::x86_64;
  if ((!is_x86 && parsed.getArch() != llvm::Triple::aarch64) || !parsed.isOSLinux() ||
      parsed.isX32() || parsed.getEnvironment() == llvm::Triple::GNUILP32) {
    ir::fail("there is no code generator for the target \"", triple, "\".\n",
             "  Choose x86_64-linux-gnu or aarch64-linux-gnu.");
  }
  if (cpu == "native") {
    if (parsed.getArch() != own.getArch())
      ir::fail("\"native\" means this processor, which cannot run code for ", triple, ".");
    Processor native = host(limit);
    native.triple = parsed.str();
    return native;
  }
  const std::string oldest = is_x86 ? "x86-64" : "generic";
  Processor found{parsed.str(), cpu.empty() ? oldest : cpu};
  const auto subtarget = [&](const std::string& name) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        llvm_target(found.triple).createMCSubtargetInfo(found.triple, name, ""));
  };
  if (!subtarget(oldest)->isCPUStringValid(found.cpu) ||
      !subtarget(found.cpu)->checkFeatures(is_x86 ? "+64bit" : "+neon")) {
    ir::fail("there is no ", is_x86 ? "64-bit x86" : "aarch64", " processor called \"", cpu,
             "\".\n  Use a name that clang's -m", is_x86 ? "arch" : "cpu", " takes, such as ",
             is_x86 ? "x86-64-v3 or znver4" : "cortex-a76 or neoverse-n1", ".");
  }
  const auto details = subtarget(found.cpu);
  found.machine = machine_with(
      parsed, [&](const std::string& name) { return details->checkFeatures("+" + name); });
  return found;
}

const llvm::Target& llvm_target(const std::string& triple) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    for (const auto add :
         {LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC,
          LLVMInitializeX86AsmPrinter, LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64Target,
          LLVMInitializeAArch64TargetMC, LLVMInitializeAArch64AsmPrinter}) {
      add();
    }
  });
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr)
    ir::fail("cannot compile for this processor: ", error, "\n  Use Backend::kInterpreter.");
  return *target;
}

}  // namespace weft::backends::cpu
