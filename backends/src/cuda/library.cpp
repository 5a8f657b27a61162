#include "backends/src/cuda/library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <vector>

#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {
namespace {

/// What to put before a soname. The empty prefix leaves the search to the loader.
std::vector<std::string> search_prefixes() {
  std::vector<std::string> prefixes{""};
  for (const char* root : std::initializer_list<const char*>{
           std::getenv("CUDA_HOME"), std::getenv("CUDA_PATH"), "/usr/local/cuda"}) {
    if (root == nullptr || *root == '\0') continue;
    prefixes.push_back(ir::cat(root, "/lib64/"));
    prefixes.push_back(ir::cat(root, "/lib/"));
  }
  return prefixes;
}

}  // namespace

Library::Library(std::span<const std::string> sonames, const char* advice) {
  std::string reasons;
  for (const std::string& soname : sonames) {
    for (const std::string& prefix : search_prefixes()) {
      path_ = prefix + soname;
      handle_ = dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      const char* reason = dlerror();
      if (prefix.empty()) reasons += ir::cat(reasons.empty() ? "" : "; ", reason);
    }
  }
  ir::fail("cannot load a library that the GPU needs (", reasons, ").\n  ", advice);
}

void* Library::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) {
    ir::fail(path_, " is too old: it has no ", name, ".\n  Install one for CUDA 12 or later.");
  }
  return address;
}

void Library::check(Status status, const char* call) const {
  if (status != 0) ir::fail(call, " failed with ", describe(status), ".");
}

}  // namespace weft::backends::cuda
