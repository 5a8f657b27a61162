#include "backends/src/cpu/host.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>

#include <array>

namespace weft::backends::cpu {
namespace {

Host describe(IsaLimit limit) {
  Host host{.triple = llvm::sys::getProcessTriple(), .cpu = llvm::sys::getHostCPUName().str()};
  const bool is_x86 = host.triple.starts_with("x86_64");
  if (is_x86 && limit == IsaLimit::kSse2) return {.triple = host.triple, .cpu = "x86-64"};

  const llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  for (const auto& feature : features) {
    if (!host.features.empty()) host.features += ',';
    host.features += (feature.second ? "+" : "-") + feature.first().str();
  }
  if (host.triple.starts_with("aarch64")) host.machine = {16, 32, true};
  if (!is_x86) return host;

  // Turning a feature off also turns off those that build on it.
  if (limit == IsaLimit::kAvx2) host.features += ",-avx512f";
  if (features.lookup("avx2")) host.machine = {32, 16, features.lookup("fma")};
  if (features.lookup("avx512f") && limit == IsaLimit::kNone)
    host.machine = {64, 32, true, features.lookup("avx512bf16")};
  return host;
}

}  // namespace

const Host& host(IsaLimit limit) {
  // Never destroyed, so that a static object's destructor may still compile.
  static const auto& hosts = *new std::array{describe(IsaLimit::kNone), describe(IsaLimit::kAvx2),
                                             describe(IsaLimit::kSse2)};
  return hosts.at(static_cast<std::size_t>(limit));
}

}  // namespace weft::backends::cpu
