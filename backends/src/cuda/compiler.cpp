#include "backends/src/cuda/compiler.h"

#include <algorithm>
#include <memory>
#include <tuple>
#include <vector>

#include "backends/src/cuda/api.h"
#include "ir/src/core/diagnostics.h"
#include "ir/src/core/limits.h"
#include "ir/src/core/lists.h"

namespace weft::backends::cuda {
namespace {

struct DestroyProgram {
  void operator()(NvrtcProgram program) const { std::ignore = nvrtc().destroy.attempt(&program); }
};
using OwnedProgram = std::unique_ptr<OpaqueProgram, DestroyProgram>;

/// The newest architecture that NVRTC supports and that is not newer than `architecture`.
int nearest_supported(int architecture) {
  int count = 0;
  nvrtc().architecture_count(&count);
  std::vector<int> supported(count);
  nvrtc().architectures(supported.data());
  std::erase_if(supported, [&](int known) { return known > architecture; });
  if (supported.empty()) {
    ir::fail("NVRTC ", compiler_version() / 1000, " cannot compile for a card as old as sm_",
             architecture, ".\n  Use an older CUDA toolkit, or the CPU.");
  }
  return std::ranges::max(supported);
}

std::string read(NvrtcProgram program, const Call<NvrtcProgram, std::size_t*>& measure,
                 const Call<NvrtcProgram, char*>& fetch) {
  std::size_t size = 0;
  measure(program, &size);
  std::string bytes(size, '\0');
  fetch(program, bytes.data());
  return bytes;
}

}  // namespace

DeviceCode compile_source(const std::string& source, const CodeRequest& request) {
  const Nvrtc& api = nvrtc();
  const int architecture = nearest_supported(request.architecture);
  const bool ptx = request.ptx || architecture != request.architecture;
  const std::string target = ir::cat("--gpu-architecture=", ptx ? "compute_" : "sm_", architecture);
  // By default, division and square roots are IEEE's and subnormals are kept.
  std::vector<const char*> options{target.c_str(), "--std=c++17", "--fmad=false"};
  if (request.report_resources) options.push_back("--ptxas-options=--verbose");

  NvrtcProgram program = nullptr;
  api.create(&program, source.c_str(), "weft.cu", 0, nullptr, nullptr);
  const OwnedProgram owner(program);
  Status status = 0;
  ir::on_deep_stack(
      [&] { status = api.compile.attempt(program, ir::count(options), options.data()); });
  std::string log = read(program, api.log_size, api.log);
  std::erase(log, '\0');
  if (status != 0 && !log.empty()) ir::fail("NVRTC could not compile the kernels:\n", log);
  api.compile.check(status);
  return {ptx ? read(program, api.ptx_size, api.ptx) : read(program, api.cubin_size, api.cubin),
          log};
}

int compiler_version() {
  int major = 0;
  int minor = 0;
  nvrtc().version(&major, &minor);
  return major * 1000 + minor * 10;
}

}  // namespace weft::backends::cuda
