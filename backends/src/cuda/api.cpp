#include "backends/src/cuda/api.h"

#include <dlfcn.h>

#include <filesystem>
#include <vector>

#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {
namespace {

bool driver_predates_cuda_13() {
  try {
    int version = 0;
    driver().version(&version);
    return version < 13000;
  } catch (const Error&) {
    return false;  // there is no driver to suit
  }
}

/// A driver runs code from toolkits of its own major version and older, so those come first.
std::vector<std::string> toolkit_sonames(const std::string& stem) {
  if (driver_predates_cuda_13()) return {stem + ".so.12", stem + ".so.13"};
  return {stem + ".so.13", stem + ".so.12"};
}

/// NVRTC opens its built-in functions by their bare soname when it first compiles, which fails in a
/// folder off the loader's path unless they are loaded already. If they are absent, it says so.
void load_builtins(const Nvrtc& compiler) {
  Dl_info found{};
  if (dladdr(compiler.symbol("nvrtcVersion"), &found) == 0) return;
  int major = 0;
  int minor = 0;
  compiler.version(&major, &minor);
  const std::string soname = ir::cat("libnvrtc-builtins.so.", major, ".", minor);
  dlopen(std::filesystem::path(found.dli_fname).replace_filename(soname).c_str(),
         RTLD_NOW | RTLD_LOCAL);
}

/// Never destroyed, so that a static object's destructor may still use the GPU.
template <class Table>
const Table& loaded() {
  static const Table& table = *new Table;
  return table;
}

}  // namespace

Driver::Driver()
    : Library(std::vector<std::string>{"libcuda.so.1"},
              "This machine has no NVIDIA driver. Install one, or use the CPU.") {}

std::string Driver::describe(Status status) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (error_name.attempt(status, &name) != 0 || error_string.attempt(status, &meaning) != 0) {
    return ir::cat("CUDA error ", status);
  }
  return ir::cat(name, " (", meaning, ")");
}

Nvrtc::Nvrtc()
    : Library(toolkit_sonames("libnvrtc"),
              "Install NVRTC from CUDA 12 or 13, or set CUDA_HOME to the toolkit that has it.") {
  load_builtins(*this);
}

std::string Nvrtc::describe(Status status) const { return error_string_(status); }

Cublas::Cublas()
    : Library(toolkit_sonames("libcublas"),
              "Install cuBLAS from CUDA 12 or 13, or set CUDA_HOME to the toolkit that has it.") {}

std::string Cublas::describe(Status status) const { return status_name_(status); }

Nccl::Nccl()
    : Library(std::vector<std::string>{"libnccl.so.2"},
              "Install NCCL, which joins GPUs, or set CUDA_HOME to the folder that has it.") {}

std::string Nccl::describe(Status status) const { return error_string_(status); }

const Driver& driver() { return loaded<Driver>(); }
const Nvrtc& nvrtc() { return loaded<Nvrtc>(); }
const Cublas& cublas() { return loaded<Cublas>(); }
const Nccl& nccl() { return loaded<Nccl>(); }

}  // namespace weft::backends::cuda
